"""The numbers and arrays that a running function holds, read without running any of its code."""

from __future__ import annotations

import ast
import inspect
import numbers
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import torch
from torch import nn

from fxdraw.capture.containers import flattened, tensors_in
from fxdraw.capture.run.builder import is_array

#: What `value_of` gives for an expression that would have to be run.
UNKNOWN: Any = object()


def python_data(*values: Any) -> list[Any]:
    items = flattened(*values)
    return [each for each in items if isinstance(each, numbers.Number) or is_array(each)]


def may_carry_data(value: object) -> bool:
    """Return whether a value can hold a number or an array. Tensors have edges already."""
    if value is None or isinstance(value, torch.Tensor | ModuleType) or callable(value):
        return False
    try:
        return not tensors_in(value) or bool(python_data(value))
    except RecursionError:  # a list that holds itself
        return True


def value_of(node: ast.AST, variables: Mapping[str, Any]) -> Any:
    """Look up a constant, a variable or a chain of attributes."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return variables.get(node.id, UNKNOWN)
    if not isinstance(node, ast.Attribute):
        return UNKNOWN
    owner = value_of(node.value, variables)
    if owner is UNKNOWN:
        return UNKNOWN
    if isinstance(owner, nn.Module):
        for table in owner._parameters, owner._buffers, owner._modules:
            if node.attr in table:
                return table[node.attr]
    value = inspect.getattr_static(owner, node.attr, UNKNOWN)
    is_computed = hasattr(type(value), "__get__") and not inspect.isfunction(value)
    return UNKNOWN if is_computed else value
