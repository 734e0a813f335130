"""The page's data has each string, paint, stack and list of keys once, and refers to its number."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any


class Numbering:
    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def values(self) -> list[Any]:
        return list(self._numbers)


def packed(records: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """Write each record as the number of its list of keys, and its values. data.js unpacks it."""
    keys = Numbering()
    rows = [[keys(tuple(record)), *record.values()] for record in records]
    return {"keys": keys.values(), "rows": rows}
