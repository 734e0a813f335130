"""A module that is one op, as a Linear is after export, is a box and not a frame."""

from __future__ import annotations

from collections import Counter

from fxdraw.views.options import View
from fxdraw.views.view_graph import (
    Place,
    ViewGraph,
)


def name_after_modules(graph: ViewGraph, view: View) -> None:
    population: Counter[Place] = Counter()
    for place, count in Counter(n.place for n in graph.nodes if n.kind != "weight").items():
        for end in range(1, len(place) + 1):
            population[place[:end]] += count
    for node in graph.nodes:
        while node.place and node.place[-1].kind == "module" and population[node.place] == 1:
            if node.kind == "op":
                node.module = node.module or node.place[-1]
            node.place = node.place[:-1]
