"""Colours of the compact picture.

Hues follow the Okabe-Ito palette and differ in lightness too, for the colour-blind. Colour only
ever repeats what a box says in words.
"""

from __future__ import annotations

from dataclasses import dataclass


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
    tag_text: str
    #: The border of what the author highlights.
    accent: str = "#E0147A"
    is_gray: bool = False


@dataclass(frozen=True)
class Paint:
    fill: str
    line: str
    text: str
    faint_text: str


SCREEN_THEMES = {
    "light": Theme(
        "#FFFFFF",
        "#0F172A",
        "#44526A",
        "#64748B",
        "#C3CDDB",
        ("#F7F9FC", "#FFFFFF"),
        0.2,
        "#9A4305",
    ),
    "dark": Theme(
        "#0F1520",
        "#F1F5F9",
        "#CBD5E1",
        "#8FA0B8",
        "#3A475C",
        ("#171F2D", "#0F1520"),
        0.3,
        "#F5A962",
    ),
}
THEMES = SCREEN_THEMES | {
    "gray": Theme(
        "#FFFFFF",
        "#000000",
        "#262626",
        "#404040",
        "#A6A6A6",
        ("#FAFAFA", "#FFFFFF"),
        0.3,
        "#000000",
        "#000000",
        True,
    )
}
#: For each theme, the colours of a node's second operand and those after it.
OPERAND_COLORS = {
    "light": ("#0B63B6", "#B45309", "#0F766E", "#9333A8", "#BE123C", "#4D7C0F"),
    "dark": ("#6CB6FF", "#F5A962", "#4FD1C5", "#D99AF0", "#FB8098", "#A3D45B"),
    "gray": (),
}
GREY, PALE = "#64748B", "#A9B4C4"
FAMILY_HUES = {
    "linear": "#1F77E0",
    "attention": "#8250DF",
    "norm": "#009E73",
    "activation": "#E0523C",
    "arithmetic": "#E6B000",
    "reduce": "#22B8D8",
    "quantize": "#CC5FA7",
    "control": "#B86A10",
    "collective": "#E8710A",
    "io": GREY,
    "weight": "#8C8456",
    "other": "#7C8F3A",
    "shape": PALE,
    "module": GREY,
}
#: From low to high, ever darker, so that the order shows without hue.
HEAT = (
    *(
        Paint(fill, "#C98A2B", "#1A1205", "#33260F")
        for fill in ("#FFF7D6", "#FEDF94", "#FDB862", "#F98E4B")
    ),
    *(Paint(fill, "#E89A80", "#FFFFFF", "#FFFFFF") for fill in ("#C4361F", "#7F1028")),
)


def mix(base: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(base[1:]), bytes.fromhex(other[1:]))
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex().upper()


def tinted(theme: Theme, hue: str, strength: float = 1) -> Paint:
    return Paint(
        mix(theme.background, hue, theme.tint * strength), hue, theme.text, theme.faint_text
    )


def grayed(paint: Paint) -> Paint:
    """Return a paint in grays of the same lightness, with a dark border."""

    def gray(color: str) -> str:
        red, green, blue = bytes.fromhex(color[1:7])
        return "#" + f"{round(0.3 * red + 0.59 * green + 0.11 * blue):02X}" * 3

    return Paint(gray(paint.fill), THEMES["gray"].line, gray(paint.text), gray(paint.faint_text))
