"""What each entry says and how it is painted, under each colouring."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from fxdraw.analysis.metrics import metric_of
from fxdraw.graph.model import Program
from fxdraw.style.palette import Palette, heat_shades
from fxdraw.style.themes import SCREEN_THEMES
from fxdraw.viewer.entries import Entries
from fxdraw.viewer.numbering import Numbering
from fxdraw.views.annotations import value_line, value_of, value_text
from fxdraw.views.options import COLORINGS
from fxdraw.views.picture import Box


def add_colorings(
    program: Program, scenes: Sequence[Entries], strings: Numbering, paints: Numbering
) -> list[dict[str, Any]]:
    colorings = [_add_paints(program, name, scenes, paints) for name in COLORINGS]
    for number, annotation in enumerate(program.annotations):
        metric = metric_of(program, annotation.name)
        shades = [paints((shade,) * len(SCREEN_THEMES)) for shade in heat_shades(metric)]
        coloring = _add_paints(program, annotation.name, scenes, paints)
        colorings.append(coloring | {"annotation": number, "scale": metric.scale, "shades": shades})
        for scene in scenes:
            for entry, box in zip(scene.entries, scene.boxes):
                entry.setdefault("values", []).append(
                    _value(program, annotation.name, box, strings)
                )
    return colorings


def _add_paints(
    program: Program, name: str, scenes: Sequence[Entries], paints: Numbering
) -> dict[str, Any]:
    # Numbers get no paint here: their scale depends on which boxes show, so heat.js finds it.
    def label_of(box: Box) -> float | str | None:
        value = value_of(program, name, box.counted)
        return None if _is_a_number(value) else value

    boxes = [box for scene in scenes for box in scene.boxes]
    palettes = [
        Palette(theme, name, boxes, label_of, explain_all=True) for theme in SCREEN_THEMES.values()
    ]
    for scene in scenes:
        for entry, box in zip(scene.entries, scene.boxes):
            entry.setdefault("paints", []).append(paints(tuple(p.paint(box) for p in palettes)))
    legend = [
        (text, paints(tuple(p.legend[text] for p in palettes))) for text in palettes[0].legend
    ]
    return {"name": name, "legend": legend}


def _value(program: Program, name: str, box: Box, strings: Numbering) -> list[Any]:
    """Return a box's line and, for a number, the number and its text. Empty without a value."""
    line = value_line(program, name, box.counted)
    if not line:
        return []
    value = value_of(program, name, box.counted)
    if not _is_a_number(value):
        return [strings(f"n{line}")]
    text = value_text(program, name, box.counted)
    return [strings(f"n{line}"), float(f"{value:.6g}"), strings(text)]


def _is_a_number(value: float | str | None) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
