"""Measures panels, and arranges them in columns on a page."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fxdraw.layout.packing import solve_panel
from fxdraw.layout.problem import ROOT, Cluster, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.views.picture import Box, Picture
from fxdraw.views.size_estimate import BOLD_LETTER, SMALL_LETTER, Size

#: In points, less the heading and what the estimate may miss.
SMALL_PAGE, LARGE_PAGE = Size(960, 610), Size(1500, 1080)
#: An overview may take this much before it is continued in a second panel.
TALLEST = Size(1500, 1130)
_GAP, _MARGIN, _TITLE_HEIGHT, _ROW_GAP, _SIGN = 14, 12, 30, 18, 17
_MAX_BOXES, _ROW_LABEL = 200, 50
_LABEL_WIDTH, _LABEL_LINES = 26, 5
_BEST_RATIO, _PER_DISTORTION = 1.6, 0.35
_SMALL_AREA = SMALL_PAGE.width * SMALL_PAGE.height


def label_lines(label: str) -> list[str]:
    return textwrap.wrap(label, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder="…")


def size_of(panel: Picture, *, sideways: bool) -> Size:
    """Return a panel's size across and along the flow. Its first frame is the panel itself."""
    numbers = {box.id: number for number, box in enumerate(panel.boxes)}
    if len(numbers) > _MAX_BOXES:
        return Size(LARGE_PAGE.width * 2, LARGE_PAGE.height * 2)
    clusters = {frame.id: number for number, frame in enumerate(panel.frames, ROOT + 1)}
    problem = Problem([clusters[box.frame] for box in panel.boxes], [Cluster(ROOT, 0)])
    for frame in panel.frames:
        parent = clusters.get(frame.parent, ROOT)
        title = max(
            BOLD_LETTER * len(frame.name + frame.title) + SMALL_LETTER * len(frame.note) + 24,
            SMALL_LETTER * len(frame.repeat),
        )
        cluster = Cluster(parent, problem.clusters[parent].depth + 1, *[_MARGIN] * 4)
        if sideways:
            cluster.left, cluster.min_height = _TITLE_HEIGHT + _MARGIN, title + 2 * _MARGIN
        else:
            cluster.top, cluster.min_width = _TITLE_HEIGHT, title + 2 * _MARGIN
        problem.clusters.append(cluster)
    sizes = list(map(_box_size, panel.boxes))
    texts = (label_lines(link.label) for link in panel.links)
    labels = [(SMALL_LETTER * max(map(len, lines), default=0), 10 * len(lines)) for lines in texts]
    problem.level = [-1 if box.level is None else box.level for box in panel.boxes]
    problem.width, problem.height = (
        [size[axis] for size in sizes] for axis in (sideways, not sideways)
    )
    problem.label_width = [label[sideways] for label in labels]
    problem.label_height = [label[not sideways] for label in labels]
    problem.outline, problem.row_gap = ["box"] * len(sizes), _ROW_GAP
    problem.tail = [numbers[link.tail] for link in panel.links]
    problem.head = [numbers[link.head] for link in panel.links]
    problem.weight, problem.style = [1] * len(labels), [0] * len(labels)
    row = assign_rows(problem)
    if row is None:
        return Size(2 * max(problem.width), sum(problem.height) + _ROW_GAP * len(sizes))
    _, _, width, height = solve_panel(problem, row).boxes[ROOT]
    return Size(width + (_ROW_LABEL if panel.frames[0].rows else 0), height)


def _box_size(box: Box) -> Size:
    if box.kind == "sign":
        return Size(_SIGN, _SIGN)
    if box.kind in ("port", "tag"):
        return Size(SMALL_LETTER * len(box.title) + 6, 13)
    widths = [
        BOLD_LETTER * len(box.title + box.repeat),
        *(SMALL_LETTER * len(t) for _, t in box.lines),
    ]
    return Size(max(widths) + 22, 17.5 + 10.5 * len(box.lines))


class _Arrangement(NamedTuple):
    columns: list[int]
    width: float
    height: float

    @property
    def cost(self) -> float:
        """The area, with a penalty for being far from a page's proportions."""
        distortion = abs(math.log(self.width / self.height / _BEST_RATIO))
        return self.width * self.height * (1 + _PER_DISTORTION * distortion)


def columns_on(page: Size, sizes: Sequence[Size]) -> list[int] | None:
    """Return each panel's column in the tightest arrangement that fits, or None."""
    # On the large page, an overview that is taller must not keep all other panels out.
    is_large = page.width * page.height > _SMALL_AREA
    most = max(page.height, sizes[0].height) if is_large else page.height
    widest = max(page.width, sizes[0].width) if is_large else page.width
    fitting = [a for a in _arrangements(sizes) if a.width <= widest and a.height <= most]
    return min(fitting, key=lambda each: each.cost).columns if fitting else None


def columns_at_any_size(sizes: Sequence[Size]) -> list[int]:
    return min(_arrangements(sizes), key=lambda each: each.cost).columns


def _arrangements(sizes: Sequence[Size]) -> Iterator[_Arrangement]:
    height, tallest = max(size.height for size in sizes), sum(size.height + _GAP for size in sizes)
    while height <= tallest:
        yield _fill_columns(sizes, height, in_order=True)
        yield _fill_columns(sizes, height, in_order=False)
        height *= 1.04


def _fill_columns(sizes: Sequence[Size], height: float, *, in_order: bool) -> _Arrangement:
    """Put each panel into the last column or, out of order, the one that it widens least."""
    columns: list[int] = []
    filled: list[Size] = []
    for size in sizes:
        candidates = range(max(len(filled) - 1, 0) if in_order else 0, len(filled))
        free = [at for at in candidates if filled[at].height + _GAP + size.height <= height]
        if free:
            at = min(free, key=lambda at: max(size.width - filled[at].width, 0))
            used = filled[at]
            filled[at] = Size(max(used.width, size.width), used.height + _GAP + size.height)
        else:
            at = len(filled)
            filled.append(size)
        columns.append(at)
    width = sum(used.width + _GAP for used in filled) - _GAP
    return _Arrangement(columns, width, max(used.height for used in filled))
