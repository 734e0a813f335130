"""Which parameter each argument fills, and which arguments are just defaults."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture.read.constants import read_value
from fxdraw.capture.torch_private import OpOverload, OpOverloadPacket
from fxdraw.graph.model import Parameter
from fxdraw.graph.values import Value

_NONE = inspect.Parameter.empty
_SIMPLE = (bool, int, float, str, type(None))
#: The schema types that a constant of each Python type may fill.
_FITS = {
    bool: "bool|number",
    int: "int|float|number",
    float: "float|number",
    str: "str|Device",
    torch.dtype: "ScalarType",
    torch.device: "Device",
}

#: The positional parameters in order, and the default of each parameter.
_Signature = tuple[tuple[str, ...], dict[str, Any]]


def signature_of(function: Any) -> inspect.Signature:
    """Read a signature without evaluating its annotations, whose names may not exist."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def read_parameters(node: fx.Node, module: object) -> tuple[Parameter, ...]:
    callee = module if isinstance(module, nn.Module) else node.target
    return parameters_of(callee if node.op.startswith("call_") else None, node.args, node.kwargs)


def parameters_of(
    callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], operand: type = fx.Node
) -> tuple[Parameter, ...]:
    """Return the parameter that each argument fills.

    Args:
        callee: A function, a module or a method's name. None has no signature.
        operand: The class of the arguments that are no constants.
    """
    is_module = isinstance(callee, nn.Module)
    names: tuple[str, ...] = ()
    defaults: dict[str, Any] = {}
    if callee is not None:
        kinds: Any = tuple([fx.Node if isinstance(arg, operand) else type(arg) for arg in args])
        target: Any = type(callee).forward if is_module else callee
        with contextlib.suppress(TypeError, ValueError):  # unhashable, or without a signature
            names, defaults = _signature(target, kinds, tuple(kwargs))
    names = names[is_module:] + ("",) * len(args)
    given = [*zip(names, args), *kwargs.items()]
    return tuple(Parameter(name, _same(value, defaults.get(name, _NONE))) for name, value in given)


def positional_names(module: nn.Module) -> tuple[str, ...]:
    """Name the positional parameters of a module's `forward`, without `self`."""
    kind: Any = type(module)
    return _positional_names(kind)


@functools.lru_cache(512)
def _positional_names(kind: Any) -> tuple[str, ...]:
    try:
        parameters = signature_of(kind.forward).parameters.values()
    except (AttributeError, TypeError, ValueError):
        return ()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)[1:]


def read_options(module: nn.Module) -> tuple[tuple[str, Value], ...]:
    """Read a module's constructor arguments from its attributes of the same names."""
    options = []
    kind: Any = type(module)
    for name, default in constructor_defaults(kind).items():
        value = vars(module).get(name, default)
        simple = all(isinstance(v, _SIMPLE) for v in (value if type(value) is tuple else [value]))
        told = value is None or value == type(module).__name__ if simple else True
        if not told and not _same(value, default):
            options.append((name, read_value(value)))
    return tuple(options)


@functools.lru_cache(512)
def constructor_defaults(kind: type[nn.Module]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for base in kind.__mro__[: kind.__mro__.index(nn.Module)]:
        parameters = list(signature_of(base.__init__).parameters.values())[1:]  # type: ignore[misc]
        found = {p.name: p.default for p in parameters} | found
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return found


def _same(value: Any, default: Any) -> bool:
    if isinstance(value, list | tuple) and isinstance(default, list | tuple):
        return len(value) == len(default) and all(map(_same, value, default))
    if isinstance(value, list | tuple):  # stride=(1, 1) for a default of 1
        return bool(value) and all(_same(item, default) for item in value)
    if isinstance(value, torch.memory_format):
        return value == torch.contiguous_format and default == 0
    return isinstance(value, _SIMPLE) and isinstance(default, _SIMPLE) and value == default


@functools.lru_cache(4096)
def _signature(target: Any, kinds: tuple[type, ...], keywords: tuple[str, ...]) -> _Signature:
    if isinstance(target, OpOverload):
        return _from_schema(target._schema)
    # "if_true" marks a dispatcher such as F.max_pool2d, which takes just *args.
    if inspect.isfunction(target) and "if_true" not in target.__code__.co_freevars:
        parameters = signature_of(target).parameters.values()
        positional = (p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
        return tuple(positional), {p.name: p.default for p in parameters}
    if not isinstance(target, OpOverloadPacket):
        home = getattr(target, "__module__", None) or "torch"
        name = target if isinstance(target, str) else getattr(target, "__name__", "")
        target = getattr(torch.ops.aten, name, None) if home.startswith("torch") else None
    if not isinstance(target, OpOverloadPacket):
        return (), {}
    schemas = [getattr(target, overload)._schema for overload in target.overloads()]
    fitting = [_from_schema(schema) for schema in schemas if _fits(schema, kinds, keywords)]
    constants = [index for index, kind in enumerate(kinds) if kind is not fx.Node]
    agreed = len({tuple(names[index] for index in constants) for names, _ in fitting}) == 1
    return fitting[0] if agreed else ((), {})


def _from_schema(schema: Any) -> _Signature:
    positional = tuple(a.name for a in schema.arguments if not a.kwarg_only)
    return positional, {a.name: a.default_value for a in schema.arguments if a.has_default_value()}


def _fits(schema: Any, kinds: tuple[type, ...], keywords: tuple[str, ...]) -> bool:
    positional = [argument for argument in schema.arguments if not argument.kwarg_only]
    rest = schema.arguments[len(kinds) :]
    return (
        len(kinds) <= len(positional)
        and all(a.has_default_value() or a.name in keywords for a in rest)
        and all(re.search(_FITS.get(k, ""), str(a.real_type)) for k, a in zip(kinds, positional))
    )
