"""About how large a picture will be, in points, without laying it out."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Container
from typing import NamedTuple

from fxdraw.views.blocks import Block, Child, nodes_in
from fxdraw.views.picture import Box
from fxdraw.views.view_graph import ViewNode

_ROW_GAP, _BOX_GAP, _FRAME_WIDTH, _FRAME_HEIGHT = 25, 20, 60, 42


class Size(NamedTuple):
    width: float
    height: float


class SizeEstimate:
    """Takes the longest path and the widest row within each open block."""

    def __init__(
        self, box_of: Callable[[Child], Box], drawn_for: Callable[[ViewNode], ViewNode]
    ) -> None:
        self._box_of, self._drawn_for = box_of, drawn_for
        self._box_sizes: dict[Child, Size] = {}
        self._feeders: dict[Block, dict[Child, set[Child]]] = {}

    def size(self, block: Block, opened: Container[Block]) -> Size:
        feeders = self._feeders_in(block)
        bottoms: dict[Child, float] = {}
        width_changes: dict[float, float] = defaultdict(float)
        for child in block.children:
            if isinstance(child, Block) and child in opened:
                width, height = self.size(child, opened)
                width, height = width + _FRAME_WIDTH, height + _FRAME_HEIGHT - _ROW_GAP
            else:
                width, height = self._box_size(child)
            top = max((bottoms.get(feeder, 0) for feeder in feeders[child]), default=0)
            bottoms[child] = top + height + _ROW_GAP
            width_changes[top] += width + _BOX_GAP
            width_changes[bottoms[child]] -= width + _BOX_GAP
        widths = itertools.accumulate(change for _, change in sorted(width_changes.items()))
        return Size(max(widths, default=0), max(bottoms.values(), default=0))

    def _feeders_in(self, block: Block) -> dict[Child, set[Child]]:
        """For each child, the siblings that it reads."""
        if block not in self._feeders:
            owners = {node: child for child in block.children for node in nodes_in([child])}
            feeders = self._feeders[block] = defaultdict(set)
            for node, child in owners.items():
                sources = (owners.get(self._drawn_for(source)) for source in node.sources)
                feeders[child].update(each for each in sources if each and each is not child)
        return self._feeders[block]

    def _box_size(self, child: Child) -> Size:
        if child not in self._box_sizes:
            box = self._box_of(child)
            head = 7 * len(box.title + box.repeat) + 4.8 * len(box.name) + 12
            width = max([head, *(5.2 * len(text) for _, text in box.lines)]) + 20
            border = 8 if box.kind == "closed" else 0
            self._box_sizes[child] = Size(width, 24 + 13 * len(box.lines) + border)
        return self._box_sizes[child]
