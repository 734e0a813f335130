"""Places across the flow for things in rows, from dot's layouts of a few rows at a time."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fxdraw.render.layout.skyline import spread

#: Lays out DOT text, and gives the x of each node that is named by a number.
Engine = Callable[[str], dict[int, float]]

_MIN_BAND, _MAX_BAND = 30, 110
#: Past this many slots and links in a row, dot's time on even three rows grows out of hand.
_MAX_ROW = 150
#: Widths are rounded up to this, so that repeated blocks give dot the same text.
_WIDTH_STEP = 8
#: Links heavier than this are kept vertical at any cost.
LIGHT = 8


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


def arrange(grid: Grid, engine: Engine) -> list[float]:
    """The centre of each slot."""
    x = [0.0] * len(grid.width)
    for start, end, by_dot in _bands(grid):
        if by_dot:
            _place_band(grid, start, end, x, engine)
        else:
            _place_row(grid, start, x)
        for index in range(start, end):
            # Sliding a whole row costs nothing, so the heaviest link into it can be made vertical.
            # Sliding at a band's first row joins the band to the one above.
            links = grid.links[index]
            heaviest = max([link.weight for link in links], default=0)
            if index == start or heaviest > LIGHT:
                slants = [x[a] + skew - x[b] for a, b, w, skew in links if w == heaviest]
                shift = statistics.median_low(slants) if slants else _recentre(grid, index, x)
                for row in grid.rows[index:end] if shift else ():
                    for slot in row:
                        x[slot] += shift
    return x


def _recentre(grid: Grid, index: int, x: list[float]) -> float:
    above, row = grid.rows[max(index - 1, 0)], grid.rows[index]
    return statistics.fmean(x[slot] for slot in above) - statistics.fmean(x[slot] for slot in row)


def _bands(grid: Grid) -> Iterator[tuple[int, int, bool]]:
    """Ranges of rows, and whether dot is to place them. Each ends where the graph is narrowest."""
    loads = [len(row) + len(links) for row, links in zip(grid.rows, grid.links)]
    # dot also sees the row before a band and the one after it.
    fits = [max(loads[max(index - 1, 0) : index + 2]) <= _MAX_ROW for index in range(len(loads))]
    start = 0
    while start < len(loads):
        end, size, cuts = start, 0, []
        while end < len(loads) and fits[end] and size < _MAX_BAND:
            size += len(grid.rows[end])
            end += 1
            if end == len(loads) or not fits[end]:
                cuts.append((0, end))
            elif size >= _MIN_BAND:
                cuts.append((len(grid.rows[end - 1]) + len(grid.links[end]), end))
        end = min(cuts)[1] if cuts else start + 1
        yield start, end, bool(cuts) and any(len(row) > 1 for row in grid.rows[start:end])
        start = end


def _place_band(grid: Grid, start: int, end: int, x: list[float], engine: Engine) -> None:
    first = max(start - 1, 0)
    rows = grid.rows[first : end + 1]
    if start:
        rows[0] = sorted(rows[0], key=x.__getitem__)
    number = {slot: index for index, slot in enumerate(slot for row in rows for slot in row)}
    lines = [
        f"digraph{{splines=none;nslimit=4;nodesep={grid.gap / 72:.3f};",
        'node[shape=box,label="",fixedsize=true,height=0.1];',
    ]
    for slot, index in number.items():
        lines.append(
            f"{index}[width={-(-grid.width[slot] // _WIDTH_STEP) * _WIDTH_STEP / 72:.3f}];"
        )
    pairs = []
    for links in grid.links[first + 1 : end + 1]:
        for upper, lower, weight, _ in links:
            pairs.append((number[upper], number[lower]))
            lines.append(f"{number[upper]}->{number[lower]}[weight={weight}];")
    if start and len(rows[0]) > 1:  # keep the order that the band above chose
        lines.append(f"{{rank=same;{'->'.join(map(str, range(len(rows[0]))))}[weight=0]}}")
        pairs += [(0, index) for index in range(len(rows[0]))]
    lines += _pins([len(row) for row in rows], pairs)
    found = engine("".join(lines) + "}")
    for row in grid.rows[start:end]:
        for slot in row:
            x[slot] = found[number[slot]]


def _pins(row_sizes: list[int], pairs: list[tuple[int, int]]) -> list[str]:
    """Ties each connected part to its row, which dot would otherwise move to the top."""
    leader = list(range(sum(row_sizes)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for a, b in pairs:
        low, high = sorted((find(a), find(b)))
        leader[high] = low
    row_of = [row for row, size in enumerate(row_sizes) for _ in range(size)]
    lower = [index for index, row in enumerate(row_of) if row and leader[index] == index]
    if not lower:
        return []
    spine = "->".join(f"r{row}" for row in range(row_of[lower[-1]] + 1))
    return [f"node[width=0.01];{spine};", *(f"{{rank=same;r{row_of[i]};{i}}}" for i in lower)]


def _place_row(grid: Grid, index: int, x: list[float]) -> None:
    """Without dot: each slot below what feeds it, or else beside those that share its user."""
    row = grid.rows[index]
    wish = _mean_by_slot((link.lower, x[link.upper], link.weight) for link in grid.links[index])
    below = grid.links[index + 1] if index + 1 < len(grid.rows) and len(wish) < len(row) else []
    users = _mean_by_slot((b, wish[a], weight) for a, b, weight, _ in below if a in wish)
    wish |= _mean_by_slot((a, users[b], 1) for a, b, _, _ in below if b in users and a not in wish)
    # Sources whose users have no place yet are at least kept together.
    first_user = {link.upper: link.lower for link in reversed(below)}
    fallback = max(wish.values(), default=0.0)
    row = sorted(row, key=lambda slot: (wish.get(slot, fallback), first_user.get(slot, slot)))
    widths = [grid.width[slot] + grid.gap for slot in row]
    for slot, centre in zip(
        row, spread([wish.get(s, fallback) for s in row], widths, [1] * len(row))
    ):
        x[slot] = centre


def _mean_by_slot(samples: Iterator[tuple[int, float, int]]) -> dict[int, float]:
    sums: dict[int, tuple[float, int]] = {}
    for slot, value, weight in samples:
        total, weights = sums.get(slot, (0.0, 0))
        sums[slot] = total + value * weight, weights + weight
    return {slot: total / weights for slot, (total, weights) in sums.items()}
