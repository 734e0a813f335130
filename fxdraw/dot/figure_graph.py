"""A figure's Picture as a pydot graph."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pydot

from fxdraw.dot import escape
from fxdraw.dot.builder import DotBuilder
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.html_labels import SMALL, caption, cell, page_attributes, table
from fxdraw.graph.formatting import clipped
from fxdraw.style import figure_sizes as sizes
from fxdraw.style.palette import Palette
from fxdraw.style.themes import FAMILY_HUES, HEAT, THEMES, Paint, Theme, grayed, tinted
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Link, Picture

_MAX_TITLE = 64
_CENTRED = ' align="center"'
_HIGHLIGHT_WIDTH = "2.5"


def figure_to_dot(picture: Picture, view: View) -> DotGraph:
    theme = THEMES[view.theme]
    painted = [box for box in picture.boxes if box.kind not in ("port", "tag")]
    palette = Palette(theme, view.color, painted, metric=picture.metric)
    dot = _empty_graph(picture, view, caption(picture, palette, view))
    builder = DotBuilder(dot)
    for frame in picture.frames:
        for level, text in frame.rows:
            row = Box("port", text, "", (), "io", level=level)
            builder.add_box(f"{frame.id}.row{level}", _attributes(row, palette, view), frame.id)
    for box in picture.boxes:
        builder.add_box(box.id, _attributes(box, palette, view), box.frame)
    for frame in picture.frames:
        builder.add_cluster(frame.id, frame.parent, _frame_attributes(frame, theme))
    for box in picture.boxes:
        if box.is_a_stack:
            _add_sheets(builder, box, _attributes(box, palette, view))
    for link in picture.links:
        dot.add_edge(_edge(link))
    return dot


def _inches(*points: float) -> str:
    return ",".join(f"{each / 72:.4f}" for each in points)


def _empty_graph(picture: Picture, view: View, label: str) -> DotGraph:
    theme = THEMES[view.theme]
    dot = DotGraph(escape.identifier(picture.name), rankdir=view.direction)
    dot.get_attributes().update(
        {"pad": _inches(sizes.PAD), "margin": "0", **page_attributes(view)},
        bgcolor=theme.background,
        fontname=view.font,
        ranksep=_inches(sizes.ROW_GAP),
        nodesep=_inches(sizes.NODE_GAP),
        newrank="true",
        fxdraw_layout="bands",
        fxdraw_width=f"{picture.least_width:.0f}",
        label=label,
        labeljust="l",
    )
    text = {"fontname": view.font, "fontsize": str(sizes.BOX_TEXT)}
    shape = {"shape": "box", "style": "rounded,filled", "margin": _inches(*sizes.BOX_MARGIN)}
    line = {"color": theme.line, "fontcolor": theme.faint_text, "arrowsize": "0.5"}
    dot.set_base_style(
        node={**text, **shape, "width": _inches(sizes.MIN_BOX_WIDTH), "height": "0"},
        edge={**text, **line, "fontsize": SMALL},
    )
    return dot


def _edge(link: Link) -> pydot.Edge:
    attributes: dict[str, Any] = {"style": "dashed"} if link.dashed else {}
    if link.lines:
        attributes["headlabel"] = escape.text_label(*link.lines)
    return pydot.Edge(escape.identifier(link.tail), escape.identifier(link.head), **attributes)


def _add_sheets(builder: DotBuilder, box: Box, own: dict[str, str]) -> None:
    """Draw a box as a stack. Graphviz has no such shape, so empty clusters stand behind it."""
    style = {"style": "rounded,filled", "fillcolor": own["fillcolor"], "color": own["color"]}
    for number, shift in enumerate(sizes.SHEET_SHIFTS):
        behind = {"fxdraw_behind": escape.identifier(box.id), "fxdraw_shift": str(shift)}
        plain = {"label": "", "class": "sheet", "penwidth": "0.8"}
        builder.add_cluster(f"{box.id}.sheet{number}", box.frame, style | behind | plain)


def _attributes(box: Box, palette: Palette, view: View) -> dict[str, str]:
    theme, paint = THEMES[view.theme], palette.paint(box)
    if box.kind == "block" and view.color == "family":
        paint = replace(paint, fill=theme.background, line=theme.text)
    is_bare = box.kind in ("port", "tag")
    attributes = _port_attributes(box, theme) if is_bare else _box_attributes(box, paint, theme)
    return attributes | ({} if box.level is None else {"fxdraw_level": str(box.level)})


def _tag_fill(theme: Theme) -> str:
    paint = tinted(theme, FAMILY_HUES["collective"])
    return (grayed(paint) if theme.is_gray else paint).fill


def _port_attributes(box: Box, theme: Theme) -> dict[str, str]:
    return {
        "label": escape.text_label(box.title, *(text for _, text in box.lines)),
        "shape": "plaintext",
        "style": "filled",
        "fillcolor": _tag_fill(theme) if box.kind == "tag" else "transparent",
        "fontsize": SMALL,
        "fontcolor": theme.tag_text if box.kind == "tag" else theme.faint_text,
        "margin": _inches(*sizes.PORT_MARGIN),
        "width": "0",
    }


def _box_attributes(box: Box, paint: Paint, theme: Theme) -> dict[str, str]:
    attributes = {"fillcolor": paint.fill, "color": paint.line, "fontcolor": paint.text}
    dashes = ",dashed" if box.dashed else ""
    if box.kind == "sign":
        side = _inches(sizes.SIGN)
        circle = {"shape": "circle", "fixedsize": "shape", "width": side, "height": side}
        label = escape.text_label(box.title)
        attributes |= {**circle, "label": label, "margin": "0", "style": f"filled{dashes}"}
    else:
        attributes |= {"label": _box_label(box, paint, theme), "style": f"rounded,filled{dashes}"}
    if box.emphasized or box.kind == "block":
        attributes["penwidth"] = "2.5" if box.emphasized else "1.3"
    if box.highlighted:
        attributes |= {"color": theme.accent, "penwidth": _HIGHLIGHT_WIDTH}
    return attributes


def _box_label(box: Box, paint: Paint, theme: Theme) -> str:
    # Graphviz rounds a point-size down, and then measures too little for the text to be centred.
    rows = [cell(line, "", paint.text, bold=True, more=_CENTRED) for line in box.heading]
    for style, text in box.lines:
        if style != "title":
            color = theme.tag_text if style == "tag" and paint not in HEAT else paint.faint_text
            rows.append(cell(text, SMALL, color, more=_CENTRED))
    return f"<{table(rows, padding=0)}>"


def _frame_attributes(frame: Frame, theme: Theme) -> dict[str, str]:
    title = clipped(frame.heading, _MAX_TITLE)
    rows = [cell(title, str(sizes.FRAME_TEXT), theme.text, bold=True)]
    rows += [cell(clipped(frame.note, _MAX_TITLE), SMALL, theme.faint_text)] * bool(frame.note)
    attributes = {
        "label": f"<{table(rows, padding=0)}>" if title else "",
        "labeljust": "l",
        "labelloc": "t",
        "style": "rounded,filled",
        "fillcolor": theme.frame_fills[frame.kind != "panel"],
        "color": theme.line if frame.kind == "repeat" else theme.frame_line,
        "penwidth": "1",
        "margin": str(sizes.FRAME_MARGIN),
    }
    if frame.kind == "panel":
        seat = {"row": frame.row, "column": frame.column, "direction": frame.direction}
        attributes |= {f"fxdraw_{name}": str(value) for name, value in seat.items()}
    if frame.highlighted:
        attributes |= {"color": theme.accent, "penwidth": _HIGHLIGHT_WIDTH}
    return attributes
