"""Finds changes of order between two nodes, where order matters but neither reads the other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from fxdraw.analysis.diff.fields import Change
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.graph.effects import is_inactive
from fxdraw.graph.model import Node
from fxdraw.graph.ops import Trait, has_trait, op_of


def changes_of_order(
    before: FlatGraph, after: FlatGraph, matches: Mapping[str, str]
) -> Iterator[tuple[str, Change]]:
    """Yield each change with the name of its node in `after`."""
    old_places = {matches[name]: at for at, name in enumerate(before.nodes) if name in matches}
    new_places = {name: at for at, name in enumerate(after.nodes) if name in old_places}
    if list(old_places) == list(new_places):
        return
    for field, find_pairs in _DEPENDENCIES.items():
        pairs = [(matches.get(a, ""), matches.get(b, "")) for a, b in find_pairs(before)]
        seen = set()
        for a, b in [*pairs, *find_pairs(after)]:
            if a in old_places and b in old_places and frozenset((a, b)) not in seen:
                seen.add(frozenset((a, b)))
                was_first = old_places[a] < old_places[b]
                if was_first != (new_places[a] < new_places[b]):
                    was, now = ("before", "after") if was_first else ("after", "before")
                    yield a, Change(field, f"{was} {after.key(b)}", f"{now} {after.key(b)}")


def _writes(flat: FlatGraph) -> Iterator[tuple[str, str]]:
    yield from flat.writes


def _draws(flat: FlatGraph) -> Iterator[tuple[str, str]]:
    # From one seed, each op gets the numbers that the one before it left.
    return _neighbours(flat, _is_random)


def _collectives(flat: FlatGraph) -> Iterator[tuple[str, str]]:
    # All ranks must start their collectives in one order.
    return _neighbours(flat, lambda node: op_of(node).family == "collective")


def _modes(flat: FlatGraph) -> Iterator[tuple[str, str]]:
    """Yield each op with the last switch of a mode, such as autocast, before it."""
    switch = ""
    for name, node in flat.nodes.items():
        if switch and node.op.startswith("call_"):
            yield name, switch
        if has_trait(node, Trait.SETS_MODE):
            switch = name


def _neighbours(flat: FlatGraph, is_one: Callable[[Node], bool]) -> Iterator[tuple[str, str]]:
    names = [name for name, node in flat.nodes.items() if is_one(node)]
    yield from zip(names[1:], names)


def _is_random(node: Node) -> bool:
    is_dropout = has_trait(node, Trait.IDENTITY_IF_INACTIVE) and not is_inactive(node)
    return is_dropout or has_trait(node, Trait.RANDOM)


#: By what the change is called: the pairs of nodes whose order matters.
_DEPENDENCIES = {
    "writes": _writes,
    "draws random numbers": _draws,
    "communicates": _collectives,
    "runs": _modes,
}
