"""A finished picture as shapes, texts and arrows, read from what Graphviz would paint."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from fxdraw.figures.fitting import page_of
from fxdraw.layout.problem import Point
from fxdraw.layout.square_routes import Rectangle
from fxdraw.render.engines import render_text
from fxdraw.render.request import Settings
from fxdraw.style.themes import THEMES
from fxdraw.support.fonts import FONT
from fxdraw.views.options import View
from fxdraw.views.picture import Picture

#: Graphviz's rounded corners, where a box is large enough for them.
_CORNER = 8
_PAD = 3
#: Points nearer than this count as in line.
_NEAR = 0.6
#: Graphviz's JSON garbles text with a backslash. This is as wide, and stands in for one.
_BACKSLASH = "/\N{WORD JOINER}"


class Run(NamedTuple):
    """Some letters in one style."""

    text: str
    size: float
    color: str
    is_bold: bool


@dataclass(frozen=True)
class Text:
    lines: list[list[Run]]
    box: Rectangle
    is_centred: bool


@dataclass(eq=False)
class Shape:
    #: "sheet" is one of those behind a stack, and "port" is bare text.
    kind: Literal["frame", "box", "sign", "port", "sheet"]
    name: str
    box: Rectangle
    #: Colours are "#RRGGBB", or empty for none.
    fill: str
    line: str
    pen: float
    is_dashed: bool
    text: Text | None
    #: What its colour stands for, such as "linear".
    family: str = ""
    #: What a frame holds, or the sheets behind a box. The lowest comes first.
    children: list[Shape] = field(default_factory=list)

    @property
    def radius(self) -> float:
        return min(_CORNER, self.box.width / 4.5, self.box.height / 4.5)


@dataclass(frozen=True)
class Arrow:
    tail: Shape
    head: Shape
    #: From border to border, with only square corners.
    corners: list[Point]
    #: The points of a cubic spline, if the picture has a curve in their place.
    curve: list[Point]
    color: str
    is_dashed: bool
    label: Text | None


@dataclass(frozen=True)
class Geometry:
    """All lengths are in points, and y runs down."""

    name: str
    width: float
    height: float
    #: By which to multiply all lengths and sizes, to reach the view's `width` or `height`.
    scale: float
    font: str
    background: str
    shapes: list[Shape]
    #: By the outermost frame that holds both ends, or None.
    arrows: dict[Shape | None, list[Arrow]]
    caption: Text | None


def _with_backslashes(drawn: dict[str, Any]) -> dict[str, Any]:
    return {k: v.replace(_BACKSLASH, "\\") if isinstance(v, str) else v for k, v in drawn.items()}


def read_geometry(dot: str, picture: Picture, view: View, settings: Settings) -> Geometry:
    """Lay out a picture's DOT text, and read the result."""
    drawn = render_text(dot.replace("\\\\", _BACKSLASH).encode(), "json", settings)
    graph = json.loads(drawn, strict=False, object_hook=_with_backslashes)
    left, bottom, right, top = map(float, graph["bb"].split(","))
    reader = _Reader(left - _PAD, top + _PAD, {box.id: box.family for box in picture.boxes})
    shapes, outermost = reader.tree(graph.get("objects", []))
    arrows: dict[Shape | None, list[Arrow]] = {}
    for arrow in filter(None, map(reader.arrow, graph.get("edges", ()))):
        frames = outermost.get(arrow.tail), outermost.get(arrow.head)
        arrows.setdefault(frames[0] if frames[0] is frames[1] else None, []).append(arrow)
    width, height = right - left + 2 * _PAD, top - bottom + 2 * _PAD
    limits = page_of(view) if view.detail == "figure" else (view.width, view.height)
    scales = [limit / side for limit, side in zip(limits, (width, height)) if limit]
    return Geometry(
        picture.name,
        width,
        height,
        min(scales) if view.width or view.height else 1,
        "Arial" if view.font == FONT else view.font.partition(",")[0],
        THEMES[view.theme].background,
        shapes,
        arrows,
        reader.text(graph.get("_ldraw_", ()), is_centred=False),
    )


