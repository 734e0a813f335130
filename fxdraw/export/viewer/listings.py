"""The code that the page shows: each function once, for all the drawings in a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fxdraw.graph.functions import Function
from fxdraw.graph.model import CallSite


class Listings:
    """A listing is a whole function or, as for a log, those of its lines that nodes name."""

    def __init__(self) -> None:
        self._numbers: dict[Function | tuple[str, str], int] = {}
        #: data.js has their type.
        self.listings: list[dict[str, Any]] = []

    def line_of(self, site: CallSite, functions: Sequence[Function]) -> tuple[int, int]:
        """The number of its listing, and of its line in the file."""
        source = site.source
        around = [function for function in functions if _has_line(function, site)]
        if around:
            innermost = max(around, key=lambda function: function.line)
            whole = {"first": innermost.line, "text": innermost.text}
            return self._number(innermost, source.file, innermost.name, whole), source.line
        number = self._number((source.file, site.function), source.file, site.function, {})
        self.listings[number].setdefault("lines", {})[source.line] = source.code
        return number, source.line

    def _number(
        self, key: Function | tuple[str, str], file: str, name: str, content: dict[str, Any]
    ) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.listings)
            self.listings.append({"file": file, "name": name, **content})
        return self._numbers[key]


def _has_line(function: Function, site: CallSite) -> bool:
    """The two sides of a diff may have other code at one line of one file."""
    at = site.source.line - function.line
    if function.file != site.source.file or at < 0:
        return False
    lines = function.text.split("\n")
    return at < len(lines) and lines[at].strip() == site.source.code.strip()
