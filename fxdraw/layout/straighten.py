"""Taking the kinks out of edges that pass several rows."""

from __future__ import annotations

import itertools
import math
import statistics

from fxdraw.layout.grid import LIGHT, Grid


def straighten(grid: Grid, x: list[float], waypoints: set[int]) -> None:
    """Give as many waypoints in a row as their neighbours allow one x."""
    following = {
        link.upper: link.lower
        for links in grid.links
        for link in links
        if link.upper in waypoints and link.lower in waypoints and link.weight <= LIGHT
    }
    left: dict[int, int] = {}
    right: dict[int, int] = {}
    for row in grid.rows if following else ():
        for a, b in itertools.pairwise(sorted(row, key=x.__getitem__)):
            right[a], left[b] = b, a

    def bound(slot: int, beside: dict[int, int], sign: int) -> float:
        if slot not in beside:
            return sign * math.inf
        other = beside[slot]
        return x[other] - sign * ((grid.width[slot] + grid.width[other]) / 2 + grid.gap)

    def align(run: list[int], low: float, high: float) -> None:
        place = max(low, min(high, statistics.median(x[slot] for slot in run)))
        for slot in run:
            x[slot] = place

    for first in sorted(following.keys() - following.values()):
        run: list[int] = []
        low, high = -math.inf, math.inf
        slot: int | None = first
        while slot is not None:
            own_low, own_high = (
                min(bound(slot, left, -1), x[slot]),
                max(bound(slot, right, 1), x[slot]),
            )
            if max(low, own_low) > min(high, own_high):
                align(run, low, high)
                run, low, high = [], -math.inf, math.inf
            run.append(slot)
            low, high, slot = max(low, own_low), min(high, own_high), following.get(slot)
        align(run, low, high)
