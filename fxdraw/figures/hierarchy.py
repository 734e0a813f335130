"""Decides which blocks get a box of their own, and which give their parts to their parent."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from dataclasses import replace

from fxdraw.figures import merging
from fxdraw.figures.class_names import ClassNames
from fxdraw.figures.copies import Copies
from fxdraw.figures.fans import join_fans
from fxdraw.figures.formulas import join_formulas
from fxdraw.figures.layers import Layer, describe, sign_of
from fxdraw.figures.omissions import Omissions
from fxdraw.figures.panels import Panel, share_panels
from fxdraw.figures.sketches import Part, Sketch, copy_count
from fxdraw.figures.wires import Wiring
from fxdraw.graph.model import BACKWARD, FORWARD
from fxdraw.graph.ops import op_of
from fxdraw.graph.training import RECOMPUTED
from fxdraw.views.blocks import (
    Block,
    Child,
    blocks_in,
    enclosure_of,
    is_leaf,
    nodes_in,
    place_around,
)
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.edits import is_group
from fxdraw.views.importance import Importance, is_container, is_detail
from fxdraw.views.training import frozen_note, no_grad_note, pass_of, with_pass
from fxdraw.views.view_graph import ViewNode

#: A block with so few parts gives them to its parent. So does a slightly larger one that is a plain
#: row of layers, if its parent has no other like it.
_TRIVIAL, _SMALL = 2, 3
_SHORT_FUNCTION = 5


class Hierarchy:
    """The sketch and the panel of each block.

    Args:
        kept: The paths of the modules that the user named. They stay blocks, whatever their size.
    """

    def __init__(self, tree: BoxTree, kept: Container[str]) -> None:
        self._tree, self._kept, self.edits = tree, kept, tree.edits
        self.omissions, self.importance = Omissions(tree), Importance(tree.root)
        self.wiring = Wiring(tree, self.omissions)
        self.copy_words, self.class_names = Copies(tree.folding), ClassNames(tree.program)
        self.describe = functools.cache(self._describe)
        self._sketches: dict[Block, Sketch] = {}
        self._panels: dict[Block, Panel] = {}
        #: The blocks of each class, and those of each function in a class.
        self._kinds: dict[Hashable, list[Block]] = defaultdict(list)
        self._boxed_kinds: dict[Hashable, bool] = {}
        #: How many modules each block stands for, with the repeats around it. Loops count once.
        self.module_counts: dict[Block, int] = {}
        self._parents: dict[Block, Block] = {}
        self._holds: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._register(tree.root, 1, None)
        self._holds_itself = functools.cache(self._is_within_itself)
        self._shown_layers = functools.cache(self._layers_of_kind)

    def _describe(self, child: Child) -> Layer:
        layer, label = describe(child, self.class_names), self.edits.label_of(child)
        if label is None:
            return (
                _of_backward(layer, child)
                if pass_of(place_around(child)) == BACKWARD.class_name
                else layer
            )
        return replace(layer, title=label, note=self._sign(child) or layer.note)

    def _sign(self, child: Child) -> str:
        """Return "+" or "×" for a sum or a product of two results that the figure shows."""
        sources = map(self._tree.drawn_for, child.sources if isinstance(child, ViewNode) else ())
        return sign_of(child) if self.omissions.live.issuperset(sources) else ""

    def title_of(self, block: Block) -> str:
        label = self.edits.label_of(block)
        title = self.class_names(block.enclosure.title)
        own = with_pass(title, place_around(block)) if block.enclosure.is_call else title
        return own if label is None else label

    def _register(self, block: Block, copies: int, outer: Hashable) -> None:
        for child in block.children:
            if isinstance(child, Block):
                self.module_counts[child] = copies * (1 if child.is_loop else copy_count(child))
                self._parents[child], kind = block, outer
                if child.enclosure.is_call and not is_container(child):
                    kind = self.importance.kind(child)
                    self._kinds[kind].append(child)
                    self._holds[outer].add(kind)
                self._register(child, self.module_counts[child], kind)

    def peers(self, block: Block) -> list[Block]:
        """Return the blocks that may share a panel with this one, itself among them."""
        kind = self.importance.kind(block)
        return [block] if kind not in self._kinds or self._holds_itself(kind) else self._kinds[kind]

    def _is_within_itself(self, kind: Hashable) -> bool:
        reached = list(self._holds[kind])
        for each in reached:
            reached += self._holds[each].difference(reached)
        return kind in reached

    def panel_of(self, block: Block) -> Panel:
        if block not in self._panels:
            new = (peer for peer in self.peers(block) if peer not in self._panels)
            edits = self._edits_of(block)
            alike = (
                p for p in new if p is block or (self._edits_of(p) == edits and self._gets_a_box(p))
            )
            for panel in share_panels(map(self.sketch, alike), self.copy_words):
                self._panels |= {instance.sketch.block: panel for instance in panel.instances}
        return self._panels[block]

    def _edits_of(self, block: Block) -> Hashable:
        """Return a block's label and fate, and the layers that only it hides among its peers."""
        hidden = _layers(self.edits.hidden_in(block), block)
        shown = self._shown_layers(self.importance.kind(block)) if hidden else set()
        is_marked = self._tree.program.marks and any(n.mark for n in nodes_in([block]))
        fate = self.fate_of(block) or ("changed" if is_marked else "")
        return self.edits.label_of(block), frozenset(hidden & shown), fate

    def fate_of(self, block: Block) -> str:
        """Return "added" or "removed" if a diff says so of the whole block, or else ""."""
        marks = {node.mark for node in nodes_in([block]) if node.weights or node.mark}
        return marks.pop() if marks in ({"added"}, {"removed"}) else ""

    def _layers_of_kind(self, kind: Hashable) -> set[str]:
        return set().union(*(_layers(nodes_in([b]), b) for b in self._kinds.get(kind, ())))

    def sketch(self, block: Block) -> Sketch:
        if block not in self._sketches:
            self._sketches[block] = self.sketch_with(block, (), ())
        return self._sketches[block]

    def sketch_with(
        self, block: Block, opened: Container[Block], stages: Container[Block]
    ) -> Sketch:
        """Sketch a block with more of its blocks open, and with frames around some open ones."""
        sketch = self.wiring.sketch(block, list(self._parts(block, (), opened, stages)))
        sketch = self._with_parts(sketch, join_formulas(sketch, self.wiring.variables))
        sketch = self._with_parts(sketch, merging.join_chains(sketch, self.describe))
        sketch = self._with_runs(sketch)
        # A repeat that has become a count has lost its frame, and may now join its neighbours.
        sketch = self._with_runs(sketch)
        return self._with_parts(sketch, join_fans(sketch, self.describe, self._tree))

    def _with_runs(self, sketch: Sketch) -> Sketch:
        parts = merging.count_lone_repeats(
            merging.join_runs(sketch, self.describe, self.copy_words)
        )
        return self._with_parts(sketch, parts)

    def _with_parts(self, sketch: Sketch, parts: list[Part]) -> Sketch:
        old, new = (
            [(p.kind, p.children, p.frames) for p in each] for each in (sketch.inner_parts, parts)
        )
        return sketch if old == new else self.wiring.sketch(sketch.block, parts)

    def _parts(
        self,
        block: Block,
        frames: tuple[Block, ...],
        opened: Container[Block],
        stages: Container[Block],
    ) -> Iterator[Part]:
        edits = self.edits
        for child in block.children:
            is_named = self.is_kept(child) or (enclosure_of(child) and edits.is_edited(child))
            if self.omissions.covers(child) and not is_named:
                continue
            if isinstance(child, ViewNode) or self._is_one_layer(child):
                yield replace(
                    self._single_part(child, frames),
                    edits=edits.distinction(child),
                    training=self._training(child),
                )
            elif child not in opened and self._gets_a_box(child):
                yield Part(
                    "block",
                    [child],
                    frames,
                    token=self.panel_of(child),
                    edits=edits.distinction(child),
                    training=self._training(child),
                )
            else:
                is_edited = is_group(child) or edits.is_edited(child) or _is_a_pass(child)
                has_frame = child.copies or child in stages or is_edited
                inner = (*frames, child) if has_frame or self._tree.frame_line(child) else frames
                yield from self._parts(child, inner, opened, stages)

    def _training(self, child: Child) -> tuple[str, str]:
        nodes = list(nodes_in([child]))
        return frozen_note(nodes) if self._tree.marks_frozen else "", no_grad_note(nodes)

    def _single_part(self, child: Child, frames: tuple[Block, ...]) -> Part:
        if not any(node.kind == "op" for node in nodes_in([child])):
            return Part("other", [child], frames, token=next(nodes_in([child])).kind)
        if (sign := self._sign(child)) and self.edits.label_of(child) is None:
            return Part("sign", [child], frames, token=sign)
        layer = self.describe(child)
        return Part("layers", [child], frames, token=(layer.category, layer.variant))

    def is_kept(self, child: Child) -> bool:
        enclosure = enclosure_of(child)
        return enclosure is not None and enclosure.is_call and enclosure.path in self._kept

    def _is_one_layer(self, block: Block) -> bool:
        """Say whether the block is drawn as one layer, like a norm that is written out in ops."""
        if self.is_kept(block) or any(map(self.is_kept, blocks_in(block))):
            return False
        if is_group(block):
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
        return not _has_weights(nodes) or _size(self.sketch(block)) <= _TRIVIAL

    def _gets_a_box(self, block: Block) -> bool:
        """Say whether the block gets a box that may have a panel. If not, its parts are inlined."""
        if self.is_kept(block):
            return True
        if not block.enclosure.is_call or is_container(block):
            return False
        kind = self.importance.kind(block)
        if self._holds_itself(kind):  # its levels together are the design, as in a U-Net
            return False
        if block.enclosure.kind != "module":
            return len(self.sketch(block).inner_parts) > _SHORT_FUNCTION
        # All of a class are blocks or none is, so that a panel's count is the model's.
        if kind not in self._boxed_kinds:
            self._boxed_kinds[kind] = any(map(self._has_substance, self._kinds[kind]))
        return self._boxed_kinds[kind]

    def _has_substance(self, block: Block) -> bool:
        sketch = self.sketch(block)
        size = _size(sketch)
        siblings = self._parents[block].children
        has_peers = bool(block.copies) or sum(_title(c) == _title(block) for c in siblings) > 1
        if size == _SMALL and _is_a_row_of_layers(sketch):
            return has_peers
        if is_leaf(block):  # its class says more than its few ops, as a router's does
            return True
        is_a_pair_of_blocks = [part.kind for part in sketch.inner_parts] == ["block", "block"]
        return size > _TRIVIAL or (is_a_pair_of_blocks and has_peers)


