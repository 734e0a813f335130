"""Writes that no op makes: those of a kernel that takes pointers, and those to a NumPy array.

They show as a change in the checksum of memory that has left torch.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import UntypedStorage

from fxdraw.capture.isolation.storages import bytes_of, storage_of, unobserved
from fxdraw.capture.run.builder import GraphBuilder
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.python_edges import Exits, PythonEdges, Sources
from fxdraw.graph.model import Stack
from fxdraw.graph.scopes import Scopes

#: What these make is there to be filled.
_MAKE_EMPTY, _MAKE_ZEROS = ("empty", "new_empty"), ("zeros", "new_zeros")


@dataclass
class UnseenWrite:
    """A change that a kernel or NumPy has made to tensors."""

    #: "kernel" or "write".
    name: str
    written: list[torch.Tensor]
    read: list[torch.Tensor]
    sources: Sources
    place: tuple[Scopes, Stack]


@dataclass
class _Array:
    """Memory that both a tensor and an array have."""

    checksum: int
    #: The exits through which the array left torch.
    exits: list[Exits]


@dataclass
class _Pointer:
    """A tensor whose address was taken, and that no kernel has been seen to use since."""

    tensor: torch.Tensor
    checksum: int
    #: How many modules were running.
    depth: int


@dataclass
class _PendingKernel:
    """The pointers that a kernel is about to get."""

    pointers: dict[int, _Pointer] = field(default_factory=dict)
    #: Where the last of them was taken.
    place: tuple[Scopes, Stack] = ((), ())


class SharedMemory:
    def __init__(self, builder: GraphBuilder, call_stack: CallStack, edges: PythonEdges) -> None:
        self._builder, self._call_stack, self._edges = builder, call_stack, edges
        self._arrays: weakref.WeakKeyDictionary[UntypedStorage, _Array] = (
            weakref.WeakKeyDictionary()
        )
        self._launch = _PendingKernel()
        self._was_filled: set[str | None] = set()

    @property
    def is_idle(self) -> bool:
        return not self._arrays and not self._launch.pointers

    def note_array(self, tensor: torch.Tensor, exits: list[Exits]) -> None:
        """Note that an array has a tensor's memory, so that a write to either changes both."""
        if (storage := _memory_of(tensor)) is not None:
            self._arrays[storage] = _Array(checksum_of(tensor), exits)

    def note_pointer(self, tensor: torch.Tensor) -> Iterator[UnseenWrite]:
        """Note that a tensor's address was taken, and yield the kernel that ran before, if any."""
        if _memory_of(tensor) is None:
            return
        place = self._call_stack.here()
        has_moved = place[1] is not self._launch.place[1]
        is_again = id(tensor) in self._launch.pointers
        if has_moved or is_again:
            has_run = has_moved and is_again and self._is_blank(tensor, [])
            yield from self._finished_kernel(self._builder.is_computed, has_run=has_run)
        depth = len(self._call_stack.levels)
        self._launch.pointers[id(tensor)] = _Pointer(tensor, checksum_of(tensor), depth)
        self._launch.place = place

    def before_reading(
        self, tensors: list[torch.Tensor], *, reads_values: bool
    ) -> Iterator[UnseenWrite]:
        """Yield the writes that these tensors have got since torch last used them.

        Args:
            reads_values: False for a call that only takes a view or a shape.
        """
        storages = {storage: t for t in tensors if (storage := _memory_of(t)) is not None}
        if self._launch.pointers:
            read = [each.tensor for each in self._launch.pointers.values()]
            read = [tensor for tensor in read if storage_of(tensor) in storages]
            # No one reads a blank before its kernel has run, though that may have written zeros.
            has_run = reads_values and any(self._is_blank(tensor, []) for tensor in read)
            yield from self._finished_kernel(lambda t: storage_of(t) in storages, has_run=has_run)
        for storage, tensor in storages.items():
            array = self._arrays.get(storage)
            if array and array.checksum != (checksum := checksum_of(tensor)):
                array.checksum, arrays = checksum, self._edges.arrays
                sources: Sources = {}
                if arrays.every:
                    sources[self._edges.merge_into_one_node(arrays, is_summed=True)] = False
                yield UnseenWrite("write", [tensor], [], sources, self._call_stack.here())

    def after_writing(self, tensors: list[torch.Tensor], writer: str) -> None:
        """Note a node that may have changed tensors, and with them their arrays."""
        storages = {storage: t for t in tensors if (storage := _memory_of(t)) is not None}
        for storage, tensor in storages.items():
            array = self._arrays.get(storage)
            if array and array.checksum != (checksum := checksum_of(tensor)):
                array.checksum = checksum
                for exits in array.exits:
                    exits.latest.append(writer)
                    exits.every.append(writer)
        for pointer in self._launch.pointers.values():
            if storage_of(pointer.tensor) in storages:
                pointer.checksum = checksum_of(pointer.tensor)

    def at_end_of_call(self) -> Iterator[UnseenWrite]:
        """Yield the last kernel of the module that is about to return, and forget its pointers."""
        depth, pointers = len(self._call_stack.levels), self._launch.pointers
        if any(each.depth >= depth for each in pointers.values()):
            yield from self._finished_kernel(lambda _: True, has_run=True)
            for key in [key for key, each in pointers.items() if each.depth >= depth]:
                del pointers[key]

    def written_by_kernel(
        self, tensors: list[torch.Tensor], before: list[int]
    ) -> list[torch.Tensor]:
        """List the tensors that a kernel changed, and the blank ones, which it must have filled."""
        changed = [t for t, checksum in zip(tensors, before) if checksum_of(t) != checksum]
        written = [
            t for t in tensors if any(t is each for each in changed) or self._is_blank(t, changed)
        ]
        self._was_filled.update(map(self._builder.origin, written))
        return written

    def _is_blank(self, tensor: torch.Tensor, changed: list[torch.Tensor]) -> bool:
        """Return whether a tensor is fresh from `empty` or `zeros`, and waits to be filled."""
        name = self._builder.origin(tensor)
        maker = self._builder.nodes[name].target.rpartition(".")[2] if name else ""
        kinds = _MAKE_EMPTY if changed else _MAKE_EMPTY + _MAKE_ZEROS  # zeros may also be read
        return maker.startswith(kinds) and name not in self._was_filled

    def _finished_kernel(
        self, is_of_interest: Callable[[torch.Tensor], bool], *, has_run: bool = False
    ) -> Iterator[UnseenWrite]:
        """Yield the pending kernel, if a tensor of interest shows that it has run."""
        pointers = list(self._launch.pointers.values())
        looked_at = [each for each in pointers if is_of_interest(each.tensor)]
        if not has_run and all(checksum_of(each.tensor) == each.checksum for each in looked_at):
            return
        tensors = [each.tensor for each in pointers]
        if written := self.written_by_kernel(tensors, [each.checksum for each in pointers]):
            read = [t for t in tensors if not any(t is each for each in written)]
            self._launch.pointers.clear()
            yield UnseenWrite("kernel", written, read, {}, self._launch.place)


def checksum_of(tensor: torch.Tensor) -> int:
    """Return a checksum of a tensor's whole storage, or 0 if it has no plain memory."""
    storage = _memory_of(tensor)
    if storage is None:
        return 0
    with unobserved():
        on_cpu = storage.cpu()
        return zlib.crc32(bytes_of(on_cpu))


def _memory_of(tensor: torch.Tensor) -> UntypedStorage | None:
    is_plain = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    storage = storage_of(tensor) if is_plain else None
    return storage if storage and storage.device.type != "meta" else None
