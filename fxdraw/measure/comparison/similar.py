"""Proposes, for each result of the model, the reference's results with the most similar summaries.

A sketch finds a result with its elements in the same order, even one that is only close. The
moments find one that is equal in any layout.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Iterator

import torch

from fxdraw.analysis.comparison.choice import CLOSE
from fxdraw.analysis.comparison.traces import Activation, Candidate, Summary, Trace

#: Smaller tensors are too easily equal by chance.
_MIN_ELEMENTS = 4
#: The search looks at this many results of a larger and of a smaller mean size, so it stays linear.
_WINDOW = 512
_MAX_LAYOUTS = 2
#: An extreme may move this many times as much as a tensor does as a whole.
_SLACK = 3


def candidates_by_values(model: Trace, reference: Trace) -> Iterator[Candidate]:
    positions: dict[int, list[int]] = defaultdict(list)
    for at, each in enumerate(reference):
        if _can_be_recognized(each):
            positions[each.element_count].append(at)
    groups = {count: _Group(reference, own) for count, own in positions.items()}
    scale = len(reference.activations) / max(len(model.activations), 1)
    for at, each in enumerate(model):
        if each.origin != "input" and _can_be_recognized(each) and each.element_count in groups:
            for other in groups[each.element_count].similar_to(each, at * scale):
                yield Candidate(at, other, "values")


def _can_be_recognized(each: Activation) -> bool:
    return each.signal > 0 and each.element_count >= _MIN_ELEMENTS


def _summary(each: Activation) -> Summary:
    assert each.summary
    return each.summary


def _matrix(rows: object) -> torch.Tensor:
    return torch.tensor(rows, dtype=torch.float64, device="cpu")


class _Group:
    """The reference's results with one number of elements."""

    def __init__(self, reference: Trace, positions: list[int]) -> None:
        self._reference = reference
        self._positions = sorted(positions, key=lambda at: _summary(reference[at]).moments[0])
        members = [reference[at] for at in self._positions]
        summaries = list(map(_summary, members))
        self._sizes = [each.moments[0] for each in summaries]
        self._sketches = _matrix([each.sketch for each in summaries])
        self._moments = _matrix([each.moments for each in summaries])
        shares = _matrix([[each.allowance / _summary(each).norm] for each in members])
        self._tolerances = _SLACK * shares * self._moments.abs().maximum(self._moments[:, 2:3])

    def similar_to(self, own: Activation, expected_position: float) -> list[int]:
        reference, summary = self._reference, _summary(own)
        middle = bisect.bisect(self._sizes, summary.moments[0])
        window = slice(max(middle - _WINDOW, 0), middle + _WINDOW)
        positions = self._positions[window]

        def rank(at: int) -> tuple[bool, bool, float]:
            shape = reference[at].shape
            is_other_layout = _axes(shape) != _axes(own.shape)
            return shape != own.shape, is_other_layout, abs(at - expected_position)

        distances = (self._sketches[window] - _matrix(summary.sketch)).norm(dim=1)
        least, found = float(distances.min()), []
        if least < CLOSE * summary.norm:
            nearest = (distances <= least * (1 + 1e-9)).nonzero().flatten().tolist()
            found.append(min((positions[index] for index in nearest), key=rank))
            if least <= reference[found[0]].allowance and reference[found[0]].shape == own.shape:
                return found
        gaps = (self._moments[window] - _matrix(summary.moments)).abs() / self._tolerances[window]
        worst = gaps.amax(1)
        # Of those within the tolerance, only the ones that are about as near as the nearest.
        is_near = worst <= min(1.0, 2 * float(worst.min()) + 1e-3)
        layouts: dict[object, int] = {}
        for at in sorted((positions[i] for i in is_near.nonzero().flatten().tolist()), key=rank):
            layouts.setdefault((reference[at].shape, _summary(reference[at]).sketch), at)
        return list(dict.fromkeys([*found, *list(layouts.values())[:_MAX_LAYOUTS]]))


def _axes(shape: tuple[int, ...]) -> list[int]:
    return sorted(size for size in shape if size != 1)
