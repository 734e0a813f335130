"""Text that is safe on a terminal, and columns that line up there."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterable, Sequence

#: A cell that is wider pushes the rest of its own line aside, and does not widen its column.
_MAX_COLUMN = 56


def visible(text: str) -> str:
    """Spell out the characters that XML, a font or a terminal cannot take."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def visible_lines(text: str) -> str:
    """Make each line `visible`, and keep the line ends."""
    return "\n".join(map(visible, text.split("\n")))


def to_bytes(lines: Iterable[str]) -> bytes:
    """Encode text for output, so that no control code in a name can reach a terminal."""
    return "".join(f"{visible(line).rstrip()}\n" for line in lines).encode()


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Lay out a table whose first row has the headings. An empty column is left out.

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
    """Count a text's cells in a terminal: two for a Chinese character, none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def _padded(cell: str, width: int, is_flush_right: bool) -> str:
    padding = " " * (width - width_of(cell))
    return padding + cell if is_flush_right else cell + padding
