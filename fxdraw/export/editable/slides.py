"""A picture as one slide of PowerPoint, whose frames are groups. It needs the extra `pptx`."""

from __future__ import annotations

import io
import itertools
import math
from typing import Any

from fxdraw.errors import MissingExtraError
from fxdraw.export.editable.geometry import Arrow, Geometry, Shape, Text
from fxdraw.layout.problem import Point
from fxdraw.layout.square_routes import Rectangle
from fxdraw.support.terminal_text import visible

try:
    from pptx import Presentation
    from pptx.dml.color import RGBColor
    from pptx.enum.dml import MSO_LINE
    from pptx.enum.shapes import MSO_CONNECTOR, MSO_SHAPE
    from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
    from pptx.oxml import parse_xml
    from pptx.oxml.ns import nsdecls, qn
    from pptx.util import Emu
except ImportError as error:
    raise MissingExtraError('A .pptx file needs python-pptx: pip install "fxdraw[pptx]"') from error

_EMU = 12_700
#: In points: the smallest and the largest side of a slide.
_MIN_SIDE, _MAX_SIDE = 72, 4032
_BLANK_LAYOUT = 6
#: In points: the side of a waypoint, and how far from its middle a connector may turn.
_WAYPOINT, _NEAR_THE_MIDDLE = 0.5, 8


def to_pptx(geometry: Geometry) -> bytes:
    deck = Presentation()
    properties = deck.core_properties
    properties.title, properties.author = visible(geometry.name)[:255], ""
    properties.last_modified_by, properties.comments = "fxdraw", ""
    scale = min(geometry.scale, _MAX_SIDE / max(geometry.width, geometry.height))
    deck.slide_width, deck.slide_height = (
        Emu(round(max(side * scale, _MIN_SIDE) * _EMU))
        for side in (geometry.width, geometry.height)
    )
    slide = deck.slides.add_slide(deck.slide_layouts[_BLANK_LAYOUT])
    _fill(slide.background.fill, geometry.background)
    _Writer(geometry, scale).add_all(slide.shapes)
    file = io.BytesIO()
    deck.save(file)
    return file.getvalue()


def _fill(fill: Any, color: str) -> None:
    if color:
        fill.solid()
        fill.fore_color.rgb = RGBColor.from_string(color[1:])  # type: ignore[no-untyped-call]
    else:
        fill.background()


