"""What a tensor subclass says of itself: how it is quantized, or how it is sharded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.capture.torch_private import is_traceable_wrapper_subclass

#: torchao's classes that pack several numbers into a byte have the width in their name alone.
_TYPE_IN_NAME = re.compile(r"(?:^|To)(U?Int\d|Float8|NF4)(?=[A-Z])")


def inner_tensors(tensor: Any) -> dict[str, torch.Tensor]:
    if not is_traceable_wrapper_subclass(tensor):
        return {}
    held = {name: getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]}
    return {name: value for name, value in held.items() if isinstance(value, torch.Tensor)}


def stored_dtype(tensor: Any) -> str | None:
    """Return the dtype of the inner data, such as "int4", if the tensor shows another."""
    inner = inner_tensors(tensor)
    if not inner:
        return None
    data = next(iter(inner.values()))
    dtype = getattr(tensor, "target_dtype", None) or stored_dtype(data) or data.dtype
    packed = _TYPE_IN_NAME.match(type(tensor).__name__)
    if packed and not data.dtype.is_floating_point and not hasattr(tensor, "target_dtype"):
        dtype = packed[1].lower()
    return None if dtype == tensor.dtype else str(dtype).removeprefix("torch.")


def unpacked_form(tensor: Any) -> tuple[tuple[int, ...], str] | None:
    """Return the true shape and type of a weight that shows its packed bytes, as 4-bit ones do."""
    state = getattr(tensor, "quant_state", None)
    shape, kind = getattr(state, "shape", None), getattr(state, "quant_type", None)
    return (tuple(shape), kind) if isinstance(shape, tuple) and isinstance(kind, str) else None


def subclass_properties(tensor: Any) -> Iterator[tuple[str, str]]:
    """Yield the names and values for `Tensor.subclass_properties`."""
    if placements := getattr(tensor, "placements", None):
        yield "placement", ", ".join(map(_placement, placements))
        yield from subclass_properties(getattr(tensor, "_local_tensor", None))
    if block := getattr(tensor, "block_size", None):
        yield "group", _group(block, tensor.shape)
    if scheme := getattr(tensor, "activation_quantization", None):
        yield "activations", str(getattr(scheme, "value", scheme)).replace("_", " ")
    elif options := getattr(tensor, "act_quant_kwargs", None):
        yield "activations", _activations(options)


def _placement(placement: Any) -> str:
    name = type(placement).__name__.lstrip("_")
    return f"{name}({placement.dim})" if hasattr(placement, "dim") else name


def _group(block: Any, shape: torch.Size) -> str:
    """Say how many numbers share a scale."""
    if isinstance(block, int):
        return str(block)
    if list(block) == list(shape):
        return "per tensor"
    if all(size in (1, whole) for size, whole in zip(block, shape)):
        return "per channel"
    return "×".join(str(size) for size in block if size != 1)


def _activations(options: Any) -> str:
    """Spell QuantizeTensorToInt8Kwargs(granularity=PerRow()) as "int8 per row"."""
    dtype = _TYPE_IN_NAME.search(type(options).__name__)
    words = [dtype[1] if dtype else "quantized"]
    if granularity := getattr(options, "granularity", None):
        words += re.findall("[A-Z][a-z]*", type(granularity).__name__)
    if getattr(getattr(options, "mapping_type", None), "name", "") == "ASYMMETRIC":
        words.append("asymmetric")
    return " ".join(words).lower()
