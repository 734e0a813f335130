"""Giving each call that torch reports the op, target and name that FX would."""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import nn

from fxdraw.capture.read.constants import target_name
from fxdraw.capture.torch_private import TensorBase
from fxdraw.graph.model import OpCode, Stack
from fxdraw.graph.scopes import Scopes

#: torch reports `1 - x` as `x.__rsub__(1)`.
_REFLECTED = {
    "__rsub__": operator.sub,
    "__rdiv__": operator.truediv,
    "__rtruediv__": operator.truediv,
    "__rfloordiv__": operator.floordiv,
    "__rmod__": operator.mod,
    "__rpow__": operator.pow,
    "__rmatmul__": operator.matmul,
}
#: The methods behind Python's built-in functions and statements.
_BUILTINS = {"__bool__": bool, "__int__": int, "__float__": float, "__complex__": complex}
_OTHER_NAMES = {"__deepcopy__": "clone", "__array__": "numpy"}


@dataclass(slots=True)
class TorchCall:
    """A call of a layer, function, method or kernel, with its real arguments."""

    op: OpCode
    target: str
    #: What to name the node after.
    name: str
    #: The function, method name or layer that is called.
    callee: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    #: The names of the nested graphs that it runs.
    graphs: tuple[str, ...] = ()
    #: The operands that a kernel or NumPy changed. None for a call that torch sees into.
    written: list[torch.Tensor] | None = None
    #: The calling frame, if known.
    frame: FrameType | None = None
    #: Whether it is an op that no Python function announced.
    is_one_op: bool = False
    #: Its scopes and stack, if an observer has looked them up already.
    place: tuple[Scopes, Stack] | None = None
    #: An observer's name for the call.
    key: str = ""


def layer_call(
    layer: nn.Module, path: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> TorchCall:
    return TorchCall("call_module", path, path, layer, args, kwargs)


def kernel_call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TorchCall:
    return TorchCall("call_function", name, name.rpartition(".")[2], None, args, kwargs, written=[])


def function_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TorchCall:
    name = getattr(function, "__name__", "")
    if name == "__get__":  # a property, such as x.T
        return _function(getattr, (args[0], attribute_of(function)), {})
    if name == "__set__":  # x.data = y
        return TorchCall("call_method", "set_", "set_", "set_", args)
    if function is torch.Tensor.__pow__:  # a wrapper that calls itself "pow"
        return TorchCall("call_method", "pow", "pow", "pow", args, kwargs)
    if name in _REFLECTED and len(args) == 2:
        return _function(_REFLECTED[name], args[::-1], kwargs)
    if name in _OTHER_NAMES:
        name = _OTHER_NAMES[name]
        return TorchCall("call_method", name, name, name, args[:1])
    if name.startswith("__") and (plain := _BUILTINS.get(name) or getattr(operator, name, None)):
        return _function(plain, args, kwargs)
    if _is_method(function):
        return TorchCall("call_method", name, name, name, args, kwargs)
    return _function(function, args, kwargs)


def attribute_of(accessor: Any) -> str:
    descriptor = accessor.__self__
    return str(getattr(getattr(descriptor, "fget", descriptor), "__name__", "attribute"))


def _function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TorchCall:
    return TorchCall("call_function", *_names(function), function, args, kwargs)


@functools.lru_cache(2048)
def _names(function: Any) -> tuple[str, str]:
    own = getattr(function, "__name__", "call").partition(".")[0]
    return target_name(function), own


@functools.lru_cache(2048)
def _is_method(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    owners = torch.Tensor, TensorBase
    return any(getattr(owner, name, None) is function for owner in owners)
