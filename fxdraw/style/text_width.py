"""Estimates the width of text before Graphviz has measured it, from Helvetica's letter widths."""

from __future__ import annotations

import functools
import unicodedata

#: In thousandths of the font's size, with the letters that have each width.
_REGULAR = {
    222: "ijl'",
    278: " !,./:;I[]\\ft|·",
    333: "()-`r{}²",
    500: "Jcksvxyz*^",
    584: "+<=>~×±\N{MINUS SIGN}",
    611: "FTZ",
    667: "&ABEKPSVXY",
    722: "CDHNRUw",
    778: "GOQ",
    833: "Mm",
    1000: "%@W…→←",
}
_BOLD = {
    278: " ',./I\\ijl|·",
    333: "!()-:;[]`ft²",
    389: "*r{}",
    584: "+<=>^~×±\N{MINUS SIGN}",
    611: "?FLTZbdghnopqu",
    667: "EPSVXY",
    722: "&ABCDHKNRU",
    778: "GOQw",
    889: "Mm%",
    1000: "@W…→←",
}
#: The digits and most small letters.
_USUAL = 556
_WIDTHS = [{c: w for w, letters in each.items() for c in letters} for each in (_REGULAR, _BOLD)]
_NO_WIDER = ("helvetica", "arial", "liberation s", "times", "calibri")
#: Few fonts are wider than a typewriter's.
_WIDEST = 620
_PIXEL = 0.75


@functools.lru_cache(8192)
def text_width(text: str, size: float, font: str, *, is_bold: bool = False) -> float:
    """Return the width in points. For a font that is not known, it errs on the wide side."""
    floor = 0 if font.lower().startswith(_NO_WIDER) else _WIDEST
    widths = (_WIDTHS[is_bold].get(letter) or _other_width(letter) for letter in text)
    # Graphviz measures each letter in whole pixels.
    return sum(round(max(width, floor) * size / _PIXEL / 1000) for width in widths) * _PIXEL


def _other_width(letter: str) -> int:
    if letter.isascii():
        return _USUAL
    return 1000 if unicodedata.east_asian_width(letter) in "WF" else 700
