"""Routes edges between boxes that stand in rows, with level and upright lines and few corners."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fxdraw.layout.problem import Point, Problem

_THROUGH_A_BOX, _ON_AN_EDGE, _THROUGH_A_LABEL, _CROSSING, _CORNER = 10_000, 1000, 300, 40, 12
#: A route that costs less than this is taken without a look at those with more corners.
_GOOD = _THROUGH_A_LABEL
_PORTS = 0, 10, -10, 20, -20, 30, -30
_CLEARANCE, _INSET, _ARROW = 3, 8, 8


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def center(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def joined(self, other: Rectangle) -> Rectangle:
        corners = map(min, self[:2], other[:2]), map(max, self[2:], other[2:])
        return Rectangle(*corners[0], *corners[1])

    def meets(self, other: Rectangle, gap: float = 0) -> bool:
        is_beside = self.left - gap >= other.right or other.left - gap >= self.right
        return not (is_beside or self.top - gap >= other.bottom or other.top - gap >= self.bottom)


class Router:
    """Gives each edge in turn the cheapest of a few shapes, the shortest edges first.

    Args:
        titles: What edges must avoid besides the nodes.
        channels: The y of each line between two rows on which an edge may run.
    """

    def __init__(
        self,
        problem: Problem,
        nodes: list[Rectangle],
        titles: list[Rectangle],
        channels: list[float],
    ) -> None:
        self._problem, self._nodes, self._channels = problem, nodes, channels
        self._obstacles = nodes + titles
        self._labels: list[Rectangle] = []
        #: The pieces of the routes so far, each with its edge's tail.
        self._lines: list[tuple[Rectangle, int]] = []

    def run(self) -> tuple[list[list[Point]], dict[int, Point]]:
        problem, routes, labels = self._problem, {}, {}
        ends = list(zip(problem.tail, problem.head))
        for edge in sorted(range(len(ends)), key=lambda edge: self._distance(*ends[edge])):
            best: tuple[float, list[Point]] = float("inf"), []
            for shapes in self._simple_routes, self._routes_by_channel:
                if best[0] >= _GOOD:
                    best = min([best, *((self._cost(edge, r), r) for r in shapes(*ends[edge]))])
            routes[edge] = best[1]
            self._lines += [(line, ends[edge][0]) for line in _lines(best[1])]
        for edge, route in sorted(routes.items()):
            if problem.label_width[edge]:
                self._labels.append(min(self._label_spots(edge, route), key=self._clutter))
                labels[edge] = self._labels[-1].center
        return [routes[edge] for edge in range(len(ends))], labels

    def _distance(self, tail: int, head: int) -> tuple[int, float]:
        rows = abs(self._problem.level[tail] - self._problem.level[head])
        return rows, abs(self._nodes[head].left - self._nodes[tail].left)

    def _xs(self, node: int) -> list[float]:
        box = self._nodes[node]
        reach = (box.right - box.left) / 2 - _INSET if self._problem.outline[node] == "box" else 0
        return [box.center[0] + offset for offset in _PORTS if abs(offset) <= max(reach, 0)]

    def _simple_routes(self, tail: int, head: int) -> Iterator[list[Point]]:
        """Yield the straight routes, and those with one corner."""
        start, end = self._nodes[tail], self._nodes[head]
        (_, y0), (_, y1) = start.center, end.center
        if self._problem.level[tail] == self._problem.level[head]:
            yield [(start.right, y0), (end.left, y0)]
            return
        out, into = (start.bottom, end.top) if y0 < y1 else (start.top, end.bottom)
        shared = (max(start.left, end.left) + min(start.right, end.right)) / 2
        for x in [*self._xs(head), *[shared] * self._spans(head, shared)]:
            if self._spans(tail, x):
                yield [(x, out), (x, into)]
            elif x > start.right + _INSET:
                yield [(start.right, y0), (x, y0), (x, into)]
        for x in self._xs(tail):
            if self._spans(head, x):
                yield [(x, out), (x, into)]
            elif x < end.left - _ARROW:
                offsets = (0, 7, -7) if self._problem.outline[head] == "box" else (0,)
                yield from ([(x, out), (x, y1 + dy), (end.left, y1 + dy)] for dy in offsets)

    def _spans(self, node: int, x: float) -> bool:
        box, is_wide = self._nodes[node], self._problem.outline[node] == "box"
        return box.left + _INSET <= x <= box.right - _INSET if is_wide else x == box.center[0]

    def _routes_by_channel(self, tail: int, head: int) -> Iterator[list[Point]]:
        start, end = self._nodes[tail], self._nodes[head]
        near = (y for y in self._channels if min(_away(start, y), _away(end, y)) < 40)
        for y in (y for y in near if _away(start, y) > 4 and _away(end, y) >= _ARROW):
            out = start.top if y < start.top else start.bottom
            into = end.top if y < end.top else end.bottom
            starts = [[(x, out), (x, y)] for x in self._xs(tail)[:3]]
            beside, middle = start.right + _INSET, start.center[1]
            starts.append([(start.right, middle), (beside, middle), (beside, y)])
            for first in starts:
                for x in self._xs(head)[:5]:
                    yield [*first, (x, y), (x, into)]
                x, level = end.left - _ARROW - 2, end.center[1]
                yield [*first, (x, y), (x, level), (end.left, level)]

    def _cost(self, edge: int, route: list[Point]) -> float:
        tail, head, lines = self._problem.tail[edge], self._problem.head[edge], _lines(route)
        cost = _CORNER * len(lines) + sum(r - x + b - y for x, y, r, b in lines) / 20
        cost += abs(route[-1][0] - self._nodes[head].center[0]) / 50
        for at, line in enumerate(lines):
            own = {tail if at == 0 else -1, head if at == len(lines) - 1 else -1}
            near = (n for n, box in enumerate(self._obstacles) if line.meets(box, _CLEARANCE))
            cost += _THROUGH_A_BOX * sum(node not in own for node in near)
            for other, source in self._lines:
                is_shared = source == tail and (line[:2] == other[:2] or line[2:] == other[2:])
                if not is_shared and line.meets(other, _CLEARANCE + 2):
                    is_parallel = (line.top == line.bottom) == (other.top == other.bottom)
                    cost += _ON_AN_EDGE if is_parallel else _CROSSING
        return cost

    def _label_spots(self, edge: int, route: list[Point]) -> Iterator[Rectangle]:
        """Yield the places beside each piece of a route, nearest to its head first."""
        width, height = self._problem.label_width[edge], self._problem.label_height[edge]
        for (x0, y0), (x1, y1) in reversed(list(itertools.pairwise(route))):
            if y0 == y1:
                for left in range(int(x1 - _ARROW - width), int(min(x0, x1 - width)) - 11, -24):
                    for top in y1 - height - 1, y1 + 1:
                        yield Rectangle(left, top, left + width, top + height)
            else:
                top = y1 - height - 1 if y0 < y1 else y1 + 1
                for x in x1 + 4, x1 - 4 - width:
                    yield Rectangle(x, top, x + width, top + height)

    def _clutter(self, spot: Rectangle) -> int:
        taken = (*self._obstacles, *self._labels, *(line for line, _ in self._lines))
        return sum(map(spot.meets, taken))


def _away(box: Rectangle, y: float) -> float:
    return max(box.top - y, y - box.bottom)


def _lines(route: list[Point]) -> list[Rectangle]:
    pairs = itertools.pairwise(route)
    return [
        Rectangle(*map(min, first, second), *map(max, first, second)) for first, second in pairs
    ]
