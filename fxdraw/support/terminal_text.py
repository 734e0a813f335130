"""Text that is safe on a terminal, and columns that line up there."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterable, Sequence

#: A cell that is wider pushes the rest of its own line aside, and does not widen its column.
_MAX_COLUMN = 56


def visible(text: str) -> str:
    """`text` with the characters that XML, a font or a terminal cannot take spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def visible_lines(text: str) -> str:
    """As `visible`, but it keeps the ends of lines."""
    return "\n".join(map(visible, text.split("\n")))


def to_bytes(lines: Iterable[str]) -> bytes:
    """The one way out for text, so that no control code in a name can reach a terminal."""
    return "".join(f"{visible(line).rstrip()}\n" for line in lines).encode()


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """A line for each row. The first row has the headings; a column with no more is left out.

    Args:
        right: The positions of the columns that are flush right.
    """
    columns = []
    for position, column in enumerate(zip(*rows)):
        if any(column[1:]):
            cells = [visible(cell) for cell in column]
            width = max(each for each in map(width_of, cells) if each <= _MAX_COLUMN)
            columns.append([_padded(cell, width, position in right) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns)]


def width_of(text: str) -> int:
    """In a terminal's cells: two for a Chinese character, and none for a combining accent."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def _padded(cell: str, width: int, is_flush_right: bool) -> str:
    padding = " " * (width - width_of(cell))
    return padding + cell if is_flush_right else cell + padding
