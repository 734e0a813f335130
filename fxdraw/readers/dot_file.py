"""Reading a user's DOT file as the texts that Graphviz takes."""

from __future__ import annotations

import re
from pathlib import Path

from fxdraw.errors import InputError
from fxdraw.readers.decoding import open_text

_COMMENT = rb"/\*.*?\*/|//[^\n]*|(?m:^#[^\n]*)"
#: All that may hold a brace which opens or closes nothing, and the braces themselves.
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|' + _COMMENT + rb"|[{}<]", re.DOTALL)
#: \x1a ends a DOS file.
_BLANK = re.compile(_COMMENT + rb"|[\s;\x1a]+", re.DOTALL)
_ANGLE = re.compile(rb"[<>]")


def read_dot(path: Path) -> list[bytes]:
    """Return a text for each graph in the file, however it was encoded.

    Each text begins with as many empty lines as came before it, so that Graphviz's messages have
    the file's line numbers.
    """
    text = _as_utf8(path)
    ends = _ends_of_graphs(text)
    if not ends or _BLANK.sub(b"", text[ends[-1] :]):
        ends.append(len(text))  # a broken graph, of which Graphviz will say what is wrong
    ends[-1] = len(text)
    starts = [0, *ends[:-1]]
    return [
        b"\n" * text.count(b"\n", 0, start) + text[start:end].lstrip(b";")
        for start, end in zip(starts, ends)
    ]


def _as_utf8(path: Path) -> bytes:
    """Read a file as UTF-8. Other bytes pass only if it gives a `charset`."""
    with path.open("rb") as stream, open_text(stream, "surrogateescape") as file:
        text = file.read()
    if (other := re.search("[\udc80-\udcff]", text)) and not re.search(r"\bcharset\s*=", text):
        line = text.count("\n", 0, other.start()) + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.")
    return text.encode(errors="surrogateescape")


def _ends_of_graphs(text: bytes) -> list[int]:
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
