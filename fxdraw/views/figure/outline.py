"""The whole model as a figure sees it: the overview's sketch, and the panel of each block."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Container, Iterator

from fxdraw.graph.parameters import is_learned
from fxdraw.views.blocks import Block, Child, blocks_in, enclosure_of, is_leaf, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.figure import merging
from fxdraw.views.figure.layers import describe, sign_of
from fxdraw.views.figure.omissions import Omissions
from fxdraw.views.figure.panels import Panel, share_panels
from fxdraw.views.figure.sketches import Part, Sketch, copy_count
from fxdraw.views.figure.wires import Wiring
from fxdraw.views.importance import Importance, is_container, is_detail
from fxdraw.views.view_graph import ViewNode

#: A block with so few parts gives them to its parent. So does a slightly larger one that is a plain
#: row of layers, if its parent has no other like it.
_TRIVIAL, _SMALL = 2, 3
_SHORT_FUNCTION = 5
#: With this share of the model, a block is a body even if its class is used elsewhere too.
_MAIN = 0.2
#: The overview takes in the model's body while it stays within these.
_OVERVIEW_ROWS, _OVERVIEW_PARTS = 20, 40


class Outline:
    """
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
        #: How many modules each block stands for, with the repeats around it. Turns count once.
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
        """With the parts of the model's bodies, as far as they fit."""
        bodies: set[Block] = set()
        refused: set[Block] = set()
        sketch = self._sketch(self._tree.root, bodies)
        while candidates := [b for b in self._bodies(sketch) if b not in refused]:
            block = max(candidates, key=self.importance.of_block)
            larger = self._sketch(self._tree.root, bodies | {block})
            is_alone = sum(part.kind != "other" for part in sketch.parts) == 1
            if is_alone or (
                _rows(larger) <= _OVERVIEW_ROWS and len(larger.parts) <= _OVERVIEW_PARTS
            ):
                bodies.add(block)
                sketch = larger
            else:
                refused.add(block)
        return sketch

    def panel_of(self, block: Block) -> Panel:
        if block not in self._panels:
            likes = [
                like
                for like in self._classes[block.enclosure.title]
                if like not in self._panels and not self._is_under_way(like)
                if like is block or self._is_a_block(like)
            ]
            # Where a class holds itself, sketching the outer blocks gives the inner ones panels.
            sketches = [self.sketch(like) for like in likes]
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
        for merge in merging.join_chains, merging.join_runs, merging.join_runs:
            parts = merge(sketch, self.describe)
            if merge is merging.join_runs:
                parts = merging.count_lone_repeats(parts)
            if [(p.children, p.frames) for p in parts] != [
                (p.children, p.frames) for p in sketch.inner_parts
            ]:
                sketch = self.wiring.sketch(block, parts)
        return sketch

    def _parts(
        self, block: Block, frames: tuple[Block, ...], bodies: Container[Block]
    ) -> Iterator[Part]:
        for child in block.children:
            if self.omissions.covers(child) and not self._is_kept(child):
                continue
            if isinstance(child, ViewNode) or self._is_one_layer(child):
                yield self._single_part(child, frames)
            elif child not in bodies and self._is_a_block(child):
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
        kind = layer.family if layer.family in ("norm", "activation") else layer.title
        return Part("layers", [child], frames, token=(kind, layer.variant))

    def _is_kept(self, child: Child) -> bool:
        enclosure = enclosure_of(child)
        return enclosure is not None and enclosure.is_call and enclosure.path in self._kept

    def _is_one_layer(self, block: Block) -> bool:
        """Such as a norm, or a weightless module that is written out in ops."""
        if self._is_kept(block) or any(map(self._is_kept, blocks_in(block))):
            return False
        if is_detail(block):
            return True
        is_a_module = block.enclosure.kind == "module" and not is_container(block)
        if not (is_a_module and is_leaf(block)):
            return False
        nodes = list(nodes_in(block.children))
        if not any(is_learned(row.weight) for node in nodes for row in node.weights):
            return sum(node.is_heavy for node in nodes) <= 1
        is_short = len(self.sketch(block).inner_parts) <= _TRIVIAL
        return is_short and sum(node.is_heavy for node in nodes) <= 1

    def _is_a_block(self, block: Block) -> bool:
        """If not, its parts stand in its parent's sketch."""
        if self._is_kept(block):
            return True
        if not block.enclosure.is_call or is_container(block):
            return False
        if block.enclosure.kind != "module":
            return len(self.sketch(block).inner_parts) > _SHORT_FUNCTION
        # All of a class are blocks or none is, so that a panel's count is the model's.
        likes = self._classes[block.enclosure.title]
        return any(self._has_substance(like) for like in likes if not self._is_under_way(like))

    def _is_under_way(self, block: Block) -> bool:
        """Whether its sketch needs one that is being made, as where a class holds itself."""
        return block in self._unfinished or not self._unfinished.isdisjoint(blocks_in(block))

    def _has_substance(self, block: Block) -> bool:
        sketch = self.sketch(block)
        size = len(sketch.inner_parts)
        siblings = self._parents[block].children
        has_likes = bool(block.copies) or sum(_title(c) == _title(block) for c in siblings) > 1
        if size == _SMALL and _is_a_row_of_layers(sketch):
            return has_likes
        is_a_pair_of_blocks = [part.kind for part in sketch.inner_parts] == ["block", "block"]
        return size > _TRIVIAL or (is_a_pair_of_blocks and has_likes)

    def _bodies(self, sketch: Sketch) -> Iterator[Block]:
        """The blocks in it that are used once, and that hold its stacks or are nearly all of it."""
        is_bare = sum(part.kind != "other" for part in sketch.inner_parts) <= _SMALL
        for part in sketch.parts:
            block = part.children[0] if part.kind == "block" and part.count == 1 else None
            if isinstance(block, Block) and not self._is_kept(block) and self.copies[block] == 1:
                share = self.importance.of_block(block)
                is_single = len(self.panel_of(block).instances) == 1
                is_main = share > _MAIN or len(self._classes[block.enclosure.title]) == 1
                is_most = is_bare and share > 0.5 and not is_leaf(block)
                if is_single and (is_most or (is_main and self._holds_a_stack(block))):
                    yield block

    def _holds_a_stack(self, block: Block) -> bool:
        sketch = self.sketch(block)
        has_run = any(
            part.kind == "block" and (part.count > 1 or part.frames) for part in sketch.parts
        )
        return has_run or any(self._bodies(sketch))


def _title(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.title if enclosure else ""


def _is_a_row_of_layers(sketch: Sketch) -> bool:
    forks = Counter(tail for tail, _ in sketch.wires if tail.kind != "in")
    return max(forks.values(), default=0) <= 1 and all(p.kind != "block" for p in sketch.parts)


def _rows(sketch: Sketch) -> int:
    """The parts on its longest path."""
    order = {part: at for at, part in enumerate(sketch.parts)}
    rows: Counter[Part] = Counter()
    for tail, head in sorted(sketch.wires, key=lambda wire: order[wire[0]]):
        rows[head] = max(rows[head], rows[tail] + 1)
    return max(rows.values(), default=0) + 1
