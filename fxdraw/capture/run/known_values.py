"""The values of meta tensors, as far as they follow from real inputs and constants.

Masks, positions and sizes are computed on the CPU beside the meta tensors that stand for them, so
that a model which asks for one gets the true answer. What depends on a weight has a stand-in.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.capture.isolation.storages import tensor_on

#: Larger tensors are not worth computing twice.
MAX_ELEMENTS = 2**21


@dataclass
class _KnownStorage:
    storage: torch.UntypedStorage
    #: Whether a stand-in went into it.
    is_assumed: bool


class KnownValues:
    """Keeps the values by storage, so that views need no care.

    Args:
        stand_in: What every element of an unknown tensor is taken to be.
    """

    def __init__(self, stand_in: int) -> None:
        self._stand_in = stand_in
        self._contents: weakref.WeakKeyDictionary[Any, _KnownStorage] = weakref.WeakKeyDictionary()

    def has(self, tensor: torch.Tensor) -> bool:
        return not tensor.is_meta or self._content(tensor) is not None

    def is_assumed(self, tensor: torch.Tensor) -> bool:
        content = self._content(tensor)
        return content.is_assumed if content else tensor.is_meta

    def real(self, tensor: torch.Tensor) -> torch.Tensor:
        """Return a meta tensor's known values, which a write changes, or an expanded stand-in."""
        if not tensor.is_meta:
            return tensor
        if content := self._content(tensor):
            return tensor_on(content.storage, tensor, int(tensor.storage_offset()))
        return torch.full((), self._stand_in, dtype=tensor.dtype, device="cpu").expand(tensor.shape)

    def learn(self, tensor: torch.Tensor, value: torch.Tensor, *, is_assumed: bool) -> None:
        storage = tensor.untyped_storage()
        is_whole = storage.nbytes() == tensor.numel() * tensor.element_size()
        if is_whole and tensor.numel() <= MAX_ELEMENTS and value.shape == tensor.shape:
            self._contents[storage] = _KnownStorage(
                torch.UntypedStorage(storage.nbytes()), is_assumed
            )
            self.real(tensor).copy_(value.detach())

    def on_meta(self, value: torch.Tensor, *, is_assumed: bool = False) -> torch.Tensor:
        if value.is_meta:
            return value
        tensor = torch.empty_like(value, device="meta")
        self.learn(tensor, value, is_assumed=is_assumed)
        return tensor

    def note_write(self, tensor: torch.Tensor, *, is_assumed: bool) -> None:
        if content := self._content(tensor):
            content.is_assumed |= is_assumed

    def forget(self, tensor: torch.Tensor) -> None:
        if self._content(tensor):
            del self._contents[tensor.untyped_storage()]

    def _content(self, tensor: torch.Tensor) -> _KnownStorage | None:
        is_plain = tensor.is_meta and tensor.layout == torch.strided
        return self._contents.get(tensor.untyped_storage()) if is_plain else None


def is_discrete(tensor: torch.Tensor) -> bool:
    """Return whether a tensor may be an index or a mask. An empty one is scratch space."""
    return not (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel() > 0
