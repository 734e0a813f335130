"""Reading a graph module and its nested graphs, in the detail that views need."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import fx

from fxdraw.capture.containers import leaves
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.read.effects import Observation, effects_to_store, observe_examples
from fxdraw.capture.read.layers import read_layer
from fxdraw.capture.read.nested_graphs import fetch, find_graphs
from fxdraw.capture.read.reader import GraphReader
from fxdraw.capture.read.signatures import read_parameters
from fxdraw.capture.user_code import stack_of_node
from fxdraw.graph.model import Graph, Node, Result, Size, Source, Tensor, Weight
from fxdraw.graph.scopes import Scopes, fill_scopes
from fxdraw.readers.labels import output_label
from fxdraw.readers.scopes import read_scopes, with_fresh_scopes, without_own_call

_SYMBOL = re.compile(r"\b[su]\d+\b")


@dataclass
class CaptureMetadata:
    """What a method of capture knows beyond the FX graph, whose own metadata stays as is."""

    lifted: Mapping[str, Weight] = field(default_factory=dict)
    results: dict[fx.Node, tuple[Result, ...]] = field(default_factory=dict)
    scopes: Mapping[fx.Node, Scopes] = field(default_factory=dict)
    observations: dict[fx.Node, Observation] = field(default_factory=dict)
    #: By the name of a placeholder.
    input_labels: Mapping[str, str] = field(default_factory=dict)
    #: For each use of a node in the output.
    output_labels: Sequence[str] = ()
    #: The user's name for each size symbol.
    symbols: Mapping[str, str] = field(default_factory=dict)
    #: For Dynamo: the module path of each local variable of the frame.
    roots: Mapping[str, str] = field(default_factory=dict)
    #: For a node of a backward pass: the line of the forward op that it is the derivative of.
    forward_sources: Mapping[fx.Node, Source] = field(default_factory=dict)
    #: Whether passes may have added nodes that have no scope.
    edited: bool = False
    #: Whether it is a stage of torch.compile, whose nodes know the op that they came from.
    is_compiled: bool = False


#: Runs a graph from a sandbox on its inputs before it is read, and notes the results.
Run = Callable[[fx.GraphModule, Sequence[Any], CaptureMetadata, Sandbox], None]


def read_graphs(root: fx.GraphModule, name: str, metadata: CaptureMetadata) -> list[Graph]:
    nest = find_graphs(root, name)
    graphs = []
    for graph_name, module in nest.modules.items():
        lifted = metadata.lifted if module is root else None
        reader = GraphReader(module, graph_names=nest.names, lifted=lifted)
        fx_nodes = list(module.graph.nodes)
        nodes: dict[str, Node] = {}
        for fx_node in fx_nodes:
            node = _detailed(reader.node(fx_node), fx_node, module, metadata, module is root)
            nodes[node.name] = _with_effects(node, fx_node, nodes, metadata)
        if metadata.is_compiled:
            nodes |= with_fresh_scopes(nodes, {n.name: _module_stack(n) for n in fx_nodes})
        graph = Graph(graph_name, tuple(nodes.values()))
        if metadata.edited:
            unscoped = {n.name for n in fx_nodes if _is_unplaced(n, nodes[n.name], metadata)}
            graph = fill_scopes(graph, unscoped)
        graphs.append(graph)
    return graphs


def _is_unplaced(fx_node: fx.Node, node: Node, metadata: CaptureMetadata) -> bool:
    """Return whether a node lacks modules only because a pass made it."""
    is_a_partition = bool(node.layer and node.graphs)  # it may hold any modules
    is_the_models_own = metadata.is_compiled and bool(fx_node.stack_trace or _origin(fx_node))
    return not (_module_stack(fx_node) or is_a_partition or is_the_models_own)


def _module_stack(node: fx.Node) -> Any:
    return node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")


def _detailed(
    node: Node, fx_node: fx.Node, owner: fx.GraphModule, metadata: CaptureMetadata, is_root: bool
) -> Node:
    called = fetch(owner, node.target) if node.layer else None
    scopes = metadata.scopes.get(fx_node)
    if scopes is None:
        scopes = read_scopes(_module_stack(fx_node), metadata.roots)
    results = metadata.results.get(fx_node, node.results)
    if metadata.symbols:
        results = tuple(_renamed(result, metadata.symbols) for result in results)
    stack = stack_of_node(fx_node.stack_trace)
    return dataclasses.replace(
        node,
        stack=stack,
        source=metadata.forward_sources.get(fx_node)
        or (stack[-1].source if stack else node.source),
        results=results,
        layer=read_layer(called) if called is not None else None,
        scopes=without_own_call(node, scopes),
        parameters=read_parameters(fx_node, called),
        labels=_labels(node, fx_node, metadata if is_root else CaptureMetadata()),
        origin=_origin(fx_node) if metadata.is_compiled else "",
    )


def _origin(node: fx.Node) -> str:
    """Name the op that a node came from, after any op around it such as `cond`."""
    stack = node.meta.get("source_fn_stack") or node.meta.get("fwd_source_fn_stack") or ()
    return "/".join(str(name) for name, _ in stack)


def _with_effects(
    node: Node, fx_node: fx.Node, earlier: Mapping[str, Node], metadata: CaptureMetadata
) -> Node:
    operands = node.operands
    if not node.op.startswith("call_") or node.graphs or not all(o in earlier for o in operands):
        return node
    seen = metadata.observations.get(fx_node)
    if seen is None and not metadata.edited:  # a pass may give a new node another's example
        seen = observe_examples(fx_node)
    effects = effects_to_store(node, [earlier[name] for name in operands], fx_node.target, seen)
    return node if effects is None else dataclasses.replace(node, effects=effects)


def _labels(node: Node, fx_node: fx.Node, metadata: CaptureMetadata) -> tuple[str, ...]:
    if node.op == "placeholder" and not node.holds:
        return (metadata.input_labels.get(node.name, node.target),)
    if node.op != "output" or not fx_node.args:
        return ()
    if len(metadata.output_labels) == len(node.operands):
        return tuple(metadata.output_labels)
    paths = [path for path, leaf in leaves(fx_node.args[0]) if isinstance(leaf, fx.Node)]
    return ("output",) if paths == ["[0]"] else tuple(map(output_label, paths))


def _renamed(result: Result, symbols: Mapping[str, str]) -> Result:
    def text(old: str) -> str:
        def new(match: re.Match[str]) -> str:
            name = symbols.get(match[0], match[0])
            return name if name.isidentifier() or match[0] == old else f"({name})"

        return _SYMBOL.sub(new, old)

    def sizes(old: tuple[Size, ...] | None) -> tuple[Size, ...] | None:
        return old and tuple(size if isinstance(size, int) else text(size) for size in old)

    value = result.value
    if isinstance(value, Tensor):
        value = dataclasses.replace(value, shape=sizes(value.shape), stride=sizes(value.stride))
        return Result(result.path, value)
    return Result(result.path, text(value))
