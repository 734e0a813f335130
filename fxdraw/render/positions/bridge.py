"""Laying out a parsed graph: sizes and directions in, positions for Graphviz to paint out."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from fxdraw.layout.problem import ROOT, Layout, Point, Problem
from fxdraw.layout.ranks import assign_rows
from fxdraw.layout.solve import solve
from fxdraw.render import cgraph
from fxdraw.render.cgraph import EDGE, NODE, Handle
from fxdraw.render.positions.measure import Ruler, Size
from fxdraw.render.positions.structure import (
    Structure,
    read_structure,
    require_plain_attributes,
    to_number,
)

#: Up to this predicted cost plain dot is about as quick, and its curves are freer.
_SMALL = 1200
_BOXES = b"box record Mrecord rect rectangle square plain plaintext none note tab box3d".split()
_ELLIPSES = (b"", b"ellipse", b"oval", b"circle", b"doublecircle")
_ARROW = 10
_LABEL_GAP = 4
_SHORT_LABEL = 12
#: Graphviz finds better places for long xlabels, in a time that is quadratic in the whole graph.
_FEW_EDGES = 1000
_MAX_CORNER = 320
_PLAIN_NODE = re.compile(rb"^node (\d+) (\S+)", re.MULTILINE)

ToPage = Callable[[float, float], Point]


def lay_out(graph: Handle, source: bytes, *, always: bool) -> Size | None:
    """Give the graph positions for nop2, and return its size; None if it is left to dot."""
    structure = read_structure(graph)
    problem = structure.problem
    row = assign_rows(problem)
    crossed = sum(row[head] - row[tail] - 1 for tail, head in zip(problem.tail, problem.head))
    always = always or cgraph.get(graph, "fxdraw_layout") == b"bands"
    if not always and len(row) + len(problem.tail) + 2 * crossed <= _SMALL:
        return None
    require_plain_attributes(structure)

    direction = cgraph.get(graph, "rankdir").decode(errors="replace").upper()
    sideways = direction in ("LR", "RL")
    ruler = Ruler(structure, source)
    sizes, titles, labels = ruler.nodes(), ruler.cluster_labels(), ruler.edge_labels()
    _size_nodes(structure, sizes, sideways)
    _size_clusters(structure, titles, direction)
    second_halves = _insert_label_nodes(problem, labels, sideways)
    if labels:
        row = assign_rows(problem)
        for edge in labels:  # by the tail, so that a long edge takes the lane on its label's side
            row[problem.head[edge]] = row[problem.tail[edge]] + 1
    layout = solve(problem, row, functools.cache(_dot_x))

    _, _, width, height = layout.boxes[ROOT]
    to_page: ToPage = {
        "LR": lambda x, y: (y, width - x),
        "RL": lambda x, y: (height - y, width - x),
        "BT": lambda x, y: (x, y),
    }.get(direction, lambda x, y: (x, height - y))
    for edge, half in second_halves.items():
        middle = layout.splines[half]
        layout.splines[edge] += [layout.splines[edge][-1], middle[0], *middle]
        layout.crowding[edge] = layout.crowding[half]
        x, y = layout.centers[problem.tail[half]]
        spot = to_page(x + problem.width[problem.tail[half]] / 4 + _LABEL_GAP / 2, y)
        cgraph.put(structure.edges[edge], "lp", b"%.0f,%.0f" % spot)
    _write_nodes(structure, layout, to_page)
    _write_edges(structure, layout, to_page)
    _write_clusters(structure, layout, titles, to_page)
    return (height, width) if sideways else (width, height)


def _dot_x(text: str) -> dict[int, float]:
    with cgraph.parsed(text.encode()) as band, cgraph.drawn(band, "dot", "plain") as plain:
        return {int(name): round(72 * float(x)) for name, x in _PLAIN_NODE.findall(plain.read())}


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
        room, below = height and height + 2 * _LABEL_GAP, _title_is_below(handle)
        if direction in ("LR", "RL"):
            cluster.min_height = width + 4 * _LABEL_GAP
            side = "right" if below else "left"
        else:
            cluster.min_width = width + 4 * _LABEL_GAP
            side = "bottom" if below != (direction == "BT") else "top"
            if side == "top" and cgraph.get(handle, "labeljust").startswith(b"l"):
                cluster.corner = width and min(cluster.min_width, _MAX_CORNER)
        setattr(cluster, side, margin + room)


def _title_is_below(cluster: Handle) -> bool:
    return cgraph.get(cluster, "labelloc").startswith(b"b")


def _insert_label_nodes(
    problem: Problem, labels: dict[int, Size], sideways: bool
) -> dict[int, int]:
    """Cut each labelled edge at a new node that keeps room beside it. Gives the lower halves."""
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
        problem.weight.append(problem.weight[edge])
    return halves


def _write_nodes(structure: Structure, layout: Layout, to_page: ToPage) -> None:
    spots = [b"%.1f,%.1f" % to_page(x, y) for x, y in layout.centers]
    cgraph.put_column(structure.graph, NODE, structure.nodes, "pos", spots)
    cgraph.clear(structure.graph, NODE, structure.nodes, "xlp")


def _write_edges(structure: Structure, layout: Layout, to_page: ToPage) -> None:
    graph, edges = structure.graph, structure.edges
    column = functools.partial(cgraph.column, graph, EDGE, edges)
    styles = zip(column("dir"), column("arrowtail"), column("arrowhead"), column("arrowsize"))
    splines, head_spots, tail_spots, x_spots = [], [], [], []
    texts = zip(column("headlabel"), column("taillabel"), column("xlabel"))
    for spline, crowding, style, (head_text, tail_text, x_text) in zip(
        layout.splines, layout.crowding, styles, texts
    ):
        (x0, y0), (x1, y1) = spline[0], spline[-1]
        # Where ports are too close for their labels, the labels step back in turn.
        is_left_to_graphviz = len(x_text) > _SHORT_LABEL and len(edges) <= _FEW_EDGES
        text = head_text or (b"" if is_left_to_graphviz else x_text)
        beside_head = x1 + 5 + 2.5 * len(text.strip()[:_SHORT_LABEL]), y1 - 8 - 10 * (crowding % 3)
        spot = text and b"%.0f,%.0f" % to_page(*beside_head)
        head_spots.append(head_text and spot)
        x_spots.append(b"" if head_text else spot)
        beside_tail = x0 + 4 + 3 * len(tail_text[:_SHORT_LABEL]), y0 + 9
        tail_spots.append(tail_text and b"%.0f,%.0f" % to_page(*beside_tail))
        tail_arrow, head_arrow = _arrow_lengths(*style)
        tips = b""
        if tail_arrow:
            tips += b"s,%.1f,%.1f " % to_page(x0, y0)
            spline[0] = x0, y0 + tail_arrow
            spline[1] = spline[1][0], max(spline[1][1], y0 + tail_arrow)
        if head_arrow:
            tips += b"e,%.1f,%.1f " % to_page(x1, y1)
            spline[-1] = spline[-2] = x1, y1 - head_arrow
        splines.append(tips + b" ".join([b"%.1f,%.1f" % to_page(x, y) for x, y in spline]))
    written = {"pos": splines, "head_lp": head_spots, "tail_lp": tail_spots, "xlp": x_spots}
    for name, values in written.items():
        cgraph.put_column(graph, EDGE, edges, name, values)


@functools.cache
def _arrow_lengths(direction: bytes, tail: bytes, head: bytes, size: bytes) -> tuple[float, float]:
    length = _ARROW * to_number(size, 1) + 1  # the outline adds to the tip
    at_tail = direction in (b"back", b"both") and tail != b"none"
    at_head = direction not in (b"back", b"none") and head != b"none"
    return length * at_tail, length * at_head


def _write_clusters(
    structure: Structure, layout: Layout, titles: list[Size], to_page: ToPage
) -> None:
    for index, (handle, box, (width, height)) in enumerate(
        zip(structure.clusters, layout.boxes, titles)
    ):
        (x0, x1), (y0, y1) = map(sorted, zip(to_page(*box[:2]), to_page(*box[2:])))
        inset, side = width / 2 + 2 * _LABEL_GAP, cgraph.get(handle, "labeljust")[:1]
        x = {b"l": x0 + inset, b"r": x1 - inset}.get(side, (x0 + x1) / 2)
        y = (
            y0 + height / 2 + _LABEL_GAP
            if _title_is_below(handle)
            else y1 - height / 2 - _LABEL_GAP
        )
        # Graphviz finds the root's box and caption by itself.
        cgraph.put(handle, "bb", b"%.1f,%.1f,%.1f,%.1f" % (x0, y0, x1, y1) if index else b"")
        cgraph.put(handle, "lp", b"%.1f,%.1f" % (x, y) if index and height else b"")
    if cgraph.get(structure.graph, "layout"):
        cgraph.put(structure.graph, "layout", b"nop2")  # the attribute overrules the program