class _Writer:
    def __init__(self, geometry: Geometry, scale: float) -> None:
        self._geometry, self._scale = geometry, scale
        self._native: dict[Shape, Any] = {}

    def add_all(self, shapes: Any) -> None:
        geometry = self._geometry
        for shape in geometry.shapes:
            self._add_shape(shape, shapes)
        for arrow in geometry.arrows.get(None, ()):
            self._add_arrow(arrow, shapes)
        if geometry.caption:
            self._add_text_box(geometry.caption, shapes)

    def _length(self, points: float) -> Emu:
        return Emu(round(points * self._scale * _EMU))

    def _place(self, box: Rectangle) -> list[Emu]:
        return list(map(self._length, (box.left, box.top, box.width, box.height)))

    def _add_shape(self, shape: Shape, shapes: Any) -> None:
        if shape.children:
            group = shapes.add_group_shape()
            group.name, shapes = shape.name, group.shapes
        for sheet in shape.children if shape.kind != "frame" else ():
            self._add_shape(sheet, shapes)
        kind = MSO_SHAPE.OVAL if shape.kind == "sign" else MSO_SHAPE.ROUNDED_RECTANGLE
        native = self._native[shape] = shapes.add_shape(kind, *self._place(shape.box))
        native.name = visible(shape.name)
        native._element.remove(native._element.find(qn("p:style")))  # it would add a shadow
        if shape.kind != "sign":
            native.adjustments[0] = shape.radius / min(shape.box.width, shape.box.height)
        _fill(native.fill, shape.fill)
        self._set_line(native.line, shape.line, shape.pen, is_dashed=shape.is_dashed)
        if shape.text:
            self._set_text(native.text_frame, shape.text)
        if shape.kind == "frame":
            if shape.text:
                native.text_frame.vertical_anchor = MSO_ANCHOR.TOP
                native.text_frame.margin_left = self._length(
                    max(shape.text.box.left - shape.box.left - 2, 0)
                )
                native.text_frame.margin_top = self._length(2)
            for child in shape.children:
                self._add_shape(child, shapes)
            for arrow in self._geometry.arrows.get(shape, ()):
                self._add_arrow(arrow, shapes)

    def _set_line(self, line: Any, color: str, pen: float, *, is_dashed: bool) -> None:
        _fill(line.fill, color)
        line.width = self._length(pen)
        line.dash_style = MSO_LINE.DASH if is_dashed else None

    def _set_text(self, frame: Any, text: Text) -> None:
        frame.word_wrap, frame.vertical_anchor = not text.is_centred, MSO_ANCHOR.MIDDLE
        frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = 0
        for at, line in enumerate(text.lines):
            paragraph = frame.add_paragraph() if at else frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN.CENTER if text.is_centred else PP_ALIGN.LEFT
            for run in line:
                native = paragraph.add_run()
                native.text, native.font.name = run.text, self._geometry.font
                native.font.size = Emu(max(self._length(run.size), _EMU))
                native.font.bold = run.is_bold
                _fill(native.font.fill, run.color)

    def _add_text_box(self, text: Text, shapes: Any) -> None:
        box = text.box if text.is_centred else text.box._replace(right=self._geometry.width)
        self._set_text(shapes.add_textbox(*self._place(box)).text_frame, text)

    def _add_arrow(self, arrow: Arrow, shapes: Any) -> None:
        sections, start = _sections(arrow.corners), arrow.tail
        for corners in sections:
            is_last = corners is sections[-1]
            end = arrow.head if is_last else self._add_waypoint(corners[-1], shapes)
            native = self._add_connector(start, corners, end, shapes)
            self._set_line(native.line, arrow.color, 0.9, is_dashed=arrow.is_dashed)
            start = end
        head = parse_xml(f'<a:tailEnd {nsdecls("a")} type="triangle"/>')
        native._element.spPr.find(qn("a:ln")).append(head)
        if arrow.label:
            self._add_text_box(arrow.label, shapes)

    def _add_waypoint(self, point: Point, shapes: Any) -> Shape:
        (x, y), half = point, _WAYPOINT / 2
        box = Rectangle(x - half, y - half, x + half, y + half)
        waypoint = Shape("port", "waypoint", box, "", "", 0, False, None)
        self._add_shape(waypoint, shapes)
        return waypoint

    def _add_connector(self, start: Shape, corners: list[Point], end: Shape, shapes: Any) -> Any:
        ends = map(self._length, (*corners[0], *corners[-1]))
        native = shapes.add_connector(MSO_CONNECTOR.STRAIGHT, *ends)
        element = native._element
        element.remove(element.find(qn("p:style")))
        # python-pptx's own methods would move each end to the middle of its side.
        for tag, shape, piece in ("stCxn", start, corners[:2]), ("endCxn", end, corners[:-3:-1]):
            site = _side_left(*piece) * (2 if shape.kind == "sign" else 1)  # an oval has eight
            link = f'<a:{tag} {nsdecls("a")} id="{self._native[shape].shape_id}" idx="{site}"/>'
            element.nvCxnSpPr.cNvCxnSpPr.append(parse_xml(link))
        if len(corners) > 2:
            element.spPr[:2] = map(parse_xml, self._bent(corners))
        return native

    def _bent(self, corners: list[Point]) -> tuple[str, str]:
        """Return the transform and the outline of a connector through some corners.

        Each preset begins level, so one that begins upright is turned by a quarter.
        """
        (x0, y0), (x1, y1) = corners[0], corners[-1]
        is_turned = abs(corners[1][0] - x0) < abs(corners[1][1] - y0)
        own = [(y - y0, x0 - x) if is_turned else (x - x0, y - y0) for x, y in corners]
        ends = [side if abs(side) > 0.1 else 0.1 for side in own[-1]]
        width, height = map(abs, ends)
        flips = "".join(f' flip{axis}="1"' for axis, side in zip("HV", ends) if side < 0)
        place = map(self._length, ((x0 + x1 - width) / 2, (y0 + y1 - height) / 2, width, height))
        transform = '<a:xfrm {}{}{}><a:off x="{}" y="{}"/><a:ext cx="{}" cy="{}"/></a:xfrm>'
        shares = (point[at % 2] / ends[at % 2] for at, point in enumerate(own[1:-2]))
        guides = "".join(
            f'<a:gd name="adj{at}" fmla="val {round(share * 100_000)}"/>'
            for at, share in enumerate(shares, 1)
        )
        preset = f'<a:prstGeom {nsdecls("a")} prst="bentConnector{len(own) - 1}">'
        return (
            transform.format(nsdecls("a"), ' rot="5400000"' * is_turned, flips, *place),
            f"{preset}<a:avLst>{guides}</a:avLst></a:prstGeom>",
        )


def _sections(corners: list[Point]) -> list[list[Point]]:
    """Cut a route into connectors that every program draws alike.

    LibreOffice routes each connector anew, with the fewest turns and a Z's turn in its middle.
    """
    lengths = list(itertools.starmap(math.dist, itertools.pairwise(corners)))
    is_an_even_z = len(lengths) == 3 and abs(lengths[0] - lengths[2]) < 2 * _NEAR_THE_MIDDLE
    if len(lengths) < 3 or is_an_even_z:
        return [corners]
    inner = itertools.pairwise(corners[1:-1])
    stops = [corners[0], *(((x0 + x1) / 2, (y0 + y1) / 2) for (x0, y0), (x1, y1) in inner)]
    return list(map(list, zip(stops, corners[1:-1], [*stops[1:], corners[-1]])))


def _side_left(start: Point, towards: Point) -> int:
    """Return the side by which a piece leaves a shape: 0 for the top, and on against the clock."""
    across, down = towards[0] - start[0], towards[1] - start[1]
    reaches = [-down, -across, down, across]
    return reaches.index(max(reaches))
