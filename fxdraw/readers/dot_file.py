"""Other people's DOT files, as the texts that Graphviz takes."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from fxdraw.errors import InputError

_COMMENT = rb"/\*.*?\*/|//[^\n]*|(?m:^#[^\n]*)"
#: All that may hold a brace which opens or closes nothing, and the braces themselves.
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|' + _COMMENT + rb"|[{}<]", re.DOTALL)
#: With the end-of-file mark of DOS.
_BLANK = re.compile(_COMMENT + rb"|[\s;\x1a]+", re.DOTALL)
_ANGLE = re.compile(rb"[<>]")


def read_dot(path: Path) -> list[bytes]:
    """A text for each graph in the file, however an editor or a shell saved it.

    Each text begins with as many empty lines as came before it, so that Graphviz's messages have
    the file's line numbers.
    """
    text = _as_utf8(path.read_bytes())
    ends = _ends_of_graphs(text)
    if not ends or _BLANK.sub(b"", text[ends[-1] :]):
        ends.append(len(text))  # a broken graph, of which Graphviz will say what is wrong
    ends[-1] = len(text)
    starts = [0, *ends[:-1]]
    return [
        b"\n" * text.count(b"\n", 0, start) + text[start:end].lstrip(b";")
        for start, end in zip(starts, ends)
    ]


def _as_utf8(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = re.sub(rb"\r\n?", b"\n", data.removeprefix(codecs.BOM_UTF8))
    try:
        data.decode()
    except UnicodeDecodeError as error:
        if not re.search(rb"\bcharset\s*=", data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    return data


def _ends_of_graphs(text: bytes) -> list[int]:
    """The offset after each outermost closing brace."""
    ends, depth, offset = [], 0, 0
    while token := _TOKEN.search(text, offset):
        offset = token.end()
        if token[0] == b"<":
            offset = _end_of_html(text, offset)
        elif token[0] == b"{":
            depth += 1
        elif token[0] == b"}":
            depth -= 1
            if depth == 0:
                ends.append(offset)
    return ends


def _end_of_html(text: bytes, start: int) -> int:
    depth = 1
    for angle in _ANGLE.finditer(text, start):
        depth += 1 if angle[0] == b"<" else -1
        if depth == 0:
            return angle.end()
    return len(text)
