"""Decides which blocks get a box of their own, and which give their parts to their parent."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Container, Iterator

from fxdraw.figures import merging
from fxdraw.figures.layers import describe, sign_of
from fxdraw.figures.omissions import Omissions
from fxdraw.figures.panels import Panel, share_panels
from fxdraw.figures.sketches import Part, Sketch, copy_count
from fxdraw.figures.wires import Wiring
from fxdraw.graph.ops import op_of
from fxdraw.graph.parameters import is_learned
from fxdraw.views.blocks import Block, Child, blocks_in, enclosure_of, is_leaf, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.importance import Importance, is_container, is_detail
from fxdraw.views.view_graph import ViewNode

#: A block with so few parts gives them to its parent. So does a slightly larger one that is a plain
#: row of layers, if its parent has no other like it.
_TRIVIAL, _SMALL = 2, 3
_SHORT_FUNCTION = 5
#: With this share of the model, the overview opens a block even if its class is used twice.
_MAIN = 0.2
#: The overview takes in the model's body while it stays within these.
_OVERVIEW_ROWS, _OVERVIEW_PARTS = 20, 40


class Hierarchy:
    """The overview's sketch, and the panel of each block.

    Args:
        kept: The paths of the modules that the user named. They stay blocks, whatever their size.
    """

    def __init__(self, tree: BoxTree, kept: Container[str]) -> None:
        self._tree, self._kept = tree, kept
        self.omissions, self.importance = Omissions(tree), Importance(tree.root)
        self.wiring = Wiring(tree, self.omissions)
        self.describe = functools.cache(describe)
        self._sketches: dict[Block, Sketch] = {}
        self._panels: dict[Block, Panel] = {}
        self._classes: dict[str, list[Block]] = defaultdict(list)
        #: How many modules each block stands for, with the repeats around it. Loops count once.
        self.copies: dict[Block, int] = {}
        self._parents: dict[Block, Block] = {}
        self._register(tree.root, 1)
        self._unfinished: set[Block] = set()

    def _register(self, block: Block, copies: int) -> None:
        for child in block.children:
            if isinstance(child, Block):
                self.copies[child] = copies * (1 if child.is_loop else copy_count(child))
                self._parents[child] = block
                self._classes[child.enclosure.title].append(child)
                self._register(child, self.copies[child])

    def overview(self) -> Sketch:
        """Sketch the model with its bodies, such as an encoder, opened as far as they fit."""
        bodies: set[Block] = set()
        refused: set[Block] = set()
        sketch = self._sketch(self._tree.root, bodies)
        while candidates := [b for b in self._bodies(sketch) if b not in refused]:
            block = max(candidates, key=self.importance.of_block)
            peers = set(self._classes[block.enclosure.title])
            larger = self._sketch(self._tree.root, bodies | peers)
            is_alone = sum(part.kind != "other" for part in sketch.parts) == 1
            if is_alone or (
                _longest_path(larger) <= _OVERVIEW_ROWS and len(larger.parts) <= _OVERVIEW_PARTS
            ):
                bodies |= peers
                sketch = larger
            else:
                refused |= peers
        return sketch

    def panel_of(self, block: Block) -> Panel:
        if block not in self._panels:
            nesting = _nesting(block)  # where a class holds itself, inner blocks go first
            peers = [
                peer
                for peer in self._classes[block.enclosure.title]
                if peer not in self._panels and not self._is_under_way(peer)
                if peer is block or (self._gets_a_box(peer) and _nesting(peer) == nesting)
            ]
            sketches = [self.sketch(peer) for peer in peers]
            for panel in share_panels(s for s in sketches if s.block not in self._panels):
                self._panels |= {instance.sketch.block: panel for instance in panel.instances}
        return self._panels[block]

    def sketch(self, block: Block) -> Sketch:
        if block not in self._sketches:
            self._unfinished.add(block)
            self._sketches[block] = self._sketch(block, ())
            self._unfinished.discard(block)
        return self._sketches[block]

    def _sketch(self, block: Block, bodies: Container[Block]) -> Sketch:
        sketch = self.wiring.sketch(block, list(self._parts(block, (), bodies)))
        sketch = self._with_parts(sketch, merging.join_chains(sketch, self.describe))
        sketch = self._with_runs(sketch)
        # A repeat that has become a count has lost its frame, and may now join its neighbours.
        return self._with_runs(sketch)

    def _with_runs(self, sketch: Sketch) -> Sketch:
        parts = merging.count_lone_repeats(merging.join_runs(sketch, self.describe))
        return self._with_parts(sketch, parts)

    def _with_parts(self, sketch: Sketch, parts: list[Part]) -> Sketch:
        old, new = ([(p.children, p.frames) for p in each] for each in (sketch.inner_parts, parts))
        return sketch if old == new else self.wiring.sketch(sketch.block, parts)

    def _parts(
        self, block: Block, frames: tuple[Block, ...], bodies: Container[Block]
    ) -> Iterator[Part]:
        for child in block.children:
            if self.omissions.covers(child) and not self._is_kept(child):
                continue
            if isinstance(child, ViewNode) or self._is_one_layer(child):
                yield self._single_part(child, frames)
            elif child not in bodies and self._gets_a_box(child):
                yield Part("block", [child], frames, token=self.panel_of(child))
            else:
                yield from self._parts(child, (*frames, child) if child.copies else frames, bodies)

    def _single_part(self, child: Child, frames: tuple[Block, ...]) -> Part:
        if not any(node.kind == "op" for node in nodes_in([child])):
            return Part("other", [child], frames, token=next(nodes_in([child])).kind)
        sources = map(self._tree.drawn_for, child.sources if isinstance(child, ViewNode) else ())
        if (sign := sign_of(child)) and self.omissions.live.issuperset(sources):
            return Part("sign", [child], frames, token=sign)
        layer = self.describe(child)
        return Part("layers", [child], frames, token=(layer.category, layer.variant))

    def _is_kept(self, child: Child) -> bool:
        enclosure = enclosure_of(child)
        return enclosure is not None and enclosure.is_call and enclosure.path in self._kept

    def _is_one_layer(self, block: Block) -> bool:
        """Say whether the block is drawn as one layer, like a norm that is written out in ops."""
        if self._is_kept(block) or any(map(self._is_kept, blocks_in(block))):
            return False
        nodes = list(nodes_in(block.children))
        is_a_module = block.enclosure.kind == "module" and not is_container(block)
        heavy = sum(node.is_heavy for node in nodes)
        if is_a_module and heavy and _has_weights(nodes) and any(map(_goes_beyond_a_layer, nodes)):
            return False
        if is_detail(block):
            return True
        if not (is_a_module and is_leaf(block)) or heavy > 1:
            return False
        return not _has_weights(nodes) or len(self.sketch(block).inner_parts) <= _TRIVIAL

    def _gets_a_box(self, block: Block) -> bool:
        """Say whether the block gets a box that may have a panel. If not, its parts are inlined."""
        if self._is_kept(block):
            return True
        if not block.enclosure.is_call or is_container(block):
            return False
        if block.enclosure.kind != "module":
            return len(self.sketch(block).inner_parts) > _SHORT_FUNCTION
        # All of a class are blocks or none is, so that a panel's count is the model's.
        peers = self._classes[block.enclosure.title]
        return any(self._has_substance(peer) for peer in peers if not self._is_under_way(peer))

    def _is_under_way(self, block: Block) -> bool:
        """Say whether the block's sketch needs an unfinished one, as in a recursive class."""
        return block in self._unfinished or not self._unfinished.isdisjoint(blocks_in(block))

    def _has_substance(self, block: Block) -> bool:
        sketch = self.sketch(block)
        size = len(sketch.inner_parts)
        siblings = self._parents[block].children
        has_peers = bool(block.copies) or sum(_title(c) == _title(block) for c in siblings) > 1
        if size == _SMALL and _is_a_row_of_layers(sketch):
            return has_peers
        if is_leaf(block):  # its class says more than its few ops, as a router's does
            return True
        is_a_pair_of_blocks = [part.kind for part in sketch.inner_parts] == ["block", "block"]
        return size > _TRIVIAL or (is_a_pair_of_blocks and has_peers)

    def _bodies(self, sketch: Sketch) -> Iterator[Block]:
        """Yield the sketch's blocks that are used once, and hold its stacks or most of it."""
        is_bare = sum(part.kind != "other" for part in sketch.inner_parts) <= _SMALL
        for part in sketch.parts:
            block = part.children[0] if part.kind == "block" and part.count == 1 else None
            if isinstance(block, Block) and not self._is_kept(block) and self.copies[block] == 1:
                peers = self._classes[block.enclosure.title]
                shares = list(map(self.importance.of_block, peers))
                # An encoder and a decoder may be of one class. Both open, or neither.
                are_apart = all(len(self.panel_of(peer).instances) == 1 for peer in peers)
                is_main = len(peers) == 1 or (are_apart and min(shares) > _MAIN)
                is_most = is_bare and shares[0] > 0.5 and not is_leaf(block)
                if is_main and (
                    (is_most and len(peers) == 1) or all(map(self._holds_a_stack, peers))
                ):
                    yield block

    def _holds_a_stack(self, block: Block) -> bool:
        sketch = self.sketch(block)
        has_run = any(
            part.kind == "block" and (part.count > 1 or part.frames) for part in sketch.parts
        )
        return has_run or any(self._bodies(sketch))


