"""The source of the user's functions that ran."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Function:
    file: str
    #: The number of its first line.
    line: int
    #: It includes the class, as in "Block.forward".
    name: str
    text: str
    #: Whether it has only the statements that made nodes. Its other lines are empty.
    is_excerpt: bool = False


def function_at(functions: Iterable[Function], file: str, line: int, code: str) -> Function | None:
    """Return the innermost function with some code at a line. A diff's sides may differ there."""

    def has_code(function: Function) -> bool:
        at, lines = line - function.line, _lines(function.text)
        if not 0 <= at < len(lines):
            return False
        return code in lines[at] if code else not function.text.strip()  # as with source="none"

    around = (each for each in functions if each.file == file and has_code(each))
    return max(around, key=lambda function: function.line, default=None)


@functools.lru_cache(1024)
def _lines(text: str) -> list[str]:
    return text.split("\n")


def all_functions(groups: Iterable[Iterable[Function]]) -> tuple[Function, ...]:
    """List each function of several programs once."""
    return tuple(dict.fromkeys(function for group in groups for function in group))
