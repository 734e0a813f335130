"""The lines of a file, one at a time, however it was packed and encoded."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from fxdraw.errors import InputError

#: In characters. The signature of a graph with 100,000 inputs has about 10 million.
MAX_LINE = 32 * 2**20
#: In characters, once unpacked.
MAX_TEXT = 16 * 2**30
_GZIP = b"\x1f\x8b"


def lines_of(stream: IO[bytes]) -> Iterator[str]:
    """Without their ends. It closes the stream. A packed file may be cut off."""
    source: Any = io.BufferedReader(stream)
    total, closing = 0, contextlib.ExitStack()
    try:
        if source.peek(2).startswith(_GZIP):
            source = io.BufferedReader(_Unpacked(source))
        encoding = _encoding(source.peek(4)[:4])
        text = closing.enter_context(io.TextIOWrapper(source, encoding, errors="replace"))
        while line := text.readline(MAX_LINE + 1):
            total += len(line)
            if len(line) > MAX_LINE:
                raise InputError(
                    f"A line is over {MAX_LINE >> 20} MiB, the limit. Remove that line."
                )
            if total > MAX_TEXT:
                raise InputError(f"It is over {MAX_TEXT >> 30} GiB, the limit. Read a part of it.")
            yield line.removesuffix("\n")
    except (gzip.BadGzipFile, zlib.error):
        raise InputError("It is a damaged gzip file.") from None
    finally:
        closing.close()


def _encoding(start: bytes) -> str:
    """PowerShell redirects output as UTF-16."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(start) == 4 and start.count(0) == 2:
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes]) -> None:
        self._file = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto1(buffer)
        except EOFError:
            return 0
