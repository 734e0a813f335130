"""Writes a layout into a parsed graph, as the attributes from which nop2 paints."""

from __future__ import annotations

import functools
import itertools
import math

from fxdraw.layout.problem import Layout, Point
from fxdraw.render import cgraph
from fxdraw.render.cgraph import EDGE, NODE, Handle
from fxdraw.render.positions.measure import Size
from fxdraw.render.positions.structure import Structure, to_number

TITLE_GAP = 4
_ARROW = 10
_TURN_RADIUS, _SQUARE_RADIUS = 12, 4
_SHORT_LABEL = 12


class Coordinates:
    """Turns the layout's points, which run from top to bottom, into Graphviz's."""

    def __init__(self, direction: str, width: float, height: float) -> None:
        self.sideways = direction in ("LR", "RL")
        self._direction, self._width, self._height = direction, width, height

    def points(self, points: list[Point]) -> list[Point]:
        width, height = self._width, self._height
        if self._direction == "LR":
            return [(y, width - x) for x, y in points]
        if self._direction == "RL":
            return [(height - y, width - x) for x, y in points]
        return points if self._direction == "BT" else [(x, height - y) for x, y in points]

    def spell_all(self, points: list[Point]) -> list[bytes]:
        return [b"%.1f,%.1f" % point for point in self.points(points)]

    def spell(self, point: Point) -> bytes:
        return self.spell_all([point])[0]


def write_nodes(structure: Structure, layout: Layout, page: Coordinates) -> None:
    graph, nodes = structure.graph, structure.nodes
    cgraph.put_column(graph, NODE, nodes, "pos", page.spell_all(layout.centers))
    cgraph.clear(graph, NODE, nodes, "xlp")
    for node, asked, given in zip(nodes, structure.problem.width, layout.widths):
        if given > asked + 0.01:
            cgraph.put(node, "height" if page.sideways else "width", b"%.3f" % (given / 72))
    for node, asked, given in zip(nodes, structure.problem.height, layout.heights):
        if given > asked + 0.01:
            cgraph.put(node, "height", b"%.3f" % (given / 72))


def write_edges(structure: Structure, layout: Layout, page: Coordinates) -> None:
    graph, edges = structure.graph, structure.edges
    column = functools.partial(cgraph.column, graph, EDGE, edges)
    styles = zip(column("dir"), column("arrowtail"), column("arrowhead"), column("arrowsize"))
    spline = _square_spline if structure.problem.is_square else _spline
    splines = [spline(r, *_arrow_lengths(*style), page) for r, style in zip(layout.routes, styles)]
    cgraph.put_column(graph, EDGE, edges, "pos", splines)

    # An xlabel that gets no place here gets one from Graphviz.
    spots = dict(zip(layout.labels, page.spell_all(list(layout.labels.values()))))
    head_spots, x_spots, tail_spots = [], [], []
    for edge, (head_text, tail_text) in enumerate(zip(column("headlabel"), column("taillabel"))):
        head_spots.append(spots.get(edge, b"") if head_text else b"")
        x_spots.append(b"" if head_text else spots.get(edge, b""))
        x, y = layout.routes[edge][0]
        beside_tail = x + 4 + 3 * len(tail_text[:_SHORT_LABEL]), y + 9
        tail_spots.append(tail_text and page.spell(beside_tail))
    for name, values in ("head_lp", head_spots), ("tail_lp", tail_spots), ("xlp", x_spots):
        cgraph.put_column(graph, EDGE, edges, name, values)


def _spline(route: list[Point], tail_arrow: float, head_arrow: float, page: Coordinates) -> bytes:
    """Format a route for Graphviz: the arrows' tips, then a curve that stops short of them."""
    (x0, y0), (x1, y1) = route[0], route[-1]
    points = _bezier(route)
    tips: list[Point] = []
    if tail_arrow:
        tips.append(route[0])
        points[0] = x0, y0 + tail_arrow
        points[1] = points[1][0], max(points[1][1], y0 + tail_arrow)
    if head_arrow:
        tips.append(route[-1])
        points[-1] = points[-2] = x1, y1 - head_arrow
    template = _template(bool(tail_arrow), bool(head_arrow), len(points))
    return template % tuple(itertools.chain.from_iterable(page.points(tips + points)))


