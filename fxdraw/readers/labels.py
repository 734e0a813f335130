"""Reading the names and places that tracers leave as text. No torch is needed here."""

from __future__ import annotations

import re
from collections.abc import Sequence


def output_label(path: str) -> str:
    """The path ['logits'] reads logits, and [0] reads output[0]."""
    if match := re.match(r"\.(\w+)|\['([^'\\]+)'\]", path):
        return (match[1] or match[2]) + path[match.end() :]
    return "output" + path


def input_label(path: str, parameters: Sequence[str]) -> str | None:
    """From a path into an exported program's (args, kwargs)."""
    match = re.match(r"\[0\]\[(\d+)\]|\[1\]\['(\w+)'\]", path)
    if not match or (match[1] and int(match[1]) >= len(parameters)):
        return None
    return (match[2] or parameters[int(match[1])]) + path[match.end() :]


def variable_name(placeholder: str) -> str:
    """Dynamo calls the local variable x "l_x_"."""
    local = placeholder.lower().startswith("l_") and placeholder.endswith("_")
    return placeholder[2:-1] if local else placeholder
