"""Arranges panels in rows of columns, each in the form that makes the whole lowest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from fxdraw.layout.packing import PANEL_GAP
from fxdraw.views.size_estimate import Size

#: The most panels in a column, and in a row.
_MAX_STACKED, _MAX_IN_A_ROW = 3, 6


class Cell(NamedTuple):
    panel: int
    #: Which of the panel's sizes it has.
    form: int
    row: int
    column: int


class Arrangement(NamedTuple):
    width: float
    height: float
    #: In reading order.
    places: tuple[Cell, ...]


def arrange(sizes: Sequence[Sequence[Size]], width: float) -> Arrangement | None:
    """Return the lowest arrangement within a width, or None if some panel is wider.

    Args:
        sizes: For each panel, its size in each form. The first panel stays first.
    """
    first, *others = range(len(sizes))
    lowest_first = sorted(others, key=lambda panel: sizes[panel][0].height)
    by_height = [lowest_first[::-1], lowest_first]
    second_stays = [sorted(rest, key=lambda panel: panel != others[0]) for rest in by_height]
    rests = [others, *second_stays, *by_height]
    orders = dict.fromkeys((first, *rest) for rest in rests)
    found = [each for order in orders if (each := _Search(sizes, order, width).rows(len(order)))]
    # Another order must save much, since the panels are easiest to read in their own.
    return min(found, key=lambda each: each.height * (1 if each is found[0] else 1.3), default=None)


class _Search:
    """Cuts one order of the panels into rows and columns."""

    def __init__(self, sizes: Sequence[Sequence[Size]], order: Sequence[int], width: float) -> None:
        self._sizes, self._order, self._width = sizes, order, width
        self._columns, self._row = (
            functools.cache(self._new_columns),
            functools.cache(self._new_row),
        )

    def rows(self, count: int) -> Arrangement | None:
        best: list[Arrangement | None] = [Arrangement(0, -PANEL_GAP, ())]
        for end in range(1, count + 1):
            options = []
            for start in range(max(end - _MAX_IN_A_ROW, 0), end):
                above, row = best[start], self._row(start, end)
                if above and row:
                    places = (place._replace(row=start) for place in row[-1].places)
                    height = above.height + PANEL_GAP + row[-1].height
                    width = max(above.width, row[-1].width)
                    options.append(Arrangement(width, height, (*above.places, *places)))
            best.append(min(options, key=lambda each: each.height, default=None))
        return best[-1]

    def _new_row(self, start: int, end: int) -> list[Arrangement]:
        options = list(self._columns(start, end)) if end - start <= _MAX_STACKED else []
        for cut in range(max(start + 1, end - _MAX_STACKED), end):
            options += (
                Arrangement(
                    a.width + PANEL_GAP + b.width, max(a.height, b.height), a.places + b.places
                )
                for a in self._row(start, cut)
                for b in self._columns(cut, end)
            )
        return self._best(options)

    def _new_columns(self, start: int, end: int) -> list[Arrangement]:
        panel = self._order[end - 1]
        above = (
            self._columns(start, end - 1) if end - start > 1 else [Arrangement(0, -PANEL_GAP, ())]
        )
        return self._best(
            [
                Arrangement(
                    max(each.width, size.width),
                    each.height + PANEL_GAP + size.height,
                    (*each.places, Cell(panel, form, 0, start)),
                )
                for each in above
                for form, size in enumerate(self._sizes[panel])
            ]
        )

    def _best(self, options: list[Arrangement]) -> list[Arrangement]:
        """Keep those that fit, less any that another beats both ways. The lowest comes last."""
        kept: list[Arrangement] = []
        for each in sorted(options):
            if each.width <= self._width and (not kept or each.height < kept[-1].height):
                kept.append(each)
        return kept
