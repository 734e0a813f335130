"""The probe that notes when the memory of each result is taken, and when it is freed."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fxdraw.analysis.memory import Allocation, Event, Timeline
from fxdraw.capture.containers import tensor_leaves
from fxdraw.capture.isolation.storages import storage_of, unobserved
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.measure.visits import Probe, Visit

#: A sparse tensor has no storage of its own. These methods give the tensors that have.
_SPARSE_PARTS = {
    torch.sparse_coo: ("_indices", "_values"),
    torch.sparse_csr: ("crow_indices", "col_indices", "values"),
    torch.sparse_bsr: ("crow_indices", "col_indices", "values"),
    torch.sparse_csc: ("ccol_indices", "row_indices", "values"),
    torch.sparse_bsc: ("ccol_indices", "row_indices", "values"),
}


class AllocationProbe(Probe):
    """Follows the results of torch's functions, within layers too.

    What a kernel needs for itself differs between devices, and does not count.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._known: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._events_before = 0

    def before(self, visit: Visit) -> None:
        self._events_before = len(self._timeline.events)

    def during(self, visit: Visit) -> contextlib.AbstractContextManager[Any]:
        return _WithinLayer(self, visit.key) if visit.kind == "layer" else super().during(visit)

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        tensors = tensor_leaves(list(results.values()))
        if visit.kind == "source":
            self._known.update(_storages(tensors))
        elif visit.computes:
            is_new = any(storage not in self._known for storage in _storages(tensors))
            if is_new or len(self._timeline.events) == self._events_before:
                self.note(visit.key, visit.operands(), tensors)

    def note(self, key: str, operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
        """Add an event with the results' new memory. An operand's memory is never new."""
        if not results:
            return
        self._known.update(_storages(operands))
        timeline, size = self._timeline, 0
        for storage in _storages(results):
            if storage not in self._known:
                self._known.add(storage)
                timeline.allocations.append(Allocation(storage.nbytes(), len(timeline.events)))
                weakref.finalize(storage, _note_freed, timeline, timeline.allocations[-1])
                size += storage.nbytes()
        timeline.events.append(Event(key, (size, results[0].numel())))


def _note_freed(timeline: Timeline, allocation: Allocation) -> None:
    allocation.freed = len(timeline.events)


def _storages(tensors: Iterable[torch.Tensor]) -> Iterator[torch.UntypedStorage]:
    for tensor in tensors:
        if inner := inner_tensors(tensor):
            yield from _storages(inner.values())
        elif tensor.layout in _SPARSE_PARTS:
            with unobserved():
                parts = [getattr(tensor, name)() for name in _SPARSE_PARTS[tensor.layout]]
            yield from _storages(parts)
        elif (storage := storage_of(tensor)) is not None:
            yield storage


class _WithinLayer(TorchFunctionMode):
    def __init__(self, probe: AllocationProbe, key: str) -> None:
        super().__init__()
        self._probe, self._key = probe, key

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        value = function(*args, **(kwargs or {}))
        if results := tensor_leaves(value):
            with unobserved():
                self._probe.note(self._key, tensor_leaves((args, kwargs)), results)
        return value