def _of_backward(layer: Layer, child: Child) -> Layer:
    """Describe a module's derivative. Its ops have other sizes than the layer's own."""
    enclosure = enclosure_of(child)
    if enclosure is None:
        return layer
    name = enclosure.path.rpartition(".")[2]
    is_named = layer.title == "Linear" and name.isidentifier()  # as the forward box is
    return Layer(f"{name if is_named else layer.title} backward", "module", variant=name * is_named)


def _is_a_pass(block: Block) -> bool:
    titles = FORWARD.class_name, BACKWARD.class_name, RECOMPUTED
    return block.enclosure.kind == "region" and block.enclosure.title in titles


def _layers(nodes: Iterable[ViewNode], block: Block) -> set[str]:
    """Return the paths of some nodes' modules, from a block around them."""
    return {node.fx_nodes[0].module.removeprefix(block.enclosure.path) for node in nodes} - {""}


def _size(sketch: Sketch) -> int:
    return sum(len(part.children) if part.formula else 1 for part in sketch.inner_parts)


def _has_weights(nodes: list[ViewNode]) -> bool:
    return any(node.has_learned_weights for node in nodes)


def _goes_beyond_a_layer(node: ViewNode) -> bool:
    """Say whether the op is more than a layer's bias, scale or reshape, as a softmax is."""
    return node.kind == "op" and op_of(node.fx_nodes[0]).family in ("activation", "reduce")


def _title(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.title if enclosure else ""


def _is_a_row_of_layers(sketch: Sketch) -> bool:
    forks = Counter(tail for tail, _ in sketch.wires if tail.kind != "in")
    return max(forks.values(), default=0) <= 1 and all(p.kind != "block" for p in sketch.parts)
