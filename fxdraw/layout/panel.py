"""Lays out one panel of a figure, with square corners, downwards or to the right."""

from __future__ import annotations

from dataclasses import replace

from fxdraw.layout.problem import ROOT, Cluster, Layout, Point, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.layout.scales import solve_scales
from fxdraw.layout.side_entries import enter_from_the_side
from fxdraw.layout.solve import solve


def solve_panel(problem: Problem, *, is_sideways: bool = False) -> Layout:
    """Lay out a problem without a cycle, whose first cluster is the panel."""
    if is_sideways:
        return _turned_back(solve_panel(_turned(problem)))
    if min(problem.level, default=-1) >= 0:
        return replace(solve_scales(problem), heights=problem.height)
    circles = {node for node, outline in enumerate(problem.outline) if outline == "ellipse"}
    outlines = ["other" if outline == "ellipse" else outline for outline in problem.outline]
    problem = replace(problem, outline=outlines, is_square=True)
    row = assign_rows(problem) or []
    layout = solve(problem, row)
    if rerouted := enter_from_the_side(problem, layout, circles):
        lower = solve(replace(problem, from_the_side=rerouted), row)
        layout = lower if enter_from_the_side(problem, lower, circles) == rerouted else layout
    return replace(layout, heights=problem.height, routes=list(map(_squared, layout.routes)))


def _squared(route: list[Point]) -> list[Point]:
    """Drop the points at which a route does not turn, and the slant that rounding leaves."""
    kept = route[:1]
    for x, y in route[1:]:
        last_x, last_y = kept[-1]
        x = last_x if y != last_y else x
        before = kept[-2] if len(kept) > 1 else None
        if before and (before[0] == last_x == x or before[1] == last_y == y):
            kept.pop()
        if (x, y) != kept[-1]:
            kept.append((x, y))
    return kept if len(kept) > 1 else route


def _turned(problem: Problem) -> Problem:
    def turned(c: Cluster) -> Cluster:
        sides = c.top + 3, c.bottom, c.left, c.right
        return Cluster(c.parent, c.depth, *sides, min_width=c.min_height, min_height=c.min_width)

    return replace(
        problem,
        clusters=[problem.clusters[ROOT], *map(turned, problem.clusters[ROOT + 1 :])],
        width=problem.height,
        height=problem.width,
        label_width=problem.label_height,
        label_height=problem.label_width,
    )


def _turned_back(layout: Layout) -> Layout:
    return Layout(
        [(y, x) for x, y in layout.centers],
        layout.heights,
        [[(y, x) for x, y in route] for route in layout.routes],
        {edge: (y, x) for edge, (x, y) in layout.labels.items()},
        [(top, left, bottom, right) for left, top, right, bottom in layout.boxes],
        [False] * len(layout.boxes),
        layout.widths,
    )
