"""Runs a model and its reference at once, and compares chosen results as they come.

The reference runs only as far as the next comparison needs. So no more is kept than the two have
alive, and the results that the model computes in another order.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import torch

from fxdraw.analysis.comparison.traces import Candidate, Pair
from fxdraw.capture.isolation.sandbox import held_for_two_threads
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.measure.comparison.differences import Tolerance, closest_difference, difference_between
from fxdraw.measure.comparison.lockstep import Lockstep
from fxdraw.measure.comparison.side import VisitResults
from fxdraw.measure.comparison.tracing import TracedSide
from fxdraw.measure.tensor_statistics import dense_values
from fxdraw.measure.visits import VisitFailed

#: The tensors of one step, by their positions in the trace.
_Tensors = dict[int, torch.Tensor]


def compare_side_by_side(
    model: TracedSide,
    reference: TracedSide,
    candidates: Sequence[Candidate],
    tolerance: Tolerance,
    *,
    substitutes_reference: bool = False,
) -> list[Pair]:
    """Compare each candidate's two tensors.

    Args:
        substitutes_reference: Give each of the model's results the reference's values once it is
            compared, so that the next one shows only the noise that it adds itself.
    """
    due: dict[int | None, list[Candidate]] = defaultdict(list)
    for each in candidates:
        due[each.model].append(each)
    pairs: list[Pair] = []

    def compare(step: VisitResults, tensor: torch.Tensor, each: Candidate) -> None:
        expected = held.take(each.reference)
        if expected is None:
            return
        measure = difference_between if each.is_by_graph else closest_difference
        with unobserved():
            allowance = reference.trace[each.reference].allowance
            difference = measure(expected, tensor, allowance, tolerance)
            values = dense_values(expected) if substitutes_reference else None
        if values is not None:
            step.overwrite(tensor, values.to(tensor.device))
        if difference:
            pairs.append(Pair(each.model, each.reference, each.basis, difference))

    def take(step: VisitResults) -> None:
        for address, tensor in step.tensors.items():
            for each in due.get(model.positions.get(address), ()):
                # A subclass may lack any op, and an expanded tensor takes no write.
                with contextlib.suppress(RuntimeError, TypeError):
                    compare(step, tensor, each)

    with held_for_two_threads() as as_second_thread:

        def run_reference(hand_over: Callable[[_Tensors], None]) -> None:
            with as_second_thread(), contextlib.suppress(VisitFailed):
                reference.side.stream(lambda step: hand_over(_by_position(step, reference)))

        with Lockstep(run_reference) as steps, contextlib.suppress(VisitFailed):
            held = _HeldResults(steps, Counter(each.reference for each in candidates))
            # Both patch torch while they run, so the reference starts first and ends last.
            calls = (at for at, each in enumerate(reference.trace) if each.origin != "input")
            held.advance_to(next(calls, 0))
            model.side.stream(take)
    return pairs


def _by_position(step: VisitResults, side: TracedSide) -> _Tensors:
    return {side.positions[a]: each for a, each in step.tensors.items() if a in side.positions}


class _HeldResults:
    """Runs the reference on demand, and keeps the results that are needed later."""

    def __init__(self, steps: Iterator[_Tensors], needs: Counter[int]) -> None:
        self._steps, self._needs = steps, needs
        self._held: _Tensors = {}
        #: The results that are not copies, since nothing has run after them.
        self._latest: list[int] = []
        self._position: float = -1

    def take(self, position: int) -> torch.Tensor | None:
        """Return a result, or None if the reference has skipped it this time."""
        self.advance_to(position)
        self._needs[position] -= 1
        return self._held.get(position) if self._needs[position] else self._held.pop(position, None)

    def advance_to(self, position: int) -> None:
        while self._position < position:
            with unobserved():  # the next op may overwrite them
                self._held |= {
                    at: self._held[at].clone() for at in self._latest if at in self._held
                }
            tensors = next(self._steps, None)
            if tensors is None:
                self._position, self._latest = float("inf"), []
                return
            self._position = max(self._position, *tensors, -1)
            self._latest = [at for at in tensors if self._needs[at]]
            self._held |= {at: tensors[at] for at in self._latest}
