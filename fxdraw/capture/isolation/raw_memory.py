"""Protecting the user's memory from code that could write to it without an op.

Such code gets an array, a DLPack capsule or a pointer. The methods that give those are replaced
in all threads, and within custom ops too, where no mode is on.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
from torch import UntypedStorage

from fxdraw.capture.isolation.attributes import is_torch_or_python
from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.storages import Storages, address_of, storage_of, unobserved
from fxdraw.capture.isolation.threads import ModelThreads
from fxdraw.capture.user_code import running_expression

_NO_DISPATCH = torch.Tensor.__torch_dispatch__
_PASS_THE_CALL_ON = (
    "data_ptr",
    "_data_ptr",
    "protected",
    "address",
    "__torch_function__",
    "handle_torch_function",
)


@contextlib.contextmanager
def raw_memory_protected(storages: Storages, threads: ModelThreads) -> Iterator[None]:
    def protecting(name: str) -> Callable[..., Any]:
        method = getattr(torch.Tensor, name)

        @functools.wraps(method)
        def protected(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            if name != "data_ptr" or not only_compares_addresses(sys._getframe(1)):
                protect_memory(tensor, storages, threads)
            storages.follow_copy(tensor)
            return method(tensor, *args, **kwargs)

        return protected

    def address(storage: UntypedStorage) -> int:
        is_ours = threads.is_inside or storages.is_borrowed(storage)
        if (
            is_ours
            and storage.device.type != "meta"
            and not only_compares_addresses(sys._getframe(1))
        ):
            with unobserved():
                tensor = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
                protect_memory(tensor, storages, threads)
                return address_of(tensor.untyped_storage())
        return outer_address(storage)

    outer_address = UntypedStorage.data_ptr
    with contextlib.ExitStack() as stack:
        for name in "numpy", "__dlpack__", "data_ptr":
            stack.enter_context(patched(torch.Tensor, name, protecting(name)))
        stack.enter_context(patched(UntypedStorage, "data_ptr", address))
        yield


def protect_memory(tensor: torch.Tensor, storages: Storages, threads: ModelThreads) -> None:
    """Make later writes to a tensor's memory harmless, unless it is another thread's."""
    storage = storage_of(tensor) if type(tensor).__torch_dispatch__ is _NO_DISPATCH else None
    if storage is not None and (threads.is_inside or storages.is_borrowed(storage)):
        storages.prepare_write(tensor, leaves_torch=True)


def only_compares_addresses(frame: FrameType | None) -> bool:
    """Return whether the caller of `data_ptr` hands the address to no kernel.

    That holds for torch and fxdraw, and for an expression that tests it or uses it as a key.
    """
    while frame and frame.f_code.co_name in _PASS_THE_CALL_ON:
        frame = frame.f_back
    if frame is None or frame.f_code.co_name == "__cuda_array_interface__":
        return False
    home = str(frame.f_globals.get("__name__"))
    if is_torch_or_python(home) or home.startswith("fxdraw."):
        return True
    call = running_expression(frame)
    around = getattr(call, "parent", None)
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") != "data_ptr":
        return False  # a launcher in C asks for it
    is_remainder = isinstance(around, ast.BinOp) and isinstance(around.op, ast.Mod)
    return is_remainder or isinstance(around, ast.Compare | ast.Subscript | ast.FormattedValue)
