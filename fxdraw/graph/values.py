"""Arguments and constants, and how they read as text."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from fxdraw.errors import InputError

MAX_ITEMS = 8
MAX_CONSTANT = 100
_HIDDEN = re.compile(r"<hidden [0-9a-f]{8}>")


@dataclass(frozen=True, slots=True)
class Ref:
    """The result of another node in the same graph."""

    node: str


@dataclass(frozen=True, slots=True)
class Group:
    """A container, which may mix constants with results of nodes."""

    #: "list", "tuple", "dict", "set", "slice", or a named tuple's class.
    kind: str
    items: tuple[Value, ...]
    #: A dict's keys or a named tuple's fields, one for each item.
    keys: tuple[Value, ...] = ()

    def __post_init__(self) -> None:
        if self.keys and len(self.keys) != len(self.items):
            raise InputError("A container's keys and items differ in number.")


#: A plain string is a constant, spelled as Python spells it.
Value = str | Ref | Group


def refs(value: Value) -> Iterator[Ref]:
    """Yield every use of a node in `value`, in reading order."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, Group):
        for index, item in enumerate(value.items):
            if value.keys:
                yield from refs(value.keys[index])
            yield from refs(item)


def substituted(value: Value, new_value: Callable[[Ref], Value]) -> Value:
    """Return `value` with something else for each use of a node."""
    if isinstance(value, Ref):
        return new_value(value)
    if isinstance(value, Group):
        items = tuple(substituted(item, new_value) for item in value.items)
        return Group(value.kind, items, tuple(substituted(key, new_value) for key in value.keys))
    return value


def with_constants(value: Value, new_text: Callable[[str], str]) -> Value:
    """Return `value` with another text for each constant in it."""
    if isinstance(value, Group):
        items = tuple([with_constants(item, new_text) for item in value.items])
        return value if items == value.items else Group(value.kind, items, value.keys)
    return new_text(value) if isinstance(value, str) else value


def shorten(text: str, limit: int = MAX_CONSTANT) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text)} chars)"


def spell(
    value: Value,
    name_of: Callable[[Ref], str] = lambda ref: f"%{ref.node}",
    items: int = MAX_ITEMS,
    length: int = MAX_CONSTANT,
) -> str:
    """Return `value` as short text. `name_of` sees every Ref in reading order, shown or not."""
    if isinstance(value, str):
        return shorten(value, length)
    if isinstance(value, Ref):
        return name_of(value)
    joint = ": " if value.kind == "dict" else "="
    parts = [
        (spell(value.keys[index], name_of) + joint if value.keys else "")
        + spell(item, name_of, items, length)
        for index, item in enumerate(value.items)
    ]
    if value.kind == "slice":
        return ":".join("" if part == "None" else part for part in parts).removesuffix(":")
    if len(parts) > items + 1:
        parts[items:] = [f"… {len(parts) - items} more"]
    inside = ", ".join(parts)
    if value.kind == "list":
        return f"[{inside}]"
    if value.kind == "tuple":
        return f"({inside},)" if len(parts) == 1 else f"({inside})"
    if value.kind == "dict" or (value.kind == "set" and parts):
        return f"{{{inside}}}"
    return f"{value.kind}({inside})"


def unwired(value: Value) -> Hashable:
    """Return an argument without the names of its nodes. Lists and tuples count as the same."""
    if isinstance(value, Group):
        return value.kind.replace("tuple", "list"), tuple(map(unwired, value.items)), value.keys
    return None if isinstance(value, Ref) else value


def hidden(value: Value) -> Value:
    """Return a checksum that stands for a value, so that two layers can still be told apart."""
    if isinstance(value, str) and _HIDDEN.fullmatch(value):
        return value
    checksum = hashlib.blake2b(ascii(unwired(value)).encode(), digest_size=4)
    return f"<hidden {checksum.hexdigest()}>"
