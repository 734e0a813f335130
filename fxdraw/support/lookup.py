"""Dicts that help with a mistyped key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from fxdraw.errors import UnknownNameError, nearest

_Value = TypeVar("_Value")


class ByName(dict[str, _Value]):
    """A dict whose KeyError lists the nearest keys.

    Args:
        noun: What it holds, such as "graph".
    """

    def __init__(self, noun: str, entries: Mapping[str, _Value]) -> None:
        super().__init__(entries)
        self._noun = noun

    def __missing__(self, name: str) -> _Value:
        hint = f"Nearest: {nearest(str(name), self)}." if self else "There are none."
        raise UnknownNameError(f"There is no {self._noun} {name!r}. {hint}")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain dict, so that a stored pickle names no internal class."""
        return dict, (dict(self),)
