"""Lays out panels, which are outermost clusters with no edge between them, in columns.

Each is solved alone, so that its rows do not depend on the others'. The viewer has no panels.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from fxdraw.layout.problem import ROOT, Cluster, Layout, Point, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.layout.scales import solve_scales
from fxdraw.layout.solve import solve

_GAP = 14
#: To end level with the tallest column, rows move apart by up to the first of these. A panel then
#: grows by up to the second, or not at all.
_MAX_AIR, _MAX_SPARE = 16, 260
_BY_NODE = ("width", "height", "outline", "level")
_BY_EDGE = ("weight", "style", "label_width", "label_height")


@dataclass
class _PanelProblem:
    """One panel, with the numbers of its clusters, nodes and edges in the whole problem."""

    clusters: list[int]
    nodes: list[int]
    edges: list[int]
    problem: Problem
    row: list[int]
    layout: Layout

    @property
    def size(self) -> Point:
        left, top, right, bottom = self.layout.boxes[ROOT + 1]
        return right - left, bottom - top


def solve_panels(problem: Problem, column_of: Mapping[int, int]) -> Layout | None:
    """Lay out the clusters in `column_of`. Return None unless they are all of the graph."""
    outermost = list(range(len(problem.clusters)))
    for index, inner in enumerate(problem.clusters):
        outermost[index] = outermost[inner.parent] if inner.depth > 1 else index
    homes = [outermost[home] for home in problem.home]
    is_apart = all(homes[tail] == homes[head] for tail, head in zip(problem.tail, problem.head))
    if not is_apart or not column_of.keys() >= set(homes):
        return None
    columns: dict[int, list[_PanelProblem]] = defaultdict(list)
    for cluster in dict.fromkeys(homes):
        clusters = [index for index, outer in enumerate(outermost) if outer == cluster]
        nodes = [node for node, home in enumerate(homes) if home == cluster]
        edges = [edge for edge, tail in enumerate(problem.tail) if homes[tail] == cluster]
        part = _part(problem, clusters, nodes, edges)
        row = assign_rows(part)
        if row is None:
            return None
        layout = solve_panel(part, row)
        columns[column_of[cluster]].append(_PanelProblem(clusters, nodes, edges, part, row, layout))
    return _packed(problem, [columns[number] for number in sorted(columns)])


def solve_panel(problem: Problem, row: list[int]) -> Layout:
    has_levels = min(problem.level, default=-1) >= 0
    return solve_scales(problem) if has_levels else solve(problem, row)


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


def _packed(problem: Problem, columns: list[list[_PanelProblem]]) -> Layout:
    nodes, clusters = len(problem.home), len(problem.clusters)
    routes: list[list[Point]] = [[] for _ in problem.tail]
    whole = Layout(
        [(0, 0)] * nodes, [0] * nodes, routes, {}, [(0, 0, 0, 0)] * clusters, [False] * clusters
    )
    tallest, left = max(map(_height, columns)), 0.0
    for column in columns:
        _spread_rows(column, tallest)
        width, top = max(panel.size[0] for panel in column), 0.0
        spare = (tallest - _height(column)) / len(column)
        more = spare if spare <= _MAX_SPARE else 0
        for panel in column:
            _put(panel, whole, (left, top, left + width, top + panel.size[1] + more))
            top += panel.size[1] + more + _GAP
        left += width + _GAP
    whole.boxes[ROOT] = 0, 0, left - _GAP, tallest
    return whole


def _height(column: list[_PanelProblem]) -> float:
    return sum(panel.size[1] + _GAP for panel in column) - _GAP


def _spread_rows(column: list[_PanelProblem], height: float) -> None:
    air = min((height - _height(column)) / sum(max(panel.row) + 1 for panel in column), _MAX_AIR)
    if air > 2:
        for panel in column:
            airy = replace(panel.problem, row_gap=panel.problem.row_gap + air)
            panel.layout = panel.layout if panel.layout.square else solve(airy, panel.row)


def _put(panel: _PanelProblem, whole: Layout, box: tuple[float, float, float, float]) -> None:
    """Copy a panel into `whole`, with `box` as its border and its contents at the top."""
    layout, (width, _) = panel.layout, panel.size
    left, top, _, _ = layout.boxes[ROOT + 1]
    dx = box[0] - left + (box[2] - box[0] - width) / 2
    dy = box[1] - top
    for node, (x, y), given in zip(panel.nodes, layout.centers, layout.widths):
        whole.centers[node], whole.widths[node] = (x + dx, y + dy), given
    for own, edge in enumerate(panel.edges):
        whole.routes[edge] = [(x + dx, y + dy) for x, y in layout.routes[own]]
        whole.square.update([edge] if own in layout.square else [])
        if own in layout.labels:
            whole.labels[edge] = layout.labels[own][0] + dx, layout.labels[own][1] + dy
    for own, cluster in enumerate(panel.clusters, ROOT + 1):
        x0, y0, x1, y1 = layout.boxes[own]
        whole.boxes[cluster] = box if own == ROOT + 1 else (x0 + dx, y0 + dy, x1 + dx, y1 + dy)
        whole.title_at_right[cluster] = layout.title_at_right[own]
