"""A figure's Picture as a pydot graph."""

from __future__ import annotations

from dataclasses import replace

from fxdraw.dot import escape
from fxdraw.dot.builder import TEXT, DotBuilder
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.html_labels import LARGE, SMALL, SPACER, caption, cell, table
from fxdraw.figures.page import label_lines
from fxdraw.graph.formatting import clipped
from fxdraw.style.fonts import FONT
from fxdraw.style.palette import Palette
from fxdraw.style.themes import FAMILY_HUES, THEMES, Paint, Theme, tinted
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Picture

_MAX_TEXT = 72
_CENTRED = ' align="center"'


def figure_to_dot(picture: Picture, view: View) -> DotGraph:
    theme = THEMES[view.theme]
    painted = [box for box in picture.boxes if box.kind not in ("port", "tag")]
    palette = Palette(theme, view.color, painted, metric=picture.metric)
    dot = DotGraph(escape.identifier(picture.name), rankdir=view.direction, pad="0.1", margin="0")
    dot.get_attributes().update(
        bgcolor=theme.background,
        fontname=FONT,
        ranksep="0.25",
        nodesep="0.2",
        newrank="true",
        fxdraw_layout="bands",
        label=caption(picture, palette, theme),
        labeljust="l",
    )
    shape = {"shape": "box", "style": "rounded,filled", "margin": "0.09,0.035"}
    line = {"color": theme.line, "fontcolor": theme.faint_text, "arrowsize": "0.6"}
    dot.set_base_style(
        node={**TEXT, **shape, "width": "0.65", "height": "0"},
        edge={**TEXT, **line, "fontsize": SMALL},
    )
    builder = DotBuilder(dot)
    for frame in picture.frames:
        for level, text in frame.rows:
            row = Box("port", text, "", (), "io", level=level)
            builder.add_box(f"{frame.id}.row{level}", _attributes(row, palette, view), frame.id)
    for box in picture.boxes:
        builder.add_box(box.id, _attributes(box, palette, view), box.frame)
    for frame in picture.frames:
        builder.add_cluster(frame.id, frame.parent, _frame_attributes(frame, theme))
    for link in picture.links:
        builder.add_edge(link.tail, link.head, dashed=link.dashed, label=label_lines(link.label))
    return dot


def _attributes(box: Box, palette: Palette, view: View) -> dict[str, str]:
    theme, paint = THEMES[view.theme], palette.paint(box)
    if box.kind == "block" and view.color == "family":
        paint = replace(paint, fill=theme.background, line=theme.text)
    level = {} if box.level is None else {"fxdraw_level": str(box.level)}
    return _box_attributes(box, paint, theme) | level


def _tag_fill(theme: Theme) -> str:
    return tinted(theme, FAMILY_HUES["collective"]).fill


def _box_attributes(box: Box, paint: Paint, theme: Theme) -> dict[str, str]:
    if box.kind in ("port", "tag"):
        label = escape.text_label(
            *(clipped(t, _MAX_TEXT) for t in (box.title, *(t for _, t in box.lines)))
        )
        text = {
            "fontsize": SMALL,
            "fontcolor": theme.faint_text,
            "margin": "0.04,0.02",
            "width": "0",
        }
        return {
            "label": label,
            "shape": "plaintext",
            "style": "filled",
            "fillcolor": _tag_fill(theme) if box.kind == "tag" else "transparent",
            **text,
        }
    attributes = {"fillcolor": paint.fill, "color": paint.line, "fontcolor": paint.text}
    dashes = ",dashed" if box.dashed else ""
    if box.kind == "sign":
        circle = {"shape": "circle", "fixedsize": "shape", "width": "0.24", "height": "0.24"}
        label = escape.text_label(box.title)
        attributes |= {**circle, "label": label, "margin": "0", "style": f"filled{dashes}"}
    else:
        attributes |= {"label": _box_label(box, paint, theme), "style": f"rounded,filled{dashes}"}
    if box.emphasized or box.kind == "block":
        attributes["penwidth"] = "2.5" if box.emphasized else "1.4"
    return attributes


def _box_label(box: Box, paint: Paint, theme: Theme) -> str:
    title = "  ".join(filter(None, [clipped(box.title, _MAX_TEXT), box.repeat]))
    # Graphviz rounds a point-size down, and then measures too little for the text to be centred.
    rows = [cell(title, "", paint.text, bold=True, more=_CENTRED)]
    for style, text in box.lines:
        is_tag = style == "tag"
        more = _CENTRED + (f' bgcolor="{_tag_fill(theme)}"' if is_tag else "")
        color = theme.faint_text if is_tag else paint.faint_text
        rows.append(cell(clipped(text, _MAX_TEXT), SMALL, color, more=more))
    return f"<{table(rows, padding=0)}>"


def _frame_attributes(frame: Frame, theme: Theme) -> dict[str, str]:
    style = {"labeljust": "l", "labelloc": "t", "style": "rounded,filled"}
    title = clipped("  ".join(filter(None, [frame.name, frame.title])), _MAX_TEXT)
    if frame.kind != "panel":
        label = cell(f"{title}  {frame.repeat}".strip(), LARGE, theme.text, bold=True)
        label += (
            SPACER + cell(clipped(frame.note, _MAX_TEXT), SMALL, theme.faint_text)
            if frame.note
            else ""
        )
        line = theme.frame_line if frame.kind == "stage" else theme.line
        colors = {"fillcolor": theme.frame_fills[1], "color": line}
        return {**style, **colors, "label": f"<{table([label])}>", "margin": "9"}
    count, _, sizes = (
        frame.repeat.partition("; ") if frame.repeat[:1] == "×" else ("", "", frame.repeat)
    )
    rows = [cell(f"{title}  {count}".strip(), "12", theme.text, bold=True)]
    if sizes:
        rows.append(cell(clipped(sizes, _MAX_TEXT), SMALL, theme.faint_text))
    return {
        **style,
        "label": f"<{table(rows)}>" if title else "",
        "fillcolor": theme.frame_fills[0],
        "color": theme.frame_line,
        "margin": "12",
        "fxdraw_column": str(frame.column),
    }
