"""Wide stretches of parallel branches, such as the experts of a mixture.

Cutting those across would lose the columns. They are cut lengthwise instead, into towers that are
arranged alone and set side by side.
"""

from __future__ import annotations

import itertools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from fxdraw.layout.grid import MAIN_WEIGHT, Grid, Link, leaders

_WIDE_ROW, _NARROW_ROW = 14, 4
#: A slot with more links than this feeds or gathers the towers, and belongs to none.
_HUB = 7


@dataclass
class Towers:
    start: int
    end: int
    #: Each tower's grid, with the slot of the whole grid that each of its own stands for.
    parts: list[tuple[Grid, list[int]]]
    #: By tower: the row of the whole grid in which it begins.
    tops: list[int]


def find_towers(grid: Grid) -> dict[int, Towers]:
    """By first row."""
    found = {}
    runs = itertools.groupby(range(len(grid.rows)), lambda at: len(grid.rows[at]) > _NARROW_ROW)
    for _, run in runs:
        rows = list(run)
        if max(len(grid.rows[at]) for at in rows) > _WIDE_ROW:
            towers = _split(grid, rows[0], rows[-1] + 1)
            sizes = [len(slots) for _, slots in towers.parts]
            if max(sizes) <= 0.6 * sum(sizes):
                found[towers.start] = towers
    return found


def _split(grid: Grid, start: int, end: int) -> Towers:
    placed = [(at, slot) for at in range(start, end) for slot in grid.rows[at]]
    number = {slot: index for index, (_, slot) in enumerate(placed)}
    links = [link for links in grid.links[start + 1 : end] for link in links]
    ups, downs = Counter(link.lower for link in links), Counter(link.upper for link in links)
    # A slot that is part of a block stays with it, whatever else it is linked to.
    kept = [k for k in links if k.weight > MAIN_WEIGHT or max(downs[k.upper], ups[k.lower]) <= _HUB]
    leader = leaders(len(placed), ((number[link.upper], number[link.lower]) for link in kept))

    towers = Towers(start, end, [], [])
    tower_of: dict[int, int] = {}
    local = []
    for (at, slot), first in zip(placed, leader):
        if first not in tower_of:
            tower_of[first] = len(towers.parts)
            towers.parts.append((Grid([], [], gap=grid.gap), []))
            towers.tops.append(at)
        part, slots = towers.parts[tower_of[first]]
        row = at - towers.tops[tower_of[first]]
        if row == len(part.rows):
            part.rows.append([])
            part.links.append([])
        local.append(part.add_slot(row, grid.width[slot]))
        slots.append(slot)
    for upper, lower, weight, skew in kept:
        tower = tower_of[leader[number[lower]]]
        row = placed[number[lower]][0] - towers.tops[tower]
        link = Link(local[number[upper]], local[number[lower]], weight, skew)
        towers.parts[tower][0].links[row].append(link)
    return towers


def place_towers(
    grid: Grid, towers: Towers, x: list[float], arrange: Callable[[Grid], list[float]]
) -> None:
    reach: dict[int, float] = defaultdict(lambda: -math.inf)
    previous = 0.0
    for tower in _order(grid, towers, x):
        part, slots = towers.parts[tower]
        own = arrange(part) if len(slots) > 1 else [0.0]
        rows = list(enumerate(part.rows, towers.tops[tower]))
        lefts = [(at, min(own[s] - part.width[s] / 2 for s in row)) for at, row in rows]
        # Never left of the tower before, or a short tower would slip away from its neighbours.
        middle = statistics.fmean(own)
        shift = max(previous - middle, *(reach[at] + grid.gap - left for at, left in lefts))
        previous = shift + middle
        for at, row in rows:
            reach[at] = shift + max(own[s] + part.width[s] / 2 for s in row)
        for slot, centre in zip(slots, own):
            x[slot] = centre + shift


def _order(grid: Grid, towers: Towers, x: list[float]) -> list[int]:
    """As the slots above that feed them stand, with the main path and the hubs in the middle."""
    tower_of = {slot: tower for tower, (_, slots) in enumerate(towers.parts) for slot in slots}
    feeds: dict[int, list[float]] = defaultdict(list)
    for link in grid.links[towers.start]:
        feeds[tower_of[link.lower]].append(x[link.upper])
    wishes = {tower: statistics.fmean(places) for tower, places in feeds.items()}
    usual = statistics.median(wishes.values()) if wishes else 0.0

    links = [link for links in grid.links[towers.start : towers.end + 1] for link in links]
    ends = [(tower_of.get(link.upper), tower_of.get(link.lower), link.weight) for link in links]
    crossing = Counter(tower for a, b, _ in ends if a != b for tower in (a, b))
    central = {tower for a, b, weight in ends if weight == MAIN_WEIGHT for tower in (a, b)}
    central |= {tower for tower, count in crossing.items() if count > _HUB}
    everyone = range(len(towers.parts))
    # Towers that begin in different rows are dealt out evenly, or they would form a staircase.
    share: dict[int, float] = {}
    for _, same_top in itertools.groupby(everyone, towers.tops.__getitem__):
        peers = list(same_top)
        share |= {tower: (place + 0.5) / len(peers) for place, tower in enumerate(peers)}
    rest = sorted(set(everyone) - central, key=lambda t: (wishes.get(t, usual), share[t], t))
    half = len(rest) // 2
    return [*rest[:half], *(tower for tower in everyone if tower in central), *rest[half:]]
