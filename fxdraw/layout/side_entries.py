"""An edge that comes down beside a small circle enters it from the side, as a residual does."""

from __future__ import annotations

import itertools
import math

from fxdraw.layout.problem import Layout, Point, Problem

#: The room for a rounded turn and an arrowhead.
_LEAST_REACH = 7
_CLEARANCE = 4


def enter_from_the_side(problem: Problem, layout: Layout, circles: set[int]) -> frozenset[int]:
    """Reroute the edges into `circles` where nothing stands in the way, and return those."""
    taken: dict[tuple[int, bool], int] = {}
    for edge, head in enumerate(problem.head):
        if head not in circles:
            continue
        route, (x, y), radius = layout.routes[edge], layout.centers[head], problem.width[head] / 2
        beside = route[-3][0] if len(route) > 3 else x
        side = head, beside > x
        is_far = abs(beside - x) >= radius + _LEAST_REACH
        if is_far and side not in taken and _is_free(problem, layout, edge, beside):
            taken[side] = edge
            layout.routes[edge] = [
                *route[:-2],
                (beside, y),
                (x + (radius if side[1] else -radius), y),
            ]
            if edge in layout.labels:
                layout.labels[edge] = _place_of_label(problem, edge, *layout.routes[edge][-2:])
    return frozenset(taken.values())


def _place_of_label(problem: Problem, edge: int, corner: Point, end: Point) -> Point:
    """Put a label above an edge's last piece or, if it would cross the edge there, below it."""
    width, lift = problem.label_width[edge] + _CLEARANCE, problem.label_height[edge] / 2 + 2
    if width <= abs(corner[0] - end[0]):
        return (corner[0] + end[0]) / 2, end[1] - lift
    return end[0] + math.copysign(width / 2, corner[0] - end[0]), end[1] + lift


def _is_free(problem: Problem, layout: Layout, edge: int, beside: float) -> bool:
    """Say whether no node, border or other edge lies between the circle and the line beside it."""
    head = problem.head[edge]
    (x, y), top = layout.centers[head], layout.routes[edge][-2][1]
    low, high = min(x, beside) - _CLEARANCE, max(x, beside) + _CLEARANCE
    for node, (other_x, other_y) in enumerate(layout.centers):
        half_width, half_height = layout.widths[node] / 2, problem.height[node] / 2
        is_level = other_y + half_height > top and other_y - half_height < y + _CLEARANCE
        if node != head and is_level and other_x + half_width > low and other_x - half_width < high:
            return False
    for left, above, right, below in layout.boxes:
        if above < y < below and (low < left < high or low < right < high):
            return False
    return not any(
        (abs(x0 - beside) < _CLEARANCE and y0 < y < y1)
        or (
            abs(y0 - y) < _CLEARANCE
            and y0 == y1
            and min(x0, x1) < high
            and max(x0, x1) > low
            and problem.head[other] != head
        )
        for other, route in enumerate(layout.routes)
        if problem.tail[other] != problem.tail[edge]
        for (x0, y0), (x1, y1) in itertools.pairwise(route)
    )
