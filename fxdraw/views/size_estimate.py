"""Estimates a picture's size in points, by running the real layout with guessed text sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Set
from typing import NamedTuple

from fxdraw.layout.problem import ROOT, Cluster, Problem
from fxdraw.layout.rows import assign_rows
from fxdraw.layout.solve import solve
from fxdraw.views.blocks import Block, Child, nodes_in
from fxdraw.views.box_text import block_heading
from fxdraw.views.picture import Box
from fxdraw.views.view_graph import ViewNode

#: No page holds more, so a layout would be wasted.
MAX_BOXES = 300
_ROW_GAP, _FRAME_MARGIN, _TITLE_HEIGHT = 22, 10, 33
#: The usual width of a letter: in a title, in a small line, and in a line of results.
BOLD_LETTER, SMALL_LETTER, _LARGE_LETTER = 5.5, 4.4, 5.4


class Size(NamedTuple):
    width: float
    height: float


class SizeEstimate:
    def __init__(
        self, box_of: Callable[[Child], Box], drawn_for: Callable[[ViewNode], ViewNode]
    ) -> None:
        self._box_of, self._drawn_for = box_of, drawn_for
        self._sizes: dict[tuple[Block, frozenset[Block]], Size] = {}
        self._box_sizes: dict[Child, Size] = {}
        self._contents: dict[Child, tuple[set[ViewNode], set[ViewNode]]] = {}

    def size(self, root: Block, opened: Set[Block]) -> Size:
        key = root, frozenset(opened)
        if key not in self._sizes:
            self._sizes[key] = self._laid_out(root, opened)
        return self._sizes[key]

    def _laid_out(self, root: Block, opened: Container[Block]) -> Size:
        problem = Problem([], [Cluster(ROOT, 0)], row_gap=_ROW_GAP)
        boxes: list[Child] = []
        _add_children(root, ROOT, opened, problem, boxes)
        if len(boxes) > MAX_BOXES or not boxes:
            return Size(math.inf, math.inf) if boxes else Size(0, 0)
        sizes = list(map(self._box_size, boxes))
        problem.width, problem.height = [s.width for s in sizes], [s.height for s in sizes]
        problem.outline = ["box"] * len(boxes)
        self._add_edges(problem, boxes)
        row = assign_rows(problem)
        if row is None:
            return Size(0, sum(problem.height) + _ROW_GAP * len(boxes))
        return Size(*solve(problem, row).boxes[ROOT][2:])

    def _add_edges(self, problem: Problem, boxes: list[Child]) -> None:
        contents = list(map(self._nodes_and_sources, boxes))
        read = set().union(*(sources for _, sources in contents))
        owners = {node: at for at, (nodes, _) in enumerate(contents) for node in nodes & read}
        for head, (_, sources) in enumerate(contents):
            tails = sorted({owners[source] for source in sources})
            problem.tail += tails
            problem.head += [head] * len(tails)
        count = len(problem.tail)
        problem.weight, problem.style = [1] * count, [0] * count
        problem.label_width, problem.label_height = [0] * count, [0] * count

    def _nodes_and_sources(self, child: Child) -> tuple[set[ViewNode], set[ViewNode]]:
        if child not in self._contents:
            nodes = set(nodes_in([child]))
            sources = {self._drawn_for(edge.source) for node in nodes for edge in node.inputs}
            self._contents[child] = nodes, sources - nodes
        return self._contents[child]

    def _box_size(self, child: Child) -> Size:
        if child not in self._box_sizes:
            box = self._box_of(child)
            head = BOLD_LETTER * len(box.title + box.repeat) + SMALL_LETTER * len(box.name) + 12
            lines = (
                (_LARGE_LETTER if style == "result" else SMALL_LETTER) * len(t)
                for style, t in box.lines
            )
            border = 8 if box.kind == "closed" else 0
            height = 22 + 12.5 * len(box.lines) + border
            self._box_sizes[child] = Size(max([head, *lines]) + 20 + border, height)
        return self._box_sizes[child]


def _add_children(
    block: Block, cluster: int, opened: Container[Block], problem: Problem, boxes: list[Child]
) -> None:
    for child in block.children:
        if isinstance(child, Block) and child in opened:
            problem.clusters.append(_cluster(child, cluster, problem.clusters[cluster].depth + 1))
            _add_children(child, len(problem.clusters) - 1, opened, problem, boxes)
        else:
            problem.home.append(cluster)
            boxes.append(child)


def _cluster(block: Block, parent: int, depth: int) -> Cluster:
    name, title, repeat = block_heading(block, block.enclosure.path.rpartition(".")[0])
    width = max(BOLD_LETTER * len(name + repeat), SMALL_LETTER * len(title)) + 24
    margin = _FRAME_MARGIN
    return Cluster(parent, depth, margin, margin, _TITLE_HEIGHT, margin, width, corner=width)