def _square_spline(
    route: list[Point], tail_arrow: float, head_arrow: float, page: Coordinates
) -> bytes:
    """Format a route that has only square corners, which are rounded a little."""
    tips = [tip for tip, arrow in ((route[0], tail_arrow), (route[-1], head_arrow)) if arrow]
    start, end = (
        _towards(route[0], route[1], tail_arrow),
        _towards(route[-1], route[-2], head_arrow),
    )
    corners, points = [start, *route[1:-1], end], [start]
    for before, corner, after in zip(corners, corners[1:], corners[2:]):
        radius = min(_SQUARE_RADIUS, math.dist(before, corner) / 2, math.dist(corner, after) / 2)
        entry = _towards(corner, before, radius)
        points += points[-1], entry, entry, corner, corner, _towards(corner, after, radius)
    points += points[-1], end, end
    template = _template(bool(tail_arrow), bool(head_arrow), len(points))
    return template % tuple(itertools.chain.from_iterable(page.points(tips + points)))


def _towards(start: Point, end: Point, distance: float) -> Point:
    share = min(distance / (math.dist(start, end) or 1), 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


@functools.lru_cache(256)
def _template(has_start: bool, has_end: bool, count: int) -> bytes:
    tips = [tip for tip, is_wanted in ((b"s,", has_start), (b"e,", has_end)) if is_wanted]
    return b" ".join(prefix + b"%.1f,%.1f" for prefix in (*tips, *[b""] * count))


def _bezier(route: list[Point]) -> list[Point]:
    """Return a cubic spline: a slanted step is an S, and a level one has two rounded turns."""
    points = [route[0]]
    for at in range(1, len(route)):
        (x0, y0), (x1, y1) = route[at - 1], route[at]
        if abs(x1 - x0) <= 0.5:
            if y1 > points[-1][1] or len(points) == 1:
                points += points[-1], (x1, y1), (x1, y1)
        elif y0 != y1:
            middle = (y0 + y1) / 2
            points += (x0, middle), (x1, middle), (x1, y1)
        else:
            _add_level_run(points, route[at - 2 : at + 2])
    return points


def _add_level_run(points: list[Point], corners: list[Point]) -> None:
    """Add the run from the second of four corners to the third."""
    (_, before), (x0, y), (x1, _), (_, after) = corners
    radius = min(_TURN_RADIUS, abs(x1 - x0) / 2)
    above, turn = min(radius, y - before), math.copysign(radius, x1 - x0)
    points[-1] = points[-2] = x0, y - above
    points += (x0, y - above / 2), (x0 + turn / 2, y), (x0 + turn, y)
    below = min(radius, (after - y) / 2)
    points += points[-1], (x1 - turn, y), (x1 - turn, y)
    points += (x1 - turn / 2, y), (x1, y + below / 2), (x1, y + below)


@functools.cache
def _arrow_lengths(direction: bytes, tail: bytes, head: bytes, size: bytes) -> tuple[float, float]:
    length = _ARROW * to_number(size, 1) + 1  # the outline adds to the tip
    has_tail_arrow = direction in (b"back", b"both") and tail != b"none"
    has_head_arrow = direction not in (b"back", b"none") and head != b"none"
    return length if has_tail_arrow else 0, length if has_head_arrow else 0


def title_is_below(cluster: Handle) -> bool:
    return cgraph.get(cluster, "labelloc").startswith(b"b")


def write_clusters(
    structure: Structure, layout: Layout, titles: list[Size], page: Coordinates
) -> None:
    for index, (handle, (width, height)) in enumerate(zip(structure.clusters, titles)):
        box = layout.boxes[index]
        (x0, x1), (y0, y1) = map(sorted, zip(*page.points([box[:2], box[2:]])))
        side = b"r" if layout.title_at_right[index] else cgraph.get(handle, "labeljust")[:1]
        across, down = width / 2 + 2 * TITLE_GAP, height / 2 + TITLE_GAP
        x = {b"l": x0 + across, b"r": x1 - across}.get(side, (x0 + x1) / 2)
        y = y0 + down if title_is_below(handle) else y1 - down
        # Graphviz finds the root's box and caption by itself.
        cgraph.put(handle, "bb", b"%.1f,%.1f,%.1f,%.1f" % (x0, y0, x1, y1) if index else b"")
        cgraph.put(handle, "lp", b"%.1f,%.1f" % (x, y) if index and height else b"")
    if cgraph.get(structure.graph, "layout"):
        cgraph.put(structure.graph, "layout", b"nop2")  # the attribute overrules the program
