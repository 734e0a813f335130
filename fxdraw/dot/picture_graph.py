"""A Picture as a pydot graph."""

from __future__ import annotations

from typing import Any

from fxdraw.dot import escape
from fxdraw.dot.builder import TEXT, DotBuilder
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.html_labels import LARGE, SMALL, SPACER, caption, cell, page_attributes, table
from fxdraw.dot.records import node_fields, weight_fields
from fxdraw.graph.formatting import clipped
from fxdraw.style.palette import Palette
from fxdraw.style.themes import OPERAND_COLORS, THEMES, Paint, Theme
from fxdraw.views.options import View
from fxdraw.views.picture import Box, Frame, Picture

_MAX_NAME, _MAX_LABEL = 70, 32


def picture_to_dot(picture: Picture, view: View) -> DotGraph:
    theme = THEMES[view.theme]
    palette = Palette(theme, view.color, picture.boxes, metric=picture.metric)
    dot = DotGraph(escape.identifier(picture.name), rankdir=view.direction, pad="0.2")
    dot.get_attributes().update(
        bgcolor=theme.background,
        fontname=view.font,
        ranksep="0.3" if view.compact else "0.42",
        nodesep="0.25",
        newrank="true",
        fxdraw_layout="bands",  # they keep frames in line, at any size
        label=caption(picture, palette, view),
        labeljust="l",
        **page_attributes(view),
    )
    dot.set_base_style(
        node={
            **TEXT,
            "fontname": view.font,
            "shape": "box",
            "style": "rounded,filled",
            "margin": "0.1,0.04",
            "height": "0",
        },
        edge={
            **TEXT,
            "fontname": view.font,
            "fontsize": SMALL,
            "color": theme.line,
            "fontcolor": theme.faint_text,
            "arrowsize": "0.7",
        },
    )
    builder = DotBuilder(dot, () if view.compact else OPERAND_COLORS[view.theme])
    for box in picture.boxes:
        buffer = box.node.buffer if box.node and not view.compact else None
        builder.add_box(box.id, _box_attributes(box, palette.paint(box), view), box.frame, buffer)
    depths = {"": 0}
    for frame in picture.frames:
        depths[frame.id] = depths[frame.parent] + 1
        builder.add_cluster(
            frame.id, frame.parent, _frame_attributes(frame, theme, depths[frame.id])
        )
    for link in picture.links:
        label = clipped(link.label, _MAX_LABEL) if view.compact else None
        builder.add_edge(link.tail, link.head, link.operands, dashed=link.dashed, label=label)
    builder.add_buffer_clusters(fontcolor=theme.text, style="solid")
    return dot


def record_fields(box: Box) -> list[list[str]] | None:
    """Return the drawer's label, if the box is one node or weight."""
    if box.node:
        fields = node_fields(box.node, name_operands=False, show_source=False)
        return [*fields, [text for style, text in box.lines if style == "note"]]
    return weight_fields(box.id, [box.weight]) if box.weight else None


def _box_attributes(box: Box, paint: Paint, view: View) -> dict[str, Any]:
    attributes = {"fillcolor": paint.fill, "color": paint.line, "fontcolor": paint.text}
    if not view.compact and (fields := record_fields(box)):
        label = escape.record_label(fields)
        # A record's fields turn with the graph.
        attributes |= {"shape": "record", "label": label if view.direction == "TB" else label[1:-1]}
    else:
        attributes["label"] = _box_label(box, paint)
    if box.kind == "closed":
        attributes["peripheries"] = "2"
    if box.dashed:
        attributes["style"] = "rounded,filled,dashed"
    if box.emphasized:
        attributes["penwidth"] = "2.5"
    if box.highlighted:
        attributes |= {"color": THEMES[view.theme].accent, "penwidth": "3"}
    return attributes


def _box_label(box: Box, paint: Paint) -> str:
    title = "  ".join(filter(None, [clipped(box.title, _MAX_NAME), box.repeat]))
    head = cell(title, LARGE, paint.text, bold=True) + SPACER
    head += cell(clipped(box.name, _MAX_NAME), SMALL, paint.faint_text, more=' align="right"')
    rows = [head]
    for style, text in box.lines:
        size, color = (LARGE, paint.text) if style == "result" else (SMALL, paint.faint_text)
        rows.append(cell(clipped(text, 100), size, color, more=' colspan="3"'))
    return f"<{table(rows)}>"


def _frame_attributes(frame: Frame, theme: Theme, depth: int) -> dict[str, str]:
    first, second = (
        (frame.name, frame.title) if frame.kind == "module" else (frame.title, frame.name)
    )
    if not first:
        first, second = second, ""
    # On two lines, so that the title does not make the frame wide.
    name = cell(clipped(first, _MAX_NAME), LARGE, theme.text, bold=True, more=' colspan="3"')
    kind = cell(clipped(second, _MAX_NAME), SMALL, theme.faint_text)
    count = SPACER + cell(frame.repeat, "12", theme.text, bold=True) if frame.repeat else ""
    rows = [name, kind + count] if second else [name + count]
    rows += [cell(frame.note, SMALL, theme.faint_text, more=' colspan="3"')] if frame.note else []
    return {
        "label": f"<{table(rows)}>",
        "labeljust": "l",
        "labelloc": "t",
        "style": "rounded,filled,dashed" if frame.kind == "graph" else "rounded,filled",
        "fillcolor": theme.frame_fills[(depth - 1) % 2],
        "color": theme.line if frame.repeat or frame.kind == "graph" else theme.frame_line,
        "penwidth": "1.6" if frame.repeat else "1",
        "margin": "10",
        **({"color": theme.accent, "penwidth": "3"} if frame.highlighted else {}),
    }
