"""Measures how much of a model lies in each block, and in all blocks of its kind."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Set

from fxdraw.analysis.nesting import Place
from fxdraw.graph.model import Tensor
from fxdraw.graph.ops import op_name
from fxdraw.graph.parameters import element_count, is_learned
from fxdraw.views.blocks import Block, Child, is_leaf, nodes_in, place_around
from fxdraw.views.families import family_of_class
from fxdraw.views.training import pass_of
from fxdraw.views.view_graph import ViewNode

#: How much the shares of the parameters, the multiplications and the layers count.
_WEIGHTS = 0.45, 0.45, 0.1
#: For a product of two results, such as attention, whose inner size is not looked up.
_USUAL_ROW = 64
#: For a new kind of block that has neither weights nor products.
_LEAST = 1e-9
_Amounts = tuple[float, float, float]


class Importance:
    """Each block's share of the model, from 0 to 1, counting all copies of repeats."""

    def __init__(self, root: Block) -> None:
        self._amounts: dict[Block, _Amounts] = {}
        self._kinds: dict[Block, Hashable] = {}
        self._varieties: dict[Block, frozenset[Hashable]] = {}
        self._of_kind: dict[Hashable, float] = defaultdict(float)
        self._of_block: dict[Block, float] = {}
        total = self._measure(root)
        scale = sum(weight for weight, amount in zip(_WEIGHTS, total) if amount) or 1
        self._units = [w / amount / scale if amount else 0 for w, amount in zip(_WEIGHTS, total)]
        self._add_up(root, 1, frozenset())

    def of_block(self, block: Block) -> float:
        return self._of_block[block]

    def kind(self, block: Block) -> Hashable:
        """Return the block's class or function or, for a container, the kinds of its children."""
        if block not in self._kinds:
            name = self._parts(block) if is_container(block) else block.enclosure.title
            # A module's backward pass is another thing than its forward pass.
            place = next(nodes_in([block])).place
            self._kinds[block] = name, pass_of(place_around(block)), _owner(block, place)
        return self._kinds[block]

    def unseen(self, block: Block, opened: Set[Hashable], on_show: Set[Hashable]) -> float:
        """Return the share of the model that opening the block would show for the first time.

        Args:
            opened: The kinds of which a block is open. Their own ops have been seen.
            on_show: The kinds of which a block is in the picture, open or closed.
        """
        blocks = [c for c in block.children if isinstance(c, Block) and not is_detail(c)]
        new = [child for child in blocks if self.kind(child) not in on_show]
        if self.kind(block) in opened:
            return sum(self._of_block[child] for child in new)
        own = self._of_block[block]
        in_ops = own - sum(self._of_block[child] for child in blocks)
        shown = self._of_kind[self.kind(block)] * in_ops / own if own else 0
        return max(
            shown + sum(self._of_kind[k] for k in dict.fromkeys(map(self.kind, new))), _LEAST
        )

    def richness(self, block: Block) -> tuple[int, int, float]:
        """Rank blocks of one kind: the best has the most different things in the fewest boxes."""
        return len(self._variety(block)), -len(block.children), self._of_block[block]

    def _variety(self, block: Block) -> frozenset[Hashable]:
        if block not in self._varieties:
            inner = (self._variety(child) for child in block.children if isinstance(child, Block))
            self._varieties[block] = self._parts(block).union(*inner)
        return self._varieties[block]

    def _parts(self, block: Block) -> frozenset[Hashable]:
        return frozenset(
            self.kind(child) if isinstance(child, Block) else _kind_of_node(child)
            for child in block.children
        )

    def _measure(self, child: Child) -> _Amounts:
        if isinstance(child, ViewNode):
            return _amounts_of(child)
        count = len(child.copies) + 1
        parameters, products, layers = map(sum, zip((0, 0, 0), *map(self._measure, child.children)))
        self._amounts[child] = parameters * count, products * count, layers * count
        return self._amounts[child]

    def _add_up(self, block: Block, count: int, kinds_around: frozenset[Hashable]) -> None:
        share = count * sum(a * unit for a, unit in zip(self._amounts[block], self._units))
        self._of_block[block], kind = share, self.kind(block)
        if kind not in kinds_around:
            self._of_kind[kind] += share
        for child in block.children:
            if isinstance(child, Block):
                self._add_up(child, count * (len(block.copies) + 1), kinds_around | {kind})


def _owner(block: Block, place: Place) -> str:
    """Return the class of the module that calls a function, since many have a `_forward`."""
    if block.enclosure.kind != "function" or block.enclosure not in place:
        return ""
    around = place[: place.index(block.enclosure)]
    return next((each.title for each in reversed(around) if each.kind == "module"), "")


def is_container(block: Block) -> bool:
    """Say whether the block's class tells nothing of its contents, as with Sequential."""
    title = block.enclosure.title
    return not title or title.endswith(".Sequential") or block.enclosure.kind == "repeat"


def is_detail(block: Block) -> bool:
    """Say whether the block says more closed than its ops would, as a norm does."""
    if block.enclosure.kind in ("prelude", "utility"):
        return True
    if block.enclosure.kind != "module" or not is_leaf(block):
        return False
    nodes = list(nodes_in(block.children))
    is_one_layer = sum(node.is_heavy for node in nodes) == 1 and len(nodes) <= 4
    is_torchs = block.enclosure.title.startswith("torch.nn.modules") and not is_container(block)
    is_named_so = family_of_class(block.enclosure.title) in ("norm", "activation")
    return is_torchs or is_named_so or (is_one_layer and any(node.weights for node in nodes))


def _kind_of_node(node: ViewNode) -> str:
    if node.kind != "op":
        return node.kind
    return node.module.title if node.module else op_name(node.fx_nodes[0])


def _amounts_of(node: ViewNode) -> _Amounts:
    """Count parameters, multiplications (a row of the weight per result element) and layers."""
    tensors = [row.weight.tensor for row in node.weights if is_learned(row.weight)]
    sizes = list(map(element_count, tensors))
    layers = 1 if node.module or (sizes and node.is_heavy) else 0
    if not node.is_heavy:
        return sum(sizes), 0, layers
    rows = (
        size / t.shape[0]
        for size, t in zip(sizes, tensors)
        if size and t.shape and isinstance(t.shape[0], int)
    )
    elements = sum(element_count(r.value) for r in node.results[:1] if isinstance(r.value, Tensor))
    return sum(sizes), elements * max(rows, default=_USUAL_ROW), layers
