"""Lays out panels, which are outermost clusters with no edge between them, in rows and columns.

Each is solved alone, so that its rows do not depend on the others'. The viewer has no panels.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from fxdraw.layout.panel import solve_panel
from fxdraw.layout.problem import ROOT, Cluster, Layout, Point, Problem

PANEL_GAP = 8
#: To end level with its neighbours, a panel's rows move apart by up to this.
_MAX_AIR = 8
#: It then grows by up to this share of its size, or not at all.
_MAX_SPARE = 0.6
_BY_NODE = ("width", "height", "outline", "level")
_BY_EDGE = ("weight", "style", "label_width", "label_height")


class Seat(NamedTuple):
    """The place of a panel. Those with the same row and column stand above each other."""

    row: int
    column: int
    is_sideways: bool


@dataclass
class _Panel:
    """One panel, with the numbers of its clusters, nodes and edges in the whole problem."""

    clusters: list[int]
    nodes: list[int]
    edges: list[int]
    problem: Problem
    is_sideways: bool
    layout: Layout

    @property
    def size(self) -> Point:
        left, top, right, bottom = self.layout.boxes[ROOT + 1]
        return right - left, bottom - top


def outermost_clusters(problem: Problem) -> list[int]:
    """Return for each cluster the one at the top level that holds it."""
    outermost = list(range(len(problem.clusters)))
    for index, inner in enumerate(problem.clusters):
        outermost[index] = outermost[inner.parent] if inner.depth > 1 else index
    return outermost


def solve_panels(problem: Problem, seats: Mapping[int, Seat], least_width: float) -> Layout:
    """Lay out a problem without a cycle, whose nodes and edges all lie within the panels."""
    outermost = outermost_clusters(problem)
    homes = [outermost[home] for home in problem.home]
    rows: dict[int, dict[int, list[_Panel]]] = defaultdict(lambda: defaultdict(list))
    for cluster in dict.fromkeys(homes):
        clusters = [index for index, outer in enumerate(outermost) if outer == cluster]
        nodes = [node for node, home in enumerate(homes) if home == cluster]
        edges = [edge for edge, tail in enumerate(problem.tail) if homes[tail] == cluster]
        part, (row, column, is_sideways) = _part(problem, clusters, nodes, edges), seats[cluster]
        layout = solve_panel(part, is_sideways=is_sideways)
        rows[row][column].append(_Panel(clusters, nodes, edges, part, is_sideways, layout))
    ordered = [[rows[row][column] for column in sorted(rows[row])] for row in sorted(rows)]
    return _packed(problem, ordered, least_width)


def _part(problem: Problem, clusters: list[int], nodes: list[int], edges: list[int]) -> Problem:
    cluster_numbers = {old: new for new, old in enumerate([ROOT, *clusters])}
    node_numbers = {old: new for new, old in enumerate(nodes)}
    inner = (problem.clusters[index] for index in clusters)
    part = replace(
        problem,
        home=[cluster_numbers[problem.home[node]] for node in nodes],
        clusters=[Cluster(ROOT, 0), *(replace(c, parent=cluster_numbers[c.parent]) for c in inner)],
        tail=[node_numbers[problem.tail[edge]] for edge in edges],
        head=[node_numbers[problem.head[edge]] for edge in edges],
    )
    for names, members in (_BY_NODE, nodes), (_BY_EDGE, edges):
        for name in names:
            setattr(part, name, [getattr(problem, name)[member] for member in members])
    return part


def _packed(problem: Problem, rows: list[list[list[_Panel]]], least_width: float) -> Layout:
    nodes, clusters = len(problem.home), len(problem.clusters)
    routes: list[list[Point]] = [[] for _ in problem.tail]
    boxes = [(0.0, 0.0, 0.0, 0.0)] * clusters
    whole = Layout(
        [(0, 0)] * nodes, [0] * nodes, routes, {}, boxes, [False] * clusters, [0] * nodes
    )
    widest, top = max(least_width, *map(_width, rows)), 0.0
    for row in rows:
        tallest, left = max(map(_height, row)), 0.0
        is_filled = _width(row) * (1 + _MAX_SPARE) >= widest or _width(row) == max(
            map(_width, rows)
        )
        wider = (widest - _width(row)) / len(row) if is_filled else 0
        for column in row:
            _spread_rows(column, tallest)
            width, y = max(panel.size[0] for panel in column) + wider, top
            spare = tallest - _height(column)
            taller = spare / len(column) if spare <= _MAX_SPARE * _height(column) else 0
            for panel in column:
                _put(panel, whole, (left, y, left + width, y + panel.size[1] + taller))
                y += panel.size[1] + taller + PANEL_GAP
            left += width + PANEL_GAP
        top += tallest + PANEL_GAP
    whole.boxes[ROOT] = 0, 0, widest, top - PANEL_GAP
    return whole


def _width(row: list[list[_Panel]]) -> float:
    return sum(max(panel.size[0] for panel in column) + PANEL_GAP for column in row) - PANEL_GAP


def _height(column: list[_Panel]) -> float:
    return sum(panel.size[1] + PANEL_GAP for panel in column) - PANEL_GAP


def _spread_rows(column: list[_Panel], height: float) -> None:
    rows = sum(len({round(y) for _, y in panel.layout.centers}) for panel in column)
    air = min((height - _height(column)) / rows, _MAX_AIR)
    for panel in column if air > 2 else ():
        if not panel.is_sideways:
            tight = panel.layout
            panel.layout = solve_panel(replace(panel.problem, row_gap=panel.problem.row_gap + air))
            panel.layout = panel.layout if _height(column) <= height else tight


def _put(panel: _Panel, whole: Layout, box: tuple[float, float, float, float]) -> None:
    """Copy a panel into `whole`, with `box` as its border and its contents at the top."""
    layout, (width, _) = panel.layout, panel.size
    left, top, _, _ = layout.boxes[ROOT + 1]
    dx = box[0] - left + (box[2] - box[0] - width) / 2
    dy = box[1] - top
    for own, node in enumerate(panel.nodes):
        whole.centers[node] = layout.centers[own][0] + dx, layout.centers[own][1] + dy
        whole.widths[node], whole.heights[node] = layout.widths[own], layout.heights[own]
    for own, edge in enumerate(panel.edges):
        whole.routes[edge] = [(x + dx, y + dy) for x, y in layout.routes[own]]
        if own in layout.labels:
            whole.labels[edge] = layout.labels[own][0] + dx, layout.labels[own][1] + dy
    for own, cluster in enumerate(panel.clusters, ROOT + 1):
        x0, y0, x1, y1 = layout.boxes[own]
        whole.boxes[cluster] = box if own == ROOT + 1 else (x0 + dx, y0 + dy, x1 + dx, y1 + dy)
        whole.title_at_right[cluster] = layout.title_at_right[own]
