"""The variables outside a function that its code uses: globals, and those of its closure."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import types
from typing import Any

from fxdraw.capture.isolation.attributes import is_torch_or_python


@functools.lru_cache(4096)
def names_in(code: types.CodeType) -> tuple[str, ...]:
    """List the globals and attributes that the code or its inner functions name."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += names_in(constant)
    return tuple(dict.fromkeys(names))


def strings_in(code: types.CodeType) -> list[str]:
    return [constant for constant in code.co_consts if isinstance(constant, str)]


@functools.lru_cache(4096)
def assigned_outside(code: types.CodeType) -> frozenset[str]:
    """Return the `global` and `nonlocal` variables that the code assigns to."""
    names = set()
    for step in dis.get_instructions(code):
        is_nonlocal = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        if is_nonlocal or step.opname == "STORE_GLOBAL":
            names.add(step.argval)
    return frozenset(names)


def globals_of(function: types.FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    return {name: scope[name] for name in names_in(function.__code__) if name in scope}


def cells_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or ()))


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in cells_of(function).items():
        with contextlib.suppress(ValueError):  # a variable that is not yet set
            values[name] = cell.cell_contents
    return values


def defaults_of(function: types.FunctionType) -> list[Any]:
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def methods_of_forward(kind: type) -> list[types.FunctionType]:
    """List `forward`, `__call__` and the methods that they name, directly or not."""
    own = [vars(base) for base in kind.__mro__ if not is_torch_or_python(base.__module__)]
    names, methods = ["forward", "__call__"], []
    for name in names:
        for method in (members.get(name) for members in own):
            if type(method) is types.FunctionType:
                methods.append(method)
                code = getattr(inspect.unwrap(method), "__code__", method.__code__)
                names += [other for other in names_in(code) if other not in names]
    return methods


def is_library_code(function: types.FunctionType) -> bool:
    """Say whether a function is an installed package's, whose globals are left alone."""
    in_package = "-packages" in function.__code__.co_filename
    return in_package or is_torch_or_python(function.__globals__.get("__name__"))


def with_variables(
    function: Any,
    scope: dict[str, Any],
    closure: tuple[types.CellType, ...] | None,
) -> types.FunctionType:
    """Copy a function onto other variables, without any compiler's cache on its code."""
    code = function.__code__.replace()
    made = types.FunctionType(code, scope, function.__name__, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    made.__qualname__ = function.__qualname__
    made.__module__ = function.__module__
    vars(made).update(vars(function))
    return made
