"""Checks that the copies of a repeat are wired so that the first one's edges are true of all."""

from __future__ import annotations

import graphlib
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from fxdraw.views.view_graph import Edge, ViewNode

#: The nodes of one copy, each with its number in the copy.
Copy = Mapping[ViewNode, int]
#: For each node, its users and the part of its result that each takes.
Readers = Mapping[ViewNode, Sequence[tuple[ViewNode, str]]]


@dataclass(frozen=True)
class Exit:
    """An edge that leaves a copy."""

    number: int
    part: str
    user: ViewNode


@dataclass(frozen=True)
class Carry:
    """An input of the first copy, in whose place each later copy reads the one before."""

    replaces: ViewNode
    #: The node and the input that read it, by number.
    reader: tuple[int, int]
    #: What they read instead: a node of the previous copy, and a part of its result.
    number: int
    part: str


def readers_of(nodes: Iterable[ViewNode]) -> Readers:
    readers: dict[ViewNode, list[tuple[ViewNode, str]]] = defaultdict(list)
    for node in nodes:
        for edge in node.inputs:
            readers[edge.source].append((node, edge.part))
    return readers


def exits_of(copy: Copy, readers: Readers, following: Container[ViewNode] = ()) -> set[Exit]:
    return {
        Exit(number, part, user)
        for node, number in copy.items()
        for user, part in readers.get(node, ())
        if user not in copy and user not in following
    }


def carries_into(copy: Copy, previous: Copy, first: Copy) -> set[Carry] | None:
    """Return what `copy` takes from `previous`, or None if it is not wired like `first`."""
    carries = set()
    replacements: dict[ViewNode, ViewNode] = {}
    for model, node in zip(first, copy):
        for slot, (expected, edge) in enumerate(zip(model.inputs, node.inputs)):
            source, has_same_part = edge.source, edge.part == expected.part
            if expected.source in first:
                fits = has_same_part and copy.get(source) == first[expected.source]
            elif replacements.setdefault(expected.source, source) is not source:
                fits = False
            elif source in previous:
                carries.add(Carry(expected.source, (copy[node], slot), previous[source], edge.part))
                fits = True
            else:
                # Which item each copy takes is an index, as in `for row in x`.
                fits = source is expected.source and (has_same_part or _takes_items(edge, expected))
            if not fits:
                return None
    return carries


def _takes_items(*edges: Edge) -> bool:
    return all(edge.part[1:-1].isdecimal() and not _runs_a_graph(edge.source) for edge in edges)


def _runs_a_graph(node: ViewNode) -> bool:
    return bool(node.step and node.step.nested)


def keeps_streams_apart(first: Copy, carries: set[Carry], exits: set[Exit]) -> bool:
    """Say whether each user of the last copy depends on the inputs that the first shows.

    With `a, b = block(b), a` in a loop, the final `a` comes from `a` or `b` by the number of
    copies. The first copy's edges alone would always say `b`.
    """
    shown = _inputs_behind(first)
    if any(carry.replaces not in shown[carry.number] for carry in carries):
        return False
    behind_carry = {carry.replaces: shown[carry.number] for carry in carries}
    by_user: dict[ViewNode | None, set[ViewNode]] = defaultdict(set)
    for each in exits:
        # The model's outputs count as one. In a cache, the first copy's keys precede its mask.
        by_user[None if each.user.kind == "output" else each.user] |= shown[each.number]
    if None in by_user:
        by_user[None] = set().union(*by_user.values())
    return all(
        behind_carry.get(source, set()) <= inputs
        for inputs in by_user.values()
        for source in inputs
    )


def _inputs_behind(copy: Copy) -> dict[int, frozenset[ViewNode]]:
    """Map each node's number to the nodes outside the copy that it depends on."""
    behind: dict[int, frozenset[ViewNode]] = {}
    # The order of a copy is that of its blocks, in which a node may precede its source.
    sources = {node: [source for source in node.sources if source in copy] for node in copy}
    for node in graphlib.TopologicalSorter(sources).static_order():
        outer = frozenset(source for source in node.sources if source not in copy)
        behind[copy[node]] = outer.union(*(behind[copy[source]] for source in sources[node]))
    return behind
