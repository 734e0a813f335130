"""A picture as a file of draw.io, whose frames are containers."""

from __future__ import annotations

import html
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fxdraw.export.editable.geometry import Arrow, Geometry, Run, Shape, Text
from fxdraw.layout.problem import Point
from fxdraw.layout.square_routes import Rectangle
from fxdraw.support.terminal_text import visible

_LAYER = "1"
_BARE = "fillColor=none;strokeColor=none;"


def to_drawio(geometry: Geometry) -> bytes:
    file = Element("mxfile", host="fxdraw")
    diagram = SubElement(file, "diagram", id="fxdraw", name=visible(geometry.name))
    settings = {"background": geometry.background, "page": "0", "grid": "0", "math": "0"}
    writer = _Writer(geometry, SubElement(SubElement(diagram, "mxGraphModel", settings), "root"))
    writer.add_all()
    indent(file)
    return tostring(file, encoding="unicode").encode() + b"\n"


def _style(**settings: object) -> str:
    return "".join(f"{name}={value};" for name, value in settings.items())


class _Writer:
    def __init__(self, geometry: Geometry, root: Element) -> None:
        self._geometry, self._root = geometry, root
        self._ids: dict[Shape, str] = {}
        SubElement(root, "mxCell", id="0")
        SubElement(root, "mxCell", {"id": _LAYER, "parent": "0"})

    def add_all(self) -> None:
        geometry = self._geometry
        for shape in geometry.shapes:
            self._add_shape(shape, _LAYER, (0, 0))
        for frame, arrows in geometry.arrows.items():
            for arrow in arrows:
                parent = (self._ids[frame], frame.box[:2]) if frame else (_LAYER, (0.0, 0.0))
                self._add_arrow(arrow, *parent)
        if caption := geometry.caption:
            style = _BARE + self._text_style(caption) + _style(verticalAlign="top")
            self._add_vertex(caption, style, caption.box, _LAYER, (0, 0))

    def _length(self, points: float) -> str:
        return f"{points * self._geometry.scale:.2f}".rstrip("0").rstrip(".")

    def _cell(self, text: Text | None, style: str, parent: str, **more: str) -> Element:
        lines = ("".join(map(self._run, line)) for line in (text.lines if text else ()))
        attributes = {"id": f"c{len(self._root)}", "value": "<br>".join(lines), "style": style}
        return SubElement(self._root, "mxCell", attributes | {"parent": parent} | more)

    def _run(self, run: Run) -> str:
        text = html.escape(run.text).replace("  ", " &nbsp;")
        style = f"font-size:{self._length(run.size)}px;color:{run.color}"
        return f'<span style="{style}">{f"<b>{text}</b>" if run.is_bold else text}</span>'

    def _text_style(self, text: Text | None) -> str:
        sizes = [run.size for line in text.lines for run in line] if text else [9]
        return _style(
            html=1,
            align="left" if text and not text.is_centred else "center",
            spacing=0,
            fontFamily=self._geometry.font,
            fontSize=self._length(min(sizes)),
        )

    def _add_vertex(
        self, text: Text | None, style: str, box: Rectangle, parent: str, origin: Point
    ) -> str:
        cell = self._cell(text, style, parent, vertex="1")
        sides = box.left - origin[0], box.top - origin[1], box.width, box.height
        place = dict(zip(("x", "y", "width", "height"), map(self._length, sides)))
        SubElement(cell, "mxGeometry", place | {"as": "geometry"})
        return cell.attrib["id"]

    def _add_shape(self, shape: Shape, parent: str, origin: Point) -> None:
        if shape.children and shape.kind != "frame":  # a stack moves as one
            whole = shape.box.joined(shape.children[0].box)
            parent = self._add_vertex(None, f"group;{_BARE}connectable=0;", whole, parent, origin)
            origin = whole[:2]
            for sheet in shape.children:
                self._add_shape(sheet, parent, origin)
        style = self._shape_style(shape)
        self._ids[shape] = self._add_vertex(shape.text, style, shape.box, parent, origin)
        for child in shape.children if shape.kind == "frame" else ():
            self._add_shape(child, self._ids[shape], shape.box[:2])

    def _shape_style(self, shape: Shape) -> str:
        style = (
            _style(shape="ellipse", perimeter="ellipsePerimeter") if shape.kind == "sign" else ""
        )
        style += self._text_style(shape.text) + _style(
            rounded=int(shape.kind != "port"),
            absoluteArcSize=1,
            arcSize=self._length(2 * shape.radius),
            fillColor=shape.fill or "none",
            strokeColor=shape.line or "none",
            strokeWidth=self._length(shape.pen),
            dashed=int(shape.is_dashed),
        )
        if shape.kind != "frame":
            return style
        left = self._length(shape.text.box.left - shape.box.left if shape.text else 0)
        return style + _style(
            container=1, collapsible=0, verticalAlign="top", spacingLeft=left, spacingTop=1
        )

    def _add_arrow(self, arrow: Arrow, parent: str, origin: Point) -> None:
        first, *corners, last = arrow.corners
        style = _style(
            edgeStyle="orthogonalEdgeStyle",
            rounded=1,
            arcSize=self._length(8),
            jettySize=0,
            endArrow="block",
            endSize=self._length(3),
            strokeColor=arrow.color,
            strokeWidth=self._length(1),
            dashed=int(arrow.is_dashed),
            **_attachment("exit", arrow.tail, first),
            **_attachment("entry", arrow.head, last),
        )
        ends = {"source": self._ids[arrow.tail], "target": self._ids[arrow.head]}
        edge = self._cell(None, style, parent, edge="1", **ends)
        route = SubElement(edge, "mxGeometry", {"relative": "1", "as": "geometry"})
        points = SubElement(route, "Array", {"as": "points"})
        for x, y in corners:
            SubElement(
                points, "mxPoint", x=self._length(x - origin[0]), y=self._length(y - origin[1])
            )
        if arrow.label:  # it hangs on the arrow's head
            style = f"edgeLabel;{_BARE}labelBackgroundColor=none;" + self._text_style(arrow.label)
            label = self._cell(arrow.label, style, edge.attrib["id"], vertex="1", connectable="0")
            place = SubElement(label, "mxGeometry", {"x": "1", "relative": "1", "as": "geometry"})
            across, down = (
                self._length(own - end) for own, end in zip(arrow.label.box.center, last)
            )
            SubElement(place, "mxPoint", {"x": across, "y": down, "as": "offset"})


def _attachment(end: str, shape: Shape, point: Point) -> dict[str, object]:
    box = shape.box
    shares = (point[0] - box.left) / box.width, (point[1] - box.top) / box.height
    x, y = (round(min(max(share, 0), 1), 4) for share in shares)
    return {f"{end}X": x, f"{end}Y": y, f"{end}Perimeter": 0}
