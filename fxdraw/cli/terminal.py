"""Printing lines that any stream can encode, and progress during slow work."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, TextIO

from tqdm import tqdm

from fxdraw.errors import FxDrawWarning
from fxdraw.support.terminal_text import visible, visible_lines

#: For fxdraw's own signs, where a code page lacks them.
_IN_ASCII = {"×": "x", "…": "...", "\N{MINUS SIGN}": "-", "→": "->", "·": ".", "µ": "u", "─": "-"}
#: Quicker work shows no progress.
_PATIENCE_SECONDS = 2.0
_TICK_SECONDS = 0.5


def say(text: str, stream: TextIO | None = None) -> None:
    """Print above any progress bar, to stdout by default. Control codes are spelled out."""
    stream = stream or sys.stdout
    tqdm.write(_encodable(visible_lines(text), stream.encoding or "utf-8"), file=stream)


def notify(message: str) -> None:
    say(f"fxdraw: {message}", sys.stderr)


def _encodable(text: str, encoding: str) -> str:
    for sign, spelling in _IN_ASCII.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)


@contextlib.contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show each of fxdraw's own warnings as one line on stderr."""
    show_as_python = warnings.showwarning

    def show(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if issubclass(category, FxDrawWarning):
            notify(f"warning: {message}")
        else:
            show_as_python(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("default", FxDrawWarning)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """Show the activity and its elapsed time on a terminal, if it takes long."""
    line = tqdm(
        desc=visible(activity),
        bar_format="{desc}: {elapsed}",
        delay=_PATIENCE_SECONDS,
        disable=None,  # unless stderr is a terminal
        leave=False,
        miniters=0,
    )
    done = threading.Event()

    def tick() -> None:
        while not done.wait(_TICK_SECONDS):
            line.update(0)

    # Tracers tell nobody how far they are, and capture mutes the thread that it runs in.
    clock = threading.Thread(target=tick, name="fxdraw-progress", daemon=True)
    with line:
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()
