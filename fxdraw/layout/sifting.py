"""Reduces crossings by moving one group of strands at a time to its best place.

A group has one key for all its rows, and the keys give the order. So the cost of a group's key is a
step function, with a step wherever it passes the end of another line in one of its channels.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import NamedTuple

from fxdraw.layout.levels import Item, Level
from fxdraw.layout.strands import Strand

#: A crossing costs the product of the weights of its two lines.
_EDGE, _MAIN_PATH, _FRAME = 2, 3, 200
#: For two parallel branches out of the source's order. It is worth two crossings, but not three.
_OUT_OF_ORDER = 10
_MAX_SIBLINGS = 12
#: Each group in a channel looks at each line in it.
_MAX_LINES = 60
#: In a larger level, sifting would take longer than painting.
_MAX_ITEMS = 1000
_ROUNDS = 4

Group = list[Strand]
#: A key, and what the cost changes by when a group moves past it to the right.
_Step = tuple[float, int]


class _Passage(NamedTuple):
    """A link, or an item that passes a channel. Each end is a group and a place within it."""

    upper: int
    upper_place: float
    lower: int
    lower_place: float
    weight: int


def sift(level: Level, groups: list[Group]) -> list[Group]:
    """Reorder the groups. One moves only if that is strictly better."""
    if len(groups) < 2 or len(level.items) > _MAX_ITEMS:
        return groups
    ends = _positions(groups)
    channels = _channels(level, ends)
    keys = [float(number) for number in range(len(groups))]
    tangled = [lines for lines in channels if _has_crossing(lines, keys)]
    if not tangled:
        return groups
    own_channels = _channels_by_group(channels)
    siblings = _siblings(level, ends)
    sizes = [sum(map(len, group)) for group in groups]  # small ones give way first
    for _ in range(_ROUNDS):
        before = list(keys)
        for group in sorted(_channels_by_group(tangled), key=lambda group: (sizes[group], group)):
            _move(group, keys, own_channels[group], siblings.get(group, []))
        moved = keys != before
        order = sorted(range(len(groups)), key=keys.__getitem__)
        for place, group in enumerate(order):
            keys[group] = place
        tangled = [lines for lines in channels if _has_crossing(lines, keys)] if moved else []
        if not tangled:
            break
    return [groups[group] for group in order]


def _positions(groups: list[Group]) -> dict[Item, tuple[int, int]]:
    """Map each item to its group's number and its strand's place in that group."""
    return {
        item: (number, place)
        for number, group in enumerate(groups)
        for place, strand in enumerate(group)
        for item in strand
    }


def _move(
    group: int, keys: list[float], channels: list[list[_Passage]], siblings: list[tuple[int, int]]
) -> None:
    steps = [(keys[other], cost) for other, cost in siblings]
    for lines in channels:
        steps += _steps(group, lines, keys)
    keys[group] = _best_key(keys[group], steps)


def _channels(level: Level, ends: dict[Item, tuple[int, int]]) -> list[list[_Passage]]:
    """Return the lines of each channel in which something could cross. Lanes are left out."""
    lines: dict[int, list[_Passage]] = defaultdict(list)
    for link in level.links:
        upper, lower = link.upper, link.lower
        if upper.is_lane or lower.is_lane:
            continue
        (top, top_place), (bottom, bottom_place) = ends[upper], ends[lower]
        weight = _MAIN_PATH if link.is_straight and upper.is_on_main_path else _EDGE
        start = top_place + link.start_offset / (upper.width + 1)
        end = bottom_place + link.end_offset / (lower.width + 1)
        lines[link.row].append(_Passage(top, start, bottom, end, weight))
    for item in level.items:
        if item.last > item.first and not item.is_lane:
            line = _Passage(*ends[item], *ends[item], _FRAME if item.kind == "frame" else _EDGE)
            for row in range(item.first, item.last):
                if row in lines:
                    lines[row].append(line)
    return [each for each in lines.values() if 1 < len(each) <= _MAX_LINES]


def _has_crossing(lines: list[_Passage], keys: list[float]) -> bool:
    places = sorted([(keys[a], at_a, keys[b], at_b) for a, at_a, b, at_b, _ in lines])
    lowers = [place[2:] for place in places]
    return lowers != sorted(lowers)


def _channels_by_group(channels: list[list[_Passage]]) -> dict[int, list[list[_Passage]]]:
    found: dict[int, list[list[_Passage]]] = defaultdict(list)
    for lines in channels:
        for group in {group for line in lines for group in (line.upper, line.lower)}:
            found[group].append(lines)
    return found


def _siblings(level: Level, ends: dict[Item, tuple[int, int]]) -> dict[int, list[tuple[int, int]]]:
    """Map each group to the others from the same fork, with the cost of passing each."""
    found: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for item in level.items:
        if not 1 < len(item.downs) <= _MAX_SIBLINGS:
            continue
        links = [link for link in item.downs if link.lower.is_solid]
        links.sort(key=lambda link: link.lower.order)
        for one, other in itertools.combinations(links, 2):
            first, second = ends[one.lower][0], ends[other.lower][0]
            if first != second and one.start is other.start and one.row == other.row:
                found[first].append((second, _OUT_OF_ORDER))
                found[second].append((first, -_OUT_OF_ORDER))
    return found


def _steps(group: int, lines: list[_Passage], keys: list[float]) -> list[_Step]:
    """Return how the crossings in one channel depend on the group's key."""
    steps: list[_Step] = []
    own = [line for line in lines if line.upper == group or line.lower == group]
    for other in lines:
        if other.upper == group or other.lower == group:
            continue
        top, bottom = (keys[other.upper], other.upper_place), (keys[other.lower], other.lower_place)
        for line in own:
            cost = line.weight * other.weight
            if line.upper == line.lower:  # it crosses the other while it is between its ends
                steps += (min(top, bottom)[0], cost), (max(top, bottom)[0], -cost)
            elif line.upper == group:
                steps.append((top[0], cost * _side(bottom, (keys[line.lower], line.lower_place))))
            else:
                steps.append((bottom[0], cost * _side(top, (keys[line.upper], line.upper_place))))
    return steps + _steps_within(group, own, keys)


def _steps_within(group: int, own: list[_Passage], keys: list[float]) -> list[_Step]:
    """Return the steps for crossings among the group's own lines."""
    steps: list[_Step] = []
    for line in own if len(own) > 1 else ():
        if line.upper == line.lower:
            continue
        leaves = line.upper == group
        place, far = (line.upper_place, line.lower) if leaves else (line.lower_place, line.upper)
        for other in own:
            if other.upper == other.lower:
                other_place = other.upper_place if leaves else other.lower_place
                side = (place > other_place) - (place < other_place)
                steps.append((keys[far], side * line.weight * other.weight))
    return steps


def _side(a: tuple[float, float], b: tuple[float, float]) -> int:
    return (a > b) - (a < b)


def _best_key(key: float, steps: list[_Step]) -> float:
    """Return the nearest key of the least cost."""
    changes: dict[float, int] = defaultdict(int)
    for at, change in steps:
        changes[at] += change
    borders = sorted(changes)
    costs = [0, *itertools.accumulate(changes[at] for at in borders)]
    now = sum(at < key for at in borders)
    best = min(range(len(costs)), key=lambda gap: (costs[gap], abs(gap - now)))
    if best == now:
        return key
    if best < now:
        room = borders[best] - borders[best - 1] if best else 1
        return borders[best] - min(room, 1) / 2
    room = borders[best] - borders[best - 1] if best < len(borders) else 1
    return borders[best - 1] + min(room, 1) / 2
