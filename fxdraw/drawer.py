"""FxGraphDrawer: the drop-in for torch.fx.passes.graph_drawer.FxGraphDrawer."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Collection
from dataclasses import dataclass, field

import pydot
from torch import fx
from torch.export import ExportedProgram

from fxdraw.capture.read.constants import target_name
from fxdraw.capture.read.nested_graphs import find_graphs, has_graph
from fxdraw.capture.read.reader import GraphReader, lifted_weights
from fxdraw.display.notebook import mime_bundle
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.drawer_graph import box_style, full_picture
from fxdraw.dot.escape import record_label
from fxdraw.dot.records import node_fields
from fxdraw.errors import InputTypeError, UnknownNameError, nearest
from fxdraw.graph.model import Node, Weight
from fxdraw.render.limits import check_size
from fxdraw.style.op_colors import op_color
from fxdraw.support.garbage import collector_paused


@dataclass
class _Reading:
    """What the overridable methods share during construction; their signatures have no room."""

    graph_names: dict[int, str] = field(default_factory=dict)
    lifted: dict[int, dict[str, Weight]] = field(default_factory=dict)
    nodes: dict[fx.Node, Node] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()


class FxGraphDrawer:
    """Draws a GraphModule, and each graph nested in it, as an editable pydot graph.

    The graph is read here and now: later edits to it do not show. Subclasses may override
    `_get_node_style`, `_get_node_label` and `_to_dot`.

    Args:
        graph_module: A GraphModule or an ExportedProgram.
        name: The name of the main graph, and the prefix of the nested ones.
        ignore_getattr: Leave out get_attr nodes.
        ignore_parameters_and_buffers: Leave out the weights of called modules, and those that
            an ExportedProgram takes as inputs.
        skip_node_names_in_args: Show operands as in0, in1 with numbered edges, not by name.
        parse_stack_trace: Show each node's source line.
        dot_graph_shape: A Graphviz node shape; "record" by default.
        normalize_args: Name positional arguments, where the target's signature is known.

    Raises:
        InputError: `graph_module` is no graph, or is past the limit on nodes.

    Example:
        >>> gm = torch.fx.symbolic_trace(nn.Sequential(nn.Linear(4, 2), nn.ReLU()))
        >>> svg = fxdraw.FxGraphDrawer(gm, "net").get_dot_graph().create_svg()
        >>> b"name=%_1" in svg
        True
    """

    def __init__(
        self,
        graph_module: fx.GraphModule | ExportedProgram,
        name: str,
        ignore_getattr: bool = False,
        ignore_parameters_and_buffers: bool = False,
        skip_node_names_in_args: bool = True,
        parse_stack_trace: bool = False,
        dot_graph_shape: str | None = None,
        normalize_args: bool = False,
    ) -> None:
        lifted = {}
        if isinstance(graph_module, ExportedProgram):
            lifted = {id(graph_module.graph_module): lifted_weights(graph_module)}
            graph_module = graph_module.graph_module
        if not has_graph(graph_module):
            raise InputTypeError(
                f"FxGraphDrawer takes a GraphModule or an ExportedProgram, not a "
                f"{type(graph_module).__name__}. Make one with torch.fx.symbolic_trace(model), "
                "torch.export.export(model, args) or torch.fx.GraphModule(model, graph)."
            )
        self._name = str(name)
        self.dot_graph_shape = "record" if dot_graph_shape is None else dot_graph_shape
        self.normalize_args = normalize_args

        nest = find_graphs(graph_module, self._name)
        check_size(nodes=max(len(module.graph.nodes) for module in nest.modules.values()))
        self._paths = nest.paths
        self._reading = _Reading(nest.names, lifted)
        self._dot_graphs: dict[str, DotGraph] = {}
        for graph_name, module in nest.modules.items():
            dot = self._to_dot(
                module,
                graph_name,
                ignore_getattr,
                ignore_parameters_and_buffers,
                skip_node_names_in_args,
                parse_stack_trace,
            )
            self._dot_graphs[graph_name] = DotGraph.adopt(dot)
        self._reading = _Reading()  # let go of the model

    def get_dot_graph(self, submod_name: str | None = None) -> DotGraph:
        """Get the main graph, or a nested one, as a `pydot.Dot` to edit and render.

        Args:
            submod_name: As for `get_submod_dot_graph`. None stands for the main graph.

        Raises:
            InputError: There is no such nested graph. It is also a `KeyError`.

        Example:
            >>> gm = torch.fx.symbolic_trace(nn.ReLU())
            >>> dot = fxdraw.FxGraphDrawer(gm, "net").get_dot_graph()
            >>> dot.get_node("relu")[0].set("fillcolor", "gold")
            >>> dot.write_png("net.png")
        """
        if submod_name is None:
            return self.get_main_dot_graph()
        return self.get_submod_dot_graph(submod_name)

    def get_main_dot_graph(self) -> DotGraph:
        """Get the main graph. It is the same object on every call, so edits stay.

        Example:
            >>> fxdraw.FxGraphDrawer(torch.fx.symbolic_trace(nn.ReLU()), "net").get_main_dot_graph()
            <dot graph net: 3 nodes, 2 edges>
        """
        return self._dot_graphs[self._name]

    def get_submod_dot_graph(self, submod_name: str) -> DotGraph:
        """Get a nested graph: that of a called GraphModule, or of a branch of `cond` and the like.

        Args:
            submod_name: Its module's path, as "outer.inner" or "outer_inner".

        Raises:
            InputError: There is no such graph. It is also a `KeyError`.

        Example:
            >>> from torch.fx.passes.split_module import split_module
            >>> gm = torch.fx.symbolic_trace(nn.ReLU())
            >>> drawer = fxdraw.FxGraphDrawer(split_module(gm, gm, lambda node: 0), "net")
            >>> drawer.get_submod_dot_graph("submod_0")
            <dot graph net_submod_0: 3 nodes, 2 edges>
        """
        key = self._paths.get(submod_name, f"{self._name}_{submod_name}")
        if key not in self._dot_graphs:
            hint = f"Nearest: {nearest(str(submod_name), self._paths)}." if self._paths else ""
            raise UnknownNameError(
                f"{self._name!r} has no nested graph {submod_name!r}. "
                + (hint or "It calls no other GraphModule; use get_dot_graph().")
            )
        return self._dot_graphs[key]

    def get_all_dot_graphs(self) -> dict[str, DotGraph]:
        """Get every graph by name, the main one first.

        Example:
            >>> drawer = fxdraw.FxGraphDrawer(torch.fx.symbolic_trace(nn.ReLU()), "net")
            >>> for name, dot in drawer.get_all_dot_graphs().items():
            ...     dot.write_svg(f"{name}.svg")
        """
        return self._dot_graphs

    def _get_node_style(self, node: fx.Node) -> dict[str, str]:
        """Return a node's DOT attributes, in a new dict."""
        known = self._reading.nodes.get(node)
        target = known.target if known else target_name(node.target)
        return box_style(op_color(node.op, target), self.dot_graph_shape)

    def _get_node_label(
        self,
        module: fx.GraphModule,
        node: fx.Node,
        skip_node_names_in_args: bool,
        parse_stack_trace: bool,
    ) -> str:
        """Return a node's label in record syntax, `{field|field}`, whatever its shape."""
        fields = node_fields(
            self._reading.nodes.get(node) or self._reader(module).node(node),
            name_operands=not skip_node_names_in_args,
            show_source=parse_stack_trace,
            hidden=self._reading.hidden,
        )
        return record_label(fields)

    @collector_paused()
    def _to_dot(
        self,
        graph_module: fx.GraphModule,
        name: str,
        ignore_getattr: bool,
        ignore_parameters_and_buffers: bool,
        skip_node_names_in_args: bool,
        parse_stack_trace: bool,
    ) -> pydot.Dot:
        """Draw one graph, without those nested in it."""
        graph = self._reader(graph_module).graph(name)
        fx_nodes = {node.name: node for node in graph_module.graph.nodes}
        hidden = frozenset(
            node.name
            for node in graph.nodes
            if (ignore_getattr and node.op == "get_attr")
            or (ignore_parameters_and_buffers and node.op == "placeholder" and node.holds)
        )
        self._reading.nodes = dict(zip(graph_module.graph.nodes, graph.nodes))
        self._reading.hidden = hidden
        try:
            return full_picture(
                graph,
                lambda node: self._get_node_label(
                    graph_module, fx_nodes[node.name], skip_node_names_in_args, parse_stack_trace
                ),
                lambda node: self._get_node_style(fx_nodes[node.name]),
                shape=self.dot_graph_shape,
                hidden=hidden,
                show_weights=not ignore_parameters_and_buffers,
                number_operands=skip_node_names_in_args,
            )
        finally:
            self._reading.nodes, self._reading.hidden = {}, frozenset()

    def _reader(self, module: fx.GraphModule) -> GraphReader:
        return GraphReader(
            module,
            graph_names=self._reading.graph_names,
            lifted=self._reading.lifted.get(id(module)),
            normalize_args=self.normalize_args,
        )

    def __repr__(self) -> str:
        graphs = ", ".join(map(repr, getattr(self, "_dot_graphs", {}).values()))
        return f"{type(self).__name__}({graphs})"

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        pictures = [(name, dot.create(format="svg")) for name, dot in self._dot_graphs.items()]
        return mime_bundle(repr(self), pictures, include, exclude)


# The last two import the class by name, so each holds its own reference.
_DRAWER_HOLDERS = (
    "torch.fx.passes.graph_drawer",
    "torch.fx.passes.graph_transform_observer",
    "torch.fx.passes.splitter_base",
)


def patch_torch() -> contextlib.AbstractContextManager[object]:
    """Make torch's own debug drawings use fxdraw's drawer.

    It lasts for the process or, in a `with` statement, until the block ends.

    Example:
        >>> from torch._functorch.partitioners import draw_graph
        >>> with fxdraw.patch_torch():
        ...     draw_graph(torch.fx.symbolic_trace(nn.ReLU()), "relu.svg")
    """
    swaps: list[tuple[str, str, object]] = [
        (holder, "FxGraphDrawer", FxGraphDrawer) for holder in _DRAWER_HOLDERS
    ]
    # Inductor skips its diagrams when it finds no `dot` on PATH.
    swaps.append(("torch._inductor.debug", "has_dot", lambda: True))
    # Import all before changing any, or a late import would take our class for the original.
    modules = [importlib.import_module(holder) for holder, _, _ in swaps]
    undo = contextlib.ExitStack()
    for module, (_, name, replacement) in zip(modules, swaps):
        undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, replacement)
    return undo
