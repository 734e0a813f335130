"""The plain model inside torch.compile and the wrappers of distributed training."""

from __future__ import annotations

import sys
import types
from typing import Any

from torch import nn

#: The name under which FullyShardedDataParallel gives a module its shard of all weights.
FLAT_PARAMETER = "_flat_param"
_DATA_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks")


def unwrap(model: Any) -> Any:
    """Return the model inside torch.compile and the data-parallel wrappers."""
    while True:
        kind = type(model)
        if issubclass(kind, _DATA_PARALLEL):
            model = model.module
        elif issubclass(kind, nn.Module) and "_orig_mod" in vars(model).get("_modules", ()):
            model = model._modules["_orig_mod"]
        elif kind is types.FunctionType and hasattr(model, "_torchdynamo_orig_callable"):
            model = model._torchdynamo_orig_callable
        else:
            return model


def is_compiled(model: Any) -> bool:
    """Return whether a value is what torch.compile returns, or a module compiled in place."""
    if type(model) is types.FunctionType:
        return hasattr(model, "_torchdynamo_orig_callable")
    held = vars(model) if issubclass(type(model), nn.Module) else {}
    return "_orig_mod" in held.get("_modules", ()) or bool(held.get("_compiled_call_impl"))


def plain_model(model: Any) -> Any:
    """Unwrap FullyShardedDataParallel too. Its model then lacks the weights to run."""
    model = unwrap(model)
    while is_fsdp1(model):
        model = unwrap(model.module)
    return model


def is_fsdp1(model: object) -> bool:
    fsdp = sys.modules.get("torch.distributed.fsdp")
    return fsdp is not None and issubclass(type(model), fsdp.FullyShardedDataParallel)


def plain_class(kind: type[Any]) -> type[Any]:
    """Return a module's own class, from the one that fully_shard or replicate gave it."""
    while len(kind.__bases__) == 2 and kind.__module__.startswith("torch.distributed."):
        if issubclass(kind.__bases__[0], nn.Module):
            break
        kind = kind.__bases__[1]
    return kind


def plain_attributes(module: nn.Module, *, keeps_compiled_code: bool) -> dict[str, Any]:
    """Return a module's __dict__, less what compiling or sharding in place added."""
    found = dict(vars(module))
    if not keeps_compiled_code:
        found.pop("_compiled_call_impl", None)
    if plain_class(type(module)) is type(module):
        return found
    for table in _HOOK_TABLES:
        hooks = found[table]
        found[table] = type(hooks)((k, hook) for k, hook in hooks.items() if not _shards(hook))
    # register_fsdp_forward_method puts its hooks around other methods.
    return {name: value for name, value in found.items() if not _is_sharding_method(value)}


def _shards(hook: Any) -> bool:
    home = getattr(hook, "__module__", None) or ""
    return home.startswith(("torch.distributed.fsdp.", "torch.distributed._composable.replicate"))


def _is_sharding_method(value: Any) -> bool:
    if type(value) is not types.MethodType or type(value.__func__) is not types.FunctionType:
        return False
    return str(value.__func__.__globals__.get("__name__")).startswith("torch.distributed.fsdp.")
