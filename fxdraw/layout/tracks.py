"""Orders the level runs in the channel between two rows, for edges with square corners."""

from __future__ import annotations

import bisect
import graphlib
from collections import defaultdict

from fxdraw.layout.levels import EdgePiece
from fxdraw.layout.ports import Ports
from fxdraw.layout.skyline import Skyline

_CLEARANCE = 3


def number_square_tracks(links: list[EdgePiece], ports: Ports) -> dict[EdgePiece, int]:
    """Number the tracks from 1, from the top. Runs that begin at one point share a track."""
    forks: dict[float, list[EdgePiece]] = defaultdict(list)
    for link in links:
        forks[round(ports.start[link], 1)].append(link)

    def crossing_order(start: float) -> tuple[int, float]:
        """Order runs to the right so that the one which begins furthest right is on top."""
        ends = [ports.end[link] for link in forks[start]]
        return (1, -start) if min(ends) > start else (1, start) if max(ends) < start else (0, start)

    used, numbers = Skyline(0), {}
    for start in _upper_first(sorted(forks, key=crossing_order), forks, ports):
        xs = [start, *(ports.end[link] for link in forks[start])]
        low, high = min(xs) - _CLEARANCE, max(xs) + _CLEARANCE
        number = max(used.tops(low, high)) + 1
        used.cover(low, high, number)
        numbers.update(dict.fromkeys(forks[start], number))
    return numbers


def _upper_first(
    order: list[float], forks: dict[float, list[EdgePiece]], ports: Ports
) -> list[float]:
    """Put a run that leaves a place above one that arrives there, or their lines would join."""
    starts, above = sorted(order), defaultdict[float, list[float]](list)
    for start in order:
        for end in (ports.end[link] for link in forks[start]):
            low, high = (bisect.bisect(starts, end + side * _CLEARANCE) for side in (-1, 1))
            above[start] += [other for other in starts[low:high] if other != start]
    if not any(above.values()):
        return order
    rank = {start: at for at, start in enumerate(order)}
    try:
        depths: dict[float, int] = {}
        for start in graphlib.TopologicalSorter(above).static_order():
            depths[start] = max((depths[other] + 1 for other in above[start]), default=0)
    except graphlib.CycleError:
        return order
    return sorted(order, key=lambda start: (depths[start], rank[start]))