def _has_weights(nodes: list[ViewNode]) -> bool:
    return any(is_learned(row.weight) for node in nodes for row in node.weights)


def _goes_beyond_a_layer(node: ViewNode) -> bool:
    """Say whether the op is more than a layer's bias, scale or reshape, as a softmax is."""
    return node.kind == "op" and op_of(node.fx_nodes[0]).family in ("activation", "reduce")


def _nesting(block: Block, title: str | None = None) -> int:
    """Return how deeply blocks of this block's class are nested in it, counting itself."""
    title = title or block.enclosure.title
    inner = (_nesting(child, title) for child in block.children if isinstance(child, Block))
    deepest = max(inner, default=0)
    return deepest + 1 if block.enclosure.title == title else deepest


def _title(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.title if enclosure else ""


def _is_a_row_of_layers(sketch: Sketch) -> bool:
    forks = Counter(tail for tail, _ in sketch.wires if tail.kind != "in")
    return max(forks.values(), default=0) <= 1 and all(p.kind != "block" for p in sketch.parts)


def _longest_path(sketch: Sketch) -> int:
    order = {part: at for at, part in enumerate(sketch.parts)}
    rows: Counter[Part] = Counter()
    for tail, head in sorted(sketch.wires, key=lambda wire: order[wire[0]]):
        rows[head] = max(rows[head], rows[tail] + 1)
    return max(rows.values(), default=0) + 1
