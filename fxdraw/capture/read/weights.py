"""The parameters, buffers and packed weights of modules."""

from __future__ import annotations

import ctypes
import functools
import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation.storages import storage_id, unobserved
from fxdraw.capture.read.subclasses import unpacked_form
from fxdraw.capture.read.tensors import describe_tensor
from fxdraw.graph.model import Tensor, Weight, WeightKind

#: A larger constant is rather a weight, and the values of weights are not compared.
_MAX_SUMMED = 2**24
_NAME_OF_NUMBER = re.compile("scale|zero_point|_tensor_constant|lifted_tensor")
#: A buffer of such a name is learned from data. Any other is a setting, as RoPE's frequencies are.
_NAME_OF_STATE = re.compile("weight|^bias$|running_|num_batches|scale|zero|m(in|ax)_val|^_frozen")


class WeightReader:
    """Reads the weights of one graph, and gives all uses of a tensor one key."""

    def __init__(self) -> None:
        self._keys: dict[Hashable, str] = {}
        self._spans: dict[int | None, dict[str, range]] = defaultdict(dict)

    def of_module(self, module: nn.Module, path: str) -> tuple[Weight, ...]:
        is_plain = not module._modules and type(module).__module__.startswith("torch.nn.modules.")
        parameters = module._parameters.items() if is_plain else module.named_parameters()
        buffers = module._buffers.items() if is_plain else module.named_buffers()
        stored: list[tuple[str, WeightKind, torch.Tensor, Hashable]] = [
            *((name, "parameter", t, id(t)) for name, t in parameters if t is not None),
            *((name, "buffer", t, id(t)) for name, t in buffers if t is not None),
        ]
        # Unpacking makes a new tensor each time, so its owner tells which weight it is.
        packed = () if is_plain else _packed(module)
        stored += [(name, "packed", t, (id(owner), name)) for name, t, owner in packed]
        return tuple(
            self.weight(name, f"{path}.{name}", kind, tensor, identity)
            for name, kind, tensor, identity in stored
        )

    def of_attribute(self, owner: object, path: str, value: object) -> Weight | None:
        """Return the weight that a get_attr node fetches from `owner`, if any."""
        name = path.rpartition(".")[2]
        kind: WeightKind
        if isinstance(value, nn.Parameter):
            kind = "parameter"
        elif isinstance(value, torch.Tensor):
            # A GraphModule registers the constants that tracing found as buffers.
            is_traced = name.startswith("_tensor_constant")
            kind = (
                "buffer" if name in getattr(owner, "_buffers", ()) and not is_traced else "constant"
            )
        elif isinstance(value, torch.ScriptObject) and (unpacked := _unpack(value)) is not None:
            return self.weight(name, path, "packed", unpacked, id(value))
        else:
            return None
        return self.weight(name, path, kind, value, id(value))

    def weight(
        self, name: str, path: str, kind: WeightKind, tensor: torch.Tensor, identity: Hashable
    ) -> Weight:
        key = self._keys.setdefault(identity, path)
        is_a_setting = kind == "constant" or (kind == "buffer" and not _NAME_OF_STATE.search(name))
        checksum = _checksum(tensor) if is_a_setting else None
        storage = self._shared_storage(key, tensor) if kind != "packed" else None
        properties = describe_tensor(tensor), lone_number(name, tensor), checksum, storage
        return Weight(name, path, key, kind, *properties)

    def _shared_storage(self, key: str, tensor: torch.Tensor) -> str | None:
        """Return the key of an earlier weight whose memory this tensor overlaps."""
        is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and tensor.layout == torch.strided
        if not is_plain or tensor.is_nested or not tensor.numel():
            return None
        earlier, span = self._spans[storage_id(tensor)], _span(tensor)
        if key not in earlier:
            for other_key, other in earlier.items():
                if span.start < other.stop and other.start < span.stop:
                    return other_key
            earlier[key] = span
        return None


def all_parameters(model: object) -> tuple[Weight, ...] | None:
    """List a model's parameters, tied ones under each path. Return None if any is lazy."""
    if not isinstance(model, nn.Module):
        return None
    keys: dict[int, str] = {}
    found = []
    for path, parameter in model.named_parameters(remove_duplicate=False):
        if nn.parameter.is_lazy(parameter):
            return None
        key, dtype = keys.setdefault(id(parameter), path), str(parameter.dtype)
        shape = form[0] if (form := unpacked_form(parameter)) else tuple(parameter.shape)
        tensor = _outline(dtype, shape, parameter.requires_grad)
        found.append(Weight(path.rpartition(".")[2], path, key, "parameter", tensor))
    return tuple(found)


@functools.lru_cache(1024)
def _outline(dtype: str, shape: tuple[int, ...], needs_grad: bool) -> Tensor:
    return Tensor(dtype.removeprefix("torch."), shape, requires_grad=needs_grad)


def _span(tensor: torch.Tensor) -> range:
    start = int(tensor.storage_offset())
    if tensor.is_contiguous():
        return range(start, start + tensor.numel())
    length = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return range(start, start + length + 1)


def _checksum(tensor: torch.Tensor) -> int | None:
    is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    is_plain = is_plain and not (tensor.is_nested or tensor.is_quantized)
    if not is_plain or tensor.is_meta or tensor.numel() > _MAX_SUMMED:
        return None
    with unobserved():
        plain = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
        return zlib.crc32(ctypes.string_at(plain.data_ptr(), plain.nbytes))


def lone_number(name: str, tensor: object) -> float | None:
    is_named = _NAME_OF_NUMBER.search(name)
    if is_named and type(tensor) is torch.Tensor and tensor.numel() == 1 and not tensor.is_meta:
        return None if tensor.is_complex() else float(tensor.item())
    return None


def _packed(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, torch.Tensor, nn.Module]]:
    """Yield the weights that quantized layers keep outside parameters and buffers."""
    found = _packed_in(module)
    half = any(vars(inner).get("dtype") is torch.float16 for inner in module.modules() if found)
    for name, tensor in found.items():
        if isinstance(tensor, torch.Tensor):
            if half and name.startswith("weight"):  # stored as float16, but unpacked as float32
                tensor = torch.empty_like(tensor, dtype=torch.float16)
            yield prefix + name, tensor, module
    if not found:
        for name, child in module.named_children():
            yield from _packed(child, f"{prefix}{name}.")


def _packed_in(module: Any) -> dict[str, object]:
    if hasattr(type(module), "_weight_bias"):
        unpacked = module._weight_bias()
        if isinstance(unpacked, dict):  # recurrent layers
            return {**unpacked["weight"], **unpacked["bias"]} if "weight" in unpacked else unpacked
        if isinstance(unpacked, tuple):
            return dict(zip(("weight", "bias"), unpacked))
    if isinstance(module, torch.ao.nn.quantized.Embedding):
        return {"weight": module.weight()}
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, torch.Tensor) and value.is_quantized
    }


def _unpack(packed: Any) -> torch.Tensor | None:
    kind = packed._type().name()
    if kind == "LinearPackedParamsBase":
        return torch.ops.quantized.linear_unpack(packed)[0]  # type: ignore[no-any-return]
    if kind in ("Conv2dPackedParamsBase", "Conv3dPackedParamsBase"):
        return packed.weight()  # type: ignore[no-any-return]
    return None
