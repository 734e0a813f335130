"""Which blocks are open: by depth, by the user's globs, or as many as stay readable."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from fxdraw.views.blocks import Block, Child, blocks_in, is_leaf, nodes_in
from fxdraw.views.size_estimate import SizeEstimate
from fxdraw.views.view_graph import ViewNode

#: A page, in points, less what the estimate may miss.
_PAGE_WIDTH, _PAGE_HEIGHT = 1400, 3500
#: With fewer boxes than this a picture says too little, whatever opening more costs.
_FEW_BOXES = 8
_MAX_TRIES = 16
#: Closed, these say more than the ops that they are written out in.
_DETAILS = ("Norm", "Activation", "Rotary", "GELU", "Conv1D", "Embedding", "torch.nn.modules")


def forced_by_globs(root: Block, expand: set[str], collapse: set[str]) -> dict[Block, bool]:
    """To open a module, all the blocks around it must open too."""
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
    """The open blocks, with the root. `forced` overrules `depth`."""
    opening = _Opening(root, forced, estimate)
    if depth == "auto":
        opening.open_within(root, 0)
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
        """Only modules count as levels. Masks and indices open only when everything does."""
        for child in block.children:
            if isinstance(child, ViewNode):
                continue
            kind = child.enclosure.kind
            is_wanted = (
                levels == math.inf
                if kind in ("prelude", "plumbing")
                else kind != "module" or levels > 0
            )
            if self._forced.get(child, is_wanted):
                self.opened.add(child)
                self.open_within(child, levels - 1 if kind == "module" else levels)

    def fill_the_page(self) -> None:
        """Level by level, all modules of a class together or else one of them."""
        passed_over: list[Block] = []
        while closed := self._candidates():
            if len(list(self._boxes(self._root))) < _FEW_BOXES:
                self._open(max(closed, key=lambda block: len(list(nodes_in([block])))))
                continue
            if self._estimate.size(self._root, self.opened).height > _PAGE_HEIGHT:
                return
            by_class = defaultdict(list)
            for block in closed:
                if not _is_detail(block):
                    by_class[block.enclosure.title].append(block)
            for alike in by_class.values():
                if not self._open_if_they_fit(alike):
                    passed_over += self._open_one_example(alike)
            self._kept_closed.update(block for block in closed if block not in self.opened)
        for block in passed_over:
            self._open_if_they_fit([block])

    def _boxes(self, block: Block) -> Iterator[Child]:
        for child in block.children:
            if isinstance(child, Block) and child in self.opened:
                yield from self._boxes(child)
            else:
                yield child

    def _candidates(self) -> list[Block]:
        boxes = self._boxes(self._root)
        return [box for box in boxes if isinstance(box, Block) and box not in self._kept_closed]

    def _open(self, block: Block) -> None:
        self.opened.add(block)
        self.open_within(block, 0)

    def _open_one_example(self, alike: list[Block]) -> list[Block]:
        """One, opened all the way, tells more than many opened a little. Returns those tried."""
        ranked = sorted(alike, key=lambda block: -len(block.copies))[:_MAX_TRIES]
        for block in ranked:
            if self._open_if_they_fit([block]):
                break
        return ranked

    def _open_if_they_fit(self, blocks: list[Block]) -> bool:
        before = set(self.opened)
        widest = max(_PAGE_WIDTH, self._estimate.size(self._root, before).width)
        for block in blocks:
            self._open(block)
            inner = [child for child in block.children if isinstance(child, Block)]
            # Closed, a block's one Sequential would say nothing.
            if len(inner) == 1 and inner[0].enclosure.title.endswith("Sequential"):
                self.opened.update(set(inner) - self._kept_closed)
        width, height = self._estimate.size(self._root, self.opened)
        fits = width <= widest and height <= _PAGE_HEIGHT
        if not fits:
            self.opened = before
        return fits


def _is_detail(block: Block) -> bool:
    is_named_so = any(word in block.enclosure.title for word in _DETAILS)
    return block.enclosure.kind in ("prelude", "plumbing") or (is_named_so and is_leaf(block))
