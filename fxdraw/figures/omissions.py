"""Decides which ops a figure leaves out. Edges pass through them, so no dependency is lost.

The passes of the compact view have run already, and took away idle dropouts and the like.
"""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Iterator

from fxdraw.figures.sketches import Slot, tensors_of
from fxdraw.graph.model import OUTSIDE, Tensor
from fxdraw.graph.ops import Trait, op_name, op_of
from fxdraw.graph.parameters import element_count
from fxdraw.views.blocks import Block, Child, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.training import SEED
from fxdraw.views.view_graph import Edge, ViewNode

_REARRANGING = frozenset(
    {Trait.LOSSLESS, Trait.VIEW, Trait.VIEW_IF_STRIDES, Trait.VIEW_IF_UNCHANGED}
    | {Trait.INDEX, Trait.ATTRIBUTE, Trait.COPIES}
)
_ITEM = re.compile(r"(.+)\[\d+\]")


class Omission(enum.Enum):
    """A reason to leave an op out. Its value is what the caption calls such ops."""

    RESHAPE = "reshapes, slices and casts"
    MASK = "masks, indices and constants"
    UNUSED = "unused results"
    UNUSED_ITEM = "unused items of an input"
    IDLE = "ops without effect"
    CHECK = "checks of values"
    #: What every layer returns beside the result, such as a cache, and the ops just for that.
    SIDE_OUTPUT = ""


