"""Chooses the open blocks: by depth, by the user's globs, or the most important that fit."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from fxdraw.graph.ops import op_of
from fxdraw.views.blocks import Block, Child, blocks_in, nodes_in
from fxdraw.views.importance import Importance, is_detail
from fxdraw.views.size_estimate import MAX_BOXES, SizeEstimate

#: A page, in points, less the caption and what the estimate may miss.
_PAGE_WIDTH, _PAGE_HEIGHT = 1530, 3780
#: With fewer boxes than this a picture says too little, whatever opening more costs.
_FEW_BOXES = 8
#: What is not important opens only while the picture stays this small.
_SMALL_PICTURE = 24
_IMPORTANT = 0.02
#: Stacks of blocks that are known already open only into a picture that is lower than this,
#: unless they hold as much of the model as an encoder beside its decoder.
_HALF_A_PAGE, _MAJOR = 2400, 0.25
_ROUNDS = 3
#: A helper around an attention op opens with its module, if it adds no more boxes than this.
_SHORT_FUNCTION = 5
_ONLY_ON_REQUEST = ("prelude", "utility")


def forced_by_globs(root: Block, expand: set[str], collapse: set[str]) -> dict[Block, bool]:
    """Return the blocks that globs open or close. Opening one opens all blocks around it."""
    if not expand and not collapse:
        return {}
    forced = {}
    for block in blocks_in(root):
        within = [block.enclosure, *(inner.enclosure for inner in blocks_in(block))]
        within += [node.module for node in nodes_in(block.children) if node.module]
        if block.enclosure.is_call and block.enclosure.path in collapse:
            forced[block] = False
        elif any(enclosure.path in expand for enclosure in within):
            forced[block] = True
    return forced


def open_blocks(
    root: Block, depth: str | int | None, forced: Mapping[Block, bool], estimate: SizeEstimate
) -> frozenset[Block]:
    """Return the open blocks, with the root. `forced` overrules `depth`."""
    opening = _Opening(root, forced, estimate)
    if depth == "auto":
        opening.fill_the_page()
    else:
        opening.open_within(root, math.inf if depth is None else int(depth))
    return frozenset(opening.opened)


class _Opening:
    def __init__(self, root: Block, forced: Mapping[Block, bool], estimate: SizeEstimate) -> None:
        self.opened = {root}
        self._root, self._forced, self._estimate = root, forced, estimate
        self._kept_closed = {block for block, is_open in forced.items() if not is_open}

    def open_within(self, block: Block, levels: float) -> None:
        """Open blocks to a depth. Only modules count as levels."""
        for child in block.children:
            if isinstance(child, Block) and self._forced.get(child, _opens_at(child, levels)):
                self.opened.add(child)
                self.open_within(child, levels - 1 if child.enclosure.kind == "module" else levels)

    def _open(self, block: Block) -> None:
        self.opened.add(block)
        for child in block.children:
            if isinstance(child, Block) and self._forced.get(child, _opens_with_its_parent(child)):
                self._open(child)

    def fill_the_page(self) -> None:
        """Open the most important blocks first, and each kind of block once."""
        self._open(self._root)
        self._close_what_overflows()
        if self._box_count() > MAX_BOXES:  # nothing fits, and to try each block is quadratic
            return
        importance = Importance(self._root)
        passed_over: list[Block] = []
        # A picture may get narrower as it opens, so that what did not fit does later.
        for _ in range(_ROUNDS):
            count = len(self.opened)
            self._kept_closed.difference_update(passed_over)
            passed_over = self._open_the_important(importance)
            if len(self.opened) == count:
                break
        for block in sorted(filter(_is_stack, passed_over), key=importance.of_block, reverse=True):
            is_major = importance.of_block(block) >= _MAJOR
            self._open_if_it_fits(block, height=_PAGE_HEIGHT if is_major else _HALF_A_PAGE)

    def _open_the_important(self, importance: Importance) -> list[Block]:
        """Open what is important and fits. Return the blocks that stay closed."""
        passed_over: list[Block] = []
        while closed := self._candidates():
            gains = self._gains(closed, importance)
            if not any(gains.values()) and self._box_count() >= _FEW_BOXES:
                return passed_over + closed
            block = _best(gains, importance)
            if self._box_count() < _FEW_BOXES and not is_detail(block):
                self._open(block)
            elif gains[block] >= _IMPORTANT:
                self._open_if_it_fits(block)
            elif gains[block]:
                self._open_if_it_fits(block, most_boxes=_SMALL_PICTURE)
            if block not in self.opened:
                self._kept_closed.add(block)
                passed_over.append(block)
        return passed_over

    def _gains(self, closed: list[Block], importance: Importance) -> dict[Block, float]:
        """Return, for each block, the share of the model that opening it would newly show."""
        kinds = {importance.kind(block) for block in self.opened}
        on_show = kinds | {
            importance.kind(b) for b in self._boxes(self._root) if isinstance(b, Block)
        }
        return {
            block: 0 if is_detail(block) else importance.unseen(block, kinds, on_show)
            for block in closed
        }

    def _close_what_overflows(self) -> None:
        """Close loops, which begin open, if they alone make the picture too tall."""
        for block in blocks_in(self._root):
            is_free = (
                block.enclosure.kind == "repeat"
                and block in self.opened
                and block not in self._forced
            )
            if is_free and self._estimate.size(self._root, self.opened).height > _PAGE_HEIGHT:
                self.opened -= {block, *blocks_in(block)}

    def _box_count(self) -> int:
        return sum(1 for _ in self._boxes(self._root))

    def _boxes(self, block: Block) -> Iterator[Child]:
        for child in block.children:
            if isinstance(child, Block) and child in self.opened:
                yield from self._boxes(child)
            else:
                yield child

    def _candidates(self) -> list[Block]:
        boxes = self._boxes(self._root)
        return [box for box in boxes if isinstance(box, Block) and box not in self._kept_closed]

    def _open_if_it_fits(
        self, block: Block, most_boxes: float = math.inf, height: float = _PAGE_HEIGHT
    ) -> None:
        before = set(self.opened)
        self._open(block)
        if self._box_count() <= most_boxes:
            size = self._estimate.size(self._root, self.opened)
            if size.height <= height and (
                size.width <= _PAGE_WIDTH
                or size.width <= self._estimate.size(self._root, before).width
            ):
                return
        self.opened = before


def _best(gains: Mapping[Block, float], importance: Importance) -> Block:
    """Return the richest block of the kind that shows most for the boxes that it adds."""
    best = max(gains, key=lambda block: gains[block] / len(block.children) ** (1 / 3))
    kind, least = importance.kind(best), gains[best] / 2
    alike = (block for block in gains if importance.kind(block) == kind and gains[block] >= least)
    return max(alike, key=importance.richness)


def _opens_at(block: Block, levels: float) -> bool:
    kind = block.enclosure.kind
    return levels == math.inf if kind in _ONLY_ON_REQUEST else kind != "module" or levels > 0


def _opens_with_its_parent(block: Block) -> bool:
    kind = block.enclosure.kind
    if kind == "function":
        ops = (node.fx_nodes[0] for node in nodes_in(block.children) if node.kind == "op")
        attends = any(op_of(op).family == "attention" for op in ops)
        return attends and len(block.children) <= _SHORT_FUNCTION
    return kind not in ("module", *_ONLY_ON_REQUEST)


def _is_stack(block: Block) -> bool:
    """Say whether the block holds a repeat, whose count shows only if the block is open."""
    has_repeat = any(isinstance(child, Block) and child.copies for child in block.children)
    return has_repeat and not block.copies and not is_detail(block)
