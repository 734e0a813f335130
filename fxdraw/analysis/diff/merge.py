"""Both sides of a diff as one Program: the new graphs with the removed nodes, all marked."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.summary import CAVEAT, headline
from fxdraw.graph.model import Annotation, Graph, Mark, Node, Program
from fxdraw.graph.values import Group, Ref, Value

COLORING = "change"


def merged(before: Program, after: Program, diffs: Sequence[GraphDiff], name: str) -> Program:
    taken = {graph.name for graph in after.graphs}
    graph_names = {
        d.before.name: d.after.name if d.after.nodes else _free(d.before.name, taken)
        for d in diffs
        if d.before.nodes
    }
    graphs, marks = [], {}
    for diff in diffs:
        own = (
            diff.after.name
            if diff.after.nodes or not diff.before.nodes
            else graph_names[diff.before.name]
        )
        nodes, marks[own] = _merge(diff, graph_names)
        graphs.append(Graph(own, nodes))
    lost = (graph_names[root] for root in before.roots[len(after.roots) :] if root in graph_names)
    notes = (f"{headline(diffs)} {CAVEAT}",)
    program = Program(name, tuple(graphs), (*after.roots, *lost), notes=notes, breaks=after.breaks)
    keyed = {
        program.key(graph, node): m for graph, found in marks.items() for node, m in found.items()
    }
    coloring = Annotation(COLORING, {key: mark.kind for key, mark in keyed.items() if mark.kind})
    return dataclasses.replace(program, marks=keyed, annotations=(coloring,))


def _free(wish: str, taken: set[str]) -> str:
    while wish in taken:
        wish += "'"
    taken.add(wish)
    return wish


def _merge(
    diff: GraphDiff, graph_names: Mapping[str, str]
) -> tuple[tuple[Node, ...], dict[str, Mark]]:
    taken = {node.name for node in diff.after.nodes}
    names = diff.partner | {node.name: _free(node.name, taken) for node in diff.removed}
    places = {node.name: (index, 0) for index, node in enumerate(diff.after.nodes)}
    nodes = list(diff.after.nodes)
    marks = {node.name: Mark("added") for node in diff.added}
    for count, node in enumerate(diff.removed, 1):
        # Right after its last operand, so before its old users wherever that can be.
        latest = max((places[names[operand]] for operand in node.operands), default=(-1, 0))
        places[names[node.name]], marks[names[node.name]] = (latest[0], count), Mark("removed")
        restored = dataclasses.replace(
            node,
            name=names[node.name],
            args=tuple(_renamed(value, names) for value in node.args),
            kwargs=tuple((key, _renamed(value, names)) for key, value in node.kwargs),
            graphs=tuple(graph_names[graph] for graph in node.graphs if graph in graph_names),
        )
        nodes.append(restored)
    news = {node.name: node for node in diff.after.nodes}
    for node in (node for node in diff.before.nodes if node.name in diff.partner):
        name = names[node.name]
        changes = diff.changed.get(name, [])
        rewired = any(change.field.startswith("input ") for change in changes)
        former = (
            names[o] for o in dict.fromkeys(node.operands) if rewired or o not in diff.partner
        )
        lost = tuple(operand for operand in former if operand not in news[name].operands)
        if changes or lost:
            marks[name] = Mark("changed" if changes else "", tuple(map(str, changes)), lost)
    return tuple(sorted(nodes, key=lambda node: places[node.name])), marks


def _renamed(value: Value, names: Mapping[str, str]) -> Value:
    if isinstance(value, Group):
        items, keys = (
            tuple(_renamed(v, names) for v in part) for part in (value.items, value.keys)
        )
        return Group(value.kind, items, keys)
    return Ref(names[value.node]) if isinstance(value, Ref) else value
