"""Dropping what one thread prints, logs and warns of. Other threads are still heard."""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from fxdraw.capture.isolation.threads import patched_for_this_thread


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    with (
        _muted("stdout"),
        _muted("stderr"),
        patched_for_this_thread(logging.Logger, "handle", lambda logger, record: None),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", _warnings_of_this_thread())
        yield


def _warnings_of_this_thread() -> Any:
    """Make a category that matches every warning of this thread, and no other."""
    thread = threading.get_ident()

    class MatchesInOneThread(type):
        def __subclasscheck__(cls, category: type) -> bool:
            return threading.get_ident() == thread

    return MatchesInOneThread("WarningOfOneThread", (Warning,), {})


@contextlib.contextmanager
def _muted(name: str) -> Iterator[None]:
    stream = getattr(sys, name)
    muted = _MutedStream(stream)
    setattr(sys, name, muted)
    try:
        yield
    finally:
        muted.thread = None  # a log handler that was made meanwhile keeps this stream
        setattr(sys, name, stream)


class _MutedStream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.thread: int | None = threading.get_ident()

    def write(self, text: str) -> int:
        if threading.get_ident() == self.thread:
            return len(text)
        return int(self._stream.write(text) or 0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
