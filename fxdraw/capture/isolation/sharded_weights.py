"""Whole weights in place of the shards that FSDP keeps, without asking any other rank."""

from __future__ import annotations

import collections
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation.storages import Storages, unobserved
from fxdraw.capture.isolation.wrappers import is_fsdp1


@dataclass(eq=False)
class ShardedWeight:
    """A parameter as it is once FSDP has gathered it."""

    #: Each module that has it, and under which name.
    owners: list[tuple[nn.Module, str]]
    shape: torch.Size
    dtype: torch.dtype
    device: torch.device
    requires_grad: bool
    #: Its values, if this rank happens to have them all.
    whole: torch.Tensor | None = None
    #: If tensor parallelism splits it too, the DTensorSpec that it has after gathering.
    tensor_parallel: Any = None


class ShardedWeights:
    """Finds the sharded parameters of modules, and makes a stand-in for each.

    Attributes:
        has_made_up_values: Whether some stand-in is zeros.
    """

    def __init__(self, storages: Storages) -> None:
        self.has_made_up_values = False
        self._storages = storages
        self._by_module: dict[int, dict[str, ShardedWeight]] = collections.defaultdict(dict)
        self._stand_ins: dict[ShardedWeight, torch.Tensor] = {}
        self._zeros: dict[torch.device, torch.UntypedStorage] = {}
        self._add(_of_fsdp2())

    def look_at(self, module: nn.Module) -> None:
        """Note an FSDP wrapper's shards. Call it before `stand_ins` for the modules inside."""
        if is_fsdp1(module):
            self._add(_of_fsdp1(module))

    def stand_ins(self, module: nn.Module) -> dict[str, torch.Tensor]:
        weights = self._by_module.get(id(module), {})
        for weight in weights.values():
            if weight not in self._stand_ins:
                self._stand_ins[weight] = self._make(weight)
        return {name: self._stand_ins[weight] for name, weight in weights.items()}

    def _add(self, weights: Iterator[ShardedWeight]) -> None:
        for weight in weights:
            for module, name in weight.owners:
                self._by_module[id(module)][name] = weight

    def _make(self, weight: ShardedWeight) -> torch.Tensor:
        size = math.prod(weight.shape) * weight.dtype.itemsize
        with unobserved():
            if weight.whole is None:
                source, start = self._zero_bytes(weight.device, size), 0
                self.has_made_up_values = True
            else:
                source = weight.whole.untyped_storage()
                start = int(weight.whole.storage_offset()) * weight.dtype.itemsize
            storage = self._storages.part(source, start, start + size, is_parameter=True)
            data = torch.empty(0, dtype=weight.dtype, device=weight.device)
            data = data.set_(storage).view(weight.shape)
            self._storages.register(data)
        if spec := weight.tensor_parallel:
            data = sys.modules["torch.distributed.tensor"].DTensor.from_local(
                data, spec.mesh, spec.placements, shape=spec.shape, stride=spec.stride
            )
        return nn.Parameter(data, weight.requires_grad)

    def _zero_bytes(self, device: torch.device, size: int) -> torch.UntypedStorage:
        """Return the zeros that all stand-ins borrow. A sharded model may not fit one device."""
        if device not in self._zeros or self._zeros[device].nbytes() < size:
            zeros = torch.zeros(size, dtype=torch.uint8, device=device)
            self._zeros[device] = zeros.untyped_storage()
        return self._zeros[device]


def _whole(shard: torch.Tensor, shape: torch.Size, device: torch.device) -> torch.Tensor | None:
    is_whole = shard.numel() == math.prod(shape) and shard.is_contiguous()
    return shard if is_whole and shard.device == device else None


def _of_fsdp2() -> Iterator[ShardedWeight]:
    """Yield all shards in the process, since the model may be part of a sharded parent."""
    registry = sys.modules.get("torch.distributed._composable_state")
    references = list(registry._module_state_mapping.values()) if registry else []
    for state in {reference() for reference in references}:
        groups = getattr(state, "_fsdp_param_groups", None)
        for group in groups or filter(None, [getattr(state, "_fsdp_param_group", None)]):
            yield from map(_from_fsdp_param, group.fsdp_params)


def _from_fsdp_param(param: Any) -> ShardedWeight:
    info, sharded = param._module_info, param.sharded_param
    owners = [(info.module, info.param_name), *zip(info.shared_modules, info.shared_param_names)]
    spec = getattr(param, "_unsharded_dtensor_spec", None) or getattr(param, "_tp_spec", None)
    device = sharded.device if sharded.is_meta else param.device
    whole = _whole(sharded._local_tensor, param._orig_size, device)
    return ShardedWeight(
        owners, param._orig_size, sharded.dtype, device, sharded.requires_grad, whole, spec
    )


def _of_fsdp1(wrapper: Any) -> Iterator[ShardedWeight]:
    """Yield the weights that FullyShardedDataParallel keeps in one flat parameter."""
    if wrapper._handle is None:
        return
    flat, device = wrapper._handle.flat_param, wrapper.compute_device
    is_whole = flat.numel() == math.prod(flat._unpadded_unsharded_size)
    pieces = flat.data.split(flat._numels_with_padding) if is_whole else ()
    pieces = [piece for piece, padding in zip(pieces, flat._is_padding_mask) if not padding]
    for index, (info, shape) in enumerate(zip(flat._param_infos, flat._shapes)):
        owners = [(info.module, info.param_name)]
        for tied in flat._shared_param_infos:
            if tied.prim_module is info.module and tied.prim_param_name == info.param_name:
                owners.append((tied.module, tied.param_name))
        requires_grad = (flat._params[index] if flat._params else flat).requires_grad
        whole = _whole(pieces[index], shape, device) if pieces else None
        yield ShardedWeight(owners, shape, flat.dtype, device, requires_grad, whole)
