"""Descriptions of tensors, from real or fake tensors and from the metadata of FX nodes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx.passes.shape_prop import TensorMetadata

from fxdraw.capture.containers import leaves
from fxdraw.capture.read.constants import read_value
from fxdraw.capture.read.subclasses import stored_dtype, subclass_properties, unpacked_form
from fxdraw.graph.model import Quantization, Result, Size, Tensor
from fxdraw.graph.values import spell

_SOURCES = ("tensor_meta", "val", "example_value")
_PLAIN_HOMES: tuple[str, ...] = ("torch", "torch.nn.parameter", "torch._subclasses.fake_tensor")
_PLAIN_HOMES += ("torch._subclasses.functional_tensor",)
_SCALARS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


def read_results(meta: Mapping[str, Any]) -> tuple[Result, ...]:
    """Read what a node returns, from the first of its metadata entries that says."""
    for key in _SOURCES:
        if key in meta and (results := describe(meta[key])):
            return _with_devices(results, meta) if key == "tensor_meta" else results
    return ()


def _with_devices(results: tuple[Result, ...], meta: Mapping[str, Any]) -> tuple[Result, ...]:
    """Add the device and layout, which `tensor_meta` lacks, from an up-to-date example."""
    examples = dict(leaves(meta.get("val", meta.get("example_value"))))
    completed = []
    for result in results:
        noted, example = result.value, examples.get(result.path)
        if isinstance(noted, Tensor) and not noted.device and isinstance(example, torch.Tensor):
            seen = describe_tensor(example)
            if (seen.dtype, seen.shape) == (noted.dtype, noted.shape):
                noted = dataclasses.replace(noted, device=seen.device, layout=seen.layout)
        completed.append(Result(result.path, noted))
    return tuple(completed)


def describe(value: object) -> tuple[Result, ...]:
    """Describe the tensors and numbers in a nested value."""
    results = []
    for path, leaf in leaves(value):
        if isinstance(leaf, TensorMetadata):
            results.append(Result(path, _from_metadata(leaf)))
        elif isinstance(leaf, torch.Tensor):
            results.append(Result(path, describe_tensor(leaf)))
        elif isinstance(leaf, _SCALARS):
            results.append(Result(path, str(leaf)))
    return tuple(results)


def describe_tensor(tensor: torch.Tensor) -> Tensor:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if is_plain and not (tensor.is_quantized or tensor.is_nested):
        layout = tensor.dtype, tensor.shape, tensor.stride(), tensor.device
        with contextlib.suppress(TypeError):  # symbolic sizes have no hash
            return _plain_tensor(*layout, tensor.requires_grad)
    lazy = torch.nn.parameter.is_lazy(tensor)
    strided = tensor.layout == torch.strided
    shapeless = lazy or (tensor.is_nested and strided)
    described = Tensor(
        dtype=_bare(tensor.dtype),
        shape=None if shapeless else _sizes(tensor.shape),
        stride=_sizes(tensor.stride()) if strided and not shapeless else None,
        device=str(tensor.device),
        layout=None if strided else _bare(tensor.layout),
        requires_grad=tensor.requires_grad,
        quantization=_quantization_of(tensor) if not lazy and tensor.is_quantized else None,
    )
    if type(tensor).__module__ in _PLAIN_HOMES:
        return described
    described = dataclasses.replace(described, subclass=type(tensor).__name__)
    with contextlib.suppress(Exception):  # anyone's class may have attributes of the same names
        if form := unpacked_form(tensor):
            return dataclasses.replace(described, shape=form[0], stride=None, stored_dtype=form[1])
        stored, properties = stored_dtype(tensor), tuple(subclass_properties(tensor))
        return dataclasses.replace(described, stored_dtype=stored, subclass_properties=properties)
    return described


@functools.lru_cache(4096)
def _plain_tensor(
    dtype: torch.dtype,
    shape: torch.Size,
    stride: tuple[int, ...],
    device: torch.device,
    requires_grad: bool,
) -> Tensor:
    return Tensor(_bare(dtype), tuple(shape), stride, str(device), None, requires_grad)


def _from_metadata(metadata: TensorMetadata) -> Tensor:
    shape, stride = _sizes(metadata.shape), _sizes(metadata.stride)
    return Tensor(
        dtype=None if metadata.dtype is None else _bare(metadata.dtype),
        shape=shape,
        stride=None if shape and not stride else stride,  # sparse values get an empty stride
        requires_grad=metadata.requires_grad,
        quantization=_quantization(metadata.qparams) if metadata.qparams else None,
    )


def _quantization_of(tensor: torch.Tensor) -> Quantization | None:
    try:
        scheme = tensor.qscheme()
    except RuntimeError:  # fake and meta tensors have a quantized dtype but no parameters
        return None
    if scheme in (torch.per_tensor_affine, torch.per_tensor_symmetric):
        return Quantization(_bare(scheme), (tensor.q_scale(),), (tensor.q_zero_point(),))
    scales, zero_points = tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points()
    axis = tensor.q_per_channel_axis()
    return Quantization(_bare(scheme), _numbers(scales), _numbers(zero_points), axis)


def _quantization(qparams: Mapping[str, Any]) -> Quantization:
    return Quantization(
        _bare(qparams.get("qscheme")),
        _numbers(qparams.get("scale", ())),
        _numbers(qparams.get("zero_point", ())),
        qparams.get("axis"),
    )


def _numbers(values: Any) -> tuple[float, ...]:
    values = values.tolist() if isinstance(values, torch.Tensor) else values
    return tuple(values) if isinstance(values, list | tuple) else (values,)


def _sizes(sizes: object) -> tuple[Size, ...] | None:
    if sizes is None:
        return None
    if isinstance(sizes, tuple) and set(map(type, sizes)) <= {int}:
        return tuple(sizes)
    # Inductor stores loop ranges here: nested tuples, or one bare expression.
    return tuple(map(_size, sizes)) if isinstance(sizes, list | tuple) else (_size(sizes),)


def _size(size: object) -> Size:
    if type(size) is int:
        return size
    # Never int(): on a symbolic size that would add a guard to the user's graph.
    text = str(size) if isinstance(size, torch.SymInt) else spell(read_value(size))
    return int(text) if text.isdecimal() else text


def _bare(name: object) -> str:
    return str(name).removeprefix("torch.")
