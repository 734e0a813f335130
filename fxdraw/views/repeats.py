"""Folds repeats: blocks that are equivalent, and wired alike, are drawn once."""

from __future__ import annotations

import bisect
import collections
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fxdraw.analysis.nesting import Enclosure
from fxdraw.graph.model import Source
from fxdraw.views import wiring
from fxdraw.views.blocks import Block, Child, enclosure_of, nodes_in
from fxdraw.views.equivalence import Equivalence
from fxdraw.views.view_graph import ViewNode

_MAX_PERIOD = 400
#: From each child, so many equivalent ones are tried as the start of a second copy.
_MAX_TRIES = 32
_MIN_SAVED = 4
#: Bare ops repeat by chance, so it takes more of them to call it a block.
_MIN_BARE_COPIES = 4


@dataclass(frozen=True)
class _Stretch:
    """`count` copies of `period` children each."""

    period: int = 1
    count: int = 1
    parallel: bool = False

    @property
    def length(self) -> int:
        return self.period * self.count


def fold(block: Block, equivalence: Equivalence, readers: wiring.Readers) -> Block:
    """Return the block with its repeats folded, within the first copy of each too."""
    siblings = _Siblings(block.children, equivalence, readers)
    children: list[Child] = []
    start = 0
    while start < len(block.children):
        run, child = siblings.longest_run(start), block.children[start]
        if run.count > 1:
            starts = range(start, start + run.length, run.period)
            copies = [block.children[at : at + run.period] for at in starts]
            child = _repeat(copies, run.parallel, equivalence, readers)
        elif isinstance(child, Block):
            child = fold(child, equivalence, readers)
        children.append(child)
        start += run.length
    return replace(block, children=tuple(children))


def _repeat(
    copies: list[tuple[Child, ...]],
    parallel: bool,
    equivalence: Equivalence,
    readers: wiring.Readers,
) -> Block:
    first, *others = copies
    is_loop = all(_is_next_iteration(first, other) for other in others)
    if len(first) == 1 and isinstance(first[0], Block):
        block = replace(first[0], copies=tuple(others), parallel=parallel, is_loop=is_loop)
    else:
        enclosure = Enclosure("repeat", title="loop" if is_loop else "")
        block = Block(enclosure, first, tuple(others), parallel, is_loop)
    # Within it, folding must see the edges that leave the last copy, since they are drawn here.
    nodes = list(nodes_in(first))
    more_readers: dict[ViewNode, list[tuple[ViewNode, str]]] = {}
    for each in wiring.exits_of(_numbered(others[-1]), readers):
        node = nodes[each.number]
        more_readers.setdefault(node, list(readers.get(node, ()))).append((each.user, each.part))
    return fold(block, equivalence, collections.ChainMap(more_readers, readers))  # type: ignore[arg-type]


def _is_next_iteration(first: Sequence[Child], other: Sequence[Child]) -> bool:
    """Say whether two copies call the same modules, and run other ops on the same lines."""
    for one, another in zip(first, other):
        own, others = enclosure_of(one), enclosure_of(another)
        if own and others and own.kind == "module":
            is_same = own.path == others.path
        elif isinstance(one, Block) and isinstance(another, Block):
            is_same = _is_next_iteration(one.children, another.children)
        else:
            is_same = _line_of(one) is not None and _line_of(one) == _line_of(another)
        if not is_same and not (isinstance(one, ViewNode) and one.kind == "weight"):
            return False
    return True


def _is_body(first: Sequence[Child], second: Sequence[Child]) -> bool:
    """Say whether two copies are a loop's iterations, and not one line's ops written twice."""
    return _is_next_iteration(first, second) and len(set(map(_line_of, first))) > 1


def _line_of(child: Child) -> Source | None:
    return child.fx_nodes[0].source if isinstance(child, ViewNode) and child.fx_nodes else None


class _Siblings:
    """Finds the runs among the children of one block."""

    def __init__(
        self, children: Sequence[Child], equivalence: Equivalence, readers: wiring.Readers
    ) -> None:
        self._children, self._readers = children, readers
        self._kinds = [equivalence.in_loop(child) for child in children]
        self._positions: dict[int, list[int]] = collections.defaultdict(list)
        for position, kind in enumerate(self._kinds):
            self._positions[kind].append(position)
        #: For each period, the end of a stretch in which the streams were found to mix.
        #: It saves trying each later start in that stretch, which would take quadratic time.
        self._mixed_until: dict[int, int] = {}

    def longest_run(self, start: int) -> _Stretch:
        best = _Stretch()
        equals = self._positions[self._kinds[start]]
        first = bisect.bisect_right(equals, start)
        for period in (at - start for at in equals[first : first + _MAX_TRIES]):
            if period > min(_MAX_PERIOD, (len(self._children) - start) // 2):
                break
            if best.count > 1 and period % best.period == 0 and period <= best.length:
                continue
            run = self._run(start, period)
            if run.length > best.length and self._is_worthwhile(start, run):
                best = run
        return best

    def _is_worthwhile(self, start: int, run: _Stretch) -> bool:
        first = self._children[start : start + run.period]
        is_bare = all(isinstance(child, ViewNode) and not child.module for child in first)
        second = self._children[start + run.period : start + 2 * run.period]
        if run.count < 2 or (
            is_bare and run.count < _MIN_BARE_COPIES and not _is_body(first, second)
        ):
            return False
        return (run.count - 1) * sum(1 for _ in nodes_in(first)) >= _MIN_SAVED

    def _run(self, start: int, period: int) -> _Stretch:
        second = start + period
        repeats_once = self._kinds[start:second] == self._kinds[second : second + period]
        if not repeats_once or start < self._mixed_until.get(period, 0):
            return _Stretch(period)
        copies, carries = self._copies(start, period)
        # Only the last copy can have exits of its own, so the run may hold without it.
        for count in (len(copies), len(copies) - 1) if carries else ():
            exits = wiring.exits_of(copies[count - 1], self._readers)
            if count > 1 and wiring.keeps_streams_apart(copies[0], carries, exits):
                return _Stretch(period, count)
        if carries:
            self._mixed_until[period] = start + (len(copies) - 2) * period
        return _Stretch(period) if carries else _Stretch(period, len(copies), parallel=True)

    def _copies(self, start: int, period: int) -> tuple[list[wiring.Copy], set[wiring.Carry]]:
        """Return as many copies as are wired alike, and what each takes from the one before."""
        kinds = self._kinds[start : start + period]
        copies = [_numbered(self._children[start : start + period])]
        pattern: tuple[set[wiring.Carry], set[wiring.Exit]] | None = None
        at = start + period
        while self._kinds[at : at + period] == kinds:
            copy = _numbered(self._children[at : at + period])
            carries = wiring.carries_into(copy, copies[-1], copies[0])
            if carries is None:
                break
            # A start in the midst of a turn ends here, and so does not rule out the right one.
            if pattern is None and not wiring.keeps_streams_apart(copies[0], carries, set()):
                break
            handed_out = wiring.exits_of(copies[-1], self._readers, following=copy)
            own = wiring.exits_of(copy, self._readers)
            # What every copy hands out, the last must too, since one edge will stand for all.
            hands_out_alike = handed_out <= own if carries else handed_out == own
            if not hands_out_alike or pattern not in (None, (carries, handed_out)):
                break
            pattern = carries, handed_out
            copies.append(copy)
            at += period
        return copies, pattern[0] if pattern else set()


def _numbered(children: Sequence[Child]) -> wiring.Copy:
    return {node: number for number, node in enumerate(nodes_in(children))}
