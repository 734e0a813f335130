"""Walking nested values: the arguments and results of models and ops."""

from __future__ import annotations

import collections
import copy
import dataclasses
import enum
import functools
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.fx.passes.shape_prop import TensorMetadata

from fxdraw.capture.isolation.attributes import (
    attributes_of,
    instance_dict,
    set_attributes,
    slots_of,
)
from fxdraw.capture.read.constants import constant_text

_MAX_OBJECT_DEPTH = 6
_SCALARS = frozenset({int, float, bool, str, type(None), torch.dtype, torch.device})
_LEAVES = (TensorMetadata, torch.Tensor, torch.fx.Proxy)
_NOT_PLAIN_OBJECTS = (
    *(torch.SymInt, torch.SymFloat, torch.SymBool, int, float, str, enum.Enum),
    *(dict, collections.UserDict, list, tuple),
    *(type, types.ModuleType, types.FunctionType, functools.partial, torch.nn.Module),
)


def flattened(*values: Any) -> list[Any]:
    """List the items in lists, tuples, dicts and slices. This is quicker than `leaves`."""
    found = []
    for value in values:
        if type(value) in _SCALARS or isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += flattened(*value)
        elif isinstance(value, dict):
            found += flattened(*value.values())
        elif isinstance(value, slice):
            found += flattened(value.start, value.stop, value.step)
        else:
            found.append(value)
    return found


def tensors_in(*values: Any) -> list[torch.Tensor]:
    """List the tensors among an op's arguments or results."""
    found = []
    for value in values:  # it runs several times for each op, so the usual cases come first
        if type(value) is torch.Tensor:
            found.append(value)
        elif type(value) not in _SCALARS:
            found += [each for each in flattened(value) if isinstance(each, torch.Tensor)]
    return found


def tensor_leaves(value: object, *, open_objects: bool = False) -> list[torch.Tensor]:
    """List the tensors among a model's inputs or outputs, which may be of any class."""
    return [leaf for _, leaf in leaves(value, "", open_objects) if isinstance(leaf, torch.Tensor)]


def leaves(value: object, path: str = "", open_objects: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each item that is no container, with a path such as "[0].logits".

    Args:
        open_objects: Also look into plain objects, each once, since they may refer to each other.
    """
    opened: set[int] = set()

    def walk(value: object, path: str, around: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
        if id(value) in around or id(value) in opened:
            return
        if open_objects and _is_plain_object(value, len(around)):
            opened.add(id(value))
            steps = [(_step_to(name, item), item) for name, item in attributes_of(value).items()]
        elif (items := _items(value)) is not None:
            steps = [(_step_in(value, key), item) for key, item in items]
        else:
            yield path, value
            return
        for step, item in steps:
            yield from walk(item, path + step, (*around, id(value)))

    return walk(value, path, ())


def replace_tensors(value: Any, replace: Callable[[torch.Tensor], Any]) -> Any:
    """Copy a nested value with each tensor replaced, in the order of `leaves`."""
    opened: dict[int, Any] = {}

    def copied(value: Any, around: dict[int, Any]) -> Any:
        if isinstance(value, torch.Tensor):
            return replace(value)
        if type(value) in _SCALARS or id(value) in around or id(value) in opened:
            return around.get(id(value), opened.get(id(value), value))
        if is_object := _is_plain_object(value, len(around)):
            items: list[tuple[Any, Any]] | None = list(attributes_of(value).items())
        else:
            items = _items(value)
        if items is None or not _needs_a_copy(value, is_object):
            return value
        made = _copy_to_fill(value)
        opened.update({id(value): made} if is_object else {})
        inner = {**around, id(value): made}
        return _filled(made, {key: copied(item, inner) for key, item in items}, is_object)

    return copied(value, {})


def _items(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, _LEAVES):
        return None
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(zip(getattr(value, "_fields", range(len(value))), value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(each.name, getattr(value, each.name, None)) for each in dataclasses.fields(value)]
    return None


def _step_in(container: object, key: object) -> str:
    is_a_field = isinstance(key, str) and not isinstance(container, Mapping)
    return f".{key}" if is_a_field else f"[{constant_text(key)}]"


def _step_to(attribute: str, value: object) -> str:
    """Write an attribute for a path. The items of a private mapping read as `data['x']`."""
    return "" if attribute.startswith("_") and isinstance(value, Mapping) else f".{attribute}"


def _is_plain_object(value: object, depth: int) -> bool:
    """Return whether a value just holds things in attributes, as a key-value cache does."""
    if isinstance(value, _LEAVES + _NOT_PLAIN_OBJECTS) or dataclasses.is_dataclass(value):
        return False
    has_attributes = instance_dict(value) is not None or bool(slots_of(type(value)))
    return has_attributes and depth < _MAX_OBJECT_DEPTH


def _needs_a_copy(value: object, is_object: bool) -> bool:
    """Return whether a value is a container, holds tensors, or is a cache that a call fills."""
    if is_object and type(value).__name__.endswith(("Cache", "Layer")):
        return True
    is_container = not is_object and isinstance(value, Mapping | list | tuple)
    return is_container or bool(tensor_leaves(value, open_objects=True))


def _copy_to_fill(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [] if isinstance(value, list) else value  # a tuple can only be made whole
    is_read_only = isinstance(value, Mapping) and not isinstance(value, dict | collections.UserDict)
    return {} if is_read_only and not _is_plain_object(value, 0) else copy.copy(value)


def _filled(made: Any, items: dict[Any, Any], is_object: bool) -> Any:
    if isinstance(made, tuple):
        return getattr(type(made), "_make", type(made))(list(items.values()))
    if isinstance(made, list):
        made += items.values()
    elif isinstance(made, Mapping) and not is_object:
        for key, item in items.items():
            made[key] = item  # type: ignore[index]
    else:
        set_attributes(made, items)
    return made
