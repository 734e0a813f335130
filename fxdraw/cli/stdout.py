"""`-o -`: stdout carries one picture, and nothing else."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

STDOUT = "-"
_STDOUT_DESCRIPTOR, _STDERR_DESCRIPTOR = 1, 2


@contextlib.contextmanager
def reserved_stdout() -> Iterator[Callable[[bytes], None]]:
    """Yield a function that takes bytes, which reach stdout when the block ends.

    All else that is printed meanwhile goes to stderr, even from a library's C code or a child
    process. Bytes bypass the locale's encoding, so text is always UTF-8.
    """
    pieces: list[bytes] = []
    with _descriptor_diverted(), contextlib.redirect_stdout(sys.stderr):
        yield pieces.append
    try:
        sys.stdout.buffer.write(b"".join(pieces))
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has read enough, and Python must not flush again as it exits
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


@contextlib.contextmanager
def _descriptor_diverted() -> Iterator[None]:
    sys.stdout.flush()
    original = os.dup(_STDOUT_DESCRIPTOR)
    os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, _STDOUT_DESCRIPTOR)
        os.close(original)
