"""The user's own numbers and labels on nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fxdraw.analysis.diff.merge import COLORING as DIFF_COLORING
from fxdraw.analysis.metrics import metric_of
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
    return program.with_annotations([Annotation(name, known)])


def value_of(
    program: Program, name: str, keys: Sequence[str], *, is_group: bool = False
) -> float | str | None:
    """What some nodes have together under an annotation, such as their sum or their one label.

    Args:
        is_group: Whether they are several ops, and not one with its weights. In a diff, a group
            is "added" or "removed" only if all of it is.
    """
    found = _values(program, name, keys)
    numbers = [value for value in found if not isinstance(value, str)]
    if not found:
        return None
    if len(numbers) == len(found):
        return metric_of(program, name).combined(numbers)
    is_one_label = len(set(found)) == 1
    if is_group and name == DIFF_COLORING and program.marks is not None:
        is_whole = is_one_label and (len(found) == len(keys) or found[0] == "moved")
        return found[0] if is_whole else "changed"
    return str(found[0]) if is_one_label else "mixed"


def value_text(program: Program, name: str, keys: Sequence[str], *, is_group: bool = False) -> str:
    """That value with its unit, such as "54 µs" or "at least 2.3G". Empty if there is none."""
    value = value_of(program, name, keys, is_group=is_group)
    partial = next((each.partial for each in program.annotations if each.name == name), ())
    is_partial = bool(partial) and not set(partial).isdisjoint(keys)
    if value is None:
        return "not counted" if is_partial else ""
    text = value if isinstance(value, str) else metric_of(program, name).text(value)
    return f"at least {text}" if is_partial else text


def value_line(program: Program, name: str, keys: Sequence[str], *, is_group: bool = False) -> str:
    """That text as a line of a box, such as "flops: 2.3G in all"."""
    text = value_text(program, name, keys, is_group=is_group)
    found = _values(program, name, keys)
    if len(found) > 1 and not any(isinstance(value, str) for value in found):
        text += f" {metric_of(program, name).group_suffix}"
    return f"{name}: {text}" if text else ""


def _values(program: Program, name: str, keys: Iterable[str]) -> list[float | str]:
    for annotation in program.annotations:
        if annotation.name == name:
            # A graph that runs twice has two boxes for a node, whose number is that of both runs.
            own = dict.fromkeys(keys) if annotation.unit else keys
            return [annotation.values[key] for key in own if key in annotation.values]
    return []


def _plain(key: str, value: Any) -> float | str:
    if isinstance(value, str | bool):
        return str(value)
    try:
        return value if type(value) is int and abs(value) < 2**63 else float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise InputTypeError(f"The value of {key!r} is neither one number nor a label.") from None
