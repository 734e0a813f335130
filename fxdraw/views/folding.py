"""What folding did to a tree: which node is drawn for which, and what loops carry."""

from __future__ import annotations

from fxdraw.views.blocks import Block, Child, nodes_in, nodes_in_all_copies
from fxdraw.views.view_graph import ViewNode


class Folding:
    """
    Attributes:
        carried: The drawn nodes whose result the next turn of their loop reads.
        first_turn_inputs: Each drawn node, with the number of an input, that only reads this in the
            first turn. In later turns it reads what is carried.
    """

    def __init__(self, root: Block) -> None:
        self.carried: set[ViewNode] = set()
        self.first_turn_inputs: set[tuple[ViewNode, int]] = set()
        self._drawn_for = self._stand_ins(root)
        self._likes: dict[ViewNode, list[ViewNode]] = {}
        for node, drawn in self._drawn_for.items():
            self._likes.setdefault(drawn, [drawn]).append(node)

    def drawn_for(self, node: ViewNode) -> ViewNode:
        """The node itself or, if it is in a folded copy, its like in the first copy."""
        return self._drawn_for.get(node, node)

    def likes(self, node: ViewNode) -> list[ViewNode]:
        """The node itself, and those that it is drawn for."""
        return self._likes.get(node) or [node]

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
        for node, like in zip(first, nodes_in(second)):
            for slot, edge in enumerate(like.inputs):
                if edge.source in first:
                    self.carried.add(first[edge.source])
                    self.first_turn_inputs.add((node, slot))
