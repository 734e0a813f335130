"""Colours of the compact picture.

Hues follow the Okabe-Ito palette and differ in lightness too, for the colour-blind. Colour only
ever repeats what a box says in words.
"""

from __future__ import annotations

from dataclasses import dataclass

from fxdraw.dot.op_colors import WEIGHT_COLOR, op_color
from fxdraw.views.picture import Box


@dataclass(frozen=True)
class Theme:
    background: str
    text: str
    faint_text: str
    line: str
    frame_line: str
    #: Nested frames take these in turn.
    frame_fills: tuple[str, str]
    #: How much of a hue goes into a box's fill.
    tint: float


@dataclass(frozen=True)
class Paint:
    fill: str
    line: str
    text: str
    faint_text: str


THEMES = {
    "light": Theme(
        "#FFFFFF", "#0F172A", "#44526A", "#64748B", "#C3CDDB", ("#F7F9FC", "#FFFFFF"), 0.2
    ),
    "dark": Theme(
        "#0F1520", "#F1F5F9", "#CBD5E1", "#8FA0B8", "#3A475C", ("#171F2D", "#0F1520"), 0.3
    ),
}
_GREY, _PALE = "#64748B", "#A9B4C4"
FAMILY_HUES = {
    "linear": "#1F77E0",
    "attention": "#8250DF",
    "norm": "#009E73",
    "activation": "#E0523C",
    "arithmetic": "#E6B000",
    "reduce": "#22B8D8",
    "quantize": "#CC5FA7",
    "control": "#B86A10",
    "io": _GREY,
    "weight": "#8C8456",
    "other": "#7C8F3A",
    "shape": _PALE,
    "module": _GREY,
}
#: These recede, so that the ops that compute stand out.
_PLAIN_FAMILIES = ("shape", "module")
_DTYPE_HUES = {"f32": "#1F77E0", "f16": "#22B8D8", "bf16": "#8250DF", "u8": "#E6B000"}
_DTYPE_HUES |= {"i8": "#E0523C", "i64": "#009E73", "bool": "#CC5FA7", "mixed": _GREY}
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


def mix(base: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(base[1:]), bytes.fromhex(other[1:]))
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex().upper()


def tinted(theme: Theme, hue: str, strength: float = 1) -> Paint:
    return Paint(
        mix(theme.background, hue, theme.tint * strength), hue, theme.text, theme.faint_text
    )


class Palette:
    """The paint of each box under one colouring, and the legend that explains it."""

    def __init__(self, theme: Theme, coloring: str, boxes: list[Box]) -> None:
        self._theme, self._coloring = theme, coloring
        self.legend: dict[str, Paint] = {}
        if coloring in ("dtype", "device"):
            values = sorted({getattr(box, coloring) for box in boxes} - {""})
            fixed = {value: _DTYPE_HUES[value] for value in values if value in _DTYPE_HUES}
            spare = [hue for hue in _SPARE_HUES if hue not in fixed.values()] or [_GREY]
            others = (value for value in values if value not in fixed)
            hues = fixed | {value: spare[at % len(spare)] for at, value in enumerate(others)}
            self.legend = {value: tinted(theme, hues[value], 1.3) for value in values}

    def paint(self, box: Box) -> Paint:
        theme = self._theme
        if self._coloring == "family":
            return tinted(
                theme, FAMILY_HUES[box.family], 0.2 if box.family in _PLAIN_FAMILIES else 1
            )
        if self._coloring == "op" and (box.node or box.weight):
            fill = op_color(box.node.op, box.node.target) if box.node else WEIGHT_COLOR
            return Paint(fill.strip('"'), theme.line, "#000000", "#1E293B")
        return self.legend.get(getattr(box, self._coloring, "")) or tinted(theme, _PALE, 0.2)
