"""Which values can be copied, and how to copy the ones whose state lives in C."""

from __future__ import annotations

import array
import copy
import enum
import itertools
import random
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.isolation import attributes

IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes, type})


def maker_of(kind: type) -> Callable[[Any], Any]:
    is_namespace = issubclass(kind, types.SimpleNamespace)
    return types.SimpleNamespace.__new__ if is_namespace else object.__new__


def can_be_rebuilt(value: object) -> bool:
    """Say whether a new instance with the same attributes can replace `value`."""
    kind = type(value)
    # A copy's __del__ would close what the original still uses.
    if not attributes.is_plain_state(kind) or hasattr(kind, "__del__"):
        return False
    if attributes.instance_dict(value) is None and not attributes.slots_of(kind):
        return False
    try:
        maker_of(kind)(kind)
    except TypeError:  # some of its state lives in C
        return False
    return bool(attributes.attributes_of(value)) or not _is_sentinel(value)


def holds_only_constants(value: object) -> bool:
    return all(map(_is_constant, attributes.attributes_of(value).values()))


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return type(value) in IMMUTABLE or isinstance(value, enum.Enum | torch.dtype | torch.device)


def is_plain_data(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(is_plain_data, value))
    return type(value) is torch.Tensor or type(value) in IMMUTABLE


def _is_sentinel(value: object) -> bool:
    """Say whether an object is a global of its module, which code may compare with `is`."""
    home = attributes.instance_dict(sys.modules.get(type(value).__module__)) or {}
    return any(other is value for other in list(home.values()))


def copy_script_module(module: torch.jit.ScriptModule) -> torch.jit.ScriptModule:
    """Copy a TorchScript module with its weights, since its state lives in C++."""
    with torch.no_grad():  # else the copied weights would have a history
        made = copy.deepcopy(module)
    for original, weight in zip(module.parameters(), made.parameters()):
        weight.requires_grad_(original.requires_grad)
    return made


def _copy_iterator(iterator: Any) -> Any:
    try:
        return copy.copy(iterator)
    except TypeError:  # newer versions of Python cannot copy a count
        return iterator


def _copy_generator(generator: torch.Generator) -> torch.Generator:
    if generator is torch.default_generator:
        return generator  # it is restored with the rest of the process's state
    return torch.Generator(generator.device).set_state(generator.get_state())


def _copy_python_generator(generator: random.Random) -> random.Random:
    return generator if isinstance(generator, random.SystemRandom) else copy.deepcopy(generator)


#: How to copy the objects whose state lives in C, and that hold no part of a model.
SELF_CONTAINED: dict[type, Callable[[Any], Any]] = {
    torch.Generator: _copy_generator,
    random.Random: _copy_python_generator,
    bytearray: copy.copy,
    array.array: copy.copy,
    itertools.count: _copy_iterator,
    type(iter([])): _copy_iterator,
    type(iter(())): _copy_iterator,
    type(iter(range(0))): _copy_iterator,
}
