"""The probe that notes when the memory of each result is taken, and when it is freed."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fxdraw.analysis.memory import Allocation, Event, Timeline, Use
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.containers import tensor_leaves, tensors_in
from fxdraw.capture.isolation.storages import storage_of, unobserved
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.capture.torch_private import has_storage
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

    def __init__(self, found: Measurements) -> None:
        self._found, self._timeline = found, found.memory
        #: Each storage that was seen. One that is not counted, as an input's, has None.
        self._known: weakref.WeakKeyDictionary[torch.UntypedStorage, Allocation | None] = (
            weakref.WeakKeyDictionary()
        )
        self._events_before = 0
        self._use: Use = "temporary"

    def see_weights(self, weights: list[torch.Tensor]) -> None:
        self._found.weight_bytes = bytes_of(weights)

    def before(self, visit: Visit) -> None:
        self._events_before = len(self._timeline.events)

    def within_layer(self, visit: Visit) -> contextlib.AbstractContextManager[Any]:
        return _WithinLayer(self, visit.key)

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        tensors = tensors_in(*results.values())
        if visit.kind == "source":
            self._leave_out(tensors)
        elif visit.computes:
            is_new = any(storage not in self._known for storage in storages_behind(tensors))
            if is_new or len(self._timeline.events) == self._events_before:
                self.note(visit.key, visit.operands, tensors)

    def note(self, key: str, operands: list[torch.Tensor], results: list[torch.Tensor]) -> None:
        """Add an event with the results' new memory. An operand's memory is never new."""
        if not results:
            return
        self._leave_out(operands)
        size = sum(
            self._add(each).size for each in storages_behind(results) if each not in self._known
        )
        self._timeline.events.append(Event(key, (size, results[0].numel())))

    def _leave_out(self, tensors: list[torch.Tensor]) -> None:
        for storage in storages_behind(tensors):
            self._known.setdefault(storage, None)

    def _add(self, storage: torch.UntypedStorage) -> Allocation:
        timeline = self._timeline
        allocation = Allocation(storage.nbytes(), len(timeline.events), use=self._use)
        self._known[storage] = allocation
        timeline.allocations.append(allocation)
        weakref.finalize(storage, _note_freed, timeline, allocation).atexit = False
        return allocation


def bytes_of(tensors: Iterable[torch.Tensor]) -> int:
    """Count the memory behind some tensors, and shared memory once."""
    sized = (tensor for tensor in tensors if not torch.nn.parameter.is_lazy(tensor))
    return sum(storage.nbytes() for storage in set(storages_behind(sized)))


def _note_freed(timeline: Timeline, allocation: Allocation) -> None:
    allocation.freed = len(timeline.events)


def storages_behind(tensors: Iterable[torch.Tensor]) -> Iterator[torch.UntypedStorage]:
    for tensor in tensors:
        if type(tensor) is torch.Tensor and tensor.layout is torch.strided and has_storage(tensor):
            yield tensor.untyped_storage()
        elif inner := inner_tensors(tensor):
            yield from storages_behind(inner.values())
        elif tensor.layout in _SPARSE_PARTS:
            with unobserved():
                parts = [getattr(tensor, name)() for name in _SPARSE_PARTS[tensor.layout]]
            yield from storages_behind(parts)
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