class Omissions:
    """The nodes that one figure leaves out.

    Attributes:
        reasons: Why each drawn node is left out. It still counts if its block gets a box.
        readers: For each drawn node, the inputs that read it, or a copy that it stands for.
        live: The drawn nodes that depend on an input or on a weight.
    """

    def __init__(self, tree: BoxTree) -> None:
        self._tree, self._stops = tree, _gradient_stops(tree)
        joins = (node.fx_nodes[0] for node in tree.nodes if node.has(Trait.JOINS))
        #: The lines at which a `cat` ever has more than one operand.
        self._real_joins = {op.source for op in joins if len(op.operands) > 1}
        self.readers: dict[ViewNode, list[Slot]] = defaultdict(list)
        for node in tree.nodes:
            is_drawn = tree.drawn_for(node) is node
            for slot, edge in enumerate(node.inputs):
                source = tree.drawn_for(edge.source) if is_drawn else edge.source
                self.readers[source].append((node, slot))
        drawn = [node for node in tree.nodes if tree.drawn_for(node) is node]
        #: These count as values even if they are constants, such as the zeros that begin a stack.
        self._starts = {
            tree.drawn_for(node.inputs[slot].source) for node, slot in tree.folding.replaced_in
        }
        self._starts.update(_main_inputs(tree, drawn))
        self._starts.update(node for node in drawn if node.title == SEED)
        self._starts.update(node for node in drawn if self._leaves_its_module(node))
        self.live: set[ViewNode] = set(self._starts)
        for node in drawn:
            sources = map(tree.drawn_for, value_sources(node))
            if _is_a_source(node) or not self.live.isdisjoint(sources):
                self.live.add(node)

        outputs = [node for node in drawn if node.kind == "output"]
        self._has_outputs = bool(outputs)
        self.side_outputs = [node for node in outputs[1:] if self._collects_from_layers(node)]
        self.reasons = dict.fromkeys(self.side_outputs, Omission.SIDE_OUTPUT)
        self.reasons |= dict.fromkeys(self._unused_items(drawn), Omission.UNUSED_ITEM)
        for node in reversed(drawn):
            if node.kind == "op" and (reason := self._reason(node)):
                self.reasons[node] = reason

    def covers(self, child: Child) -> bool:
        """Say whether the child is left out. A module is left out only if it computes nothing."""
        if isinstance(child, ViewNode):
            return child in self.reasons
        return all(self._is_omitted_in(node, child) for node in nodes_in(child.children))

    def _is_omitted_in(self, node: ViewNode, block: Block) -> bool:
        if block.enclosure.kind == "prelude":
            return not node.is_marked
        if block.enclosure.kind == "module":
            return self.reasons.get(node) in (Omission.SIDE_OUTPUT, Omission.RESHAPE)
        return node in self.reasons

    def _leaves_its_module(self, node: ViewNode) -> bool:
        """Say whether the node is a module's float result, such as a table of positions."""
        module = node.module or next((e for e in reversed(node.place) if e.kind == "module"), None)
        users = (user for user, _ in self.readers[node] if user.kind == "op")
        return bool(module) and _has_floats(node) and any(module not in u.place for u in users)

    def _unused_items(self, drawn: list[ViewNode]) -> Iterator[ViewNode]:
        """Yield the inputs that nothing reads, if others of the same list are read."""
        lists = defaultdict(list)
        for node in drawn:
            if node.kind == "input" and (item := _ITEM.fullmatch("".join(node.fx_nodes[0].labels))):
                lists[item[1]].append(node)
        for items in lists.values():
            if any(self.readers[node] for node in items):
                yield from (node for node in items if not (self.readers[node] or node.is_marked))

    def _is_constant(self, node: ViewNode) -> bool:
        return self.live.isdisjoint(map(self._tree.drawn_for, value_sources(node)))

    def _collects_from_layers(self, output: ViewNode) -> bool:
        sources = set(output.sources)
        return not output.is_marked and len(set(map(self._tree.drawn_for, sources))) < len(sources)

    def _reason(self, node: ViewNode) -> Omission | None:
        users = [self._tree.drawn_for(user) for user, _ in self.readers[node]]
        if node.is_marked or (node in self._starts and self._is_constant(node)):
            return None
        if self._is_a_check(node, users):
            return Omission.CHECK
        if self._is_unused(node, users):
            return Omission.UNUSED
        if node.has_learned_weights:
            has_named_users = all(u.kind == "op" and u not in self.reasons for u in users)
            return Omission.RESHAPE if has_named_users and reshapes_a_weight(node) else None
        if users and self._all_omitted_as(Omission.SIDE_OUTPUT, users):
            return Omission.SIDE_OUTPUT
        is_notable = node.module or any(user.kind == "output" for user in users)
        if node not in self.live and not is_notable:
            return Omission.MASK
        if self._is_a_reshape(node):
            return Omission.RESHAPE
        return None if is_notable else self._idle_or_mask(node)

    def _all_omitted_as(self, reason: Omission, nodes: list[ViewNode]) -> bool:
        return all(self.reasons.get(node) is reason for node in nodes)

    def _is_a_check(self, node: ViewNode, users: list[ViewNode]) -> bool:
        """Say whether the result is only tested for its truth, as by an `assert` or an `if`."""
        if users:
            return not (node.module or node.is_heavy) and self._all_omitted_as(
                Omission.CHECK, users
            )
        dtypes = {tensor.dtype for source in node.sources for tensor in tensors_of(source)}
        return OUTSIDE in node.fx_nodes[0].flags and dtypes == {"bool"}

    def _is_unused(self, node: ViewNode, users: list[ViewNode]) -> bool:
        if not self._has_outputs or node.module or node.is_heavy or node.notes:
            return False
        return all(self.reasons.get(user) in (Omission.UNUSED, Omission.CHECK) for user in users)

    def _is_a_reshape(self, node: ViewNode) -> bool:
        # To index by what was computed is to pick, and no slice.
        live = {s for s in value_sources(node) if self._tree.drawn_for(s) in self.live}
        if node.has(Trait.JOINS):
            return node.fx_nodes[0].source not in self._real_joins
        if op_name(node.fx_nodes[0]) in ("copy_", "copy"):  # it overwrites its first operand
            return all(edge.source not in live for edge in node.inputs if edge.operand == 0)
        is_plain = _only_rearranges(node) and node not in self._stops
        return is_plain and (len(live) <= 1 or not _has_floats(node))

    def _idle_or_mask(self, node: ViewNode) -> Omission | None:
        if _changes_nothing(node):
            return Omission.IDLE
        # A threshold, an argmax or a sampling is no mask: it makes integers of what was computed.
        scores = (s for s in value_sources(node) if self._tree.drawn_for(s) in self.live)
        is_mask = not _has_floats(node) and not any(map(_has_floats, scores))
        return Omission.MASK if is_mask else None


