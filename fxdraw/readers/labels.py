"""Labels for inputs and outputs, from the names and paths that tracers give them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fxdraw.graph.model import WeightKind

#: By the name of export's InputKind.
LIFTED_KINDS: dict[str, WeightKind] = {
    "PARAMETER": "parameter",
    "BUFFER": "buffer",
    "CONSTANT_TENSOR": "constant",
}


def output_label(path: str) -> str:
    """Label the path ['logits'] as logits, and [0] as output[0]."""
    if match := re.match(r"\.(\w+)|\['([^'\\]+)'\]", path):
        return (match[1] or match[2]) + path[match.end() :]
    return "output" + path


def input_label(path: str, parameters: Sequence[str]) -> str | None:
    """Label a path into an exported program's (args, kwargs)."""
    match = re.match(r"\[0\]\[(\d+)\]|\[1\]\['(\w+)'\]", path)
    if not match or (match[1] and int(match[1]) >= len(parameters)):
        return None
    return (match[2] or parameters[int(match[1])]) + path[match.end() :]


def variable_name(placeholder: str) -> str:
    """Turn Dynamo's "l_x_" back into "x"."""
    local = placeholder.lower().startswith("l_") and placeholder.endswith("_")
    return placeholder[2:-1] if local else placeholder
