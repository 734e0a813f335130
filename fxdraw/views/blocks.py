"""View nodes in a tree, by the enclosures that they lie in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.views.view_graph import ViewNode


@dataclass(frozen=True, eq=False)
class Block:
    """An enclosure with what is in it. Closed it is a box, and open a frame."""

    enclosure: Enclosure
    #: For a folded repeat, those of its first copy.
    children: tuple[Child, ...]
    #: For a folded repeat, each further copy.
    copies: tuple[tuple[Child, ...], ...] = ()
    #: Whether the copies read the same inputs, instead of each other.
    parallel: bool = False
    #: Whether the copies are turns of a loop, which all run the same lines and modules.
    is_loop: bool = False


Child = ViewNode | Block


def build_blocks(nodes: Iterable[ViewNode]) -> Block:
    """The root. A block stands among its siblings where its first node does."""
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
    """Of a folded repeat, only the first copy's."""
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
    """Parents first, and without `block` itself."""
    for child in block.children:
        if isinstance(child, Block):
            yield child
            yield from blocks_in(child)


def enclosure_of(child: Child) -> Enclosure | None:
    """A block's enclosure, or the module that a node is."""
    return child.enclosure if isinstance(child, Block) else child.module


def is_leaf(block: Block) -> bool:
    """A module without submodules, such as a norm that is written out in ops."""
    return all(
        not child.module
        if isinstance(child, ViewNode)
        else child.enclosure.kind != "module" and is_leaf(child)
        for child in block.children
    )


def holds_a_loop(child: Child) -> bool:
    """Whether it is a loop, or has one within."""
    return isinstance(child, Block) and (child.is_loop or any(map(holds_a_loop, child.children)))
