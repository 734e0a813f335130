"""Finds the modules that a paper would name, such as an encoder, among those that are open."""

from __future__ import annotations

from collections.abc import Iterator

from fxdraw.figures.sketches import Part, Sketch
from fxdraw.views.blocks import Block, Child
from fxdraw.views.edits import is_group

#: A module that is called so only holds the real stages.
WRAPPERS = frozenset(
    """
    base_model blocks body features inner layer layers main model module net network seq sequential
    stages transformer
    """.split()
)


def stages_of(overview: Sketch) -> set[Block]:
    parts = [part for part in overview.inner_parts if part.kind != "other"]
    return set(_Stages(parts).within(overview.block))


def own_name(block: Block) -> str:
    return block.enclosure.path.rpartition(".")[2]


class _Stages:
    def __init__(self, parts: list[Part]) -> None:
        self._total = len(parts)
        self._part_of = {child: part for part in parts for child in part.children}
        self._held: dict[Child, set[Part]] = {}

    def within(self, block: Block) -> Iterator[Block]:
        for child in self._named_in(block):
            size = len(self._parts_in(child))
            holds_stages = 2 * size > self._total and len(list(self._named_in(child))) > 1
            if own_name(child) in WRAPPERS or size == self._total or holds_stages:
                yield from self.within(child)
            else:
                yield child

    def _named_in(self, block: Block) -> Iterator[Block]:
        """Yield the open modules with a name of their own that hold several parts."""
        for child in block.children:
            if not isinstance(child, Block) or child in self._part_of:
                continue
            parts = self._parts_in(child)
            if child.enclosure.kind != "module":
                yield from () if child.copies or is_group(child) else self._named_in(child)
            elif own_name(child).isidentifier() and len(parts) > 1:
                yield child

    def _parts_in(self, child: Child) -> set[Part]:
        if child in self._part_of:
            return {self._part_of[child]}
        if child not in self._held:
            inner = map(self._parts_in, child.children if isinstance(child, Block) else ())
            self._held[child] = set[Part]().union(*inner)
        return self._held[child]
