"""Finds the x of a level's items and its cluster's width. A strand moves as one piece."""

from __future__ import annotations

import math

from fxdraw.layout.levels import Item, Level
from fxdraw.layout.problem import Cluster
from fxdraw.layout.skyline import Skyline
from fxdraw.layout.strands import Strand

#: The room on each side of a line.
_LINE_ROOM = 4
#: A title stays in the left corner unless that makes the frame this much wider.
_WORTH_MOVING = 40

#: For each strand, other strands with a distance from each.
_Distances = list[list[tuple[int, float]]]


def place_strands(level: Level, strands: list[Strand], main: int, node_gap: float) -> None:
    """Pack the strands outwards from the main one, each near those that it is linked to."""
    for strand in strands:
        _line_up(strand)
    lefts, rights = _neighbours(strands, node_gap)
    pulls: _Distances = [[] for _ in strands]
    for link in level.links:
        upper, lower = link.upper, link.lower
        if upper.strand != lower.strand:
            distance = upper.x + link.start_offset - lower.x - link.end_offset
            pulls[lower.strand].append((upper.strand, distance))
            pulls[upper.strand].append((lower.strand, -distance))

    x: list[float | None] = [None] * len(strands)
    x[main] = 0
    outwards = [*range(main - 1, -1, -1), *range(main + 1, len(strands))]
    # After the first sweep a strand knows its outer neighbours too.
    movable = [number for number in outwards if any(o != main for o, _ in pulls[number])]
    for number in outwards + movable[::-1] + movable:
        wishes = sorted(_known(x, pulls[number])) or [0]
        wish = (wishes[(len(wishes) - 1) // 2] + wishes[len(wishes) // 2]) / 2
        low = max(_known(x, lefts[number]), default=-math.inf)
        high = min(_known(x, rights[number]), default=math.inf)
        x[number] = max(low, min(high, wish))
    for strand, shift in zip(strands, x):
        for item in strand:
            item.x += shift or 0


def _known(x: list[float | None], distances: list[tuple[int, float]]) -> list[float]:
    return [at + distance for other, distance in distances if (at := x[other]) is not None]


def _line_up(strand: Strand) -> None:
    """Shift a strand's items so that the links between them are vertical."""
    for item in strand:
        for link in item.downs:
            if link.is_straight:
                link.lower.x = item.x + link.start_offset - link.end_offset


def _neighbours(strands: list[Strand], node_gap: float) -> tuple[_Distances, _Distances]:
    """Return how far each strand must stay from its left and its right neighbours."""
    lefts: _Distances = [[] for _ in strands]
    rights: _Distances = [[] for _ in strands]
    # For each stretch of rows, the last strand so far in it and how far right that one reaches.
    skyline = Skyline((-1, 0.0))
    for number, strand in enumerate(strands):
        distances: dict[int, float] = {}
        for item in strand:
            reach = item.width / 2 + (node_gap / 2 if item.is_solid else _LINE_ROOM)
            for other, edge in skyline.cover(item.first, item.last + 1, (number, item.x + reach)):
                distance = edge + reach - item.x
                if other >= 0 and distance > distances.get(other, -math.inf):
                    distances[other] = distance
        for other, distance in distances.items():
            lefts[number].append((other, distance))
            rights[other].append((number, -distance))
    return lefts, rights


def draw_border(items: list[Item], cluster: Cluster) -> tuple[float, bool]:
    """Count each x from the left border. Return the width, and whether the title goes right."""
    low = min([item.x - item.width / 2 for item in items]) - cluster.left
    high = max([item.x + item.width / 2 for item in items]) + cluster.right
    entrances = [item.x for item in items if item.kind == "entrance"]
    title_at_right = False
    if cluster.corner and entrances:
        more_left = max(0, low - min(entrances) + cluster.corner)
        more_right = max(0, max(entrances) + cluster.corner - high)
        title_at_right = more_left > more_right + _WORTH_MOVING
        if title_at_right:
            high += more_right
        else:
            low -= more_left
    width = max(high - low, cluster.min_width)
    low -= (width - (high - low)) / 2
    for item in items:
        item.x -= low
    return width, title_at_right
