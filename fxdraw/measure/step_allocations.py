"""The probe that follows the memory of a training step op by op, with the use of each part."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.optim import Optimizer

from fxdraw.analysis.memory import Allocation, Use
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.containers import tensor_leaves, tensors_in
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.capture.run.backward import BackwardPass
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.optimizers import CLOSURE
from fxdraw.capture.torch_private import DisableTorchFunction
from fxdraw.measure.allocations import AllocationProbe, storages_behind
from fxdraw.measure.visits import Visit


class StepAllocationProbe(AllocationProbe):
    """Sees the results of all ops, since autograd saves some that no function returns."""

    #: Known from the first backward pass on.
    _calls: CallStack

    def __init__(self, found: Measurements) -> None:
        super().__init__(found)
        self._phase: Use = "saved"
        self._stepped: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        #: The gradients from before the run that are still there, each with its weight.
        self._old_gradients: list[tuple[torch.Tensor, weakref.ref[Any], list[Allocation]]] = []

    def see_weights(self, weights: list[torch.Tensor]) -> None:
        super().see_weights(weights)
        for weight in () if self._timeline.events else weights:
            if weight.is_leaf and weight.grad is not None:
                given = self._add_given([weight.grad], "gradients")
                self._old_gradients.append((weight, weakref.ref(weight.grad), given))

    def before(self, visit: Visit) -> None:
        super().before(visit)
        self._use = self._phase
        # As torch's MemTracker has it, what a module recomputes is saved, and the rest temporary.
        if self._phase == "temporary" and (visit.kind == "layer" or self._calls.is_in_a_module):
            self._use = "saved"
        # One stands for all, since `zero_grad` drops them together.
        if self._old_gradients and self._old_gradients[0][0].grad is None:
            self._free_old_gradients()

    def within_layer(self, visit: Visit) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def see_op(self, visit: Visit, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        operands = visit.operands if visit.is_one_op else tensors_in(*args, *kwargs.values())
        self.note(visit.key, operands, tensors_in(result))

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        if not visit.is_one_op:
            super().after(visit, results)

    @contextlib.contextmanager
    def in_phase(self, phase: object) -> Iterator[None]:
        before = self._phase
        with contextlib.ExitStack() as hooks:
            with unobserved():
                self._free_old_gradients()
                if isinstance(phase, BackwardPass):
                    self._begin_backward(phase, hooks)
                elif phase is CLOSURE:
                    self._phase = "saved"
                elif isinstance(phase, Optimizer):
                    if phase not in self._stepped:
                        self._add_given(_state_of(phase), "optimizer")
                    self._stepped.add(phase)
                    self._phase = "optimizer"
                    hooks.callback(self._note_state, phase)
            try:
                yield
            finally:
                self._phase = before

    def _begin_backward(self, phase: BackwardPass, hooks: contextlib.ExitStack) -> None:
        self._phase, self._calls = "temporary", phase.call_stack
        self._timeline.backward_starts.append(len(self._timeline.events))
        for weight in phase.weights.values():
            hooks.enter_context(weight.register_hook(self._note_gradient))
            hooks.enter_context(weight.register_post_accumulate_grad_hook(self._note_kept))

    def _note_kept(self, weight: torch.Tensor) -> None:
        with DisableTorchFunction():
            self._note_gradient(weight.grad)

    def _note_gradient(self, gradient: torch.Tensor | None) -> None:
        for allocation in self._allocations_of(tensors_in(gradient)):
            if allocation.gradient_from is None:
                allocation.gradient_from = len(self._timeline.events)

    def _note_state(self, optimizer: Optimizer) -> None:
        for allocation in self._allocations_of(_state_of(optimizer)):
            allocation.is_state = True

    def _allocations_of(self, tensors: Iterable[torch.Tensor]) -> list[Allocation]:
        with DisableTorchFunction():
            return list(filter(None, map(self._known.get, storages_behind(tensors))))

    def _add_given(self, tensors: list[torch.Tensor], use: Use) -> list[Allocation]:
        """Count memory from before the run. A write moves it to a copy, which frees nothing."""
        added = []
        for storage in storages_behind(tensors):
            if self._known.get(storage) is None:
                added.append(Allocation(storage.nbytes(), 0, use=use, is_given=True))
                self._known[storage] = added[-1]
        self._timeline.allocations += added
        return added

    def _free_old_gradients(self) -> None:
        kept = []
        for weight, gradient, allocations in self._old_gradients:
            if weight.grad is not None and weight.grad is gradient():
                kept.append((weight, gradient, allocations))
            else:
                for allocation in allocations:
                    allocation.freed = len(self._timeline.events)
        self._old_gradients = kept


def _state_of(optimizer: Optimizer) -> list[torch.Tensor]:
    return tensor_leaves(list(optimizer.state.values()))
