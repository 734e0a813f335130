"""Things in rows, joined only between neighbouring rows: the problem that bands solve."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

#: Links heavier than this are kept vertical at any cost.
LIGHT = 8
MAIN_WEIGHT = 32
BLOCK_WEIGHT = 200


class Link(NamedTuple):
    """From a slot to one in the next row."""

    upper: int
    lower: int
    weight: int
    #: The link is vertical when the lower slot's centre lies this far right of the upper one's.
    skew: float = 0


@dataclass
class Grid:
    rows: list[list[int]]
    #: By row: the links that end in it.
    links: list[list[Link]]
    #: By slot.
    width: list[float] = field(default_factory=list)
    gap: float = 18

    def add_slot(self, row: int, width: float) -> int:
        self.rows[row].append(len(self.width))
        self.width.append(width)
        return len(self.width) - 1


def leaders(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each number, the lowest one that it is connected to."""
    leader = list(range(count))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for a, b in pairs:
        low, high = sorted((find(a), find(b)))
        leader[high] = low
    return list(map(find, range(count)))
