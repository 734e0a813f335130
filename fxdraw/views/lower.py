"""Turns a Program into a view graph, with one view node for each FX node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fxdraw.analysis.compiled.report import lines_below
from fxdraw.analysis.nesting import Enclosure, Place, Places
from fxdraw.graph.aliasing import OWN_WEIGHTS, SeenWrite, find_writes
from fxdraw.graph.history import FAILED_GUARD
from fxdraw.graph.model import (
    ASSUMED,
    FAILED,
    MAYBE_THROUGH_PYTHON,
    OUTSIDE,
    REFUSED,
    UNFINISHED,
    Break,
    Mark,
    Node,
    Program,
    Weight,
)
from fxdraw.graph.ops import op_name
from fxdraw.graph.steps import Step, returned_parts, steps_of, unpacked_part
from fxdraw.graph.values import refs
from fxdraw.views.arguments import argument_texts
from fxdraw.views.view_graph import Edge, EdgeKind, NodeKind, ViewGraph, ViewNode, WeightRow

_KINDS: dict[str, NodeKind] = {"placeholder": "input", "output": "output"}
_PLAIN_TITLES = {
    "wrap_with_set_grad_enabled(False)": "no_grad",
    "wrap_with_set_grad_enabled(True)": "enable_grad",
}
_FLAG_NOTES = {
    OUTSIDE: "outside torch",
    ASSUMED: "assumed: meta tensors have no values",
    UNFINISHED: "stops early",
}


def lower(program: Program, only: str | None = None) -> ViewGraph:
    """Lower all of the program or, with `only`, that graph without those nested in it.

    A nested graph is lowered anew for each node that runs it, just before that node.
    """
    if only is None:
        nodes = _lower_roots(program)
    else:
        graph = next(graph for graph in program.graphs if graph.name == only)
        nodes = _lower_graph(program, steps_of(graph, {}), ())
    first_operands = {node.name: _first_operand(program, node.step) for node in nodes if node.step}
    return ViewGraph(nodes, first_operands=first_operands, is_given=program.method == "given")


def _lower_graph(program: Program, steps: list[Step], outermost: Place) -> list[ViewNode]:
    return _Lowering(program, steps, Places(steps, outermost, _frame_title)).run()


def _frame_title(node: Node) -> str:
    constants = argument_texts(node, {})
    title = op_name(node) + (f"({', '.join(constants)})" if constants else "")
    return _PLAIN_TITLES.get(title, title.removeprefix("wrap_with_"))


def _lower_roots(program: Program) -> list[ViewNode]:
    """Lower the outermost graphs in order, with a node for each graph break around them."""
    graphs = {graph.name: graph for graph in program.graphs}
    breaks: dict[str, list[Break]] = defaultdict(list)
    for each in program.breaks:
        breaks[each.after].append(each)
    if program.method == "dynamo":
        for name in program.roots[:-1]:
            breaks[name] = breaks[name] or [Break(name, "", kind="back in Python")]

    nodes: list[ViewNode] = []
    if program.roots and program.roots[0] != "":
        nodes += _break_nodes("", breaks[""], [])
    for name in program.roots:
        outermost = (Enclosure("graph", name, "graph"),) if len(program.roots) > 1 else ()
        lowered = _lower_graph(program, steps_of(graphs[name], graphs), outermost)
        if nodes and nodes[-1].kind == "break":
            _place_after(nodes[-1], lowered)
        nodes += lowered
        nodes += _break_nodes(name, breaks[name], lowered)
    return nodes


def _place_after(graph_break: ViewNode, graph: list[ViewNode]) -> None:
    for node in graph:
        if node.kind == "input" and not node.inputs:
            node.inputs = (Edge(graph_break, kind="order"),)


def _first_operand(program: Program, step: Step) -> str:
    return program.key(step.use.graph.name, step.operands[0].node.name) if step.operands else ""


def _break_nodes(after: str, breaks: Sequence[Break], before: list[ViewNode]) -> list[ViewNode]:
    sources = [n for n in before if n.kind == "output" and n.step and not n.step.use.caller]
    nodes: list[ViewNode] = []
    for each in breaks:
        name = f"after {after}" + (f" ({len(nodes) + 1})" if nodes else "")
        node = ViewNode("break", name, (), title=each.kind, source=each.source)
        start, words, guard = each.reason.partition(FAILED_GUARD)
        place = (each.source.position, each.source.code) if each.source else ()
        node.notes = [start + words.rstrip(), *filter(None, (guard, *place))]
        node.notes += lines_below(each)
        if each.kind in (FAILED, REFUSED):
            node.mark = "fault"
        node.inputs = tuple(Edge(source, kind="order") for source in nodes[-1:] or sources)
        nodes.append(node)
    return nodes


class _Lowering:
    """Lowers one outermost graph."""

    def __init__(self, program: Program, steps: list[Step], places: Places) -> None:
        self._program, self._steps, self._places = program, steps, places
        self._lowered: dict[Step, ViewNode] = {}
        #: The last step of each node so far, by "graph/node".
        self._latest: dict[str, Step] = {}
        removed = {step for step in steps if (mark := self._mark(step)) and mark.kind == "removed"}
        self._writes = find_writes(steps, inert=removed)

    def run(self) -> list[ViewNode]:
        for step in self._steps:
            node = self._node(step)
            node.inputs = self._plain_edges(step) or (*self._lost_edges(step), *self._edges(step))
            self._lowered[step] = node
            if self._program.marks:
                self._latest[f"{step.use.graph.name}/{step.node.name}"] = step
        return list(self._lowered.values())

    def _key(self, step: Step) -> str:
        return self._program.key(step.use.graph.name, step.node.name)

    def _mark(self, step: Step) -> Mark | None:
        return self._program.marks.get(self._key(step)) if self._program.marks else None

    def _node(self, step: Step) -> ViewNode:
        node, key = step.node, self._key(step)
        kind = "weight" if node.holds else _KINDS.get(node.op, "op")
        place = self._places.of_use(step.use) if kind in _KINDS.values() else self._places.of(step)
        lowered = ViewNode(kind, key, place, step, [node], [key], results=node.results)
        lowered.title = step.label
        weights = [node.holds] if node.holds else node.weights
        if weights:
            lowered.weights = [WeightRow(_qualified(each, step.use.prefix)) for each in weights]
        if node.layer:
            path = step.use.prefix + node.target
            lowered.module = Enclosure("module", path, node.layer.class_name)
        if mark := self._mark(step):
            lowered.is_marked, lowered.mark, lowered.notes = True, mark.kind, list(mark.changes)
        if node.flags:
            lowered.notes += [_FLAG_NOTES[flag] for flag in node.flags if flag in _FLAG_NOTES]
        if node.graphs and node.op != "get_attr" and not step.nested:
            lowered.notes += [f"graph {name}" for name in node.graphs]
        return lowered

    def _plain_edges(self, step: Step) -> tuple[Edge, ...]:
        """Return the edges of a step that only reads its operands, as most do. Else none."""
        node = step.node
        is_special = self._program.marks or step.nested or step.use.caller or step in self._writes
        if is_special or node.kwargs or node.op == "output" or node.target == "operator.getitem":
            return ()
        return tuple([Edge(self._lowered[each], at) for at, each in enumerate(step.operands)])

    def _lost_edges(self, step: Step) -> Iterator[Edge]:
        mark = self._mark(step)
        for name in mark.lost_inputs if mark else ():
            source = step.use.steps.get(name) or self._latest.get(name)
            if source in self._lowered:
                yield Edge(self._lowered[source], kind="lost")

    def _edges(self, step: Step) -> Iterator[Edge]:
        writes: dict[int, list[SeenWrite]] = defaultdict(list)
        for write in self._writes.get(step, ()):
            writes[write.operand].append(write)
        if step.use.caller:  # an input of a nested graph
            for position in step.caller_positions:
                yield from self._reading(step.use.caller.operands[position], None, writes[0])

        part = unpacked_part(step) or ""
        paths = returned_parts(step.node) if step.node.op == "output" else []
        unsure = dict(step.node.kwargs).get(MAYBE_THROUGH_PYTHON)  # they are the last operands
        sure = len(step.operands) - (len(list(refs(unsure))) if unsure else 0)
        for position, operand in enumerate(step.operands):
            fills = paths[position] if position < len(paths) else ""
            for edge in self._reading(operand, position, writes.get(position, ()), part, fills):
                if position in step.passed_to_nested:
                    edge = edge._replace(kind="implied")
                yield edge if position < sure else edge._replace(is_unsure=True)
        for write in writes.get(OWN_WEIGHTS, ()):
            yield Edge(self._lowered[write.writer], kind="write")
        for use in step.nested:
            if use.output:
                yield Edge(self._lowered[use.output])

    def _reading(
        self,
        operand: Step,
        position: int | None,
        writes: Sequence[SeenWrite],
        part: str = "",
        fills: str = "",
    ) -> Iterator[Edge]:
        """Yield the edge from an operand, and one from each write to it that the reader sees."""
        is_replaced = any(write.replaces_operand for write in writes) and not operand.node.holds
        kind: EdgeKind = "implied" if is_replaced else "value"
        yield Edge(self._lowered[operand], position, kind, part, fills)
        for writer in dict.fromkeys(write.writer for write in writes):
            yield Edge(self._lowered[writer], position, "write", "", fills)


def _qualified(weight: Weight, prefix: str) -> Weight:
    """Prefix the weight's key, since each nested module's graph may have its own `weight`."""
    return replace(weight, key=prefix + weight.key) if prefix else weight
