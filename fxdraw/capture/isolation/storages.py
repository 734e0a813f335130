"""The memory behind copied tensors: small storages are copied, and large ones are borrowed.

A borrowed storage is an object of its own that points at the user's memory. Theirs is never
marked or resized, as `torch._lazy_clone` would do.
"""

from __future__ import annotations

import contextlib
import ctypes
import threading
import weakref
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field

import torch
from torch import UntypedStorage

from fxdraw.capture.isolation.spill_file import SpillFile
from fxdraw.capture.torch_private import (
    DisableTorchFunction,
    StorageBase,
    disable_current_modes,
    dispatch_mode_count,
    has_storage,
    pre_dispatch_mode_count,
    storage_address,
)

#: All that fits these limits is copied at once. Parameters are many, and are seldom written to.
_SMALL_PARAMETER = 8 * 2**10
_SMALL_TENSOR = 16 * 2**20
_COPY_BUDGET = 64 * 2**20
#: On other devices, such as MPS, a pointer is an object, and a slice must not add to it.
_WITH_ADDRESSES = ("cpu", "cuda", "xpu")
#: The copy of memory that leaves torch may lie in a file.
_WITH_FILES = ("cpu",)


def storage_of(tensor: torch.Tensor) -> UntypedStorage | None:
    """Return a tensor's storage, or None if it has none, as a sparse one does not."""
    if not has_storage(tensor):
        return None
    with DisableTorchFunction():
        return tensor.untyped_storage()


def storage_id(tensor: torch.Tensor) -> int | None:
    """Return an id that a tensor shares with its views."""
    return int(storage_address(tensor)) if has_storage(tensor) else None


def address_of(storage: UntypedStorage) -> int:
    """Return a storage's address, without the copy that `raw_memory.py` would make."""
    return int(StorageBase.data_ptr(storage))  # type: ignore[attr-defined]


def bytes_of(storage: UntypedStorage) -> memoryview:
    """Return a view of a storage on the CPU, which must outlive it."""
    return memoryview((ctypes.c_char * storage.nbytes()).from_address(address_of(storage)))


def first_byte_to_lend(storage: UntypedStorage, wanted: int) -> int:
    return wanted if storage.device.type in _WITH_ADDRESSES else 0


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Hide fxdraw's own work on tensors from tracers, counters and autograd."""
    is_plain = not (torch.is_grad_enabled() or torch.is_inference_mode_enabled() or _has_modes())
    with DisableTorchFunction():
        if is_plain:
            yield
            return
        with (
            disable_current_modes() if _has_modes() else contextlib.nullcontext(),
            torch.inference_mode(False),
            torch.no_grad(),
        ):
            yield


def _has_modes() -> bool:
    return bool(dispatch_mode_count() or pre_dispatch_mode_count())


def tensor_on(storage: UntypedStorage, like: torch.Tensor, offset: int) -> torch.Tensor:
    tensor = torch.empty(0, dtype=like.dtype, device=storage.device)
    return tensor.set_(storage, offset, like.shape, like.stride())


