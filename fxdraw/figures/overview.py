"""Chooses which blocks the overview opens: the model's bodies, or all that a U passes through."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.scales import Scales
from fxdraw.figures.sketches import Part, Sketch
from fxdraw.figures.stages import stages_of
from fxdraw.views.blocks import Block, is_leaf

#: With this share of the model, the overview opens a block even if its class is used twice.
_MAIN = 0.2
#: The overview takes in the model's body while it stays within these.
_MAX_ROWS, _MAX_PARTS = 14, 40
_FEW_PARTS, _NEARLY_ALL = 3, 0.9


def overview_of(root: Block, hierarchy: Hierarchy, scales: Scales) -> Sketch:
    overview = _Overview(root, hierarchy, scales)
    opened = overview.across_scales() or overview.bodies()
    stages = stages_of(hierarchy.sketch_with(root, opened, ()))
    return hierarchy.sketch_with(root, opened, stages)


class _Overview:
    def __init__(self, root: Block, hierarchy: Hierarchy, scales: Scales) -> None:
        self._root, self._hierarchy, self._scales = root, hierarchy, scales

    def _sketch(self, opened: set[Block]) -> Sketch:
        return self._hierarchy.sketch_with(self._root, opened, ())

    def across_scales(self) -> set[Block]:
        """Return the blocks to open so that each skip is a wire, or none if there are no skips."""
        opened: set[Block] = set()
        sketch = self._hierarchy.sketch(self._root)
        while more := set(filter(self._spans_scales, self._lone_blocks(sketch))):
            opened |= more
            sketch = self._sketch(opened)
        return opened if self._scales.rows(sketch) else set()

    def _spans_scales(self, block: Block) -> bool:
        """Say whether a block gives several resolutions, or joins several within itself."""
        if len(self._hierarchy.peers(block)) > 1:
            return False
        given = self._hierarchy.wiring.results_of(block, [block])
        if len(set(self._scales.resolutions(given))) > 1:
            return True
        inner = self._hierarchy.sketch(block)
        return bool(self._scales.rows(inner)) or any(
            map(self._spans_scales, self._lone_blocks(inner))
        )

    def bodies(self) -> set[Block]:
        """Return the model's bodies, such as an encoder, as far as they fit when open."""
        opened: set[Block] = set()
        refused: set[Block] = set()
        sketch = self._hierarchy.sketch(self._root)
        is_whole = bool(self._scales.rows(sketch))
        while not is_whole and (
            candidates := [b for b in self._bodies(sketch) if b not in refused]
        ):
            block = min(candidates, key=lambda each: _longest_path(self._hierarchy.sketch(each)))
            peers = set(self._hierarchy.peers(block))
            larger = self._sketch(opened | peers)
            is_free = sum(part.kind != "other" for part in sketch.parts) == 1
            is_free = is_free or _longest_path(larger) <= _longest_path(sketch) + 1
            is_free = is_free or self._is_the_real_forward(block)
            if is_free or (_longest_path(larger) <= _MAX_ROWS and len(larger.parts) <= _MAX_PARTS):
                opened |= peers
                sketch = larger
            else:
                refused |= peers
        return opened

    def _is_the_real_forward(self, block: Block) -> bool:
        """Say whether the block is a function that holds nearly all of the model."""
        is_a_function = block.enclosure.kind != "module"
        return is_a_function and self._hierarchy.importance.of_block(block) > _NEARLY_ALL

    def _lone_blocks(self, sketch: Sketch) -> Iterator[Block]:
        hierarchy = self._hierarchy
        for part in sketch.parts:
            block = part.children[0] if part.kind == "block" and part.count == 1 else None
            if (
                isinstance(block, Block)
                and not hierarchy.is_kept(block)
                and hierarchy.module_counts[block] == 1
            ):
                yield block

    def _bodies(self, sketch: Sketch) -> Iterator[Block]:
        """Yield the sketch's blocks that are used once, and hold its stacks or most of it."""
        hierarchy = self._hierarchy
        is_bare = sum(part.kind != "other" for part in sketch.inner_parts) <= _FEW_PARTS
        for block in self._lone_blocks(sketch):
            peers = hierarchy.peers(block)
            if len(peers) > 1 / _MAIN:
                continue
            shares = list(map(hierarchy.importance.of_block, peers))
            # An encoder and a decoder may be of one class. Both open, or neither.
            are_apart = all(len(hierarchy.panel_of(peer).instances) == 1 for peer in peers)
            is_main = len(peers) == 1 or (are_apart and min(shares) > _MAIN)
            is_most = is_bare and shares[0] > 0.5 and not is_leaf(block) and len(peers) == 1
            if is_main and (is_most or all(map(self._holds_a_stack, peers))):
                yield block

    def _holds_a_stack(self, block: Block) -> bool:
        sketch = self._hierarchy.sketch(block)
        blocks = (part for part in sketch.parts if part.kind == "block")
        return any(part.count > 1 or part.frames for part in blocks) or any(self._bodies(sketch))


def _longest_path(sketch: Sketch) -> int:
    order = {part: at for at, part in enumerate(sketch.parts)}
    rows: Counter[Part] = Counter()
    for tail, head in sorted(sketch.wires, key=lambda wire: order[wire[0]]):
        rows[head] = max(rows[head], rows[tail] + 1)
    return max(rows.values(), default=0) + 1
