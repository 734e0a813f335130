"""Pausing Python's collector of cycles."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_BYTES_BETWEEN_COLLECTIONS = 2**29


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector, for a block that makes many small objects and frees few.

    Their number alone would start full collections, and with torch loaded each takes as long as a
    small drawing. `tests/benchmarks/collector.py` measures what each pause gains.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class CollectorOfLargeGarbage:
    """Collects cycles by the bytes that they may hold, while the usual collector is paused.

    Make it before the pause. It does nothing if the user has switched the collector off.
    """

    def __init__(self) -> None:
        self._is_wanted, self._bytes = gc.isenabled(), 0

    def note_allocation(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _BYTES_BETWEEN_COLLECTIONS and self._is_wanted:
            self._bytes = 0
            gc.collect(1)
