"""Running an op on meta tensors once for each kind of arguments.

Most meta kernels are Python, and slow. A deep model makes the same few calls in every layer.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch

from fxdraw.capture.torch_private import DispatchKey, OpOverload


class ResultShape(NamedTuple):
    shape: torch.Size
    stride: tuple[int, ...]
    dtype: torch.dtype

    def empty(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.stride, dtype=self.dtype, device=_META)


class _Uncacheable(Exception):
    pass


#: The tags of the ops whose result or shape depends on values.
NEED_VALUES = frozenset({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape})
_FIRST_ARGUMENT = object()
_META = torch.device("meta")


class ShapeCache:
    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def run(self, op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _is_cacheable(op):
            return op(*args, **kwargs)
        try:
            key = op, _key_of(args), _key_of(tuple(kwargs.items())), torch.get_default_dtype()
            known = self._results.get(key)
        except (_Uncacheable, TypeError):  # an argument may have no hash
            return op(*args, **kwargs)
        if known is not None:
            return args[0] if known is _FIRST_ARGUMENT else _made(known)
        result = op(*args, **kwargs)
        try:
            self._results[key] = _FIRST_ARGUMENT if op._schema.is_mutable else _layouts(result)
        except _Uncacheable:
            self._results[key] = None
        return result


@functools.cache
def _is_cacheable(op: OpOverload) -> bool:
    """Return whether an op makes new tensors, or only changes its first argument's values."""
    schema = op._schema
    aliased = [argument.alias_info is not None for argument in schema.arguments]
    if not schema.is_mutable:
        may_be_a_view = is_composite(op) or op is torch.ops.aten._unsafe_view.default
        return not any(aliased) and not may_be_a_view
    is_plain_write = aliased[0] and not any(aliased[1:]) and len(schema.returns) == 1
    return is_plain_write and torch.Tag.inplace_view not in op.tags


@functools.cache
def is_composite(op: OpOverload) -> bool:
    """Return whether an op only calls other ops. Then its schema may hide that it is a view."""
    return op.has_kernel_for_dispatch_key(DispatchKey.CompositeImplicitAutograd)


def _key_of(value: Any) -> Hashable:
    """Return a key that is equal for arguments that differ only in their tensors' values."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or not (value.is_meta or value.dim() == 0):
            raise _Uncacheable  # the values of a real tensor may decide the shape
        return value.shape, value.stride(), value.dtype, value.device
    if isinstance(value, list | tuple):
        return tuple([v if type(v) is int else _key_of(v) for v in value])
    return type(value).__name__, value  # since 1 == 1.0 == True


def _layouts(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(map(_layouts, result))
    if not (isinstance(result, torch.Tensor) and result.is_meta and result.layout == torch.strided):
        raise _Uncacheable
    return ResultShape(result.shape, result.stride(), result.dtype)


def _made(layouts: Any) -> Any:
    if isinstance(layouts, ResultShape):
        return layouts.empty()
    return type(layouts)(map(_made, layouts))
