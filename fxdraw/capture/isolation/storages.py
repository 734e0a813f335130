"""The memory behind copied tensors: small storages are copied, and large ones are borrowed.

A borrowed storage is an object of its own that points at the user's memory. Theirs is never
marked or resized, as `torch._lazy_clone` would do.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

import torch
from torch import UntypedStorage
from torch.utils._python_dispatch import _disable_current_modes

#: A copy is safe even from writes that no op makes, as through NumPy. So all that fits these
#: limits is copied at once. Parameters are many, and are seldom written to.
_SMALL_PARAMETER = 8 * 2**10
_SMALL_TENSOR = 16 * 2**20
_COPY_BUDGET = 64 * 2**20


def storage_of(tensor: torch.Tensor) -> UntypedStorage | None:
    """None for tensors without one block of memory, such as sparse ones."""
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def storage_id(tensor: torch.Tensor) -> int | None:
    """Equal for tensors that are views of each other."""
    storage = storage_of(tensor)
    return None if storage is None else storage._cdata


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """For fxdraw's own work on tensors, which no tracer, counter or autograd may record."""
    with (
        _disable_current_modes() if _has_modes() else contextlib.nullcontext(),
        torch._C.DisableTorchFunction(),
        torch.inference_mode(False),
        torch.no_grad(),
    ):
        yield


def _has_modes() -> bool:
    return bool(
        torch._C._len_torch_dispatch_stack() or torch._ops._len_torch_dispatch_stack_pre_dispatch()
    )


def tensor_on(storage: UntypedStorage, like: torch.Tensor, offset: int) -> torch.Tensor:
    """A plain tensor with the dtype, shape and strides of `like`."""
    tensor = torch.empty(0, dtype=like.dtype, device=storage.device)
    return tensor.set_(storage, offset, like.shape, like.stride())


@dataclass
class _Loan:
    borrowed: UntypedStorage
    #: The id of the storage that it was borrowed from.
    source: int
    #: What took its place at the first write.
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
    """Knows of every storage whether it is the sandbox's own, borrowed, or the user's.

    Attributes:
        written: The ids of the storages that were borrowed and then had to be copied.
    """

    def __init__(self, will_write: Set[int] = frozenset()) -> None:
        self.written: set[int] = set()
        self._will_write = will_write
        self._budget = _COPY_BUDGET
        self._stand_ins: dict[int, tuple[UntypedStorage, UntypedStorage]] = {}
        self._loans: dict[int, _Loan] = {}
        self._backups: dict[int, _Backup] = {}
        # Ids are never dropped. The user's storages outlive the sandbox, so none takes one over.
        self._own: set[int] = set()

    def stand_in(self, storage: UntypedStorage, *, is_parameter: bool) -> UntypedStorage:
        """The one copy or loan of a storage, so that views stay views of each other."""
        if storage._cdata not in self._stand_ins:
            made = self.part(storage, 0, storage.nbytes(), is_parameter=is_parameter)
            self._stand_ins[storage._cdata] = storage, made
        return self._stand_ins[storage._cdata][1]

    def part(
        self, storage: UntypedStorage, start: int, end: int, *, is_parameter: bool = False
    ) -> UntypedStorage:
        """A new copy or loan of some of a storage's bytes."""
        size = end - start
        if storage.device.type == "meta" or size == 0:
            return self._adopt(UntypedStorage(size, device=storage.device))
        borrowed: UntypedStorage = storage[start:end]
        if storage._cdata in self._will_write:
            return self._adopt(borrowed.clone())
        if self.affords_copy(size, is_parameter=is_parameter):
            return self._adopt(borrowed.clone())
        self._loans[borrowed._cdata] = _Loan(borrowed, storage._cdata)
        return borrowed

    def affords_copy(self, size: int, *, is_parameter: bool = False) -> bool:
        """Whether this many bytes may be copied at once. If so, they count as copied."""
        if size > min(self._budget, _SMALL_PARAMETER if is_parameter else _SMALL_TENSOR):
            return False
        self._budget -= size
        return True

    def _adopt(self, storage: UntypedStorage) -> UntypedStorage:
        self._own.add(storage._cdata)
        return storage

    def register(self, tensor: torch.Tensor) -> None:
        """Note a tensor that was made within the sandbox."""
        key = storage_id(tensor)
        if key in self._loans:
            self._loans[key].tensors.append(tensor)
        elif key is not None:
            self._own.add(key)

    def owns(self, tensor: torch.Tensor) -> bool:
        key = storage_id(tensor)
        return key in self._own or key in self._loans

    def prepare_write(self, tensor: torch.Tensor) -> bool:
        """Make a write to `tensor` harmless. Returns whether it is one of the user's own.

        The user's own are those that no copy reached, such as a global that `forward` names.
        They are written to, and put back by `release`.
        """
        storage = storage_of(tensor)
        if storage is None or storage._cdata in self._own or storage.device.type == "meta":
            return False
        with unobserved():
            loan = self._loans.get(storage._cdata)
            if loan is None and storage._cdata not in self._backups:
                self._backups[storage._cdata] = _Backup(tensor, tensor.data, storage.clone())
            elif loan is not None and loan.copy is None:
                loan.copy = self._adopt(storage.clone())
                self.written.add(loan.source)
                for each in loan.tensors:
                    self.follow_copy(each)
        return loan is None

    def follow_copy(self, tensor: torch.Tensor) -> None:
        """Move a tensor off a loan that was copied. Each op asks this of its operands."""
        loan = self._loans.get(storage_id(tensor) or 0) if self.written else None
        if loan is not None and loan.copy is not None:
            with unobserved():
                tensor.data = tensor_on(loan.copy, tensor, int(tensor.storage_offset()))

    def release(self) -> None:
        """Undo writes to the user's own tensors, and let go of their memory."""
        with unobserved():
            for backup in self._backups.values():
                storage = backup.view.untyped_storage()
                storage[0 : backup.content.nbytes()].copy_(backup.content)
                backup.tensor.data = backup.view
            # torch's caches may keep a copy of the model for long.
            for loan in self._loans.values():
                for tensor in loan.tensors:
                    tensor.data = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        self._backups.clear()
        self._loans.clear()
        self._stand_ins.clear()
