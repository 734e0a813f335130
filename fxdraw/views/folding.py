"""Records what folding did to a tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator

from fxdraw.graph.model import Tensor
from fxdraw.views.blocks import Block, nodes_in, nodes_in_all_copies
from fxdraw.views.view_graph import ViewNode


class Folding:
    """Knows which node is drawn for which, and what loops carry.

    Attributes:
        carried: By a drawn node, the repeats whose next copy reads it. A stack in which that is
            just the last thing of each copy, as a reader assumes, is left out.
        replaced_in: By a drawn node and the index of an input: the repeats in which only the first
            copy reads that input. Later ones read the copy before.
        initial_inputs: Those of these inputs that a picture must mark, since its reader could
            take them for inputs of every copy.
    """

    def __init__(self, root: Block) -> None:
        self.carried: dict[ViewNode, set[Block]] = {}
        self.replaced_in: dict[tuple[ViewNode, int], frozenset[Block]] = {}
        self.initial_inputs: set[tuple[ViewNode, int]] = set()
        #: For a node of a later copy: its repeat, the copy's number, and its peer in the first.
        self._later: dict[ViewNode, tuple[Block, int, ViewNode]] = {}
        self._drawn_for = self._stand_ins(root)
        self._copies: dict[ViewNode, list[ViewNode]] = {}
        for node, drawn in self._drawn_for.items():
            self._copies.setdefault(drawn, [drawn]).append(node)

    def drawn_for(self, node: ViewNode) -> ViewNode:
        """Return the node's counterpart in the first copy of its repeat, or else the node."""
        return self._drawn_for.get(node, node)

    def copies_of(self, node: ViewNode) -> list[ViewNode]:
        """Return the node, and then the nodes that it is drawn for."""
        return self._copies.get(node) or [node]

    def way_to_drawn(self, node: ViewNode) -> Iterator[tuple[Block, int, ViewNode]]:
        """Yield each repeat that has the node in a later copy, outermost first.

        With it come that copy's number, and the node's peer in the first copy.
        """
        while node in self._later:
            yield self._later[node]
            node = self._later[node][2]

    def _stand_ins(self, block: Block) -> dict[ViewNode, ViewNode]:
        found: dict[ViewNode, ViewNode] = {}
        for child in block.children:
            if isinstance(child, Block):
                found |= self._stand_ins(child)
        if block.copies:
            first = list(nodes_in_all_copies(block.children))
            drawn = [found.get(node, node) for node in first]
            for number, copy in enumerate(block.copies, 1):
                nodes = list(nodes_in(copy))
                found.update(zip(nodes, drawn))
                self._later.update(zip(nodes, ((block, number, peer) for peer in first)))
            self._find_carries(block, dict(zip(first, drawn)))
        return found

    def _find_carries(self, repeat: Block, first: dict[ViewNode, ViewNode]) -> None:
        replaced, outer, carried = [], set(), set()
        for node, copy in zip(first, nodes_in(repeat.copies[0])):
            for slot, (own, edge) in enumerate(zip(node.inputs, copy.inputs)):
                if own.source not in first:
                    outer.add((own.source, own.part))
                if edge.source in first:
                    replaced.append((node, slot))
                    carried.add(first[edge.source])
        if repeat.is_loop or not carried.issubset(nodes_in(repeat.children[-1:])):
            for node in carried:
                self.carried.setdefault(node, set()).add(repeat)
        # In a stack, the shapes mostly tell which input goes from copy to copy.
        shapes = Counter(_shapes(*each) for each in outer) if replaced else Counter()
        for node, slot in replaced:
            self.replaced_in[node, slot] = self.replaced_in.get((node, slot), frozenset()) | {
                repeat
            }
            edge = node.inputs[slot]
            if repeat.is_loop or shapes[_shapes(edge.source, edge.part)] > 1:
                self.initial_inputs.add((node, slot))


def _shapes(node: ViewNode, part: str) -> Hashable:
    values = (result.value for result in node.results if result.path.startswith(part))
    return tuple((v.dtype, v.shape) for v in values if isinstance(v, Tensor))
