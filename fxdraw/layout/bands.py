"""Places across the flow for things in rows, from dot's layouts of a few rows at a time."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator

from fxdraw.layout.grid import LIGHT, MAIN_WEIGHT, Grid, leaders
from fxdraw.layout.skyline import spread
from fxdraw.layout.towers import find_towers, place_towers

#: Lays out DOT text, and gives the x of each node that is named by a number.
Engine = Callable[[str], dict[int, float]]

_MIN_BAND, _MAX_BAND = 30, 110
#: Past this many slots and links in a row, dot's time on even three rows grows out of hand.
_MAX_ROW = 150
#: Widths are rounded up to this, so that repeated blocks give dot the same text.
_WIDTH_STEP = 8


def arrange(grid: Grid, engine: Engine) -> list[float]:
    """The centre of each slot."""
    x = [0.0] * len(grid.width)
    towers = find_towers(grid)
    # Below towers the graph returns to where it was above them, so that it does not drift.
    axes: dict[int, float] = {}
    for start, end, by_dot in _bands(grid, {first: found.end for first, found in towers.items()}):
        if start in towers:
            place_towers(grid, towers[start], x, lambda tower: arrange(tower, engine))
        elif by_dot:
            _place_band(grid, start, end, x, engine)
        else:
            _place_row(grid, start, x)
        # Sliding the rows from here down costs nothing, and joins a band to the one above.
        for index in range(start, start + 1 if start in towers else end):
            shift = _slide(grid, index, x, joining=index == start, axis=axes.get(index))
            for row in grid.rows[index:end] if shift else ():
                for slot in row:
                    x[slot] += shift
        if start in towers and grid.links[start]:
            axes[end] = x[max(grid.links[start], key=lambda link: link.weight).upper]
    return x


def _slide(grid: Grid, index: int, x: list[float], *, joining: bool, axis: float | None) -> float:
    """How far to move a row, so that the heaviest links into it are vertical."""
    links = grid.links[index]
    if not links:
        return _recentre(grid, index, x) if joining else 0
    heaviest = max(link.weight for link in links)
    if heaviest <= LIGHT and not joining:
        return 0
    chosen = [link for link in links if link.weight == heaviest]
    if axis is not None and heaviest <= MAIN_WEIGHT:
        return axis - statistics.median_low(x[link.lower] for link in chosen)
    return statistics.median_low(x[upper] + skew - x[lower] for upper, lower, _, skew in chosen)


def _recentre(grid: Grid, index: int, x: list[float]) -> float:
    above, row = grid.rows[max(index - 1, 0)], grid.rows[index]
    return statistics.fmean(x[slot] for slot in above) - statistics.fmean(x[slot] for slot in row)


def _bands(grid: Grid, taken: dict[int, int]) -> Iterator[tuple[int, int, bool]]:
    """Ranges of rows, and whether dot is to place them. Each ends where the graph is narrowest.

    `taken` gives the end of each range that is placed in another way, by its start.
    """
    loads = [len(row) + len(links) for row, links in zip(grid.rows, grid.links)]
    # dot also sees the row before a band and the one after it.
    fits = [max(loads[max(index - 1, 0) : index + 2]) <= _MAX_ROW for index in range(len(loads))]
    start = 0
    while start < len(loads):
        if start in taken:
            yield start, taken[start], False
            start = taken[start]
            continue
        end, size, cuts = start, 0, []
        while end < len(loads) and fits[end] and size < _MAX_BAND and end not in taken:
            size += len(grid.rows[end])
            end += 1
            if end == len(loads) or not fits[end] or end in taken:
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
        f"digraph{{splines=none;nslimit=20;nodesep={grid.gap / 72:.3f};",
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
    leader = leaders(sum(row_sizes), pairs)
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
