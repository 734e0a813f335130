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
    return solve_panels(problem, seats, to_number(cgraph.get(graph, "fxdraw_width"), 0))


def write_stacks(structure: Structure, layout: Layout, page: Coordinates) -> None:
    """Give each empty cluster that names a node the node's size, a little up and to the right."""
    numbers = {name: number for number, name in enumerate(structure.names)}
    for sheet in _sheets(structure.clusters[ROOT + 1 :]):
        if (node := numbers.get(cgraph.get(sheet, "fxdraw_behind"))) is not None:
            shift = to_number(cgraph.get(sheet, "fxdraw_shift"), 0)
            ((x, y),) = page.points([layout.centers[node]])
            across, down = layout.widths[node] / 2, layout.heights[node] / 2
            corners = x - across + shift, y - down + shift, x + across + shift, y + down + shift
            cgraph.put(sheet, "bb", b"%.1f,%.1f,%.1f,%.1f" % corners)


def _sheets(clusters: list[Handle]) -> Iterator[Handle]:
    return (inner for cluster in clusters for inner in cgraph.subgraphs(cluster))
