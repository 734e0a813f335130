"""Constants that are made in one loop, each for a layer of its own, go into those layers.

A cache makes its counters so. Outside, each layer would read another node, and none would fold.
"""

from __future__ import annotations

from collections import defaultdict

from fxdraw.graph.model import Stack
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode, shared_place

_MIN_LAYERS = 3


def move_own_constants(graph: ViewGraph, view: View) -> None:
    by_line: dict[Stack, list[ViewNode]] = defaultdict(list)
    for node in graph.nodes:
        if node.kind == "op" and not (node.inputs or node.module or node.is_marked):
            by_line[node.fx_nodes[0].stack].append(node)
    batches = [nodes for stack, nodes in by_line.items() if stack and len(nodes) >= _MIN_LAYERS]
    users = graph.users() if batches else {}
    places = {}
    for node in (node for nodes in batches for node in nodes):
        place = shared_place([user.place for user in users[node] if user.kind != "output"])
        if len(place) > len(node.place) and place[: len(node.place)] == node.place:
            places[node] = place
            node.notes.append("made outside, for this layer")
    graph.move_to_front(places)
