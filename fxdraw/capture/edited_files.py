"""Noticing that a file was edited after its import, so that no line passes for one that ran."""

from __future__ import annotations

import functools
import linecache
import os
import warnings
from collections.abc import Iterator
from types import CodeType


@functools.lru_cache(4096)
def lines_of(code: CodeType, file: str) -> list[str]:
    """Return the lines of the file that some running code came from, or none if it was edited."""
    lines = linecache.getlines(file)
    if "-packages" in file or not os.path.isfile(file) or _is_source_of(code, lines):
        return lines
    linecache.checkcache(file)  # the module may have been reloaded since the lines were cached
    lines = linecache.getlines(file)
    return lines if _is_source_of(code, lines) else []


def _is_source_of(running: CodeType, lines: list[str]) -> bool:
    """Compare lines and words, and not bytecode, which pytest and type checkers add to."""
    return any(
        code.co_name == running.co_name
        and _line_numbers(code) == _line_numbers(running)
        and _words(code) <= _words(running)
        for code in _compiled("".join(lines))
    )


def _line_numbers(code: CodeType) -> set[int]:
    return {line for _, _, line in code.co_lines() if line} | {code.co_firstlineno}


def _words(code: CodeType) -> set[object]:
    constants = (each for each in code.co_consts if isinstance(each, str | bytes | int | float))
    return {*code.co_names, *code.co_varnames, *constants}


@functools.lru_cache(32)
def _compiled(text: str) -> list[CodeType]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the import has given them
        try:
            return list(_nested(compile(text, "", "exec", dont_inherit=True)))
        except (SyntaxError, ValueError):
            return []


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