def _byte_tensor(storage: UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _are_equal(first: UntypedStorage, second: UntypedStorage) -> bool:
    return _byte_tensor(first).equal(_byte_tensor(second))


@dataclass
class _Loan:
    borrowed: UntypedStorage
    #: The id of the user's storage.
    source: int
    #: Replaces `borrowed` from the first write on.
    copy: UntypedStorage | None = None
    #: The copied tensors on it. Their views are not listed.
    tensors: list[torch.Tensor] = field(default_factory=list)


@dataclass
class _Backup:
    tensor: torch.Tensor
    #: A view of the tensor as it was, and what its storage held.
    view: torch.Tensor
    content: UntypedStorage


class Storages:
    """Tracks whether each storage is the sandbox's own, a loan, or the user's.

    Attributes:
        written: The ids of the storages that were borrowed and then had to be copied.
        spill: Holds the large copies that no op asked for.
    """

    def __init__(self, will_write: Set[int] = frozenset()) -> None:
        self.written: set[int] = set()
        self.spill = SpillFile()
        self._will_write = will_write
        self._budget = _COPY_BUDGET
        self._by_original: dict[int, tuple[UntypedStorage, UntypedStorage]] = {}
        self._loans: dict[int, _Loan] = {}
        self._backups: dict[int, _Backup] = {}
        #: The loans whose copy takes an accelerator's memory, only because a pointer was asked for.
        self._returnable: list[_Loan] = []
        # Ids are never dropped. The user's storages outlive the sandbox, so none takes one over.
        self._own: set[int] = set()
        self._is_released = False
        self._lock = threading.RLock()  # the model may have several threads

    def copy_or_loan(self, storage: UntypedStorage, *, is_parameter: bool) -> UntypedStorage:
        """Return the one copy or loan of a storage, so that views stay views of each other."""
        if storage._cdata not in self._by_original:
            made = self.part(storage, 0, storage.nbytes(), is_parameter=is_parameter)
            self._by_original[storage._cdata] = storage, made
        return self._by_original[storage._cdata][1]

    def has_copy_or_loan(self, storage: UntypedStorage) -> bool:
        return storage._cdata in self._by_original

    def ids_of_copies_and_loans(self) -> set[int]:
        return {made._cdata for _, made in self._by_original.values()}

    def part(
        self, storage: UntypedStorage, start: int, end: int, *, is_parameter: bool = False
    ) -> UntypedStorage:
        """Return a new copy or loan of some of a storage's bytes."""
        size = end - start
        if storage.device.type == "meta" or size == 0:
            return self._adopt(UntypedStorage(size, device=storage.device))
        if first_byte_to_lend(storage, start) != start:
            return self._adopt(_byte_tensor(storage)[start:end].clone().untyped_storage())
        borrowed: UntypedStorage = storage[start:end]
        if storage._cdata in self._will_write or self.affords_copy(size, is_parameter=is_parameter):
            return self._adopt(borrowed.clone())
        self._loans[borrowed._cdata] = _Loan(borrowed, storage._cdata)
        return borrowed

    def affords_copy(self, size: int, *, is_parameter: bool = False) -> bool:
        """Return whether this many bytes may be copied at once. If so, they count as copied."""
        if size > min(self._budget, _SMALL_PARAMETER if is_parameter else _SMALL_TENSOR):
            return False
        self._budget -= size
        return True

    def _adopt(self, storage: UntypedStorage) -> UntypedStorage:
        self._own.add(storage._cdata)
        return storage

    def register(self, tensor: torch.Tensor) -> None:
        """Note a tensor that the sandbox made."""
        key = storage_id(tensor)
        if key in self._loans:
            self._loans[key].tensors.append(tensor)
        elif key is not None and key not in self._by_original:
            self._own.add(key)

    def owns(self, tensor: torch.Tensor) -> bool:
        key = storage_id(tensor)
        return key in self._own or key in self._loans

    def is_borrowed(self, storage: UntypedStorage) -> bool:
        return storage._cdata in self._loans

    def prepare_write(self, tensor: torch.Tensor, *, leaves_torch: bool = False) -> bool:
        """Make a write to a tensor harmless, and return whether it is one of the user's own.

        The user's own are those that no copy reached, such as a global that `forward` names.
        They are written to, and put back by `release`.

        Args:
            leaves_torch: No op is about to write, but code that cannot be watched gets the memory.
        """
        storage = storage_of(tensor)
        if storage is None or storage._cdata in self._own or storage.device.type == "meta":
            return False
        if self.is_borrowed(storage):
            self._copy_loan(storage, leaves_torch=leaves_torch)
            self.follow_copy(tensor)
            return False
        with self._lock, unobserved():
            if storage._cdata not in self._backups and not self._is_released:
                content = self._copy(storage, leaves_torch)
                self._backups[storage._cdata] = _Backup(tensor, tensor.data, content)
        return True

    def _copy_loan(self, borrowed: UntypedStorage, *, leaves_torch: bool) -> None:
        loan = self._loans[borrowed._cdata]
        with self._lock, unobserved():
            if loan.copy is None:
                loan.copy = self._adopt(self._copy(borrowed, leaves_torch))
                self.written.add(loan.source)
                _move(loan.tensors, loan.copy)
                if leaves_torch and borrowed.device.type not in _WITH_FILES:
                    self._returnable.append(loan)

    def _copy(self, storage: UntypedStorage, leaves_torch: bool) -> UntypedStorage:
        """Copy a storage, maybe into a file: a model may hand every weight to a kernel."""
        may_lie_in_a_file = leaves_torch and storage.device.type in _WITH_FILES
        if not may_lie_in_a_file or self.affords_copy(storage.nbytes()):
            return storage.clone()  # type: ignore[no-any-return]
        copy = self.spill.copy_of(bytes_of(storage))
        return torch.frombuffer(copy, dtype=torch.uint8).untyped_storage()

    def follow_copy(self, tensor: torch.Tensor) -> None:
        """Move a tensor from a loan to the loan's copy, if it has one."""
        loan = self._loans.get(storage_id(tensor) or 0) if self.written else None
        if loan is not None and loan.copy is not None:
            with unobserved():
                _move([tensor], loan.copy)

    def count_returnable(self) -> int:
        return len(self._returnable)

    def return_to_loans(self, since: int) -> None:
        """Free the copies on accelerators that finished kernels only read.

        Args:
            since: What `count_returnable` gave before those pointers were asked for.
        """
        while len(self._returnable) > since:
            with self._lock, unobserved():
                _return_if_unchanged(self._returnable.pop())

    def keep_writes(self, tensors: Iterable[torch.Tensor]) -> None:
        """Keep the writes to these tensors of the user's, unless they are the model's."""
        for key in map(storage_id, tensors):
            if key not in self._by_original:
                self._backups.pop(key or 0, None)

    def release(self, *, keeps_loans: bool) -> None:
        """Undo writes to the user's own tensors, and let go of their memory.

        Args:
            keeps_loans: Copies may live on, in a cache or in a thread that is still at work.
        """
        with self._lock, unobserved():
            self._is_released = True
            for backup in self._backups.values():
                original = backup.view.untyped_storage()[0 : backup.content.nbytes()]
                if not _are_equal(original, backup.content):  # its memory may be read-only
                    original.copy_(backup.content)
                backup.tensor.data = backup.view
            if not keeps_loans:  # torch's caches may keep a traced copy of the model for long
                for loan in self._loans.values():
                    for tensor in loan.tensors:
                        tensor.data = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
                self._loans.clear()
            for loan in self._loans.values():
                loan.copy, loan.tensors = None, []
            self._returnable.clear()
        self._backups.clear()
        self._by_original.clear()
        self.spill.close()


def _move(tensors: list[torch.Tensor], storage: UntypedStorage) -> None:
    for tensor in tensors:
        tensor.data = tensor_on(storage, tensor, int(tensor.storage_offset()))


def _return_if_unchanged(loan: _Loan) -> None:
    assert loan.copy is not None
    if not _are_equal(loan.copy, loan.borrowed):
        return
    moved = [tensor for tensor in loan.tensors if storage_id(tensor) == loan.copy._cdata]
    copy, loan.copy = weakref.ref(loan.copy), None
    _move(moved, loan.borrowed)
    if (still_used := copy()) is not None:  # by a view, or by another library's array
        loan.copy = still_used
        _move(moved, still_used)
