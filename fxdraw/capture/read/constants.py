"""Spelling Python objects as text that is the same on every run."""

from __future__ import annotations

import builtins
import functools
import re
import types
from collections.abc import Mapping

import torch
from torch import fx, nn

from fxdraw.capture.torch_private import OperatorBase, qualified_name
from fxdraw.graph.values import Group, Ref, Value

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, functools.partial)
_CONTAINERS = (list, tuple, slice, set, frozenset, Mapping)
_PLAIN = (str, bytes, bool, int, float, complex, type(None))


def read_value(value: object, _open: tuple[int, ...] = ()) -> Value:
    """Read an argument or constant. `_open` has the containers around it, to stop cycles."""
    if isinstance(value, fx.Node):
        return Ref(value.name)
    if isinstance(value, _PLAIN) or not isinstance(value, _CONTAINERS):
        return constant_text(value)
    if id(value) in _open:
        return "..."
    read = functools.partial(read_value, _open=(*_open, id(value)))
    if isinstance(value, slice):
        return Group("slice", (read(value.start), read(value.stop), read(value.step)))
    if isinstance(value, Mapping):
        return Group("dict", tuple(map(read, value.values())), tuple(map(read, value)))
    if isinstance(value, set | frozenset):
        return Group("set", tuple(sorted(map(read, value), key=str)))
    if hasattr(value, "_fields"):
        return Group(type(value).__name__, tuple(map(read, value)), tuple(value._fields))
    return Group("list" if isinstance(value, list) else "tuple", tuple(map(read, value)))


def constant_text(value: object) -> str:
    try:
        if isinstance(value, _PLAIN):
            return repr(value)
        if value is Ellipsis:
            return "..."
        if isinstance(value, torch.Tensor):
            return f"tensor({value.dtype}, {tuple(value.shape)})"
        if isinstance(value, torch.UntypedStorage | torch.TypedStorage):
            return "<storage>"  # its repr lists every byte
        if isinstance(value, torch.device):
            return repr(str(value))
        if isinstance(value, nn.Module):
            return class_name(value)
        if isinstance(value, (*_FUNCTIONS, OperatorBase)):
            return target_name(value)
        return _ADDRESS.sub("", repr(value))
    except Exception:  # a user's __repr__ may do anything
        return f"<{class_name(value)}>"


def class_name(instance: object) -> str:
    kind = type(instance)
    if "<locals>" not in kind.__qualname__:
        return f"{kind.__module__}.{kind.__qualname__}"
    # Each GraphModule is the only instance of a local class; its base says more.
    kind = next(k for k in type(instance).__mro__ if "GraphModuleImpl" not in k.__qualname__)
    return f"{kind.__module__}.{kind.__qualname__.rpartition('<locals>.')[2]}"


def target_name(target: object) -> str:
    """Name what a node calls, as FX does wherever FX's name is sound."""
    if isinstance(target, str):
        return target
    if isinstance(target, functools.partial):
        bound = [target_name(target.func), *map(constant_text, target.args)]
        bound += [f"{key}={constant_text(value)}" for key, value in target.keywords.items()]
        return f"partial({', '.join(bound)})"
    name = getattr(target, "__name__", None)
    if not isinstance(name, str):
        return class_name(target)
    module = getattr(target, "__module__", None)
    if module == "_operator":
        return f"operator.{name}"
    if module == "builtins" or getattr(builtins, name, None) is target:
        return f"builtins.{name}"
    if name != "<lambda>":  # FX names a lambda after a piece of its source line
        try:
            return qualified_name(target)  # type: ignore[arg-type]
        except (AttributeError, RuntimeError):
            name = getattr(target, "__qualname__", name)
    return f"{module}.{name}" if module else name