def reads_only_shape(node: ViewNode, edge: Edge) -> bool:
    """Say whether the node reads only the shape of an input, as `x.new_zeros(3)` does."""
    if edge.operand not in (0, 1):
        return False
    return node.has(Trait.SHAPE_OF_SECOND if edge.operand else Trait.SHAPE_OF_FIRST)


def value_sources(node: ViewNode) -> list[ViewNode]:
    return [edge.source for edge in node.inputs if not reads_only_shape(node, edge)]


def _is_a_source(node: ViewNode) -> bool:
    has_weights = any(row.weight.kind != "constant" for row in node.weights)
    is_given = node.kind in ("input", "outside", "break", "weight")
    return has_weights or is_given or node.is_marked or node.has(Trait.RANDOM)


def reshapes_a_weight(node: ViewNode) -> bool:
    """Say whether the op only reshapes a weight, which its user's box then names."""
    is_plain_op = node.kind == "op" and not node.module and not node.inputs
    return is_plain_op and op_of(node.fx_nodes[0]).family == "shape" and bool(node.weights)


def _only_rearranges(node: ViewNode) -> bool:
    """Say whether the op is a view, copy or cast of one tensor. Padding is not."""
    op = op_of(node.fx_nodes[0])
    if node.quantized or op.family != "shape" or Trait.WRITES_FIRST in op.traits:
        return False
    is_a_view = bool(op.aliases) and all(each.position is None for each in op.writes)
    if not (is_a_view or op.traits & _REARRANGING):
        return False
    data = {source for source in value_sources(node) if _has_floats(source)}
    return len(data) <= 1 and bool(node.inputs)


def takes_a_slice(node: ViewNode) -> bool:
    """Say whether an op that is left out hands on only some elements of its operand."""
    before = [_size(tensors_of(edge.source, edge.part)) for edge in node.inputs[:1]]
    after = _size(tensors_of(node)[:1])
    is_an_index = node.has(Trait.INDEX) or node.has(Trait.PICKS)
    return after < sum(before) or (not after and (is_an_index or len(node.results) > 1))


def _size(tensors: list[Tensor]) -> int:
    return sum(map(element_count, tensors))


def is_a_join(node: ViewNode) -> bool:
    """Say whether an op puts a list of tensors together, as `cat` and `stack` do."""
    return node.has(Trait.JOINS) or (
        node.kind == "op" and op_name(node.fx_nodes[0]).endswith("stack")
    )


def is_a_detach(node: ViewNode) -> bool:
    return node.kind == "op" and op_name(node.fx_nodes[0]).rstrip("_") == "detach"


def _gradient_stops(tree: BoxTree) -> set[ViewNode]:
    """Return each `detach` of what weights made. Tracing a backward pass adds others."""
    if tree.program.method == "make_fx" or not any(map(is_a_detach, tree.nodes)):
        return set()
    learned: set[ViewNode] = set()
    for node in tree.nodes:
        if node.has_learned_weights or not learned.isdisjoint(value_sources(node)):
            learned.add(node)
    return {node for node in learned if is_a_detach(node) and node.inputs}


def _main_inputs(tree: BoxTree, drawn: list[ViewNode]) -> Iterator[ViewNode]:
    """Yield the floats that a module gets as its first argument. They may be all zeros."""
    firsts = {(g.name, c.inputs[0][0]) for g in tree.program.graphs for c in g.calls if c.inputs}
    for node in drawn:
        graph = node.step.use.graph.name if node.step else ""
        if _has_floats(node) and any((graph, op.name) in firsts for op in node.fx_nodes):
            yield node


def _changes_nothing(node: ViewNode) -> bool:
    """Say whether the op multiplies by one or adds zero."""
    op = node.fx_nodes[0]
    name = op_name(op).rstrip("_")
    if op.kwargs or not any(map(_has_floats, node.sources)):
        return False
    if name in ("mul", "div", "truediv"):
        return op.args[1:] in (("1",), ("1.0",))
    return name in ("add", "sub") and op.args[1:] in (("0",), ("0.0",))


def _has_floats(node: ViewNode) -> bool:
    """Say whether a result is floating, complex, quantized or unknown."""
    dtypes = [r.value.dtype or "float" for r in node.results if isinstance(r.value, Tensor)]
    return not node.results or any(
        d.startswith(("float", "bfloat", "complex", "q")) for d in dtypes
    )
