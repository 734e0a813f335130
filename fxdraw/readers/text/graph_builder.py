"""Building a Program from a printed graph, as its lines are read."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from fxdraw.errors import InputError
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import (
    Bound,
    Graph,
    Module,
    Node,
    Program,
    Result,
    Tensor,
    Weight,
    WeightKind,
)
from fxdraw.graph.scopes import fill_scopes
from fxdraw.graph.validation import DRAW_A_PART, MAX_DEPTH, TOO_DEEP
from fxdraw.graph.values import Group, Ref, Value
from fxdraw.readers.labels import output_label, variable_name
from fxdraw.readers.text.custom_ops import with_likely_writes, with_plain_target

MAX_NODES = 250_000
#: The target of the node that stands for a line which could not be read.
UNREADABLE = "unreadable"
_GRAPH_MODULE = Module("torch.fx.graph_module.GraphModule")
#: Dynamo's name for an input such as self.fc.weight: "L_self_modules_fc_parameters_weight_".
_DYNAMO_WEIGHT = re.compile(r"[LG]_(.+)_(parameters|buffers)_(.+)_")
_MAX_LISTED = 10


@dataclass(eq=False)
class GraphBuilder:
    parent: GraphBuilder | None = None
    nodes: dict[str, Node] = field(default_factory=dict)
    #: The graphs that were printed within it, by their attribute.
    children: dict[str, GraphBuilder] = field(default_factory=dict)
    #: The attributes that it fetches or calls, and that no graph was printed for so far.
    attributes: dict[str, None] = field(default_factory=dict)
    has_returned: bool = False
    #: The names that it reads, and that no line defines.
    undefined: list[str] = field(default_factory=list)
    #: The position of each node, which an input keeps if it is renamed.
    _positions: dict[str, int] = field(default_factory=dict)
    _counter: Iterator[int] = field(default_factory=itertools.count)
    read: set[str] = field(default_factory=set)

    def add(self, node: Node) -> None:
        if node.name in self.nodes:
            raise ValueError("a name is defined twice")
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"A graph has over {MAX_NODES:,} nodes, the limit. {DRAW_A_PART}")
        operands = node.operands
        if node.name in operands:
            raise ValueError("it reads itself")
        for name in operands:
            if name not in self.nodes:  # its line was cut off or is lost
                self.add(Node(name, "placeholder", name))
                self.undefined.append(name)
        self.read.update(operands)
        self.nodes[node.name] = node
        self._positions[node.name] = next(self._counter)
        if node.op in ("get_attr", "call_module") and node.target not in self.children:
            self.attributes[node.target] = None

    def rename_input(self, old: str, new: str) -> None:
        if self.nodes[old].op != "placeholder" or old in self.read or new in self.nodes:
            raise ValueError("it only copies a name")
        self.nodes[new] = replace(self.nodes.pop(old), name=new)
        self._positions[new] = self._positions[old]

    def in_order(self) -> list[Node]:
        return sorted(self.nodes.values(), key=lambda node: self._positions[node.name])

    def add_output(self, value: Value) -> None:
        name = "output"
        while name in self.nodes:
            name += "_1"
        self.add(Node(name, "output", "output", (value,), labels=_labels(value)))
        self.has_returned = True


@dataclass
class ProgramBuilder:
    """Collects one printed graph and its nested graphs."""

    root: GraphBuilder = field(default_factory=GraphBuilder)
    #: The name of its class, if that was printed.
    class_name: str = ""
    first_line: int = 0
    last_line: int = 0
    #: The numbers of its lines that could not be read.
    unreadable: list[int] = field(default_factory=list)
    has_beginning: bool = True
    #: From a program's signature: the kind and the path of each placeholder that is a weight.
    weights: dict[str, tuple[WeightKind, str]] = field(default_factory=dict)
    bounds: tuple[Bound, ...] = ()

    def program(self, name: str) -> Program:
        graphs: dict[str, Graph] = {}
        builders = list(self._finish(self.root, name, graphs, 0))
        notes = tuple(self._notes(builders))
        return Program(name, tuple(graphs.values()), (name,), notes=notes, bounds=self.bounds)

    def warning(self) -> str:
        """Describe any unreadable or missing lines."""
        sentences = []
        if self.unreadable:
            lines = "Lines" if len(self.unreadable) > 1 else "Line"
            sentences.append(f"{lines} {_listed(self.unreadable)} could not be read.")
        graphs = [self.root]
        for graph in graphs:
            graphs += graph.children.values()
        if self.has_beginning and (names := [n for graph in graphs for n in graph.undefined]):
            place = f"lines {self.first_line} to {self.last_line}"
            sentences.append(f"None of {place} defines {_listed(names)}, drawn here as input.")
        return " ".join(sentences)

    def _notes(self, builders: list[GraphBuilder]) -> Iterator[str]:
        if not self.has_beginning:
            yield f"It is cut off before line {self.first_line}: what came earlier shows as inputs."
        if not all(each.has_returned for each in builders):
            yield f"It is cut off after line {self.last_line}, and drawn as far as it goes."
        if warning := self.warning():
            yield warning
        if missing := [path for each in builders for path in _missing_graphs(each).values()]:
            yield f"The text does not hold its nested graphs: {_listed(missing)}."

    def _finish(
        self, graph: GraphBuilder, name: str, graphs: dict[str, Graph], depth: int
    ) -> Iterator[GraphBuilder]:
        """Put a graph and its nested graphs into `graphs`, and yield their builders."""
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        yield graph
        graphs[name], names = Graph(name, ()), {}
        for attribute, child in graph.children.items():
            names[attribute] = f"{name}_{attribute}"
            while names[attribute] in graphs:
                names[attribute] += "~"
            yield from self._finish(child, names[attribute], graphs, depth + 1)
        items, missing = _results_of_tuples(graph), _missing_graphs(graph)
        nodes: dict[str, Node] = {}
        for node in graph.in_order():
            node = with_likely_writes(
                with_plain_target(node), nodes, is_read=node.name in graph.read
            )
            node = _with_graphs(node, names, nodes)
            if node.name in items:
                node = replace(node, results=items[node.name])
            if not node.graphs and node.name not in missing:
                node = self._with_weight(node, is_outermost=graph is self.root)
            nodes[node.name] = node
        graphs[name] = fill_scopes(Graph(name, tuple(nodes.values())), set(nodes))

    def _with_weight(self, node: Node, *, is_outermost: bool) -> Node:
        kind: WeightKind
        if node.op == "get_attr":
            kind, path = "attribute", node.target  # the text does not say whether it is learned
        elif node.op != "placeholder":
            return node
        elif is_outermost and node.name in self.weights:
            kind, path = self.weights[node.name]
        elif is_outermost and (found := _DYNAMO_WEIGHT.fullmatch(node.target)):
            kind = "parameter" if found[2] == "parameters" else "buffer"
            path = ".".join([*found[1].split("_modules_"), found[3]]).removeprefix("self.")
        else:
            return replace(node, labels=(variable_name(node.target),))
        weight = Weight(path.rpartition(".")[2], path, path, kind, only_tensor(node) or Tensor())
        return replace(node, holds=weight)


def _listed(items: Sequence[object]) -> str:
    rest = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(map(str, items[:_MAX_LISTED])) + rest


def _with_graphs(node: Node, names: dict[str, str], earlier: dict[str, Node]) -> Node:
    if node.op in ("get_attr", "call_module") and node.target in names:
        module = _GRAPH_MODULE if node.op == "call_module" else None
        return replace(node, graphs=(names[node.target],), layer=module)
    fetched = (earlier[name] for name in node.operands) if names else ()
    graphs = [graph for each in fetched if each.op == "get_attr" for graph in each.graphs]
    return replace(node, graphs=tuple(dict.fromkeys(graphs))) if graphs else node


def _missing_graphs(graph: GraphBuilder) -> dict[str, str]:
    """Map nodes to the attributes that seem to be graphs, but were not printed."""
    callers = (node for node in graph.nodes.values() if ".higher_order." in node.target)
    operands = (graph.nodes[name] for node in callers for name in node.operands)
    return {
        node.name: node.target
        for node in operands
        if node.op == "get_attr" and node.target in graph.attributes
        if not node.results and re.search(r"graph|body|submod|cond_|_mod|mask|score", node.target)
    }


def _results_of_tuples(graph: GraphBuilder) -> dict[str, tuple[Result, ...]]:
    """Describe each tuple by the annotations of the items taken from it."""
    found: dict[str, dict[int, Result]] = defaultdict(dict)
    for node in graph.nodes.values():
        if node.target == "operator.getitem" and len(node.args) == 2 and len(node.results) == 1:
            whole, index = node.args
            is_item = isinstance(index, str) and re.fullmatch(r"[0-9]{1,9}", index)
            if isinstance(whole, Ref) and is_item and not graph.nodes[whole.node].results:
                found[whole.node][int(str(index))] = Result(f"[{index}]", node.results[0].value)
    return {name: tuple(items[at] for at in sorted(items)) for name, items in found.items()}


def _labels(value: Value) -> tuple[str, ...]:
    """Label the outputs. A flat tuple gets none: a tracer may have flattened anything."""
    items = value.items if isinstance(value, Group) and not value.keys else None
    if items is not None and not any(isinstance(item, Group) for item in items):
        return ()
    return tuple(map(output_label, _paths(value, "")))


def _paths(value: Value, path: str) -> Iterator[str]:
    if isinstance(value, Ref):
        yield path
    elif isinstance(value, Group):
        for index, item in enumerate(value.items):
            key = value.keys[index] if value.keys else index
            step = f"[{key}]" if value.kind == "dict" or not value.keys else f".{key}"
            yield from _paths(item, path + step)
