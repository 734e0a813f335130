"""Letting autograd work as in an ordinary call, without keeping a large model's activations."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import torch

from fxdraw.capture.isolation.storages import Storages, storage_of, unobserved
from fxdraw.capture.isolation.threads import patched_for_this_thread
from fxdraw.capture.torch_private import autograd_engine, swap_tensor_impl

#: Up to this many bytes, a model that takes gradients within `forward` needs no second run.
_BUDGET = 16 * 2**20


class SavedTensors:
    """Holds what autograd saves, and drops it all once that is more than a small budget.

    Attributes:
        were_missed: The model asked for a gradient after that, which raised.
    """

    def __init__(self, storages: Storages, *, keeps_all: bool) -> None:
        self.were_missed, self.keeps_all = False, keeps_all
        self._storages = storages
        self._tensors: list[torch.Tensor] = []
        self._room = _BUDGET

    @property
    def are_whole(self) -> bool:
        return self._room >= 0

    @contextlib.contextmanager
    def limited(self) -> Iterator[None]:
        """Collect what autograd saves in this thread."""
        if self.keeps_all or not autograd_engine._saved_tensors_hooks_is_enabled():  # type: ignore[attr-defined]
            yield
            return
        disable = autograd_engine._saved_tensors_hooks_disable

        def give_way(*args: Any) -> None:
            hooks.close()  # torch.func.grad refuses to run under such hooks
            disable(*args)

        with (
            contextlib.ExitStack() as hooks,
            patched_for_this_thread(autograd_engine, "_saved_tensors_hooks_disable", give_way),
        ):
            hooks.enter_context(torch.autograd.graph.saved_tensors_hooks(self._pack, self._unpack))
            yield

    def drop(self) -> None:
        self._room = -1
        self._tensors.clear()

    def _pack(self, tensor: torch.Tensor) -> int:
        """Keep a tensor and return its number. A result that held itself could never be freed."""
        if self._room < 0:
            return 0
        storage = storage_of(tensor)
        if storage is not None and storage.device.type != "meta":
            self._room -= 0 if self._storages.is_borrowed(storage) else storage.nbytes()
        self._tensors.append(tensor)
        if self._room < 0:
            self.drop()
        return len(self._tensors) - 1

    def _unpack(self, number: int) -> torch.Tensor:
        if not self.are_whole:
            self.miss()
        return self._tensors[number]

    def miss(self) -> NoReturn:
        """End the run, so that it starts again with all that a backward pass needs."""
        self.were_missed = True
        raise RuntimeError("fxdraw has dropped the activations that this gradient needs.")


class UsersGradients:
    """Keeps a backward pass out of the weights that no copy reached, such as a global module's."""

    def __init__(self, storages: Storages) -> None:
        self._storages = storages
        self._before: dict[torch.Tensor, torch.Tensor | None] = {}

    def set_aside(self, weights: Iterable[torch.Tensor]) -> None:
        with unobserved():
            for weight in weights:
                is_users = storage_of(weight) is not None and not self._storages.owns(weight)
                if is_users and weight.is_leaf and weight not in self._before:
                    self._before[weight] = gradient = weight.grad
                    weight.grad = None if gradient is None else gradient.clone()

    def put_back(self) -> None:
        with unobserved():
            for weight, gradient in self._before.items():
                weight.grad = gradient


def need_gradients_as(originals: Iterable[torch.Tensor], copies: Iterable[torch.Tensor]) -> None:
    """Make the copies of inputs need gradients as their originals do, without their history."""
    for original, copy in zip(originals, copies):
        if original.requires_grad and not copy.requires_grad:
            if original.is_leaf:
                copy.requires_grad_()
            else:
                with torch.inference_mode(False), torch.enable_grad():
                    _NewHistory.apply(copy, torch.empty(0, requires_grad=True))


class _NewHistory(torch.autograd.Function):
    """Makes a tensor a non-leaf, since the model may not change a leaf in place."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, *_: Any) -> tuple[None, None]:
        return None, None


def cut_history(results: Iterable[torch.Tensor]) -> None:
    """Detach the results that live on, as in a cache, so that no gradient reaches the copy."""
    for tensor in results:
        if tensor.grad_fn is not None:
            with contextlib.suppress(RuntimeError):  # C++ code holds it
                if tensor._is_view():
                    swap_tensor_impl(tensor, tensor.detach())
                else:
                    tensor.detach_()
