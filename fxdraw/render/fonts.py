"""Finds the letters that no installed font has, which a PNG or a PDF would show as boxes.

Graphviz does not report them. But it makes all such boxes equally wide, so a letter is measured
beside a code point that Unicode leaves unassigned.
"""

from __future__ import annotations

import functools
import html
import re
import unicodedata
from collections.abc import Callable, Sequence

from fxdraw.errors import RenderError, warn

NO_FONTS = (
    "Graphviz finds no fonts on this machine, so PNG and PDF show boxes in place of text. "
    "Install some (Debian and Ubuntu: apt-get install fonts-liberation), or write SVG."
)
#: The box of a code point with more digits is wider.
_IN_NO_FONT = ("\u0378", "\U0003fffd")
#: A real letter may be as wide as a box at one size by chance, but a box is not scaled evenly.
_SIZES = (30, 500)
_MAX_NAMED = 5


class Fonts:
    """The fonts of one Graphviz.

    Args:
        lay_out: Turns DOT text into Graphviz's format "plain".
    """

    def __init__(self, lay_out: Callable[[bytes], bytes]) -> None:
        self._lay_out = lay_out
        self._is_missing: dict[str, bool] = {}

    @functools.cached_property
    def are_found(self) -> bool:
        """Whether any font exists. Without one, narrow and wide letters measure alike."""
        return len(set(self._widths(["i" * 12, "W" * 12]))) != 1

    def warn_of_boxes(self, dot: str) -> None:
        if not self.are_found:
            warn(NO_FONTS)
        elif missing := self._missing_in(html.unescape(dot)):
            named = ", ".join(map(_described, missing[:_MAX_NAMED]))
            more = f" and {len(missing) - _MAX_NAMED} more" if missing[_MAX_NAMED:] else ""
            warn(
                f"No installed font has {named}{more}, so the picture shows a box for each. "
                "Install one that does (Debian and Ubuntu: apt-get install fonts-noto) and start "
                "Python anew, or write SVG, which leaves fonts to the viewer."
            )

    def _missing_in(self, text: str) -> list[str]:
        letters = dict.fromkeys(re.findall(r"[^\x00-\x7f]", text))
        if new := [letter for letter in letters if letter not in self._is_missing]:
            # An accent needs a letter to stand on.
            widths = self._widths([f"x{letter}" for letter in (*_IN_NO_FONT, *new)])
            boxes, others = widths[: len(_IN_NO_FONT)], widths[len(_IN_NO_FONT) :]
            self._is_missing.update(zip(new, (width in boxes for width in others)))
        return [letter for letter in letters if self._is_missing.get(letter)]

    def _widths(self, texts: Sequence[str]) -> list[tuple[bytes, ...]]:
        """Measure each text at each size. Return nothing if Graphviz cannot be asked."""
        labels = [f'[label="{text}", fontsize={size}]' for text in texts for size in _SIZES]
        nodes = "".join(f"{number} {label};" for number, label in enumerate(labels))
        try:
            dot = f"digraph {{ node [fontname=Helvetica, shape=plain]; {nodes} }}"
            plain = self._lay_out(dot.encode())
        except RenderError:  # the user's Graphviz was given by its path, and there is no other
            return []
        widths = re.findall(rb"^node \S+ \S+ \S+ (\S+)", plain, re.MULTILINE)
        return [tuple(widths[at : at + len(_SIZES)]) for at in range(0, len(widths), len(_SIZES))]


def _described(letter: str) -> str:
    name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}"
    return f"{letter!r} ({name.strip()})"
