"""A picture as one slide of PowerPoint, whose frames are groups. It needs the extra `pptx`."""

from __future__ import annotations

import io
from typing import Any

from fxdraw.errors import MissingExtraError
from fxdraw.export.editable.geometry import Arrow, Geometry, Shape, Text, side_of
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
#: By the number of its pieces.
_CONNECTORS = {1: "straightConnector1", **{count: f"bentConnector{count}" for count in range(2, 6)}}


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
        first, last = arrow.corners[0], arrow.corners[-1]
        native = shapes.add_connector(MSO_CONNECTOR.STRAIGHT, *map(self._length, (*first, *last)))
        element = native._element
        element.remove(element.find(qn("p:style")))
        # python-pptx's own methods would move each end to the middle of its side.
        for tag, shape, point in ("stCxn", arrow.tail, first), ("endCxn", arrow.head, last):
            site = side_of(shape, point) * (2 if shape.kind == "sign" else 1)  # an oval has eight
            link = f'<a:{tag} {nsdecls("a")} id="{self._native[shape].shape_id}" idx="{site}"/>'
            element.nvCxnSpPr.cNvCxnSpPr.append(parse_xml(link))
        self._set_line(native.line, arrow.color, 0.9, is_dashed=arrow.is_dashed)
        head = parse_xml(f'<a:tailEnd {nsdecls("a")} type="triangle"/>')
        element.spPr.find(qn("a:ln")).append(head)
        if len(arrow.corners) > 2:
            element.spPr[:2] = map(parse_xml, self._bent(arrow.corners))
        if arrow.label:
            self._add_text_box(arrow.label, shapes)

    def _bent(self, corners: list[Point]) -> tuple[str, str]:
        """Return the transform and the outline of a connector through some corners.

        Each preset begins level, so one that begins upright is turned by a quarter.
        """
        (x0, y0), (x1, y1) = corners[0], corners[-1]
        is_turned = abs(corners[1][0] - x0) < abs(corners[1][1] - y0)
        own = [(y - y0, x0 - x) if is_turned else (x - x0, y - y0) for x, y in corners]
        if len(own) > len(_CONNECTORS) + 1:  # no preset has more pieces, so leave out the middle
            own = (
                [*own[:3], (own[-3][0], own[2][1]), *own[-2:]]
                if len(own) % 2 == 0
                else [*own[:3], (own[-2][0], own[2][1]), own[-1]]
            )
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
        preset = f'<a:prstGeom {nsdecls("a")} prst="{_CONNECTORS[len(own) - 1]}">'
        return (
            transform.format(nsdecls("a"), ' rot="5400000"' * is_turned, flips, *place),
            f"{preset}<a:avLst>{guides}</a:avLst></a:prstGeom>",
        )
