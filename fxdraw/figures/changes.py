"""The words in a figure's box that a diff has marked."""

from __future__ import annotations

from collections.abc import Sequence

from fxdraw.graph.formatting import clipped
from fxdraw.graph.ops import op_name
from fxdraw.views.view_graph import ViewNode

_MAX_LINES, _MAX_LENGTH = 2, 44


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
    changes = [note.partition(": ") for note in node.notes if " -> " in note]
    names = {row.weight.name for row in node.weights} | {"shape", "dtype"}
    own = [change for change in changes if change[0] not in names] or changes
    op = op_name(node.fx_nodes[0]) if node.kind == "op" else node.fx_nodes[0].target.split(".")[-1]
    return [
        f"{op if field.startswith(('argument', 'value')) else field}: {values.replace('->', '→')}"
        for field, _, values in own
    ]
