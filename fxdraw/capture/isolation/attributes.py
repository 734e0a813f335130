"""Reading and writing what an object holds, without running any of its class's code."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")

#: The parts of Python's library and of torch whose objects are plain state. Their others stand
#: for something outside the model: a thread, a log, a process group, a data set, an FX graph.
_PLAIN_STATE = ("builtins", "abc", "typing", "types", "collections", "argparse", "contextlib")
_PLAIN_STATE_OF_TORCH = ("nn", "optim", "ao", "amp", "distributions", "utils.hooks")


def _cached(function: Callable[[type], _Result]) -> Callable[[type], _Result]:
    """Cache a function of a class, without keeping the class alive."""
    known: weakref.WeakKeyDictionary[type, _Result] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def look_up(kind: type) -> _Result:
        if kind not in known:
            known[kind] = function(kind)
        return known[kind]

    return look_up


def is_torch_or_python(module_name: str | None) -> bool:
    package = str(module_name).partition(".")[0]
    return package == "torch" or (package in sys.stdlib_module_names and package != "__main__")


@_cached
def is_plain_state(kind: type) -> bool:
    """Say whether a class's instances are no more than the values they hold."""
    homes = (*_PLAIN_STATE, *(f"torch.{name}" for name in _PLAIN_STATE_OF_TORCH))
    prefixes = tuple(f"{home}." for home in homes)
    return not issubclass(kind, type | types.ModuleType) and all(
        not is_torch_or_python(base.__module__) or f"{base.__module__}.".startswith(prefixes)
        for base in kind.__mro__
    )


def instance_dict(instance: object) -> dict[str, Any] | None:
    try:
        found = object.__getattribute__(instance, "__dict__")
    except AttributeError:
        return None
    return found if isinstance(found, dict) else None


@_cached
def slots_of(kind: type) -> dict[str, types.MemberDescriptorType]:
    return {
        name: member
        for base in reversed(kind.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def attributes_of(instance: object) -> dict[str, Any]:
    """Return a new dict of an object's __dict__ and slots."""
    found = dict(instance_dict(instance) or {})
    for name, slot in slots_of(type(instance)).items():
        with contextlib.suppress(AttributeError):  # never set
            found[name] = slot.__get__(instance)
    return found


def set_attribute(instance: object, name: str, value: object) -> None:
    if slot := slots_of(type(instance)).get(name):
        slot.__set__(instance, value)
    else:
        object.__getattribute__(instance, "__dict__")[name] = value


def set_attributes(instance: object, values: dict[str, Any]) -> None:
    if not slots_of(type(instance)):
        object.__getattribute__(instance, "__dict__").update(values)
        return
    for name, value in values.items():
        set_attribute(instance, name, value)


def delete_attribute(instance: object, name: str) -> None:
    if slot := slots_of(type(instance)).get(name):
        slot.__delete__(instance)
    else:
        del object.__getattribute__(instance, "__dict__")[name]
