"""Lays out a panel whose nodes have given rows, one for each resolution, so that a U is a U.

The flow runs along x here, and edges may go up. The viewer has no such layout.
"""

from __future__ import annotations

import itertools
from collections import defaultdict

from fxdraw.layout.problem import ROOT, Layout, Point, Problem
from fxdraw.layout.square_routes import Rectangle, Router

_GAP, _ROW_GAP = 14, 15
#: How far a node stands to the right of a source in another row.
_STEP = 6


def solve_scales(problem: Problem) -> Layout:
    """Lay out a problem with `level`, whose first cluster is the panel and holds all nodes."""
    chains = [_clusters_around(problem, home) for home in problem.home]
    ys, channels = _place_rows(problem, chains)
    lefts, rights = _place_along(problem, chains)
    nodes = [
        Rectangle(left, ys[row] - height / 2, left + width, ys[row] + height / 2)
        for left, row, width, height in zip(lefts, problem.level, problem.width, problem.height)
    ]
    boxes = _cluster_boxes(problem, nodes, rights)
    titles = [
        Rectangle(box.left, box.top, box.left + cluster.min_width, box.top + cluster.top - 4)
        for box, cluster in list(zip(boxes, problem.clusters))[ROOT + 1 :]
    ]
    router = Router(problem, nodes, titles, channels)
    routes, labels = router.run()
    # An edge may pass outside all nodes, and the panel must hold it too.
    panel = boxes[ROOT + 1]
    for x, y in itertools.chain(*routes):
        panel = panel.joined(Rectangle(x - 8, y - 8, x + 8, y + 8))
    boxes[ROOT] = boxes[ROOT + 1] = panel

    def moved(point: Point) -> Point:
        return point[0] - panel.left, point[1] - panel.top

    return Layout(
        [moved(node.center) for node in nodes],
        list(problem.width),
        [list(map(moved, route)) for route in routes],
        {edge: moved(point) for edge, point in labels.items()},
        [(*moved(box[:2]), *moved(box[2:])) for box in boxes],
        [False] * len(boxes),
    )


def _clusters_around(problem: Problem, cluster: int) -> list[int]:
    """List the clusters within the panel that hold a node, outermost first."""
    chain = []
    while problem.clusters[cluster].depth > 1:
        chain.append(cluster)
        cluster = problem.clusters[cluster].parent
    return chain[::-1]


def _place_rows(problem: Problem, chains: list[list[int]]) -> tuple[dict[int, float], list[float]]:
    """Return the y of each row's middle, and of the lines between rows on which edges may run."""
    rows_of = _rows_of_clusters(problem, chains)
    label: dict[int, float] = defaultdict(float)
    for tail, head, height in zip(problem.tail, problem.head, problem.label_height):
        start, end = problem.level[tail], problem.level[head]
        if start != end:  # the label stands in the gap that the edge crosses last
            below = end if start < end else min(row for row in problem.level if row > end)
            label[below] = max(label[below], height - _ROW_GAP / 2)
    ys, channels, y = {}, list[float](), 0.0
    for row in sorted(set(problem.level)):
        nodes = [node for node, level in enumerate(problem.level) if level == row]
        height = max(problem.height[node] for node in nodes)
        clusters = [[(problem.clusters[c], rows_of[c]) for c in chains[node]] for node in nodes]
        y += max(sum(c.top for c, rows in chain if min(rows) == row) for chain in clusters)
        y += _ROW_GAP + label[row]
        ys[row] = y + height / 2
        channels += y - 10, y - 15, y + height + 10
        y += height + max(
            sum(c.bottom for c, rows in each if max(rows) == row) for each in clusters
        )
    return ys, sorted(set(channels))


def _place_along(problem: Problem, chains: list[list[int]]) -> tuple[list[float], dict[int, float]]:
    """Return the left of each node, and how far to the right each cluster reaches."""
    arriving = defaultdict(list)
    for tail, head, width in zip(problem.tail, problem.head, problem.label_width):
        arriving[head].append((tail, width))
    linked, rows_of = {*problem.tail, *problem.head}, _rows_of_clusters(problem, chains)
    labels = list(
        itertools.takewhile(lambda n: n not in linked and not chains[n], range(len(chains)))
    )
    lefts = [0.0] * len(labels)
    #: Where the next node of each row may begin.
    free = dict.fromkeys(
        problem.level, max((problem.width[n] + _GAP / 2 for n in labels), default=0)
    )
    rights: dict[int, float] = {}
    opened: list[int] = []

    def close(clusters: list[int]) -> None:
        for cluster in reversed(clusters):
            inner = max(free[row] for row in rows_of[cluster]) - _GAP
            rights[cluster] = max(rights[cluster], inner + problem.clusters[cluster].right)
            free.update(dict.fromkeys(rows_of[cluster], rights[cluster] + _GAP))

    for node in range(len(labels), len(chains)):
        row, chain = problem.level[node], chains[node]
        close([cluster for cluster in opened if cluster not in chain])
        start = max(
            [0.0, *(_left_after(problem, lefts[t], t, node) for t, _ in arriving[node] if t < node)]
        )
        # A frame begins after all that its rows hold, so that it holds no other node.
        for cluster in (each for each in chain if each not in opened):
            left = max(free[each] for each in rows_of[cluster])
            free.update(dict.fromkeys(rows_of[cluster], left + problem.clusters[cluster].left))
            rights[cluster] = max(left, start) + problem.clusters[cluster].min_width
        opened = chain
        room = max((w for t, w in arriving[node] if problem.level[t] == row), default=0)
        lefts.append(max(start, free[row] + room))
        free[row] = lefts[-1] + problem.width[node] + _GAP
    close(opened)
    return lefts, rights


def _left_after(problem: Problem, left: float, tail: int, node: int) -> float:
    """Return where a node may begin. It is centred below its source, or above its left end."""
    is_below = problem.level[tail] < problem.level[node]
    return left + _STEP + (problem.width[tail] - problem.width[node]) / 2 * is_below


def _rows_of_clusters(problem: Problem, chains: list[list[int]]) -> dict[int, list[int]]:
    """Map each cluster to all the rows that it spans, from the top."""
    own: dict[int, set[int]] = defaultdict(set)
    for chain, row in zip(chains, problem.level):
        for cluster in chain:
            own[cluster].add(row)
    every = sorted(set(problem.level))
    return {c: [row for row in every if min(rows) <= row <= max(rows)] for c, rows in own.items()}


def _cluster_boxes(
    problem: Problem, nodes: list[Rectangle], rights: dict[int, float]
) -> list[Rectangle]:
    boxes: dict[int, Rectangle] = {}
    for home, node in zip(problem.home, nodes):
        boxes[home] = node.joined(boxes.get(home, node))
    for index, cluster in reversed(list(enumerate(problem.clusters))[ROOT + 1 :]):
        left, top, right, bottom = boxes[index]
        left -= cluster.left
        right = max(right + cluster.right, left + cluster.min_width, rights.get(index, 0))
        box = boxes[index] = Rectangle(left, top - cluster.top - 2, right, bottom + cluster.bottom)
        boxes[cluster.parent] = box.joined(boxes.get(cluster.parent, box))
    return [boxes[index] for index in range(len(problem.clusters))]
