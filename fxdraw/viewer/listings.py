"""The code that the page shows: each function once, for all the drawings in a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fxdraw.graph.functions import Function, function_at
from fxdraw.graph.model import CallSite


class Listings:
    """A listing is a function, an excerpt of one or, as for a log, the lines that nodes name."""

    def __init__(self) -> None:
        self._numbers: dict[Function | tuple[str, str], int] = {}
        #: data.js has their type.
        self.listings: list[dict[str, Any]] = []

    def line_of(self, site: CallSite, functions: Sequence[Function]) -> tuple[int, int]:
        """Return the number of a site's listing, and that of its line in the file."""
        source = site.source
        if function := function_at(functions, source.file, source.line, source.code):
            is_whole = not function.is_excerpt
            content = {"first": function.line, "text": function.text, "isWhole": is_whole}
            return self._number(function, source.file, function.name, content), source.line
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
