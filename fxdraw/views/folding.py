"""Records what folding did to a tree."""

from __future__ import annotations

from fxdraw.views.blocks import Block, Child, nodes_in, nodes_in_all_copies
from fxdraw.views.view_graph import ViewNode


class Folding:
    """Knows which node is drawn for which, and what loops carry.

    Attributes:
        carried: The drawn nodes whose result the next iteration of their loop reads.
        initial_inputs: Each drawn node, with the index of an input that only the first iteration
            reads. Later ones read what is carried.
    """

    def __init__(self, root: Block) -> None:
        self.carried: set[ViewNode] = set()
        self.initial_inputs: set[tuple[ViewNode, int]] = set()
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

    def _stand_ins(self, block: Block) -> dict[ViewNode, ViewNode]:
        found: dict[ViewNode, ViewNode] = {}
        for child in block.children:
            if isinstance(child, Block):
                found |= self._stand_ins(child)
        if block.copies:
            first = list(nodes_in_all_copies(block.children))
            drawn = [found.get(node, node) for node in first]
            for copy in block.copies:
                found.update(zip(nodes_in(copy), drawn))
            if block.is_loop:
                self._find_carries(dict(zip(first, drawn)), block.copies[0])
        return found

    def _find_carries(self, first: dict[ViewNode, ViewNode], second: tuple[Child, ...]) -> None:
        for node, copy in zip(first, nodes_in(second)):
            for slot, edge in enumerate(copy.inputs):
                if edge.source in first:
                    self.carried.add(first[edge.source])
                    self.initial_inputs.add((node, slot))
