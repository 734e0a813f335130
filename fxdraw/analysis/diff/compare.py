"""The differences between two programs, graph by graph."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from fxdraw.analysis.diff.fields import Change, changed_fields, symbol_speller
from fxdraw.analysis.diff.matching import match_nodes
from fxdraw.graph.aliasing import find_writes
from fxdraw.graph.model import Graph, Node, Program
from fxdraw.graph.steps import steps_of

_NO_GRAPH = Graph("", ())
#: Past this many, the nearest paired ancestors say no more about where an operand comes from.
_MAX_FRONTIER = 16


@dataclass
class GraphDiff:
    """A side that has no such graph has an empty one without a name."""

    before: Graph
    after: Graph
    #: From the names of `before` to those of `after`.
    partner: dict[str, str]
    removed: list[Node] = field(default_factory=list)
    added: list[Node] = field(default_factory=list)
    #: By the name in `after`.
    changed: dict[str, list[Change]] = field(default_factory=dict)


def compare(before: Program, after: Program) -> list[GraphDiff]:
    """Outer graphs first. Nested graphs pair up as the nodes that call them do."""
    olds, news = ({graph.name: graph for graph in side.graphs} for side in (before, after))
    queue = list(zip(before.roots, after.roots))
    diffs = []
    for a, b in queue:
        if a in olds and b in news:
            diffs.append(diff := _compare_graphs(olds.pop(a), news.pop(b)))
            nodes = {node.name: node for node in diff.after.nodes}
            callers = [n for n in diff.before.nodes if n.graphs and n.name in diff.partner]
            for node in sorted(callers, key=lambda caller: caller.op == "get_attr"):
                queue += zip(node.graphs, nodes[diff.partner[node.name]].graphs)
    diffs += [_compare_graphs(_NO_GRAPH, graph) for graph in news.values()]
    return diffs + [_compare_graphs(graph, _NO_GRAPH) for graph in olds.values()]


def _compare_graphs(before: Graph, after: Graph) -> GraphDiff:
    partner = match_nodes(before, after)
    kept = set(partner.values())
    diff = GraphDiff(before, after, partner)
    diff.removed = [node for node in before.nodes if node.name not in partner]
    diff.added = [node for node in after.nodes if node.name not in kept]
    origins = (
        {name: {partner[n] for n in names} for name, names in _frontiers(before, partner).items()},
        _frontiers(after, kept),
    )
    spellers = symbol_speller(before), symbol_speller(after)
    olds = {partner[node.name]: node for node in before.nodes if node.name in partner}
    moved = _moved_writes(before, after, partner)
    for node in (node for node in after.nodes if node.name in olds):
        old = olds[node.name]
        if changes := [
            *changed_fields(old, node, spellers),
            *_rewiring(old, node, *origins),
            *moved[node.name],
        ]:
            diff.changed[node.name] = changes
    return diff


def _moved_writes(
    before: Graph, after: Graph, partner: Mapping[str, str]
) -> dict[str, list[Change]]:
    """Order matters only where a write has passed a node that reads what it writes."""
    original = {new: old for old, new in partner.items()}
    pairs = dict.fromkeys(_writes_and_readers(before))
    for writer, reader in _writes_and_readers(after):
        pairs[original.get(writer, ""), original.get(reader, "")] = None
    old, new = ({node.name: at for at, node in enumerate(graph.nodes)} for graph in (before, after))
    moved = defaultdict(list)
    for writer, reader in pairs:
        if writer in partner and reader in partner:
            was_first = old[writer] < old[reader]
            if was_first != (new[partner[writer]] < new[partner[reader]]):
                was, now = ("before", "after") if was_first else ("after", "before")
                change = Change("writes", f"{was} {partner[reader]}", f"{now} {partner[reader]}")
                moved[partner[writer]].append(change)
    return moved


def _writes_and_readers(graph: Graph) -> Iterator[tuple[str, str]]:
    for reader, seen in find_writes(steps_of(graph, {})).items():
        for write in seen:
            yield write.writer.node.name, reader.node.name


def _frontiers(graph: Graph, paired: Container[str]) -> dict[str, set[str]]:
    """For each node, the nearest paired ones at or above it."""
    found: dict[str, set[str]] = defaultdict(set)
    for node in graph.nodes:
        above = (name for operand in node.operands for name in sorted(found[operand]))
        found[node.name] = (
            {node.name} if node.name in paired else set(itertools.islice(above, _MAX_FRONTIER))
        )
    return found


def _rewiring(
    old: Node, new: Node, old_origins: Mapping[str, set[str]], new_origins: Mapping[str, set[str]]
) -> Iterator[Change]:
    """An op that is put into an edge, or taken out of one, does not change the edge's user."""
    olds, news = old.operands, new.operands
    if old.kwargs and sorted(dict(old.kwargs)) == sorted(dict(new.kwargs)):  # in any order
        olds, news = (
            Node("", "", "", n.args, tuple(sorted(n.kwargs, key=lambda kv: kv[0]))).operands
            for n in (old, new)
        )
    for slot, (a, b) in enumerate(zip(olds, news) if len(olds) == len(news) else ()):
        if old_origins[a] and new_origins[b] and old_origins[a].isdisjoint(new_origins[b]):
            yield Change(f"input {slot}", a, b)
