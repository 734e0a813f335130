"""From rows to a whole layout: places, then the curves of the edges."""

from __future__ import annotations

import math

from fxdraw.layout.bands import Engine
from fxdraw.layout.columns import Columns
from fxdraw.layout.ports import choose_ports
from fxdraw.layout.problem import Layout, Point, Problem
from fxdraw.layout.rows import Rows, stack_rows
from fxdraw.layout.threads import thread_edges

_TURN_RADIUS = 14


def solve(problem: Problem, row: list[int], engine: Engine) -> Layout:
    threads = thread_edges(problem, row)
    columns = Columns(problem, threads, engine)
    x = columns.x
    ports = choose_ports(problem, threads, x)
    rows = stack_rows(problem, threads, x, ports)

    fed = set(problem.head)
    y = [  # a source sits low in its row, near its user
        (rows.top[at] + rows.bottom[at]) / 2 if node in fed else rows.bottom[at] - height / 2
        for node, (at, height) in enumerate(zip(row, problem.height))
    ]

    def half_height(node: int, port: float) -> float:
        if problem.outline[node] != "ellipse":
            return problem.height[node] / 2
        across = 2 * (port - x[node]) / problem.width[node]
        return problem.height[node] / 2 * math.sqrt(1 - across * across)

    lane_x = {edge: lane.x for lane in threads.lanes for edge in lane.edges}
    splines = []
    for edge, (tail, head, chain) in enumerate(zip(problem.tail, problem.head, threads.chain)):
        start, end = ports.out_x[edge], ports.in_x[edge]
        spline = [(start, y[tail] + half_height(tail, start))]
        if chain:
            for at, stop in enumerate([*(x[vertex] for vertex in chain[1:-1]), end], row[tail]):
                _slide(spline, stop, rows.channel_top[at], rows.channel_bottom[at])
        else:
            _run(spline, lane_x[edge], rows.out_y[edge], rows, row[tail])
            _run(spline, end, rows.in_y[edge], rows, row[head] - 1)
        _line(spline, (end, y[head] - half_height(head, end)))
        splines.append(spline)

    spans = zip(columns.left, rows.cluster_top, columns.width, rows.cluster_bottom)
    boxes = [(left, top, left + width, bottom) for left, top, width, bottom in spans]
    return Layout(list(zip(x, y)), splines, boxes, ports.crowding)


def _line(spline: list[Point], end: Point) -> None:
    if end != spline[-1]:
        spline += spline[-1], end, end


def _slide(spline: list[Point], x: float, top: float, bottom: float) -> None:
    """Down to a channel, and through it in an S to `x`."""
    start, middle = spline[-1][0], (top + bottom) / 2
    if abs(x - start) > 0.5:
        _line(spline, (start, top))
        spline += (start, middle), (x, middle), (x, bottom)


def _run(spline: list[Point], x: float, y: float, rows: Rows, channel: int) -> None:
    """Down to the track at `y`, and along it to `x`, with two rounded turns."""
    start = spline[-1][0]
    if abs(x - start) <= 0.5:
        return
    turn = math.copysign(min(_TURN_RADIUS, abs(x - start) / 2), x - start)
    above = max(y - _TURN_RADIUS, rows.channel_top[channel])
    below = min(y + _TURN_RADIUS, rows.channel_bottom[channel])
    _line(spline, (start, above))
    spline += (start, (above + y) / 2), (start + turn / 2, y), (start + turn, y)
    _line(spline, (x - turn, y))
    spline += (x - turn / 2, y), (x, (y + below) / 2), (x, below)
