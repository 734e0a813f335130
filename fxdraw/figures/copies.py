"""Says which copies of a repeated part a wire leaves and enters, where that is not the usual one.

A wire usually leaves the last block of a stack, and enters the first.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

from fxdraw.figures.sketches import Part, Read, copy_count
from fxdraw.views.blocks import Block
from fxdraw.views.folding import Folding

EACH = "to each"
_MAX_LISTED = 4


class Copies:
    def __init__(self, folding: Folding) -> None:
        self._folding = folding
        self._offsets = functools.cache(_offsets)

    def words(self, tail: Part, head: Part, reads: Sequence[Read]) -> list[str]:
        return [*self.leaving(tail, head, reads), *self.entering(tail, head, reads)]

    def leaving(self, tail: Part, head: Part, reads: Sequence[Read]) -> list[str]:
        """Return words such as "after 23 of 24", for the part and for each frame that is left."""
        frames = [frame for frame in tail.frames if frame.copies and frame not in head.frames]
        if tail.count <= 1 and not frames:
            return []
        ways = (self._folding.way_to_drawn(read.flow.source) for read in reads)
        numbers = [{repeat: number for repeat, number, _ in way} for way in ways]
        words = []
        if tail.count > 1 and not tail.is_dense:
            own = (
                self._units(tail, read.tail_child, lambda repeat, of=of: [of.get(repeat, 0)])  # type: ignore[misc]
                for read, of in zip(reads, numbers)
            )
            words.append(_left(set().union(*own), tail.count, _is_parallel(tail)))
        has_box = bool(words)
        for frame in frames:
            left = {of.get(frame, 0) for of in numbers}
            words.append(_left(left, copy_count(frame), frame.parallel))
        return _with_levels(words, has_box=has_box)

    def entering(self, tail: Part, head: Part, reads: Sequence[Read]) -> list[str]:
        """Return words such as "to each", for the part and for each frame that is entered."""
        words = []
        if head.count > 1 and not head.is_dense:
            kinds = {(read.head_child, read.flow.replaced_in) for read in reads}
            own = (self._units(head, at, functools.partial(_read_by, only)) for at, only in kinds)
            words.append(_entered(set().union(*own), head.count, _is_parallel(head)))
        has_box = bool(words)
        for frame in head.frames:
            if frame.copies and frame not in tail.frames and not frame.parallel:
                is_first = all(frame in read.flow.replaced_in for read in reads)
                usual = not is_first if frame.is_loop else is_first
                words.append("" if usual else "at first" if frame.is_loop else EACH)
        return _with_levels(words, has_box=has_box)

    def _units(self, part: Part, at: int, copies_of: Callable[[Block], Iterable[int]]) -> set[int]:
        """Number some copies of one child, counting through all that the part stands for."""
        at = 0 if part.formula else at
        child, offsets = part.children[at], [0, 1] if part.formula else self._offsets(part)
        own = copies_of(child) if isinstance(child, Block) and child.copies else [0]
        units = {(offsets[at] + number) // part.chain_length for number in own}
        period = offsets[-1] // part.chain_length
        for repeat in reversed(part.repeats):
            units = {number * period + unit for number in copies_of(repeat) for unit in units}
            period *= copy_count(repeat)
        return units


def are_in_turn(words: list[str]) -> bool:
    """Say whether these words for a wire's values name each copy once, from the first on."""
    return words == [_left({unit}, len(words), True) for unit in range(len(words))]


def _offsets(part: Part) -> list[int]:
    return [0, *itertools.accumulate(map(copy_count, part.children))]


def _read_by(replaced_in: frozenset[Block], repeat: Block) -> range:
    return range(1 if repeat in replaced_in else copy_count(repeat))


def _is_parallel(part: Part) -> bool:
    repeats = part.all_repeats
    is_one_chain = len(part.children) == part.chain_length
    return (is_one_chain or part.is_parallel) and all(each.parallel for each in repeats)


def _with_levels(words: list[str], *, has_box: bool) -> list[str]:
    """Add to a word which repeat it holds for, if its wire crosses several."""
    said = [word for word in words if word]
    if len(words) < 2 or len(said) == len(words):
        return list(dict.fromkeys(said))
    levels = ["box"] * has_box + ["frame"] * len(words)
    return [f"{word} {level}" for word, level in zip(words, levels) if word]


def _left(units: set[int], count: int, is_parallel: bool) -> str:
    if len(units) == count:
        return "" if is_parallel else "from each"
    is_usual = units == {count - 1} and not is_parallel
    return "" if is_usual else f"after {_listed(units)} of {count}"


def _entered(units: set[int], count: int, is_parallel: bool) -> str:
    if len(units) == count:
        return "" if is_parallel else EACH
    return "" if units == {0} and not is_parallel else f"into {_listed(units)} of {count}"


def _listed(units: set[int]) -> str:
    """List copies, counted from 1, as in "3" or "4, 8 … 48". Neighbours make a range."""
    numbers = sorted(unit + 1 for unit in units)
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in run] for _, run in groups]
    texts = [f"{run[0]}\N{EN DASH}{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    steps = {(second[0] - first[0], len(first)) for first, second in itertools.pairwise(runs)}
    if len(runs) > _MAX_LISTED and len(steps) == 1:
        return f"{texts[0]}, {texts[1]} … {texts[-1]}"
    return ", ".join(texts)
