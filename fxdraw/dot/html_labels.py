"""Graphviz's HTML-like labels, of which boxes, titles and captions are made."""

from __future__ import annotations

from fxdraw.dot import escape
from fxdraw.figures.fitting import page_of
from fxdraw.graph.formatting import clipped, clipped_within
from fxdraw.style.palette import Palette
from fxdraw.style.themes import THEMES
from fxdraw.views.options import View
from fxdraw.views.picture import Picture

# Whole numbers of pixels, or hinting skews the measured widths.
LARGE, SMALL = "10.5", "9"
_MAX_NAME = 70
#: In points, more than any picture has.
_ANY = 10_000_000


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


def caption(picture: Picture, palette: Palette, view: View) -> str:
    """Return what stands below a picture. Without `caption`, that is just the legend."""
    theme, name = THEMES[view.theme], clipped(picture.name, _MAX_NAME)
    if view.detail == "figure" and picture.summary and name:
        bold = f'<font point-size="12" color="{theme.text}"><b>{escape.html_text(name)}</b></font>'
        small = f'<font point-size="{SMALL}" color="{theme.faint_text}">'
        heading = f'<td align="left">{bold}{small}  {escape.html_text(picture.summary)}</font></td>'
    else:
        heading = cell(
            ", ".join(filter(None, [name, picture.summary])), "12", theme.text, bold=True
        )
    rows = [heading] if view.caption else []
    swatches = [
        f'<font color="{palette.swatch(paint)}">■</font> '
        + escape.html_text(clipped_within(text, 30))
        for text, paint in palette.legend.items()
    ]
    for start in range(0, len(swatches), 6):
        line = "    ".join(swatches[start : start + 6])
        rows.append(
            f'<td align="left"><font point-size="{LARGE}" color="{theme.text}">{line}</font></td>'
        )
    rows += [cell(line, SMALL, theme.faint_text) for line in picture.caption if view.caption]
    gap, padding = (2, 0) if view.detail == "figure" else (10, 1)
    space = f'<td height="{gap}"></td>'
    return f"<{table([space, *rows], padding)}>" if rows else ""


def page_attributes(view: View) -> dict[str, str]:
    """Return the graph's attributes that scale it to `width` and `height`, if either is given."""
    if not (view.width or view.height):
        return {}
    page = page_of(view) if view.detail == "figure" else (view.width or _ANY, view.height or _ANY)
    return {"size": "{:.4f},{:.4f}!".format(*(side / 72 for side in page)), "margin": "0"}