class _Reader:
    def __init__(self, left: float, top: float, families: dict[str, str]) -> None:
        self._left, self._top, self._families = left, top, families
        self._shapes: dict[int, Shape] = {}

    def _point(self, point: Sequence[float]) -> Point:
        return round(point[0] - self._left, 2), round(self._top - point[1], 2)

    def tree(self, objects: list[dict[str, Any]]) -> tuple[list[Shape], dict[Shape, Shape]]:
        """Return the shapes that no frame holds, and the outermost frame of each other one."""
        self._shapes = {each["_gvid"]: s for each in objects if (s := self._shape(each))}
        by_name = {s.name: s for s in self._shapes.values() if s.kind not in ("frame", "sheet")}
        parents: dict[Shape, Shape] = {}
        clusters = [each for each in objects if each["_gvid"] in self._shapes and "pos" not in each]
        # A cluster lists the nodes of inner ones too, so the smallest has the last word.
        for each in sorted(clusters, key=lambda each: -self._shapes[each["_gvid"]].box.width):
            shape = self._shapes[each["_gvid"]]
            members = (
                self._shapes.get(at) for key in ("subgraphs", "nodes") for at in each.get(key, ())
            )
            parents |= {member: shape for member in members if member and member.kind != "sheet"}
            if shape.kind == "sheet":
                parents[shape] = by_name[each["fxdraw_behind"]]
        roots, outermost = list[Shape](), {}
        for shape in self._shapes.values():
            (parents[shape].children if shape in parents else roots).append(shape)
            frame = shape
            while frame in parents:
                frame = outermost[shape] = parents[frame]
        return roots, outermost

    def _shape(self, drawn: dict[str, Any]) -> Shape | None:
        if "pos" in drawn:
            x, y = self._point(list(map(float, drawn["pos"].split(","))))
            across, down = (36 * float(drawn[side]) for side in ("width", "height"))
            box = Rectangle(x - across, y - down, x + across, y + down)
            kind = {"circle": "sign", "plaintext": "port"}.get(drawn.get("shape", ""), "box")
        elif drawn.get("_draw_"):
            x0, y0, x1, y1 = map(float, drawn["bb"].split(","))
            box = Rectangle(*self._point((x0, y1)), *self._point((x1, y0)))
            kind = "sheet" if drawn.get("fxdraw_behind") else "frame"
        else:
            return None
        colors = {op["op"]: _color(op) for op in reversed(drawn.get("_draw_", ())) if "color" in op}
        return Shape(
            kind,  # type: ignore[arg-type]
            drawn["name"].removeprefix("cluster_"),
            box,
            colors.get("C", ""),
            "" if kind == "port" else colors.get("c", ""),
            float(drawn.get("penwidth") or 1),
            "dashed" in drawn.get("style", ""),
            self.text(drawn.get("_ldraw_", ()), is_centred=kind != "frame"),
            self._families.get(drawn["name"], ""),
        )

    def text(self, ops: Sequence[dict[str, Any]], *, is_centred: bool) -> Text | None:
        size, color, is_bold = 10.0, "#000000", False
        lines: list[list[Run]] = []
        box, baseline, end = None, 0.0, 0.0
        for op in ops:
            size = op["size"] if op["op"] == "F" else size
            color = _color(op) if op["op"] == "c" else color
            is_bold = bool(op["fontchar"] & 1) if op["op"] == "t" else is_bold
            if op["op"] == "T":
                x, y = self._point(op["pt"])
                left = x - op["width"] * {"l": 0, "c": 0.5, "r": 1}[op["align"]]
                own = Rectangle(left, y - 0.93 * size, left + op["width"], y + 0.24 * size)
                if box and abs(y - baseline) < size / 2:
                    lines[-1].append(
                        Run("  " * (left > end + 2) + op["text"], size, color, is_bold)
                    )
                else:
                    lines.append([Run(op["text"], size, color, is_bold)])
                box, baseline, end = own.joined(box or own), y, own.right
        return Text(lines, box, is_centred) if box else None

    def arrow(self, drawn: dict[str, Any]) -> Arrow | None:
        words = [word.split(",") for word in drawn.get("pos", "").partition(";")[0].split()]
        curve = [self._point(list(map(float, word))) for word in words if len(word) == 2]
        if not curve:
            return None
        if tip := next((word[1:] for word in words if word[0] == "e"), None):
            curve[-1] = self._point(list(map(float, tip)))
        corners = _straightened(curve)
        is_square = all(_is_square(*pair) for pair in itertools.pairwise(corners))
        texts = [*drawn.get("_hldraw_", ()), *drawn.get("_ldraw_", ())]
        return Arrow(
            self._shapes[drawn["tail"]],
            self._shapes[drawn["head"]],
            corners if is_square else _straightened(list(_squared(curve))),
            [] if is_square else curve,
            next(_color(op) for op in drawn["_draw_"] if op["op"] == "c"),
            "dashed" in drawn.get("style", ""),
            self.text(texts, is_centred=True),
        )


def _color(op: dict[str, Any]) -> str:
    color = str(op["color"]).upper()
    return "" if color[7:] == "00" else color[:7]


def _is_square(first: Point, second: Point) -> bool:
    return min(abs(first[0] - second[0]), abs(first[1] - second[1])) < _NEAR


def _straightened(points: list[Point]) -> list[Point]:
    """Drop each point that lies on the level or upright line between its neighbours."""
    kept = points[:1]
    for point in points[1:]:
        before = kept[-2:]
        is_in_line = any(all(abs(p[axis] - point[axis]) < _NEAR for p in before) for axis in (0, 1))
        if is_in_line and len(kept) > 1:
            kept.pop()
        if max(abs(a - b) for a, b in zip(kept[-1], point)) >= _NEAR:
            kept.append(point)
    return kept if len(kept) > 1 else [points[0], points[-1]]


def _squared(curve: list[Point]) -> Iterator[Point]:
    """Yield a route through a spline's knots, with a square step in the place of each bend."""
    yield curve[0]
    for at in range(0, len(curve) - 3, 3):
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = curve[at : at + 4]
        if not _is_square((x0, y0), (x3, y3)):
            is_upright = [abs(x1 - x0) <= abs(y1 - y0), abs(x3 - x2) <= abs(y3 - y2)]
            middle_x, middle_y = (x0 + x3) / 2, (y0 + y3) / 2
            if is_upright[0] != is_upright[1]:
                yield (x0, y3) if is_upright[0] else (x3, y0)
            elif is_upright[0]:
                yield from ((x0, middle_y), (x3, middle_y))
            else:
                yield from ((middle_x, y0), (middle_x, y3))
        yield x3, y3


def side_of(shape: Shape, point: Point) -> int:
    """Return the side that a point is nearest to: 0 for the top, and on against the clock."""
    box, (x, y) = shape.box, point
    gaps = [abs(y - box.top), abs(x - box.left), abs(y - box.bottom), abs(x - box.right)]
    return gaps.index(min(gaps))
