"""Two ways of keeping things apart along a line."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Skyline(Generic[T]):
    """A step function: what lies on top in each stretch. A stretch includes its start only."""

    def __init__(self, ground: T) -> None:
        self._starts = [-math.inf]
        self._tops = [ground]

    def tops(self, start: float, end: float) -> list[T]:
        return self._tops[bisect_right(self._starts, start) - 1 : bisect_left(self._starts, end)]

    def cover(self, start: float, end: float, top: T) -> list[T]:
        """Put `top` on a stretch, and return what lay there before."""
        covered = self.tops(start, end)
        first, past = bisect_left(self._starts, start), bisect_right(self._starts, end)
        self._tops[first:past] = top, self._tops[past - 1]
        self._starts[first:past] = start, end
        return covered


def spread(
    wishes: Sequence[float],
    gaps: Sequence[float],
    weights: Sequence[float],
    low: float,
    high: float,
) -> list[float]:
    """Return places in `low` to `high`, `gaps` apart, nearest `wishes` by least squares."""
    offsets = [0.0, *itertools.accumulate(gaps)]
    runs: list[tuple[float, float, int]] = []  # shift, weight, length: neighbours that touch
    for wish, offset, weight in zip(wishes, offsets, weights):
        shift, length = wish - offset, 1
        while runs and runs[-1][0] > shift:
            other_shift, other_weight, other_length = runs.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, length = weight + other_weight, length + other_length
        runs.append((shift, weight, length))
    most = high - offsets[-1]
    shifts = [max(low, min(most, shift)) for shift, _, length in runs for _ in range(length)]
    return [shift + offset for shift, offset in zip(shifts, offsets)]
