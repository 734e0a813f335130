"""The parameters, buffers and packed weights of modules."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

import torch
from torch import nn

from fxdraw.capture.read.tensors import describe_tensor
from fxdraw.graph.model import Weight


class WeightReader:
    """Reads the weights of one graph, and gives all uses of a tensor one key."""

    def __init__(self) -> None:
        self._keys: dict[Hashable, str] = {}

    def of_module(self, module: nn.Module, path: str) -> tuple[Weight, ...]:
        stored: list[tuple[str, str, torch.Tensor, Hashable]] = [
            *((name, "parameter", t, id(t)) for name, t in module.named_parameters()),
            *((name, "buffer", t, id(t)) for name, t in module.named_buffers()),
        ]
        # Unpacking makes a new tensor each time, so its owner tells which weight it is.
        stored += [(name, "packed", t, (id(owner), name)) for name, t, owner in _packed(module)]
        return tuple(
            self._weight(name, f"{path}.{name}", kind, tensor, identity)
            for name, kind, tensor, identity in stored
        )

    def of_attribute(self, owner: object, path: str, value: object) -> Weight | None:
        """The weight that a get_attr node fetches from `owner`, if it fetches one."""
        name = path.rpartition(".")[2]
        if isinstance(value, nn.Parameter):
            kind = "parameter"
        elif isinstance(value, torch.Tensor):
            # A GraphModule registers the constants that tracing found as buffers.
            is_traced = name.startswith("_tensor_constant")
            kind = (
                "buffer" if name in getattr(owner, "_buffers", ()) and not is_traced else "constant"
            )
        elif isinstance(value, torch.ScriptObject) and (unpacked := _unpack(value)) is not None:
            return self._weight(name, path, "packed", unpacked, id(value))
        else:
            return None
        return self._weight(name, path, kind, value, id(value))

    def _weight(
        self, name: str, path: str, kind: str, tensor: torch.Tensor, identity: Hashable
    ) -> Weight:
        key = self._keys.setdefault(identity, path)
        return Weight(name, path, key, kind, describe_tensor(tensor), lone_number(name, tensor))


def lone_number(name: str, tensor: object) -> float | None:
    named = any(
        word in name for word in ("scale", "zero_point", "_tensor_constant", "lifted_tensor")
    )
    if named and type(tensor) is torch.Tensor and tensor.numel() == 1 and not tensor.is_meta:
        return None if tensor.is_complex() else float(tensor.item())
    return None


def _packed(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, torch.Tensor, nn.Module]]:
    """The weights that quantized layers keep outside their parameters and buffers."""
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
    """The weight in the packed object that a functional quantized op takes."""
    kind = packed._type().name()
    if kind == "LinearPackedParamsBase":
        return torch.ops.quantized.linear_unpack(packed)[0]  # type: ignore[no-any-return]
    if kind in ("Conv2dPackedParamsBase", "Conv3dPackedParamsBase"):
        return packed.weight()  # type: ignore[no-any-return]
    return None
