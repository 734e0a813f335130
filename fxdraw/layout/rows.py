"""Where everything lies along the flow.

The gap below a row has three parts: the bottoms of the clusters that end there, a channel, and
the tops of the clusters that begin. Edges move sideways only in channels, so they hit no node.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

from fxdraw.layout.ports import Ports
from fxdraw.layout.problem import ROOT, Problem
from fxdraw.layout.skyline import Skyline
from fxdraw.layout.threads import Threads

_TRACK_GAP = 6
#: Straight room above a row for arrowheads.
_ARROW_ROOM = 12
_MIN_CHANNEL = 10
#: A channel grows with the widest sideways step in it, or that step would be a flat line.
_SLOPE, _MAX_SLOPE_ROOM = 0.14, 80


@dataclass
class Rows:
    #: By row.
    top: list[float]
    bottom: list[float]
    channel_top: list[float]
    channel_bottom: list[float]
    #: By cluster.
    cluster_top: list[float]
    cluster_bottom: list[float]
    #: By edge in a lane: the y of its run out to the lane, and of its run back.
    out_y: dict[int, float]
    in_y: dict[int, float]


def stack_rows(problem: Problem, threads: Threads, x: list[float], ports: Ports) -> Rows:
    count = threads.last_row[ROOT] + 1
    heights = [0.0] * count
    for row, height in zip(threads.row, problem.height):
        if height > heights[row]:
            heights[row] = height
    above, below = _cluster_margins(problem, threads, heights)
    opening, closing = [0.0] * (count + 1), [0.0] * count
    for cluster in range(ROOT + 1, len(problem.clusters)):
        first, last = threads.first_row[cluster], threads.last_row[cluster]
        opening[first] = max(opening[first], above[cluster])
        closing[last] = max(closing[last], below[cluster])
    out_track, in_track, tracks = _tracks(problem, threads, x, ports, count)
    steps = _widest_steps(threads, x, ports, count)

    rows = Rows([], [], [], [], [], [], {}, {})
    y = opening[0]
    for row in range(count):
        rows.top.append(y)
        rows.bottom.append(y + heights[row])
        rows.channel_top.append(rows.bottom[-1] + closing[row])
        lead = max(opening[row + 1], _ARROW_ROOM)
        channel = max(
            _MIN_CHANNEL + (_TRACK_GAP * (tracks[row] + 2) if tracks[row] else 0),
            problem.row_gap - lead - closing[row] if heights[row] else 0,
            min(steps[row] * _SLOPE, _MAX_SLOPE_ROOM),
        )
        rows.channel_bottom.append(rows.channel_top[-1] + channel)
        y = rows.channel_bottom[-1] + lead
    rows.cluster_top = [rows.top[row] - room for row, room in zip(threads.first_row, above)]
    rows.cluster_bottom = [rows.bottom[row] + room for row, room in zip(threads.last_row, below)]
    rows.cluster_top[ROOT] = 0

    def track_y(row: int, track: float) -> float:
        middle = (rows.channel_top[row] + rows.channel_bottom[row]) / 2
        return middle + (track - (tracks[row] + 1) / 2) * _TRACK_GAP

    rows.out_y = {e: track_y(threads.row[problem.tail[e]], t) for e, t in out_track.items()}
    rows.in_y = {e: track_y(threads.row[problem.head[e]] - 1, t) for e, t in in_track.items()}
    return rows


def _cluster_margins(
    problem: Problem, threads: Threads, heights: list[float]
) -> tuple[list[float], list[float]]:
    """How far each cluster reaches above its first row and below its last."""
    above, below = [0.0] * len(problem.clusters), [0.0] * len(problem.clusters)
    before = [0.0, *itertools.accumulate(heights)]
    for index, cluster in reversed(list(enumerate(problem.clusters))):
        first, last = threads.first_row[index], threads.last_row[index]
        above[index] += cluster.top
        inner = before[last + 1] - before[first] + (last - first) * (_MIN_CHANNEL + _ARROW_ROOM)
        below[index] = max(below[index] + cluster.bottom, cluster.min_height - inner - above[index])
        if index != ROOT and threads.first_row[cluster.parent] == first:
            above[cluster.parent] = max(above[cluster.parent], above[index])
        if index != ROOT and threads.last_row[cluster.parent] == last:
            below[cluster.parent] = max(below[cluster.parent], below[index])
    return above, below


def _tracks(
    problem: Problem, threads: Threads, x: list[float], ports: Ports, count: int
) -> tuple[dict[int, float], dict[int, float], list[float]]:
    """Numbers the sideways runs in each channel from 1, so that none lies on another."""
    # Runs out come first, the longest on top; of runs back, the shortest. Then lanes nest.
    runs: dict[int, list[tuple[bool, float, float, float, list[int]]]] = defaultdict(list)
    for lane in threads.lanes:
        start = ports.out_x[lane.edges[0]]
        runs[threads.row[lane.tail]].append(
            (False, -abs(lane.x - x[lane.tail]), start, lane.x, lane.edges)
        )
        for edge in lane.edges:
            end, row = ports.in_x[edge], threads.row[problem.head[edge]] - 1
            runs[row].append((True, abs(lane.x - x[problem.head[edge]]), lane.x, end, [edge]))
    out_track: dict[int, float] = {}
    in_track: dict[int, float] = {}
    tracks = [0.0] * count
    for row, in_channel in runs.items():
        used = Skyline(0)
        for back, _, a, b, edges in sorted(in_channel):
            stretch = min(a, b) - 2, max(a, b) + 2
            track = used.highest(*stretch) + 1
            used.cover(*stretch, track)
            tracks[row] = max(tracks[row], track)
            (in_track if back else out_track).update(dict.fromkeys(edges, track))
    return out_track, in_track, tracks


def _widest_steps(threads: Threads, x: list[float], ports: Ports, count: int) -> list[float]:
    steps = [0.0] * count
    for chain, start, end in zip(threads.chain, ports.out_x, ports.in_x):
        if chain:
            row = threads.row[chain[0]]
            for following in [*(x[vertex] for vertex in chain[1:-1]), end]:
                if abs(following - start) > steps[row]:
                    steps[row] = abs(following - start)
                start, row = following, row + 1
    return steps
