"""Constants that are made in one loop, each for a layer of its own, go into those layers.

A cache makes its counters so. Outside, each layer would read another node, and none would fold.
"""

from __future__ import annotations

from collections import defaultdict

from fxdraw.analysis.nesting import Place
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
    places: dict[ViewNode, Place] = {}
    for nodes in batches:
        readers = {node: [user for user in users[node] if user.kind != "output"] for node in nodes}
        own = {node: shared_place([user.place for user in readers[node]]) for node in nodes}
        moved = {node: place for node, place in own.items() if _is_deeper(place, node)}
        depth = min(map(len, moved.values()), default=0)
        # The first layer's counter may serve the whole model too. That layer gets a second box.
        for node in (node for node in nodes if node not in moved and len(moved) >= _MIN_LAYERS - 1):
            inner = [user for user in readers[node] if len(user.place) >= depth]
            place = shared_place([user.place for user in inner])
            if len(place) >= depth and _is_deeper(place, node):
                moved[graph.duplicate(node, inner)] = place
        places |= moved
    for node in places:
        node.notes.append("made outside, for this layer")
    graph.move_to_front(places)


def _is_deeper(place: Place, node: ViewNode) -> bool:
    return len(place) > len(node.place) and place[: len(node.place)] == node.place
