"""A module that is one op, as a Linear is after export, is a box and not a frame."""

from __future__ import annotations

from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, count_by_place


def name_after_modules(graph: ViewGraph, view: View) -> None:
    sizes = count_by_place(node for node in graph.nodes if node.kind != "weight")
    for node in graph.nodes:
        while node.place and node.place[-1].kind == "module" and sizes[node.place] == 1:
            if node.kind == "op":
                node.module = node.module or node.place[-1]
            node.place = node.place[:-1]
