"""Groups and closes the unmarked blocks in the picture of a diff or a fault."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from fxdraw.analysis.nesting import Enclosure
from fxdraw.views.blocks import Block, Child, blocks_in, nodes_in, nodes_in_all_copies
from fxdraw.views.view_graph import ViewNode

_MIN_STRETCH = 3
_UNCHANGED = Enclosure("unchanged", title="unchanged")
_Users = Mapping[ViewNode, list[ViewNode]]


def gather_unchanged(
    root: Block, drawn_for: Callable[[ViewNode], ViewNode], users: _Users
) -> Block:
    """Make a block of each run of children that neither have a mark nor touch one.

    Args:
        users: The users of every node, in topological order.
    """
    positions = {node: position for position, node in enumerate(users)}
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
            if not quiet:
                children += [
                    gather(child) if isinstance(child, Block) else child for child in group
                ]
                continue
            for run in _stretches(group, positions, users):
                children += [Block(_UNCHANGED, tuple(run))] if len(run) >= _MIN_STRETCH else run
        return replace(block, children=tuple(children))

    return gather(root)


def _stretches(
    children: Iterable[Child], positions: Mapping[ViewNode, int], users: _Users
) -> Iterator[list[Child]]:
    """Yield runs whose outside readers all come after them, so that no edge leads back."""
    run: list[Child] = []
    inside: set[ViewNode] = set()
    #: A heap of the positions of the run's readers, some of which have joined it since.
    readers: list[tuple[int, ViewNode]] = []
    end = -1
    for child in children:
        nodes = set(nodes_in_all_copies([child]))
        own_readers = {user for node in nodes for user in users[node]} - nodes
        last = max(map(positions.__getitem__, nodes))
        while readers and (readers[0][1] in inside or readers[0][1] in nodes):
            heapq.heappop(readers)
        first_reader = min((positions[user] for user in own_readers - inside), default=math.inf)
        if min(first_reader, readers[0][0] if readers else math.inf) < max(end, last):
            yield run
            run, inside, readers, end = [], set(), [], -1
        run.append(child)
        inside |= nodes
        end = max(end, last)
        for user in own_readers:
            heapq.heappush(readers, (positions[user], user))
    yield run


def open_where_marked(root: Block) -> dict[Block, bool]:
    """Open the blocks with marks. Close the others, unless all marks are mere notes."""
    marked = {block: _has_mark(block) for block in blocks_in(root)}
    if {node.mark for node in nodes_in(root.children)} == {"", "noted"}:
        return {block: True for block, has_mark in marked.items() if has_mark}
    return marked


def _has_mark(block: Block) -> bool:
    return any(node.mark for node in nodes_in(block.children))


def is_diff(nodes: Iterable[ViewNode]) -> bool:
    return not any(node.mark in ("fault", "noted") for node in nodes)
