"""Trying a way of capture without leaving a trace, and saying why it failed."""

from __future__ import annotations

import contextlib
import logging
import random
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.capture.user_code import is_users
from fxdraw.errors import FxDrawWarning, one_line
from fxdraw.graph.model import Program

#: torch's tracers patch globals, so only one may run at a time.
_LOCK = threading.RLock()


class Incomplete(Exception):
    """A capture that worked, but misses what its last note says. Another way may do better."""

    def __init__(self, program: Program) -> None:
        super().__init__(program.notes[-1])
        self.program = program


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Nothing is printed inside, and the random generators come out as they went in."""
    with _LOCK, contextlib.ExitStack() as stack:
        out: Any = _Muted(sys.stdout)
        err: Any = _Muted(sys.stderr)
        stack.callback(out.unmute)
        stack.callback(err.unmute)
        stack.enter_context(contextlib.redirect_stdout(out))
        stack.enter_context(contextlib.redirect_stderr(err))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", FxDrawWarning)  # from renders in other threads
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.enter_context(same_random_state())
        yield


@contextlib.contextmanager
def same_random_state() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        stack.enter_context(torch.random.fork_rng(devices=list(gpus)))
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        yield


class _Muted:
    """A stream that drops what this thread writes, until `unmute`. Log handlers may keep it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._thread: int | None = threading.get_ident()

    def unmute(self) -> None:
        self._thread = None

    def write(self, text: str) -> int:
        return (
            len(text)
            if threading.get_ident() == self._thread
            else int(self._stream.write(text) or 0)
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def reason(error: BaseException) -> str:
    """The error in a line, and the innermost line of the user's code that led to it."""
    frames = [*traceback.extract_tb(error.__traceback__), *(getattr(error, "real_stack", ()) or ())]
    frame = next((frame for frame in reversed(frames) if is_users(frame.filename)), None)
    where = f"\n    at {frame.filename}:{frame.lineno}: {frame.line}" if frame else ""
    return one_line(error, limit=200) + where
