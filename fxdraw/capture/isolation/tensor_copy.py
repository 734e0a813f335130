"""Copies of single tensors, of any class and layout, that cost no second copy of large data."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from fxdraw.capture.isolation.attributes import attributes_of, set_attribute
from fxdraw.capture.isolation.storages import Storages, storage_of, tensor_on, unobserved

#: Copies whatever a tensor holds.
Copy = Callable[[Any], Any]


def copy_tensor(tensor: torch.Tensor, storages: Storages, copy: Copy) -> torch.Tensor:
    """A tensor of the same class and values, without history. Its attributes are not copied yet.

    Only the copy of a parameter requires a gradient.
    """
    if nn.parameter.is_lazy(tensor):
        lazy: Any = type(tensor)
        return lazy(tensor.requires_grad, tensor.data.device, tensor.data.dtype)  # type: ignore[no-any-return]
    if isinstance(tensor, FakeTensor):
        return tensor
    needs_grad = isinstance(tensor, nn.Parameter) and tensor.requires_grad
    if is_traceable_wrapper_subclass(tensor):  # such as a DTensor or one of torchao's weights
        return _rebuild_wrapper(tensor, copy).requires_grad_(needs_grad)
    with unobserved():
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return _empty_wrapper(tensor, needs_grad)
        data = _copy_data(tensor, storages)
        if type(tensor) is not torch.Tensor:
            data = torch.Tensor._make_subclass(type(tensor), data, needs_grad)
            if storages.owns(data):
                storages.register(data)
        return data


def copy_missing_attributes(original: torch.Tensor, made: torch.Tensor, copy: Copy) -> None:
    present = attributes_of(made)
    for name, value in attributes_of(original).items():
        if name not in present:
            set_attribute(made, name, copy(value))


def copy_input(tensor: torch.Tensor, storages: Storages, copy: Copy) -> torch.Tensor:
    """Like `copy_tensor`, but of just the bytes in use: a batch may be a view of a data set."""
    if type(tensor) is torch.Tensor and _is_dense(tensor) and tensor.numel():
        start = int(tensor.storage_offset())
        last = start + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
        with unobserved():
            width = tensor.element_size()
            part = storages.part(tensor.untyped_storage(), start * width, (last + 1) * width)
            made = tensor_on(part, tensor, 0)
        storages.register(made)
    else:
        made = copy_tensor(tensor, storages, copy)
    copy_missing_attributes(tensor, made, copy)
    return made


def _is_dense(tensor: torch.Tensor) -> bool:
    """Whether its storage, dtype, shape and strides say all about it."""
    is_special = tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg()
    return tensor.layout == torch.strided and not is_special and storage_of(tensor) is not None


def _copy_data(tensor: torch.Tensor, storages: Storages) -> torch.Tensor:
    if not _is_dense(tensor):
        data = tensor.data.clone()
        storages.register(data)
        return data
    with contextlib.suppress(RuntimeError):
        is_parameter = isinstance(tensor, nn.Parameter)
        storage = storages.stand_in(tensor.untyped_storage(), is_parameter=is_parameter)
        data = tensor_on(storage, tensor, int(tensor.storage_offset()))
        storages.register(data)
        return data
    return tensor.data  # its device lends no memory, so writes to it will be undone instead


def _rebuild_wrapper(tensor: Any, copy: Copy) -> torch.Tensor:
    names, context = tensor.__tensor_flatten__()
    inner = {name: copy(getattr(tensor, name)) for name in names}
    with torch.inference_mode(False), torch.no_grad():
        made: torch.Tensor = type(tensor).__tensor_unflatten__(
            inner, context, tensor.size(), tensor.stride()
        )
    return made


def _empty_wrapper(tensor: torch.Tensor, needs_grad: bool) -> torch.Tensor:
    """For a subclass that runs its own ops, but does not say which tensors it holds."""
    storage = storage_of(tensor)
    with contextlib.suppress(RuntimeError):  # a mere wrapper has no memory to point at
        if storage is not None and storage.data_ptr():
            with torch._C._DisableTorchDispatch():
                return torch.Tensor._make_subclass(type(tensor), tensor.clone(), needs_grad)
    return torch.Tensor._make_wrapper_subclass(
        type(tensor),
        tensor.shape,
        strides=tensor.stride(),
        storage_offset=tensor.storage_offset(),
        dtype=tensor.dtype,
        device=tensor.device,
        requires_grad=needs_grad,
    )
