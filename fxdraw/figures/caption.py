"""Writes a figure's caption, which names each kind of thing that the figure leaves out."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from fxdraw.figures.omissions import Omission, Omissions
from fxdraw.figures.panels import Panel
from fxdraw.figures.sketches import Part, Wire
from fxdraw.figures.wire_labels import is_shown
from fxdraw.graph.ops import Trait
from fxdraw.views.blocks import Block, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.hidden import Hidden

_WIDTH = 110
OUTSIDE_FOCUS = "what is outside the focus"
#: What the compact view has hidden already, in the caption's few words.
_HIDDEN = {
    Hidden.NO_OP: Omission.RESHAPE.value,
    Hidden.EMPTY_JOIN: Omission.RESHAPE.value,
    Hidden.NO_DROPOUT: Omission.IDLE.value,
    Hidden.ASSERTION: Omission.CHECK.value,
    Hidden.OUTSIDE_FOCUS: OUTSIDE_FOCUS,
    Hidden.FAR_AWAY: "what is further away",
}
SETTINGS, STEPS = "minor settings", "the steps within a box"
JOIN_ORDER = "the order within a join"
RESULTS = "which of a block's results goes where"
VARIANTS = "which block has which variant"
NO_PANEL = "A bold box without a letter is a block that has no panel here."


def caption_of(
    tree: BoxTree, omissions: Omissions, panels: list[Panel], more: set[str]
) -> list[str]:
    """Return the caption's lines.

    Args:
        panels: Those that are shown.
        more: Other kinds that are left out, and NO_PANEL if it holds.
    """
    found = {reason.value for reason in omissions.reasons.values()} | more
    found |= {_HIDDEN[reason] for _, reason in tree.hidden if reason in _HIDDEN}
    found |= {kind for panel in panels for kind in _left_out_of(panel)}
    known = [*(reason.value for reason in Omission), SETTINGS, STEPS, JOIN_ORDER, RESULTS, VARIANTS]
    left_out = [
        text for text in dict.fromkeys([*known, *_HIDDEN.values()]) if text and text in found
    ]
    left_out += [f"the output {node.title or node.name}" for node in omissions.side_outputs]
    sentences = [NO_PANEL] if NO_PANEL in more else []
    sentences += [f"Not shown: {'; '.join(left_out)}."] if left_out else []
    return [
        line for text in [*sentences, *tree.program.notes] for line in textwrap.wrap(text, _WIDTH)
    ]


def _left_out_of(panel: Panel) -> Iterator[str]:
    for part in panel.sketch.inner_parts:
        if part.kind in ("layers", "formula"):
            yield SETTINGS
        if part.formula and not part.formula.text:
            yield STEPS
        if part.kind == "layers" and any(isinstance(child, Block) for child in part.children):
            yield STEPS
        if part.kind == "layers" and next(nodes_in(part.children)).has(Trait.JOINS):
            yield JOIN_ORDER
    sources: dict[Part, set[object]] = {}
    for (tail, _), wire in panel.sketch.wires.items():
        if tail.kind == "block":
            sources.setdefault(tail, set()).update(_unnamed_results(tail, wire))
    if any(len(results) > 1 for results in sources.values()):
        yield RESULTS


def _unnamed_results(tail: Part, wire: Wire) -> Iterator[object]:
    """Yield the results that a wire takes without a name. Within a stack, none has one."""
    for flow in (read.flow for read in wire.reads):
        if tail.count > 1 or not is_shown(flow.variable):
            yield flow.source.fx_nodes[0].stack, flow.source.fx_nodes[0].op, flow.item
