"""The user's own numbers and labels on nodes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from fxdraw.errors import InputError, InputTypeError, UnknownNameError, nearest
from fxdraw.graph.model import Annotation, Program
from fxdraw.views.options import COLORINGS


def annotated(program: Program, name: str, values: Mapping[Any, Any]) -> Program:
    """It replaces an annotation of the same name. A key is a node's key, or a node."""
    if not isinstance(name, str) or not name or name in COLORINGS:
        raise InputError(f"An annotation needs a name other than {', '.join(COLORINGS)}.")
    if not isinstance(values, Mapping):
        raise InputTypeError("annotate takes a dict from node names to numbers or labels.")
    keys = {program.key(graph.name, node.name) for graph in program.graphs for node in graph.nodes}
    known = {}
    for node, value in values.items():
        key = str(getattr(node, "name", node))
        if key not in keys:
            raise UnknownNameError(f"There is no node {key!r}. Nearest: {nearest(key, keys)}.")
        if value is not None:
            known[key] = _plain(key, value)
    others = (each for each in program.annotations if each.name != name)
    return dataclasses.replace(program, annotations=(*others, Annotation(name, known)))


def _plain(key: str, value: Any) -> float | str:
    if isinstance(value, str | bool):
        return str(value)
    try:
        return value if type(value) is int and abs(value) < 2**63 else float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise InputTypeError(f"The value of {key!r} is neither one number nor a label.") from None
