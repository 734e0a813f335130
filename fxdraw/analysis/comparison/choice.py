"""Chooses, among the pairs that were tried for a result, the one that says most."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fxdraw.analysis.comparison.traces import Pair, Trace

#: Two results with more noise than this have nothing to do with each other, for all values say.
CLOSE = 0.5
#: Equal statistics prove equal values only if rounding may move a result by less than this share.
_TIGHT = 1e-3


def chosen_pairs(tried: Iterable[Pair], model: Trace, reference: Trace) -> dict[int, Pair]:
    """Return at most one pair for each activation of the model, by its position."""
    options: dict[int, list[Pair]] = defaultdict(list)
    for each in tried:
        options[each.model].append(each)
    chosen = []
    #: The results that the graphs show to be wrong, and their reshapes, whatever those equal.
    wrong: set[int] = set()
    for at, own in enumerate(model):
        pair = _choose(options[at], model, reference) if at in options else None
        is_by_graph = pair is not None and pair.is_by_graph
        if own.origin == "moved" and not is_by_graph and not wrong.isdisjoint(own.parents):
            wrong.add(at)
        elif pair:
            chosen.append(pair)
            wrong.update([at] if is_by_graph and not pair.difference.agrees else [])
    return _one_to_one(chosen)


def _choose(options: list[Pair], model: Trace, reference: Trace) -> Pair | None:
    own = model[options[0].model]
    options.sort(key=lambda pair: (pair.difference.tolerance_ratio, not pair.is_by_graph))
    by_graph = [
        pair
        for pair in options
        if pair.basis == "same op" or (pair.is_by_graph and pair.difference.error is not None)
    ]
    best = options[0]
    if by_graph and by_graph[0].difference.agrees:
        return by_graph[0]
    reordered = [pair for pair in options if _is_reordered(pair, model, reference)]
    has_a_rival = any(reference[pair.reference].shape == own.shape for pair in reordered)
    if best.difference.agrees:
        # Two swapped layers each agree with the other's counterpart.
        norms = [_norm(reference, pair.reference) for pair in (best, *by_graph[:1])]
        if by_graph and not math.isclose(*norms, rel_tol=1e-9):
            return by_graph[0]
        is_in_place = reference[best.reference].shape == own.shape
        return replace(best, has_wrong_order=bool(by_graph) or (has_a_rival and not is_in_place))
    if by_graph:
        return by_graph[0]
    if reordered:
        return replace(reordered[0], is_reordered=True, has_wrong_order=has_a_rival)
    close = (p for p in options if p.basis == "module" or _is_close(p))
    return next(close, None)


def _norm(trace: Trace, at: int) -> float:
    summary = trace[at].summary
    return summary.norm if summary else 0.0


def _is_close(pair: Pair) -> bool:
    return pair.difference.error is not None and pair.difference.relative_error < CLOSE


def _is_reordered(pair: Pair, model: Trace, reference: Trace) -> bool:
    own, other = model[pair.model], reference[pair.reference]
    if _is_close(pair) or not (own.summary and other.summary and own.is_float):
        return False
    if own.element_count != other.element_count or not other.signal:
        return False
    share = other.allowance / other.summary.norm
    scale = other.summary.norm / other.element_count**0.5
    moments = zip(own.summary.moments, other.summary.moments)
    return share < _TIGHT and all(abs(a - b) <= share * max(abs(b), scale) for a, b in moments)


def _one_to_one(pairs: list[Pair]) -> dict[int, Pair]:
    """Drop a pair of merely similar results if the reference's has a closer one."""
    closest: dict[int, float] = {}
    for pair in pairs:
        distance = pair.difference.distance
        closest[pair.reference] = min(distance, closest.get(pair.reference, distance))

    def is_kept(pair: Pair) -> bool:
        if pair.basis != "values" or pair.difference.agrees or pair.is_reordered:
            return True
        return pair.difference.distance <= closest[pair.reference] * 1.001

    return {pair.model: pair for pair in pairs if is_kept(pair)}
