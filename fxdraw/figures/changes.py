"""The words in a figure's box that a diff has marked."""

from __future__ import annotations

from collections.abc import Sequence

from fxdraw.graph.formatting import clipped
from fxdraw.graph.ops import op_name
from fxdraw.views.view_graph import ViewNode

_MAX_LINES, _MAX_LENGTH = 2, 44
#: The fields that follow from other changes, and those that say less than their node's name does.
_OF_RESULTS, _UNNAMED = ("shape", "dtype"), ("argument", "value", "shape")


def change_notes(kind: object, nodes: Sequence[ViewNode]) -> list[str]:
    """Say that a box came or went, or list the old and new values of its nodes."""
    if kind != "changed":
        return [str(kind)] if kind else []
    found: dict[str, None] = {}
    for node in nodes:
        if node.mark == "changed":
            found |= dict.fromkeys(_changes_of(node))
    for mark, sign in ("added", "+"), ("removed", "\N{MINUS SIGN}"):
        ops = dict.fromkeys(
            op_name(n.fx_nodes[0]) for n in nodes if n.mark == mark if n.kind == "op"
        )
        found |= dict.fromkeys([f"{sign} {', '.join(ops)}"] if ops else [])
    lines = [clipped(line, _MAX_LENGTH) for line in found] or ["changed"]
    if len(lines) > _MAX_LINES + 1:
        lines[_MAX_LINES:] = [f"and {len(lines) - _MAX_LINES} more changes"]
    return lines


def _changes_of(node: ViewNode) -> list[str]:
    """List a node's changes. Its weights' shapes follow from its settings, if those differ."""
    notes = (note for note in node.notes if " -> " in note and not note.startswith("input "))
    changes = [note.partition(": ") for note in notes]
    if node.kind == "op":
        changes = [change for change in changes if not change[0].startswith(_OF_RESULTS)]
    weights = {row.weight.name for row in node.weights}
    own = [change for change in changes if change[0] not in weights] or changes
    fx_node = node.fx_nodes[0]
    name = fx_node.holds.name if fx_node.holds else op_name(fx_node)
    return [
        f"{name if field.startswith(_UNNAMED) else field}: {values.replace('->', '→')}"
        for field, _, values in own
    ]
