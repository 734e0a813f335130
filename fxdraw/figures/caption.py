"""Writes a figure's caption, which names each kind of thing that the figure leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fxdraw.figures.forms import Brevity
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.omissions import Omission, is_a_join
from fxdraw.figures.panel_size import LINE
from fxdraw.figures.panels import Panel, panels_in
from fxdraw.figures.sketches import Part, Wire
from fxdraw.figures.wire_labels import is_shown
from fxdraw.graph.formatting import clipped
from fxdraw.style.figure_sizes import HEADING_TEXT, SMALL_TEXT
from fxdraw.style.text_width import text_width
from fxdraw.views.arrows import UNSURE
from fxdraw.views.blocks import Block, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.hidden import Hidden
from fxdraw.views.picture import Picture

_MAX_NAMES, _MAX_WORD = 8, 48
#: In points, above the heading and for a legend.
_GAP, _LEGEND = 14, 30
OUTSIDE_FOCUS = "what is outside the focus"
#: What the compact view has hidden already, in the caption's few words.
_HIDDEN = {
    Hidden.NO_OP: Omission.RESHAPE.value,
    Hidden.EMPTY_JOIN: Omission.RESHAPE.value,
    Hidden.NO_DROPOUT: Omission.IDLE.value,
    Hidden.ASSERTION: Omission.CHECK.value,
    Hidden.OUTSIDE_FOCUS: OUTSIDE_FOCUS,
    Hidden.BACKWARD_PASS: "the backward pass",
    Hidden.RECOMPUTED: "what checkpoints recompute",
    Hidden.FAR_AWAY: "what is further away",
}
SETTINGS, STEPS = "minor settings", "the steps within a box"
JOIN_ORDER = "the order within a join"
RESULTS = "which of a block's results goes where"
VARIANTS = "which block has which variant"
_SIZES = ("", "most shapes and counts of parameters", "sizes, shapes and counts of parameters")


class Caption:
    def __init__(
        self, tree: BoxTree, hierarchy: Hierarchy, summary: str, has_overview: bool
    ) -> None:
        self._tree, self._hierarchy, self._summary = tree, hierarchy, summary
        self._found = {reason.value for reason in hierarchy.omissions.reasons.values()}
        self._found |= {_HIDDEN[reason] for _, reason in tree.hidden if reason in _HIDDEN}
        self._found |= set() if has_overview else {OUTSIDE_FOCUS}

    def lines(
        self, panels: Sequence[Panel], picture: Picture, brevity: Brevity, width: float
    ) -> tuple[str, list[str]]:
        """Return what follows the figure's name, and the lines below it."""
        dashed = (link for link in picture.links if link.dashed and link.label not in (UNSURE, ""))
        has_variants = any(box.has_variants for box in picture.boxes) or any(dashed)
        missing = (inner for panel in panels for inner in panels_in(panel) if inner not in panels)
        return self._lines(panels, list(missing), {VARIANTS * has_variants, _SIZES[brevity]}, width)

    def estimated_height(self, panels: Sequence[Panel], width: float) -> float:
        missing = [inner for panel in panels for inner in panels_in(panel)]
        return self.height(self._lines(panels, missing[:4], {VARIANTS, _SIZES[-1]}, width)[1])

    def height(self, lines: Sequence[str]) -> float:
        legend = 0 if self._tree.view.color in ("family", "op") else _LEGEND
        own = _GAP + LINE * HEADING_TEXT + LINE * SMALL_TEXT * len(lines)
        return legend + own * self._tree.view.caption

    def _lines(
        self, panels: Sequence[Panel], missing: list[Panel], more: set[str], width: float
    ) -> tuple[str, list[str]]:
        found = self._found.union(more, *map(_left_out_of, panels))
        known = [*(reason.value for reason in Omission), *_SIZES, SETTINGS, STEPS, JOIN_ORDER]
        known += [RESULTS, VARIANTS, *_HIDDEN.values()]
        left_out = [text for text in dict.fromkeys(known) if text and text in found]
        left_out += [
            f"the output {n.title or n.name}" for n in self._hierarchy.omissions.side_outputs
        ]
        view, title_of = self._tree.view, self._hierarchy.title_of
        shown = {title_of(panel.sketch.block) for panel in panels}
        titles = (title_of(panel.sketch.block) for panel in missing)
        titles = (f"another kind of {title}" if title in shown else title for title in titles)
        left_out += [*self._tree.hidden_edges, *view.hide]
        sentences = [f"Not shown: {'; '.join(left_out)}."] if left_out else []
        if names := list(dict.fromkeys(titles)):
            rest = " and others" if names[_MAX_NAMES:] else ""
            sentences.append(f"There is no panel for {', '.join(names[:_MAX_NAMES])}{rest}.")
        heading = text_width(self._tree.name, HEADING_TEXT, view.font, is_bold=True) + 12
        summary = self._summary
        if heading + text_width(summary, SMALL_TEXT, view.font) > width and summary:
            summary, sentences = "", [f"{summary}.", *sentences]
        text = " ".join([*sentences, *self._tree.program.notes])
        return summary, list(_wrapped(text, width - 18, view.font))


def _wrapped(text: str, width: float, font: str) -> Iterator[str]:
    line = ""
    for whole in text.split():
        word = whole if text_width(whole, SMALL_TEXT, font) <= width else clipped(whole, _MAX_WORD)
        if line and text_width(f"{line} {word}", SMALL_TEXT, font) > width:
            yield line
            line = ""
        line = f"{line} {word}".lstrip()
    yield from filter(None, [line])


def _left_out_of(panel: Panel) -> Iterator[str]:
    for part in panel.sketch.inner_parts:
        if part.kind in ("layers", "formula"):
            yield SETTINGS
        if part.formula and not part.formula.text:
            yield STEPS
        if part.kind == "layers" and any(isinstance(child, Block) for child in part.children):
            yield STEPS
        if part.kind == "layers" and is_a_join(next(nodes_in(part.children))):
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
