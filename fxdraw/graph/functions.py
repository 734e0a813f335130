"""The source of the user's functions that ran."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Function:
    file: str
    #: The number of its first line.
    line: int
    #: With that of its class, as in "Block.forward".
    name: str
    text: str


def all_functions(groups: Iterable[Iterable[Function]]) -> tuple[Function, ...]:
    """Each once."""
    return tuple(dict.fromkeys(function for group in groups for function in group))
