"""Lays out a parsed graph, with its sizes and direction as the layout's problem."""

from __future__ import annotations

from fxdraw.layout.problem import ROOT, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.layout.solve import solve
from fxdraw.render import cgraph
from fxdraw.render.cgraph import NODE, Handle
from fxdraw.render.positions.figure import read_seats, solve_figure, write_sheets
from fxdraw.render.positions.measure import Ruler, Size
from fxdraw.render.positions.structure import (
    Structure,
    Unsuited,
    read_structure,
    require_plain_attributes,
    to_number,
)
from fxdraw.render.positions.writing import (
    TITLE_GAP,
    Coordinates,
    title_is_below,
    write_clusters,
    write_edges,
    write_nodes,
)

#: Up to this predicted cost plain dot is about as quick, and its curves are freer.
_SMALL = 300
_BOXES = b"box record Mrecord rect rectangle square plain plaintext none note tab box3d".split()
_ELLIPSES = (b"", b"ellipse", b"oval", b"circle", b"doublecircle")
_LABEL_GAP = 4
_MAX_CORNER = 320


def lay_out(graph: Handle, source: bytes, *, always: bool) -> Size | None:
    """Give the graph positions for nop2, and return its size; None if it is left to dot.

    Raises:
        Unsuited: Only dot can lay it out.
    """
    structure = read_structure(graph)
    problem = structure.problem
    row = _rows(problem)
    crossed = sum(row[head] - row[tail] - 1 for tail, head in zip(problem.tail, problem.head))
    always = always or cgraph.get(graph, "fxdraw_layout") == b"bands"
    if not always and len(row) + len(problem.tail) + 2 * crossed <= _SMALL:
        return None
    require_plain_attributes(structure)

    seats = read_seats(structure)  # each panel is turned by itself
    direction = "TB" if seats else cgraph.get(graph, "rankdir").decode(errors="replace").upper()
    sideways = direction in ("LR", "RL")
    ruler = Ruler(structure, source)
    titles, labels = ruler.cluster_labels(), ruler.edge_labels()
    _size_nodes(structure, ruler.nodes(), sideways)
    _size_clusters(structure, titles, direction)
    at_heads = ruler.labels_at_heads()
    problem.label_width = [size[sideways] for size in at_heads]
    problem.label_height = [size[not sideways] for size in at_heads]
    second_halves = _insert_label_nodes(problem, labels, sideways)
    if labels:
        row = _rows(problem)
        for edge in labels:  # by the tail, so that a long edge's trunk is on its label's side
            row[problem.head[edge]] = row[problem.tail[edge]] + 1
    layout = solve_figure(structure, seats) if seats else solve(problem, row)

    _, _, width, height = layout.boxes[ROOT]
    page = Coordinates(direction, width, height)
    for edge, half in second_halves.items():
        layout.routes[edge] += layout.routes[half]
        if half in layout.labels:
            layout.labels[edge] = layout.labels[half]
        x, y = layout.centers[problem.tail[half]]
        spot = x + problem.width[problem.tail[half]] / 4 + _LABEL_GAP / 2, y
        cgraph.put(structure.edges[edge], "lp", page.spell(spot))
    write_nodes(structure, layout, page)
    write_edges(structure, layout, page)
    write_clusters(structure, layout, titles, page)
    if seats:
        write_sheets(structure, layout, page)
    return (height, width) if sideways else (width, height)


def _rows(problem: Problem) -> list[int]:
    row = assign_rows(problem)
    if row is None:
        raise Unsuited("a cycle")
    return row


def _size_nodes(structure: Structure, sizes: list[Size], sideways: bool) -> None:
    graph, problem = structure.graph, structure.problem
    problem.width = [size[sideways] for size in sizes]
    problem.height = [size[not sideways] for size in sizes]
    problem.outline = [
        "box" if shape in _BOXES else "ellipse" if shape in _ELLIPSES else "other"
        for shape in cgraph.column(graph, NODE, structure.nodes, "shape")
    ]
    problem.node_gap = max(4, 72 * to_number(cgraph.get(graph, "nodesep"), 0.25))
    problem.row_gap = 72 * to_number(cgraph.get(graph, "ranksep"), 0.5)


def _size_clusters(structure: Structure, titles: list[Size], direction: str) -> None:
    clusters = zip(structure.clusters, structure.problem.clusters, titles)
    for handle, cluster, (width, height) in list(clusters)[ROOT + 1 :]:
        margin = max(2, to_number(cgraph.get(handle, "margin"), 8))
        cluster.left = cluster.right = cluster.top = cluster.bottom = margin
        room, below = height and height + TITLE_GAP, title_is_below(handle)
        if direction in ("LR", "RL"):
            cluster.min_height = width + 4 * TITLE_GAP
            side = "right" if below else "left"
        else:
            cluster.min_width = width + 4 * TITLE_GAP
            side = "bottom" if below != (direction == "BT") else "top"
            if side == "top" and cgraph.get(handle, "labeljust").startswith(b"l"):
                cluster.corner = width and min(cluster.min_width, _MAX_CORNER)
        # Along the flow, the channel beside the title's row keeps the contents away from it.
        setattr(
            cluster, side, max(margin, room + 2) if side in ("top", "bottom") else margin + room
        )


def _insert_label_nodes(
    problem: Problem, labels: dict[int, Size], sideways: bool
) -> dict[int, int]:
    """Cut each labelled edge at a new node that keeps room beside it. Return the lower halves."""
    halves = {}
    for edge, size in labels.items():
        tail, head, node = problem.tail[edge], problem.head[edge], len(problem.home)
        problem.home.append(problem.common_cluster(problem.home[tail], problem.home[head]))
        problem.width.append(2 * (size[sideways] + _LABEL_GAP))
        problem.height.append(size[not sideways])
        problem.outline.append("other")
        problem.head[edge], halves[edge] = node, len(problem.tail)
        problem.tail.append(node)
        problem.head.append(head)
        for column in problem.weight, problem.style, problem.label_width, problem.label_height:
            column.append(column[edge])  # type: ignore[arg-type]
        problem.label_width[edge] = problem.label_height[edge] = 0
    return halves
