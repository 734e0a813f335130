"""Chooses the paint of each box under a colouring."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from fxdraw.analysis.metrics import PLAIN, Metric
from fxdraw.style.op_colors import WEIGHT_COLOR, op_color, op_label
from fxdraw.style.themes import FAMILY_HUES, GREY, HEAT, PALE, Paint, Theme, grayed, tinted
from fxdraw.views.picture import Box

#: Paler, so that the ops that compute stand out.
_PLAIN_FAMILIES = ("shape", "module")
_LABEL_HUES = {"f32": "#1F77E0", "f16": "#22B8D8", "bf16": "#8250DF", "u8": "#E6B000"}
_LABEL_HUES |= {"i8": "#E0523C", "i64": "#009E73", "bool": "#CC5FA7", "mixed": GREY}
_LABEL_HUES |= {"added": "#009E73", "removed": "#E0523C", "changed": "#E6B000", "moved": "#1F77E0"}
_LABEL_HUES |= {"trainable": "#E0523C", "frozen": "#22B8D8", "no_grad": "#8250DF"}
_LABEL_HUES |= {"no gradient": "#E0523C", "zero gradient": "#E6B000"}
_LABEL_HUES |= dict.fromkeys(("nan", "inf", "-inf", "odd one out"), "#8250DF")
_SPARE_HUES = "#1F77E0 #E6B000 #009E73 #CC5FA7 #E0523C #22B8D8 #8250DF #8C8456".split()
_MAX_LEGEND = 24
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
        explain_all: Whether families and ops have a legend too.
    """

    def __init__(
        self,
        theme: Theme,
        coloring: str,
        boxes: list[Box],
        annotated: Callable[[Box], float | str | None] = lambda box: box.value,
        *,
        explain_all: bool = False,
        metric: Metric = PLAIN,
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
            self.legend = {f: p for f, p in self._paints.items() if explain_all and f in values}
        elif coloring == "op":
            self._paints = {v: Paint(str(v), theme.line, "#000000", "#1E293B") for v in values}
            self.legend = self._ops_by_paint(boxes) if explain_all else {}
        else:
            self._add_heat(numbers, metric)
            self._add_labels(sorted({str(value) for value in values.difference(numbers)}))
        if theme.is_gray:  # the drawer's colours have names, and no lightness to go by
            paints = {} if coloring == "op" else self._paints
            self._paints, self._blank = (
                {k: grayed(p) for k, p in paints.items()},
                grayed(self._blank),
            )
            self.legend = {text: grayed(paint) for text, paint in self.legend.items()}

    def swatch(self, paint: Paint) -> str:
        """Return the colour that stands for a paint in a legend."""
        return paint.fill if paint in HEAT or self._theme.is_gray else paint.line

    def paint(self, box: Box) -> Paint:
        if box.fault:
            return grayed(HEAT[-2]) if self._theme.is_gray else HEAT[-2]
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

    def _ops_by_paint(self, boxes: list[Box]) -> dict[str, Paint]:
        """List the ops of each of the drawer's colours. It has too few for each to have its own."""
        names: dict[Any, dict[str, None]] = defaultdict(dict)
        for box in boxes:
            if box.node or box.weight:
                names[self._value(box)][op_label(box.node) if box.node else "weight"] = None
        return {", ".join(own): self._paints[value] for value, own in names.items()}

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

    def _add_heat(self, numbers: list[float], metric: Metric) -> None:
        if not numbers:
            return
        shades = heat_shades(metric)
        steps = _steps(numbers, metric, len(shades))
        for number in numbers:
            nearest = min(range(len(steps)), key=lambda at: _distance(number, steps[at], metric))
            self._paints[number] = shades[nearest]
        self.legend = {metric.text(step): shade for step, shade in zip(steps, shades)}


def heat_shades(metric: Metric) -> tuple[Paint, ...]:
    """Return the shades from the least number to the greatest. The darkest is the worst."""
    return HEAT[::-1] if metric.combine == "least" else HEAT


def _steps(numbers: list[float], metric: Metric, count: int) -> list[float]:
    """Return the number that each shade stands for, or just one if all are equal."""
    positive = [number for number in numbers if number > 0]
    if metric.scale == "log" and positive and min(positive) < max(positive):
        low, high = math.log(min(positive)), math.log(max(positive))
        return [0, *(math.exp(low + (high - low) * at / (count - 2)) for at in range(count - 1))]
    low, high = metric.scale if isinstance(metric.scale, tuple) else (min(numbers), max(numbers))
    return [low + (high - low) * at / (count - 1) for at in range(count)] if high > low else [low]


def _distance(number: float, step: float, metric: Metric) -> float:
    if metric.scale != "log" or number <= 0:
        return abs(number - step)
    return abs(math.log(number) - math.log(step)) if step > 0 else math.inf
