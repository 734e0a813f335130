"""Reading a file as text, however it was packed and encoded."""

from __future__ import annotations

import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import IO, Any

from fxdraw.errors import InputError

#: In characters. The signature of a graph with 100,000 inputs has about 10 million.
MAX_LINE = 32 * 2**20
#: In characters, once unpacked.
MAX_TEXT = 16 * 2**30
GZIP = b"\x1f\x8b"


def open_text(stream: IO[bytes], errors: str = "replace") -> io.TextIOWrapper:
    """Unpack and decode a stream as it is read. PowerShell, for one, writes UTF-16."""
    source: Any = io.BufferedReader(stream)
    source = gzip.open(source) if source.peek(2).startswith(GZIP) else source  # noqa: SIM115
    return io.TextIOWrapper(source, json.detect_encoding(source.peek(4)), errors)


def lines_of(stream: IO[bytes]) -> Iterator[str]:
    """Yield the lines of a stream without their ends, and close it."""
    total = 0
    with gzip_errors_explained(), stream, open_text(stream) as text:
        while line := text.readline(MAX_LINE + 1):
            total += len(line)
            if len(line) > MAX_LINE:
                raise InputError(
                    f"A line is over {MAX_LINE >> 20} MiB, the limit. Remove that line."
                )
            if total > MAX_TEXT:
                raise InputError(f"It is over {MAX_TEXT >> 30} GiB, the limit. Read a part of it.")
            yield line.removesuffix("\n")


@contextlib.contextmanager
def gzip_errors_explained() -> Iterator[None]:
    """End the block quietly where a packed log is cut off, as it is while its job still runs."""
    try:
        with contextlib.suppress(EOFError):
            yield
    except (gzip.BadGzipFile, zlib.error):
        raise InputError("It is a damaged gzip file.") from None
