"""Splits the comparisons into rounds, each one run of both models in which little must be held.

A reference's result is held from when it is made until the model makes its own. That is brief if
both compute in the same order. What they compute in another order waits for a later round.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator

from fxdraw.analysis.comparison.traces import Candidate, Trace

_MAX_ROUNDS = 4
#: The bytes that may be held: this many, or as many as a few of the largest results take.
_MIN_BUDGET, _LARGEST_HELD = 2**25, 4


def rounds_of(candidates: list[Candidate], reference: Trace) -> Iterator[list[Candidate]]:
    offsets = [0, *itertools.accumulate(each.byte_count for each in reference)]
    largest = max((each.byte_count for each in reference), default=0)
    budget = max(_MIN_BUDGET, _LARGEST_HELD * largest)
    left = sorted(candidates, key=lambda each: (each.model, each.reference))
    for _ in range(_MAX_ROUNDS):
        if not left:
            return
        if sum(reference[at].byte_count for at in {each.reference for each in left}) <= budget:
            yield left
            return
        chain = _longest_chain(left)
        positions = [each.model for each in chain]
        near: list[Candidate] = []
        far: list[Candidate] = []
        for each in left:
            at = bisect.bisect_left(positions, each.model)
            low, high = chain[max(at - 1, 0)].reference, chain[min(at, len(chain) - 1)].reference
            is_near = offsets[low] - budget <= offsets[each.reference] <= offsets[high] + budget
            (near if is_near else far).append(each)
        yield near
        left = far


def _longest_chain(candidates: list[Candidate]) -> list[Candidate]:
    """Return the most candidates that are in the same order on both sides."""
    ends: list[int] = []
    lengths = []
    for each in candidates:
        lengths.append(bisect.bisect_right(ends, each.reference))
        ends[lengths[-1] : lengths[-1] + 1] = [each.reference]
    chain, wanted = [], len(ends) - 1
    for each, length in zip(reversed(candidates), reversed(lengths)):
        if length == wanted:
            chain.append(each)
            wanted -= 1
    return chain[::-1]
