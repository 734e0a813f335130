"""A progress bar for runs that take long."""

from __future__ import annotations

import sys
import time
from typing import Any

from tqdm import tqdm

_PATIENCE_SECONDS = 2.0


class Progress:
    """Counts nodes, within a `with` block. Make it outside the sandbox, which mutes stderr."""

    def __init__(self) -> None:
        self.count, self.total = 0, 0  # a total of 0 is unknown
        self._stream, self._due = sys.stderr, time.monotonic() + _PATIENCE_SECONDS
        # Made late, since a bar starts a thread and imports multiprocessing.
        self._bar: tqdm[Any] | None = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def step(self) -> None:
        self.count += 1
        if self._bar is not None:
            self._bar.total = self.total or None
            self._bar.update()
        elif self._stream is not None and time.monotonic() > self._due:
            interval = 0.2 if self._stream.isatty() else 5  # a log keeps every update
            options: Any = {"leave": False, "unit": " nodes", "mininterval": interval}
            self._bar = tqdm(desc="fxdraw", file=self._stream, initial=self.count, **options)
