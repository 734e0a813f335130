"""Graphviz's HTML-like labels, of which boxes, titles and captions are made."""

from __future__ import annotations

from fxdraw.dot import escape
from fxdraw.graph.formatting import clipped
from fxdraw.style.palette import Palette
from fxdraw.style.themes import HEAT, Theme
from fxdraw.views.picture import Picture

# Whole numbers of pixels, or hinting skews the measured widths.
LARGE, SMALL = "10.5", "9"
_MAX_NAME = 70


def cell(text: str, size: str, color: str, *, bold: bool = False, more: str = "") -> str:
    """Return a table cell. An empty `size` means the node's, and `more` holds attributes."""
    inner = f"<b>{escape.html_text(text)}</b>" if bold else escape.html_text(text)
    align = "" if "align" in more else ' align="left"'
    sized = f' point-size="{size}"' if size else ""
    content = f'<font{sized} color="{color}">{inner}</font>' if text else ""
    return f"<td{align}{more}>{content}</td>"


def table(rows: list[str], padding: int = 1) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


SPACER = '<td width="8"></td>'


def caption(picture: Picture, palette: Palette, theme: Theme) -> str:
    heading = ", ".join(filter(None, [clipped(picture.name, _MAX_NAME), picture.summary]))
    rows = ['<td height="10"></td>', cell(heading, "12", theme.text, bold=True)]
    swatches = [
        f'<font color="{paint.fill if paint in HEAT else paint.line}">■</font> '
        f"{escape.html_text(clipped(text, 30))}"
        for text, paint in palette.legend.items()
    ]
    for start in range(0, len(swatches), 6):
        line = "    ".join(swatches[start : start + 6])
        rows.append(
            f'<td align="left"><font point-size="{LARGE}" color="{theme.text}">{line}</font></td>'
        )
    rows += [cell(line, SMALL, theme.faint_text) for line in picture.caption]
    return f"<{table(rows)}>"
