"""In the picture of a diff or a fault, putting away what has no mark."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace

from fxdraw.views.blocks import Block, Child, blocks_in, nodes_in
from fxdraw.views.view_graph import Enclosure, ViewNode

_MIN_STRETCH = 3
_UNCHANGED = Enclosure("unchanged", title="unchanged")


def gather_unchanged(root: Block, drawn_for: Callable[[ViewNode], ViewNode]) -> Block:
    """Make a block of each run of children that neither have a mark nor touch one."""
    nodes = list(nodes_in(root.children))
    marked = {node for node in nodes if node.mark}
    near = marked | {drawn_for(source) for node in marked for source in node.sources}
    near |= {node for node in nodes if not marked.isdisjoint(map(drawn_for, node.sources))}

    def is_quiet(child: Child) -> bool:
        is_end = isinstance(child, ViewNode) and child.kind in ("input", "output", "break")
        return not is_end and near.isdisjoint(nodes_in([child]))

    def gather(block: Block) -> Block:
        if not _has_mark(block):
            return block
        children: list[Child] = []
        for quiet, group in itertools.groupby(block.children, is_quiet):
            run = tuple(gather(child) if isinstance(child, Block) else child for child in group)
            children += [Block(_UNCHANGED, run)] if quiet and len(run) >= _MIN_STRETCH else run
        return replace(block, children=tuple(children))

    return gather(root)


def open_where_marked(root: Block) -> dict[Block, bool]:
    return {block: _has_mark(block) for block in blocks_in(root)}


def _has_mark(block: Block) -> bool:
    return any(node.mark for node in nodes_in(block.children))


def is_diff(nodes: Iterable[ViewNode]) -> bool:
    return not any(node.mark == "fault" for node in nodes)
