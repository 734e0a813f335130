"""Copying functions, such as hooks, together with the variables that they use."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from fxdraw.capture.containers import leaves
from fxdraw.capture.isolation import free_variables
from fxdraw.capture.isolation.shared_state import SharedState


class FunctionCopier:
    """The part of ObjectCopier that knows closures and globals.

    A variable that a class's method uses too is left shared, since methods are not copied: a hook
    may fill a dict that `forward` then reads.

    Args:
        shared: Knows the shared variables.
        start: Gives the copy of any value, maybe still empty.
        later: Takes a step to do before the copies are used.
        is_state: Tells whether a value is of a kind that gets copied.
    """

    def __init__(
        self,
        shared: SharedState,
        start: Callable[[Any], Any],
        later: Callable[[Callable[[], None]], None],
        is_state: Callable[[Any], bool],
    ) -> None:
        self._shared, self._start, self._later, self._is_state = shared, start, later, is_state
        # By id, so that functions that share a variable share its copy.
        self._cells: dict[int, types.CellType] = {}
        self._scopes: dict[int, dict[str, Any]] = {}

    def start(self, function: types.FunctionType, *, always: bool = False) -> types.FunctionType:
        """Start a function's copy. One without state is kept, since code may use `is` on it."""
        if not always and (self._assigns_shared(function) or not self._has_state(function, set())):
            self._shared.watch(function)
            return function
        scope = function.__globals__
        if always or not free_variables.is_library_code(function):
            scope = self._scopes.setdefault(id(scope), dict(scope))
        cells = free_variables.cells_of(function).values()
        closure = tuple(self._cells.setdefault(id(cell), types.CellType()) for cell in cells)
        made = free_variables.with_variables(function, scope, closure)
        self._later(lambda: self._fill(function, made))
        return made

    def _fill(self, function: types.FunctionType, made: types.FunctionType) -> None:
        for cell in free_variables.cells_of(function).values():
            with contextlib.suppress(ValueError):  # a variable that is not yet set
                value = self._variable(cell.cell_contents, self._shared.is_watched(cell))
                self._cells[id(cell)].cell_contents = value
        if made.__globals__ is not function.__globals__:
            for name, value in free_variables.globals_of(function).items():
                is_shared = self._shared.has_global(function.__globals__, name)
                made.__globals__[name] = self._variable(value, is_shared)
        self._shared.watch_imports(function)
        made.__defaults__ = self._start(function.__defaults__)
        made.__kwdefaults__ = self._start(function.__kwdefaults__)
        vars(made).update({name: self._start(value) for name, value in vars(function).items()})

    def _variable(self, value: Any, is_shared: bool) -> Any:
        if is_shared and not _is_part_of_a_model(value):
            return value
        if isinstance(value, type):
            self._shared.watch(value)
        return self._start(value)

    def _assigns_shared(self, function: types.FunctionType) -> bool:
        cells = free_variables.cells_of(function)
        return any(
            self._shared.is_watched(cells[name])
            if name in cells
            else self._shared.has_global(function.__globals__, name)
            for name in free_variables.assigned_outside(function.__code__)
        )

    def _has_state(self, function: types.FunctionType, seen: set[int]) -> bool:
        if id(function) in seen:
            return False
        seen.add(id(function))
        held = [
            *free_variables.closure_of(function).values(),
            *free_variables.defaults_of(function),
        ]
        if not free_variables.is_library_code(function):
            has_attributes = any(not name.startswith("__") for name in vars(function))
            if has_attributes or free_variables.assigned_outside(function.__code__):
                return True
            held += free_variables.globals_of(function).values()
        return any(
            self._has_state(value, seen)
            if type(value) is types.FunctionType
            else self._is_state(value)
            for value in held
        )


def _is_part_of_a_model(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return True
    return any(isinstance(leaf, nn.Module) for _, leaf in leaves(value))
