"""Which paint each box gets under a colouring."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from fxdraw.graph.words import amount
from fxdraw.style.op_colors import WEIGHT_COLOR, op_color
from fxdraw.style.themes import FAMILY_HUES, GREY, HEAT, PALE, Paint, Theme, tinted
from fxdraw.views.picture import Box

#: These recede, so that the ops that compute stand out.
_PLAIN_FAMILIES = ("shape", "module")
_LABEL_HUES = {"f32": "#1F77E0", "f16": "#22B8D8", "bf16": "#8250DF", "u8": "#E6B000"}
_LABEL_HUES |= {"i8": "#E0523C", "i64": "#009E73", "bool": "#CC5FA7", "mixed": GREY}
_LABEL_HUES |= {"added": "#009E73", "removed": "#E0523C", "changed": "#E6B000"}
_LABEL_HUES |= dict.fromkeys(("nan", "inf", "-inf"), "#8250DF")
_SPARE_HUES = (
    "#1F77E0",
    "#E6B000",
    "#009E73",
    "#CC5FA7",
    "#E0523C",
    "#22B8D8",
    "#8250DF",
    "#8C8456",
)
_MAX_LEGEND = 24
#: A fixed scale, or the least of several good values would look alarming.
_DECIBELS = 0, 50
#: The X11 colours of the drawer that browsers do not know.
_WEB_COLORS = {
    "CadetBlue1": "#98F5FF",
    "DarkOliveGreen1": "#CAFF70",
    "DarkSeaGreen1": "#C1FFC1",
    "Khaki1": "#FFF68F",
    "LavenderBlush1": "#FFF0F5",
    "LemonChiffon1": "#FFFACD",
    "MistyRose1": "#FFE4E1",
    "MistyRose2": "#EED5D2",
    "PaleTurquoise2": "#AEEEEE",
    "PeachPuff1": "#FFDAB9",
    "Thistle1": "#FFE1FF",
    "Thistle3": "#CDB5CD",
    "Wheat1": "#FFE7BA",
}


class Palette:
    """The paint of each box under one colouring, and the legend that explains it.

    Args:
        annotated: Gives a box's value, if the colouring is an annotation.
    """

    def __init__(
        self,
        theme: Theme,
        coloring: str,
        boxes: list[Box],
        annotated: Callable[[Box], float | str | None] = lambda box: box.value,
        *,
        explain_families: bool = False,
        low_is_hot: bool = False,
    ) -> None:
        self._theme, self._coloring, self._annotated = theme, coloring, annotated
        self._blank = tinted(theme, PALE, 0.2)
        self._paints: dict[Any, Paint] = {}
        self.legend: dict[str, Paint] = {}
        values = {self._value(box) for box in boxes} - {"", None}
        numbers = [v for v in values if isinstance(v, int | float) and math.isfinite(v)]
        if coloring == "family":
            for family, hue in FAMILY_HUES.items():
                self._paints[family] = tinted(theme, hue, 0.2 if family in _PLAIN_FAMILIES else 1)
            self.legend = {
                f: p for f, p in self._paints.items() if explain_families and f in values
            }
        elif coloring == "op":
            self._paints = {v: Paint(str(v), theme.line, "#000000", "#1E293B") for v in values}
        else:
            self._add_heat(numbers, low_is_hot)
            self._add_labels(sorted({str(value) for value in values.difference(numbers)}))

    def paint(self, box: Box) -> Paint:
        if box.fault:
            return HEAT[-2]
        value = self._value(box)
        return self._paints.get(value) or self._paints.get(str(value)) or self._blank

    def _value(self, box: Box) -> float | str | None:
        if self._coloring == "op":
            if box.node is None:
                return WEIGHT_COLOR if box.weight else ""
            fill = op_color(box.node.op, box.node.target)
            return _WEB_COLORS.get(fill, fill.strip('"'))
        if self._coloring in ("family", "dtype", "device"):
            return str(getattr(box, self._coloring))
        return self._annotated(box)

    def _add_labels(self, labels: list[str]) -> None:
        fixed = {label: _LABEL_HUES[label] for label in labels if label in _LABEL_HUES}
        spare = [hue for hue in _SPARE_HUES if hue not in fixed.values()] or [GREY]
        others = (label for label in labels if label not in fixed)
        hues = fixed | {label: spare[at % len(spare)] for at, label in enumerate(others)}
        for label in labels:
            self._paints[label] = tinted(self._theme, hues[label], 1.3)
        self.legend |= {label: self._paints[label] for label in labels[:_MAX_LEGEND]}
        if len(labels) > _MAX_LEGEND:
            self.legend[f"… {len(labels) - _MAX_LEGEND} more"] = self._blank

    def _add_heat(self, numbers: list[float], low_is_hot: bool) -> None:
        if not numbers:
            return
        low, high, last = min(numbers), max(numbers), len(HEAT) - 1
        shades = HEAT[::-1] if low_is_hot else HEAT
        low, high = _DECIBELS if low_is_hot else (low, high)
        for number in numbers:
            share = min(max((number - low) / ((high - low) or 1), 0), 1)
            self._paints[number] = shades[round(last * share)]
        steps = range(last + 1) if high > low else [0]
        self.legend = {amount(low + (high - low) * step / last): shades[step] for step in steps}
