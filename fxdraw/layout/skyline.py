"""Two ways of keeping things apart along a line."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence


class Skyline:
    """A step function: how far out each stretch is taken."""

    def __init__(self, floor: float = -math.inf) -> None:
        self._starts = [-math.inf]
        self._levels = [floor]

    def highest(self, start: float, end: float) -> float:
        """Over start <= position < end."""
        first = bisect_right(self._starts, start) - 1
        return max(self._levels[first : bisect_left(self._starts, end)])

    def cover(self, start: float, end: float, level: float) -> None:
        first, past = bisect_left(self._starts, start), bisect_right(self._starts, end)
        self._levels[first:past] = level, self._levels[past - 1]
        self._starts[first:past] = start, end


def spread(
    wishes: Sequence[float], widths: Sequence[float], weights: Sequence[float]
) -> list[float]:
    """Centres in the given order, without overlap, nearest to `wishes` by least squares."""
    offsets, edge = [], 0.0
    for width in widths:
        offsets.append(edge + width / 2)
        edge += width
    runs: list[tuple[float, float, int]] = []  # shift, weight, length: neighbours that touch
    for wish, offset, weight in zip(wishes, offsets, weights):
        shift, length = wish - offset, 1
        while runs and runs[-1][0] > shift:
            other_shift, other_weight, other_length = runs.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, length = weight + other_weight, length + other_length
        runs.append((shift, weight, length))
    shifts = (shift for shift, _, length in runs for _ in range(length))
    return [shift + offset for shift, offset in zip(shifts, offsets)]
