"""Copying single tensors of any class and layout. Large data is borrowed, not copied."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation.attributes import attributes_of, set_attribute
from fxdraw.capture.isolation.storages import (
    Storages,
    address_of,
    first_byte_to_lend,
    storage_of,
    tensor_on,
    unobserved,
)
from fxdraw.capture.torch_private import (
    DisableTorchDispatch,
    FakeTensor,
    has_storage,
    is_traceable_wrapper_subclass,
)

#: Copies whatever a tensor holds.
Copy = Callable[[Any], Any]


def copy_tensor(tensor: torch.Tensor, storages: Storages, copy: Copy) -> torch.Tensor:
    """Make a tensor of the same class and values, without history or attributes.

    Call it within `unobserved()`. Only the copy of a parameter requires a gradient.
    """
    kind = type(tensor)
    if kind is torch.Tensor:
        made = _copy_data(tensor, storages)
        _copy_gradient(tensor, made, storages)
        return made
    needs_grad = isinstance(tensor, nn.Parameter) and tensor.requires_grad
    if kind is not nn.Parameter:
        if nn.parameter.is_lazy(tensor):
            lazy: Any = kind
            return lazy(tensor.requires_grad, tensor.data.device, tensor.data.dtype)  # type: ignore[no-any-return]
        if isinstance(tensor, FakeTensor):
            return tensor
        if is_traceable_wrapper_subclass(tensor):  # such as a DTensor or one of torchao's weights
            return _rebuild_wrapper(tensor, copy).requires_grad_(needs_grad)
        if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return _empty_wrapper(tensor, needs_grad)
    made = torch.Tensor._make_subclass(kind, _copy_data(tensor, storages), needs_grad)
    if storages.owns(made):
        storages.register(made)
    _copy_gradient(tensor, made, storages)
    return made


def _copy_gradient(original: torch.Tensor, made: torch.Tensor, storages: Storages) -> None:
    """Copy `.grad`, which a model may read, as an adversarial attack does."""
    gradient = original.grad if original.is_leaf else None
    if type(gradient) is torch.Tensor and (gradient.shape, gradient.dtype) == (
        made.shape,
        made.dtype,
    ):
        made.grad = _copy_data(gradient, storages, is_gradient=True)


def copy_missing_attributes(original: torch.Tensor, made: torch.Tensor, copy: Copy) -> None:
    present = attributes_of(made)
    for name, value in attributes_of(original).items():
        if name not in present:
            set_attribute(made, name, copy(value))


def has_gradient_hooks(tensor: torch.Tensor) -> bool:
    return bool(tensor._backward_hooks or tensor._post_accumulate_grad_hooks)


def copy_gradient_hooks(original: torch.Tensor, made: torch.Tensor, copy: Copy) -> None:
    if made.requires_grad and made is not original:
        for hook in (original._backward_hooks or {}).values():
            made.register_hook(copy(hook))
        for hook in (original._post_accumulate_grad_hooks or {}).values():
            made.register_post_accumulate_grad_hook(copy(hook))


def copy_inputs(
    tensors: Sequence[torch.Tensor], storages: Storages, copy: Copy
) -> list[torch.Tensor]:
    """Copy just the bytes that some tensors use, since a batch may be a view of a data set.

    The copies of tensors that overlap share memory, with each other and with the model's.
    """
    made: dict[int, torch.Tensor] = {}
    with unobserved():
        for group in _overlapping(tensors, storages):
            storage = tensors[group[0]].untyped_storage()
            spans = [_bytes_used(tensors[at]) for at in group]
            start = min(span.start for span in spans)
            start -= start % max(tensors[at].element_size() for at in group)
            start = first_byte_to_lend(storage, start)
            part = storages.part(storage, start, max(span.stop for span in spans))
            for at, span in zip(group, spans):
                offset = (span.start - start) // tensors[at].element_size()
                made[at] = tensor_on(part, tensors[at], offset)
                storages.register(made[at])
                _copy_gradient(tensors[at], made[at], storages)
        for at, tensor in enumerate(tensors):
            if at not in made:
                made[at] = copy_tensor(tensor, storages, copy)
            copy_missing_attributes(tensor, made[at], copy)
    return [made[at] for at in range(len(tensors))]


def _overlapping(tensors: Sequence[torch.Tensor], storages: Storages) -> list[list[int]]:
    """Group the positions of the plain tensors that need memory of their own."""
    places = [
        (tensor.untyped_storage()._cdata, _bytes_used(tensor).start, at)
        for at, tensor in enumerate(tensors)
        if type(tensor) is torch.Tensor and _is_dense(tensor) and tensor.numel()
        if not storages.has_copy_or_loan(tensor.untyped_storage())
    ]
    groups: list[list[int]] = []
    end = 0, 0
    for storage, start, at in sorted(places):
        if (storage, start) >= end:
            groups.append([])
        groups[-1].append(at)
        end = max(end, (storage, _bytes_used(tensors[at]).stop))
    return groups


def _bytes_used(tensor: torch.Tensor) -> range:
    first = int(tensor.storage_offset())
    last = first + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return range(first * tensor.element_size(), (last + 1) * tensor.element_size())


def _is_dense(tensor: torch.Tensor) -> bool:
    """Say whether a storage, dtype, shape and strides describe a tensor fully."""
    is_special = tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg()
    return tensor.layout == torch.strided and not is_special and has_storage(tensor)


def _copy_data(
    tensor: torch.Tensor, storages: Storages, *, is_gradient: bool = False
) -> torch.Tensor:
    if not _is_dense(tensor):
        data = tensor.data.clone()
        storages.register(data)
        return data
    with contextlib.suppress(RuntimeError):
        is_parameter = is_gradient or isinstance(tensor, nn.Parameter)
        storage = storages.copy_or_loan(tensor.untyped_storage(), is_parameter=is_parameter)
        data = tensor_on(storage, tensor, int(tensor.storage_offset()))
        storages.register(data)
        return data
    return tensor.data  # its device lends no memory, so writes to it will be undone instead


def _rebuild_wrapper(tensor: Any, copy: Copy) -> torch.Tensor:
    names, context = tensor.__tensor_flatten__()
    inner = {name: copy(getattr(tensor, name)) for name in names}
    made: torch.Tensor = type(tensor).__tensor_unflatten__(
        inner, context, tensor.size(), tensor.stride()
    )
    return made


def _empty_wrapper(tensor: torch.Tensor, needs_grad: bool) -> torch.Tensor:
    """Copy a subclass that runs its own ops, but does not say which tensors it holds."""
    storage = storage_of(tensor)
    with contextlib.suppress(RuntimeError):  # a mere wrapper has no memory to point at
        if storage is not None and address_of(storage):
            with DisableTorchDispatch():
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
