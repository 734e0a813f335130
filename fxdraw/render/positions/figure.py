"""Reads how a figure's panels are arranged, and places the sheets behind its stacks."""

from __future__ import annotations

from collections.abc import Iterator

from fxdraw.layout.packing import Seat, outermost_clusters, solve_panels
from fxdraw.layout.problem import ROOT, Layout
from fxdraw.render import cgraph
from fxdraw.render.cgraph import NODE, Handle
from fxdraw.render.positions.structure import Structure, to_number
from fxdraw.render.positions.writing import Coordinates


def read_seats(structure: Structure) -> dict[int, Seat]:
    """Return each panel's seat, or none unless the graph is just panels with no edge between."""
    problem, seats = structure.problem, {}
    is_sideways = cgraph.get(structure.graph, "rankdir").upper() == b"LR"
    for index, handle in enumerate(structure.clusters):
        row, column, direction = (
            cgraph.get(handle, f"fxdraw_{name}") for name in ("row", "column", "direction")
        )
        if column.isdigit() and problem.clusters[index].depth == 1:
            is_turned = direction.upper() == b"LR" if direction else is_sideways
            seats[index] = Seat(int(row) if row.isdigit() else 0, int(column), is_turned)
    if not seats:
        return {}
    outermost = outermost_clusters(problem)
    homes = [outermost[home] for home in problem.home]
    is_apart = all(homes[tail] == homes[head] for tail, head in zip(problem.tail, problem.head))
    return seats if is_apart and seats.keys() >= set(homes) else {}


def solve_figure(structure: Structure, seats: dict[int, Seat]) -> Layout:
    problem, graph = structure.problem, structure.graph
    for node, shape in enumerate(cgraph.column(graph, NODE, structure.nodes, "shape")):
        if shape == b"plaintext":  # edges fork from its middle
            problem.outline[node] = "other"
    levels = cgraph.column(graph, NODE, structure.nodes, "fxdraw_level")
    problem.level = [int(level) if level.isdigit() else -1 for level in levels]
    problem.level += [-1] * (len(problem.home) - len(levels))  # the labels of the user's edges
    problem.is_square = True
    sheets, shifts = list(_sheets(structure)), dict[int, float]()
    for _, node, shift in sheets:
        shifts[node] = max(shifts.get(node, 0), shift)
    _grow(problem.width, problem.height, shifts, 1)
    layout = solve_panels(problem, seats, to_number(cgraph.get(graph, "fxdraw_width"), 0))
    _grow(problem.width, problem.height, shifts, -1)
    _grow(layout.widths, layout.heights, shifts, -1)
    for node, shift in shifts.items():
        x, y = layout.centers[node]
        layout.centers[node] = x - shift / 2, y - shift / 2
    for tail, head, route in zip(problem.tail, problem.head, layout.routes):
        for node, end, next_to_it in (tail, 0, 1), (head, -1, -2):  # on over the sheets, to the box
            (x, y), (other_x, other_y), shift = route[end], route[next_to_it], shifts.get(node, 0)
            route[end] = x - shift * (other_x > x), y - shift * (other_y > y)
    return layout


def _grow(widths: list[float], heights: list[float], shifts: dict[int, float], sign: int) -> None:
    for node, shift in shifts.items():
        widths[node] += sign * shift
        heights[node] += sign * shift


def write_sheets(structure: Structure, layout: Layout, page: Coordinates) -> None:
    """Give each sheet its node's size, a little lower and to the right."""
    for sheet, node, shift in _sheets(structure):
        ((x, y),) = page.points([layout.centers[node]])
        x, y, across, down = x + shift, y - shift, layout.widths[node] / 2, layout.heights[node] / 2
        cgraph.put(
            sheet, "bb", b"%.1f,%.1f,%.1f,%.1f" % (x - across, y - down, x + across, y + down)
        )


def _sheets(structure: Structure) -> Iterator[tuple[Handle, int, float]]:
    """Yield each empty cluster that stands behind a node, with that node and how far."""
    numbers = {name: number for number, name in enumerate(structure.names)}
    for cluster in structure.clusters[ROOT + 1 :]:
        for sheet in cgraph.subgraphs(cluster):
            if (node := numbers.get(cgraph.get(sheet, "fxdraw_behind"))) is not None:
                yield sheet, node, to_number(cgraph.get(sheet, "fxdraw_shift"), 0)
