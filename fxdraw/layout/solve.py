"""The steps of the layout, in order."""

from __future__ import annotations

import math

from fxdraw.layout.heights import Heights, stack_rows
from fxdraw.layout.levels import EdgePiece, Levels
from fxdraw.layout.ordering import order_strands
from fxdraw.layout.placement import draw_border, place_strands
from fxdraw.layout.ports import LABEL_GAP, Ports, choose_ports, node_rooms, node_widths
from fxdraw.layout.problem import ROOT, Layout, Point, Problem
from fxdraw.layout.rows import Rows, add_cluster_rows
from fxdraw.layout.strands import find_strands


def solve(problem: Problem, row: list[int]) -> Layout:
    """Lay out the problem, given each node's row from `rows.assign_rows`."""
    rows, widths = add_cluster_rows(problem, row), node_widths(problem)
    levels = Levels(problem, rows, node_rooms(problem, widths))
    title_at_right = _place_across(problem, levels)
    ports = choose_ports(problem, levels, widths)
    heights = stack_rows(problem, rows, levels, ports)

    centers = _centers(problem, rows, levels, heights)
    routes, labels = [], {}
    for edge, path in enumerate(levels.paths):
        start, end = ports.start[path[0]], ports.end[path[-1]]
        tail, head = problem.tail[edge], problem.head[edge]
        top = centers[tail][1] + _half_height(problem, tail, start - centers[tail][0])
        bottom = centers[head][1] - _half_height(problem, head, end - centers[head][0])
        routes.append([(start, top), *_corners(path, ports, heights), (end, bottom)])
        if width := problem.label_width[edge]:
            line = ports.label_line.get(path[-1], 0) + 0.5
            above = centers[head][1] - problem.height[head] / 2 - 1
            labels[edge] = end + LABEL_GAP + width / 2, above - line * problem.label_height[edge]
    boxes = [
        (f.x - f.width / 2, heights.top[f.first], f.x + f.width / 2, heights.bottom[f.last])
        for f in levels.frames
    ]
    return Layout(centers, widths, routes, labels, boxes, title_at_right)


def _place_across(problem: Problem, levels: Levels) -> list[bool]:
    """Set every x, and return whether each cluster's title goes right."""
    title_at_right = [False] * len(problem.clusters)
    for cluster in reversed(range(len(problem.clusters))):
        level = levels.levels[cluster]
        for link in level.links if len(problem.clusters) > 1 else ():
            link.start_offset = levels.offset_in(link.upper, link.start)
            link.end_offset = levels.offset_in(link.lower, link.end)
        strands = find_strands(level)
        main = strands[0]
        strands = order_strands(level, strands)
        place_strands(level, strands, main[0].strand, problem.node_gap)
        levels.frames[cluster].width, title_at_right[cluster] = draw_border(
            level.items, problem.clusters[cluster]
        )
    levels.frames[ROOT].x = levels.frames[ROOT].width / 2
    for frame, level in zip(levels.frames[ROOT + 1 :], levels.levels[ROOT + 1 :]):
        for item in level.items:
            item.x += frame.x - frame.width / 2
    return title_at_right


def _centers(problem: Problem, rows: Rows, levels: Levels, heights: Heights) -> list[Point]:
    """Return the nodes' centres. A source sits low in its row, near its user."""
    fed = set(problem.head)
    centers = []
    for node, (item, row) in enumerate(zip(levels.nodes, rows.of_node)):
        top, bottom = heights.top[row], heights.bottom[row]
        y = (top + bottom) / 2 if node in fed else bottom - problem.height[node] / 2
        centers.append((item.x, y))
    return centers


def _half_height(problem: Problem, node: int, offset: float) -> float:
    """Return half the node's height at `offset` to the side of its centre."""
    if problem.outline[node] != "ellipse":
        return problem.height[node] / 2
    across = 2 * offset / problem.width[node]
    return problem.height[node] / 2 * math.sqrt(1 - across * across)


def _corners(path: list[EdgePiece], ports: Ports, heights: Heights) -> list[Point]:
    corners: list[Point] = []
    x = ports.start[path[0]]
    for link in path:
        end = ports.end[link]
        if link in heights.track:
            corners += (x, heights.track[link]), (end, heights.track[link])
        elif abs(end - x) > 0.5:
            corners += (x, heights.bottom[link.row]), (end, heights.channel_end[link.row])
        x = end
    return corners
