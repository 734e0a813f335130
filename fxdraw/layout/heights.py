"""Finds the y of each row.

Below each row is a channel, and below that a straight lead into the next row, for arrowheads and
labels. Edges move sideways only in channels, so they hit no node, title or label.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from fxdraw.layout.levels import EdgePiece, Levels
from fxdraw.layout.ports import Ports
from fxdraw.layout.problem import ROOT, Problem
from fxdraw.layout.rows import Rows
from fxdraw.layout.skyline import Skyline
from fxdraw.layout.tracks import number_square_tracks

_ARROW_ROOM = 10
_MIN_CHANNEL = 2
#: Between a frame's border and what lies outside it.
_FRAME_GAP = 8
#: A channel grows with the widest sideways step in it, or that step would be a flat line.
_MIN_STEP_ROOM, _SLOPE, _MAX_SLOPE_ROOM = 10, 0.12, 80
#: A step to or from a lane that is wider than this runs level, on a track of its own.
_WIDE_STEP = 120
_TRACK_GAP, _SQUARE_TRACK_GAP = 6, 4.5


@dataclass
class Heights:
    #: By row. Its channel begins at its bottom.
    top: list[float] = field(default_factory=list)
    bottom: list[float] = field(default_factory=list)
    channel_end: list[float] = field(default_factory=list)
    #: For a link that runs level: its y.
    track: dict[EdgePiece, float] = field(default_factory=dict)


def stack_rows(problem: Problem, rows: Rows, levels: Levels, ports: Ports) -> Heights:
    sizes, leads = _row_sizes(problem, rows), _leads(problem, rows, levels, ports)
    channels = _plain_channels(problem, rows, leads)
    tracks = _make_room_for_steps(problem, levels, ports, channels)
    gap = _SQUARE_TRACK_GAP if problem.is_square else _TRACK_GAP
    ending = defaultdict(list)
    for index in range(ROOT + 1, len(problem.clusters)):
        ending[rows.foot[index]].append(index)

    heights, y = Heights(), 0.0
    for row in range(rows.count):
        heights.top.append(y)
        y += sizes[row]
        for index in ending.get(row, ()):
            y = max(y, heights.top[rows.title[index]] + problem.clusters[index].min_height)
        heights.bottom.append(y)
        heights.channel_end.append(y + channels[row])
        y += channels[row] + leads[row + 1]
    for row, numbers in tracks.items():
        middle = (heights.bottom[row] + heights.channel_end[row]) / 2
        centre = (max(numbers.values()) + 1) / 2
        for link, number in numbers.items():
            heights.track[link] = middle + (number - centre) * gap
    return heights


def _row_sizes(problem: Problem, rows: Rows) -> list[float]:
    sizes = [0.0] * rows.count
    for row, height in zip(rows.of_node, problem.height):
        if height > sizes[row]:
            sizes[row] = height
    for index in range(ROOT + 1, len(problem.clusters)):
        cluster, title, foot = problem.clusters[index], rows.title[index], rows.foot[index]
        sizes[title] = max(sizes[title], cluster.top)
        sizes[foot] = max(sizes[foot], cluster.bottom)
    return sizes


def _leads(problem: Problem, rows: Rows, levels: Levels, ports: Ports) -> list[float]:
    """Return the straight room above each row, and below the last."""
    leads = [0.0] * (rows.count + 1)
    for row in rows.title[ROOT + 1 :]:
        leads[row] = _FRAME_GAP / 2
    for edge, (head, path) in enumerate(zip(problem.head, levels.paths)):
        row, label = rows.of_node[head], problem.label_height[edge]
        label -= problem.height[head] / 2 if edge in problem.from_the_side else 0
        lines = label * (1 + ports.label_line.get(path[-1], 0))
        lead = max(_ARROW_ROOM - 3, lines + 1) if problem.is_square else max(_ARROW_ROOM, lines + 2)
        if lead > leads[row]:
            leads[row] = lead
    return leads


def _plain_channels(problem: Problem, rows: Rows, leads: list[float]) -> list[float]:
    """Return the height of the channel below each row, if no edge moves sideways there."""
    titles, feet = set(rows.title[ROOT + 1 :]), set(rows.foot[ROOT + 1 :])
    channels: list[float] = []
    gap = _FRAME_GAP * 0.6 if problem.is_square else _FRAME_GAP
    for row in range(rows.count):
        if row in titles or row + 1 in feet:
            channels.append(_MIN_CHANNEL)
        elif row in feet or row + 1 in titles:
            channels.append(max(gap, 2 * gap - leads[row + 1]))
        else:
            channels.append(max(gap, problem.row_gap - leads[row + 1]))
    return channels


def _make_room_for_steps(
    problem: Problem, levels: Levels, ports: Ports, channels: list[float]
) -> dict[int, dict[EdgePiece, int]]:
    """Widen the channels. Return, by row, the links that run level instead, with their tracks."""
    level_runs: dict[int, list[EdgePiece]] = defaultdict(list)
    exempt = {levels.paths[edge][-1] for edge in problem.from_the_side}
    for link, start in ports.start.items():
        step = 0 if link in exempt else abs(ports.end[link] - start)
        is_wide = step > _WIDE_STEP and (link.start.is_lane or link.end.is_lane)
        if is_wide or (problem.is_square and step > 0.5):
            level_runs[link.row].append(link)
        elif step > 0.5:
            room = _MIN_STEP_ROOM + min(step * _SLOPE, _MAX_SLOPE_ROOM)
            channels[link.row] = max(channels[link.row], room)
    number = number_square_tracks if problem.is_square else _number_tracks
    tracks = {row: number(links, ports) for row, links in level_runs.items()}
    gap, more = (_SQUARE_TRACK_GAP, 1) if problem.is_square else (_TRACK_GAP, 3)
    for row, numbers in tracks.items():
        channels[row] = max(channels[row], gap * (max(numbers.values()) + more))
    return tracks


def _number_tracks(links: list[EdgePiece], ports: Ports) -> dict[EdgePiece, int]:
    """Number the tracks from 1, so that only runs from one trunk overlap.

    Runs out to trunks come first, the longest on top. Of runs back, the shortest is on top. That
    way trunks nest without crossing.
    """

    def order(link: EdgePiece) -> tuple[bool, float]:
        step = abs(ports.end[link] - ports.start[link])
        return (True, step) if link.start.kind == "trunk" else (False, -step)

    used = Skyline(0)
    numbers: dict[EdgePiece, int] = {}
    last: EdgePiece | None = None
    for link in sorted(links, key=order):
        low, high = sorted((ports.start[link], ports.end[link]))
        number = max(used.tops(low - 2, high + 2))
        if last is None or last.start is not link.start or numbers[last] != number:
            number += 1
        used.cover(low - 2, high + 2, number)
        numbers[link], last = number, link
    return numbers
