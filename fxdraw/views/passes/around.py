"""`around` keeps one node's ancestors and descendants within `hops` boxes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from fxdraw.errors import UnknownNameError, nearest
from fxdraw.graph.formatting import counted
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode

_Links = Mapping[ViewNode, Iterable[ViewNode]]


def keep_around(graph: ViewGraph, view: View) -> None:
    if view.around is None:
        return
    centre = graph.centre = _box_of(graph, str(view.around))
    sources = {node: set(node.sources) for node in graph.nodes}
    users = graph.users()
    kept = _within(centre, sources, view.hops)
    if centre.mark != "fault":  # what comes after a fault does not explain it
        kept |= _within(centre, users, view.hops)

    for node in kept:
        if cut := len(sources[node] - kept):
            node.notes.append(f"… {counted(cut, 'more input')}")
        if cut := len(set(users[node]) - kept):
            node.notes.append(f"… {counted(cut, 'more user')}")
    graph.hide([node for node in graph.nodes if node not in kept], Hidden.FAR_AWAY)


def _box_of(graph: ViewGraph, key: str) -> ViewNode:
    """Return the view node that holds `key` or, if that is hidden, its first operand."""
    if key not in graph.first_operands:
        names = nearest(key, graph.first_operands)
        raise UnknownNameError(f"around={key!r} matches no node. Nearest: {names}.")
    owners = {member: node for node in graph.nodes for member in node.members}
    while key not in owners and graph.first_operands[key]:
        key = graph.first_operands[key]
    if key not in owners:
        raise UnknownNameError(f'This view hides {key!r}. Add detail="full" to look around it.')
    return owners[key]


def _within(centre: ViewNode, links: _Links, hops: int) -> set[ViewNode]:
    found, front = {centre}, {centre}
    for _ in range(min(hops, len(links))):
        front = {other for node in front for other in links[node]} - found
        found |= front
    return found
