"""The page's data names each string, paint and stack once, and refers to it by a number."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any


class Numbering:
    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def values(self) -> list[Any]:
        return list(self._numbers)
