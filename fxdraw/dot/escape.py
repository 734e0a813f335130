"""The one place where text becomes DOT. Everything else passes plain text."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence

from fxdraw.support.terminal_text import visible

_KEYWORDS = frozenset({"node", "edge", "graph", "digraph", "subgraph", "strict"})
_PLAIN_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_RECORD_SPECIAL = re.compile(r"[{}|<>]")
_LOST_SPACE = re.compile(r"^ | $|(?<= ) ")  # records drop these, even when escaped
_RECORD_TOKEN = re.compile(r"\\.|[{}|]", re.DOTALL)
_RECORD_SHAPES = ("record", "Mrecord")
#: Older Graphviz refuses a quoted string over 16,384 bytes.
_MAX_LABEL_BYTES = 12_000


@functools.lru_cache(2048)
def identifier(name: str) -> str:
    """Return a DOT id. Plain names stay as they are, since callers look them up."""
    if _PLAIN_ID.fullmatch(name) and name.lower() not in _KEYWORDS:
        return name
    # Doubling first keeps a real "\n" apart from a line break. A leading % means anonymous.
    text = visible(name.replace("\\", "\\\\")).replace("&", "&amp;")
    return _quoted("&#37;" + text[1:] if text.startswith("%") else text)


def text_label(*lines: str) -> str:
    """Return a label of centred lines."""
    return _quoted("\\n".join(map(_escaped, lines)))


def html_text(text: str) -> str:
    escaped = _escaped(text).replace("<", "&lt;").replace(">", "&gt;")
    return escaped.replace("[", "&#91;").replace("]", "&#93;")  # Graphviz refuses a lone bracket


def record_label(fields: Iterable[Sequence[str]]) -> str:
    """Return stacked fields of left-aligned lines, unquoted so that subclasses can add more."""
    room, dropped, parts = _MAX_LABEL_BYTES, 0, []
    for lines in fields:
        part = ""
        for line in lines:
            escaped, size = _record_line(line)
            room -= size
            if room < 0:
                dropped += 1
            else:
                part += escaped
        if part:
            parts.append(part)
    if dropped:
        parts.append(f"… {dropped} more lines\\l")
    return "{" + "|".join(parts) + "}"


def label_for_shape(label: str, shape: str) -> str:
    """Turn a record label into plain lines, if the shape would print the record's syntax."""
    if shape.strip('"') in _RECORD_SHAPES or not (label.startswith("{") and label.endswith("}")):
        return label

    def plain(match: re.Match[str]) -> str:
        token = match[0]
        if token == "|":
            return "" if label.endswith(("\\l", "\\n", "\\r"), 0, match.start()) else "\\l"
        if token in "{}":
            return ""
        return token[1] if token[1] in "{}|<> " else token

    text = _RECORD_TOKEN.sub(plain, label)
    return text if text.endswith(("\\l", "\\n")) else text + "\\l"


@functools.lru_cache(2048)  # most lines of a graph repeat
def _record_line(line: str) -> tuple[str, int]:
    """Return the escaped line, and the bytes that it takes in DOT."""
    escaped = _LOST_SPACE.sub("\xa0", _RECORD_SPECIAL.sub(r"\\\g<0>", _escaped(line))) + "\\l"
    return escaped, len(escaped.encode()) + escaped.count('"') + 1


def _escaped(text: str) -> str:
    return visible(text).replace("\\", "\\\\").replace("&", "&amp;")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'
