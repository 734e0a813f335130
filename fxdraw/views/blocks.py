"""Groups view nodes into a tree of blocks, by their enclosures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.views.view_graph import ViewNode


@dataclass(frozen=True, eq=False)
class Block:
    """An enclosure with what is in it. Closed it is a box, and open a frame."""

    enclosure: Enclosure
    #: For a folded repeat, the children of its first copy.
    children: tuple[Child, ...]
    #: For a folded repeat, each further copy.
    copies: tuple[tuple[Child, ...], ...] = ()
    #: Whether the copies read the same inputs, instead of each other.
    parallel: bool = False
    #: Whether the copies are iterations of a loop, which all run the same lines and modules.
    is_loop: bool = False


Child = ViewNode | Block


def build_blocks(nodes: Iterable[ViewNode]) -> Block:
    """Return the root block. A block stands among its siblings where its first node does."""
    contents: dict[Place, list[ViewNode | Place]] = {(): []}

    def add(child: ViewNode | Place, place: Place) -> None:
        if place not in contents:
            contents[place] = []
            add(place, place[:-1])
        contents[place].append(child)

    for node in nodes:
        add(node, node.place)

    def build(place: Place) -> Block:
        children = (c if isinstance(c, ViewNode) else build(c) for c in contents[place])
        return Block(place[-1] if place else Enclosure("graph"), tuple(children))

    return build(())


def nodes_in(children: Iterable[Child]) -> Iterator[ViewNode]:
    """Yield the nodes at any depth, but only the first copy of a folded repeat."""
    for child in children:
        if isinstance(child, ViewNode):
            yield child
        else:
            yield from nodes_in(child.children)


def nodes_in_all_copies(children: Iterable[Child]) -> Iterator[ViewNode]:
    for child in children:
        if isinstance(child, ViewNode):
            yield child
        else:
            for copy in child.children, *child.copies:
                yield from nodes_in_all_copies(copy)


def blocks_in(block: Block) -> Iterator[Block]:
    """Yield the blocks within `block`, parents first."""
    for child in block.children:
        if isinstance(child, Block):
            yield child
            yield from blocks_in(child)


def enclosure_of(child: Child) -> Enclosure | None:
    """Return a block's enclosure, or the module that a node is."""
    return child.enclosure if isinstance(child, Block) else child.module


def place_around(child: Child) -> Place:
    """Return the enclosures around a node or a block."""
    place = next(nodes_in([child])).place
    if isinstance(child, ViewNode):
        return place
    if child.enclosure in place:
        return place[: place.index(child.enclosure)]
    return place_around(child.children[0])  # a repeat of several children is in no place


def is_leaf(block: Block) -> bool:
    """Say whether the block has no submodules, like a norm that is written out in ops."""
    return all(
        not child.module
        if isinstance(child, ViewNode)
        else child.enclosure.kind != "module" and is_leaf(child)
        for child in block.children
    )


def holds_a_loop(child: Child) -> bool:
    return isinstance(child, Block) and (child.is_loop or any(map(holds_a_loop, child.children)))
