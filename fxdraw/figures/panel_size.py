"""Estimates a panel's size, by running the real layout with estimated sizes of text."""

from __future__ import annotations

from fxdraw.layout.panel import solve_panel
from fxdraw.layout.problem import ROOT, Cluster, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.style import figure_sizes as sizes
from fxdraw.style.text_width import text_width
from fxdraw.views.picture import Box, Frame, Picture
from fxdraw.views.size_estimate import Size

#: No page holds more, so a layout would be wasted.
_MAX_BOXES = 200
#: A line's height, as a multiple of the size of its text.
LINE = 1.17
#: Around a frame's title, as the layout leaves it.
_TITLE_GAP = 4


def size_of(panel: Picture, font: str, *, is_sideways: bool) -> Size:
    """Return a panel's width and height. Its first frame is the panel itself."""
    own = panel.frames[0]
    rows = [Box("port", text, "", (), "io", frame=own.id, level=level) for level, text in own.rows]
    boxes = [*rows, *panel.boxes]
    box_sizes = [_box_size(box, font) for box in boxes]
    numbers = {box.id: number for number, box in enumerate(boxes)}
    clusters = {frame.id: number for number, frame in enumerate(panel.frames, ROOT + 1)}
    problem = Problem([clusters[box.frame] for box in boxes], [Cluster(ROOT, 0)])
    for frame in panel.frames:
        parent = clusters.get(frame.parent, ROOT)
        problem.clusters.append(_cluster(frame, parent, problem.clusters[parent].depth + 1, font))
    problem.width, problem.height = ([size[axis] for size in box_sizes] for axis in (0, 1))
    problem.outline = [_OUTLINES.get(box.kind, "box") for box in boxes]
    problem.level = [-1 if box.level is None else box.level for box in boxes]
    problem.node_gap, problem.row_gap = sizes.NODE_GAP, sizes.ROW_GAP
    links = sorted(panel.links, key=lambda link: (numbers[link.tail], numbers[link.head]))
    for link in links:
        width, height = _text_size(link.lines, sizes.SMALL_TEXT, font)
        problem.label_width.append(width)
        problem.label_height.append(height)
    problem.tail = [numbers[link.tail] for link in links]
    problem.head = [numbers[link.head] for link in links]
    problem.weight, problem.style = [1] * len(links), [int(link.dashed) for link in links]
    if not boxes or len(boxes) > _MAX_BOXES or assign_rows(problem) is None:
        side = sum(
            (size.width + sizes.NODE_GAP) * (size.height + sizes.ROW_GAP) for size in box_sizes
        )
        return Size(2 * side**0.5 + 1, 2 * side**0.5 + 1)
    left, top, right, bottom = solve_panel(problem, is_sideways=is_sideways).boxes[ROOT + 1]
    return Size(right - left, bottom - top)


_OUTLINES = {"sign": "ellipse", "port": "other", "tag": "other"}


def _cluster(frame: Frame, parent: int, depth: int, font: str) -> Cluster:
    cluster = Cluster(parent, depth, *[sizes.FRAME_MARGIN] * 4)
    if frame.heading:
        title = _text_size([frame.heading], sizes.FRAME_TEXT, font, is_bold=True)
        note = _text_size([frame.note] if frame.note else [], sizes.SMALL_TEXT, font)
        cluster.min_width = cluster.corner = max(title.width, note.width) + 4 * _TITLE_GAP
        cluster.top = title.height + note.height + _TITLE_GAP + 2
    return cluster


def _text_size(lines: list[str], size: float, font: str, *, is_bold: bool = False) -> Size:
    width = max((text_width(line, size, font, is_bold=is_bold) for line in lines), default=0)
    return Size(width, LINE * size * len(lines))


def _box_size(box: Box, font: str) -> Size:
    if box.kind == "sign":
        return Size(sizes.SIGN, sizes.SIGN)
    if box.kind in ("port", "tag"):
        text = _text_size([box.title, *(text for _, text in box.lines)], sizes.SMALL_TEXT, font)
        return Size(text.width + 2 * sizes.PORT_MARGIN[0], text.height + 2 * sizes.PORT_MARGIN[1])
    title = _text_size(box.heading, sizes.BOX_TEXT, font, is_bold=True)
    lines = _text_size(
        [text for style, text in box.lines if style != "title"], sizes.SMALL_TEXT, font
    )
    width = max(title.width, lines.width) + 2 * sizes.BOX_MARGIN[0]
    height = title.height + lines.height + 2 * sizes.BOX_MARGIN[1]
    sheets = max(sizes.SHEET_SHIFTS) * box.is_a_stack
    return Size(max(width, sizes.MIN_BOX_WIDTH) + sheets, height + sheets)
