"""The shapes that a model's docstring gives its inputs, with a size for each of their words."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from fxdraw.hub.signature import UNKNOWN_WIDTH, Signature

FRAMES, SIDE = 9, 32
#: Every length is the same, since many must be and no docstring says which.
LENGTH = 256
SAMPLES = 2**14
_ARGUMENT = re.compile(r"^ *(\w+) \((.*?)(?=^ *\w+ \(|^\w|\Z)", re.S | re.M)
_SHAPE = re.compile(r"shape\s+`[(\[]([^`]*?),?[)\]]?`")
#: By a pattern for a word. The first that matches counts, even before a setting of that name.
_SIZES = {
    r"batch|^B$|timesteps|references": 1,
    r"samples": SAMPLES,
    r"frames|^F$": FRAMES,
    r"height|width|^[HW]'?$": SIDE,
    r"len|tokens|steps|^[TS](_|$)": LENGTH,
}


def documented_shapes(model: Signature, sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
    """Map each input to its shape. `sizes` gives some words a size of their own."""
    shapes = {}
    for name, text in _ARGUMENT.findall(model.docstring):
        if name in model.parameters and (shape := _SHAPE.search(text)):
            words = " ".join(shape[1].split()).split(", ")
            shapes[name] = tuple(_size(model, word, sizes) for word in words)
    return shapes


def _size(model: Signature, expression: str, sizes: Mapping[str, int]) -> int:
    products = (term.split("*") for term in expression.split("+"))
    return sum(math.prod(_word(model, word.strip(), sizes) for word in each) for each in products)


def _word(model: Signature, word: str, sizes: Mapping[str, int]) -> int:
    if word.isdecimal():
        return int(word)
    if call := re.fullmatch(r"(len|prod)\((\w+)\)", word):
        items = model.setting(call[2], ())
        return len(items) if call[1] == "len" else math.prod(items)
    word = word.rpartition(".")[2]
    if word in sizes:
        return sizes[word]
    usual = next((size for pattern, size in _SIZES.items() if re.search(pattern, word)), None)
    setting = model.setting(word)
    if usual is None and re.search("channel|^C$", word):
        setting = setting or model.setting("in_channels num_channels audio_channels", 1)
    return usual or (setting if isinstance(setting, int) else UNKNOWN_WIDTH)
