"""Assembles the figure from the overview and as many panels as fit, most important first."""

from __future__ import annotations

import string
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fxdraw.analysis.experts import active_parameters, routings
from fxdraw.analysis.metrics import metric_of
from fxdraw.figures.caption import Caption
from fxdraw.figures.fitting import MIN_TEXT, Fit, Fitter, canvas_of, is_turned, page_of
from fxdraw.figures.forms import Brevity, in_form
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.labels import short_count, short_path
from fxdraw.figures.overflow import cut
from fxdraw.figures.overview import overview_of
from fxdraw.figures.panel_picture import MAX_PATH, PanelPictures
from fxdraw.figures.panels import Panel, panels_in, share_panels
from fxdraw.figures.scales import Scales
from fxdraw.style.figure_sizes import PAD, SMALL_TEXT
from fxdraw.views.blocks import Block, blocks_in, nodes_in, place_around
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.picture import Picture
from fxdraw.views.size_estimate import Size

#: A panel with less of the model than this is shown only while the figure stays this low.
_IMPORTANT, _LOW = 0.04, 0.55
#: More would not fit any page, so it is not worth trying.
_MAX_PANELS = 14
#: A narrow figure's caption may be wider than its panels.
_MIN_CAPTION_WIDTH = 300


def compose_figure(tree: BoxTree) -> Picture:
    """Return the first form that is legible on the page, or else the one that is most so."""
    too_small = []
    for picture in _forms(tree):
        if picture.printed_text >= MIN_TEXT:
            return picture
        too_small.append(picture)
    return max(too_small, key=lambda each: each.printed_text)


def _forms(tree: BoxTree) -> Iterator[Picture]:
    """Yield the full figure, then one without rows, then one with a closed overview."""
    full = _Figure(tree, has_rows=True, opens_bodies=True)
    picture = full.picture(full.fit())
    yield picture
    rowless = _Figure(tree, has_rows=False, opens_bodies=True)
    if any(frame.rows for frame in picture.frames) or rowless.part_count < full.part_count:
        yield rowless.picture(rowless.fit())
    closed = _Figure(tree, has_rows=False, opens_bodies=False)
    if closed.part_count < min(full.part_count, rowless.part_count):
        yield closed.picture(closed.fit())


class _Figure:
    """One form of a figure.

    Args:
        has_rows: Whether a panel that joins resolutions gets a row for each.
        opens_bodies: Whether the overview opens the model's main parts.
    """

    def __init__(self, tree: BoxTree, *, has_rows: bool, opens_bodies: bool) -> None:
        self._tree, self._view = tree, tree.view
        self._hierarchy = Hierarchy(tree, tree.collapsed | tree.expanded | tree.focused)
        scales = Scales(tree.nodes if has_rows else ())
        self._pictures = PanelPictures(tree, self._hierarchy, scales)
        focused = [block for block in blocks_in(tree.root) if block.enclosure.path in tree.focused]
        self._roots = list(dict.fromkeys(map(self._hierarchy.panel_of, focused)))
        self._has_overview = not self._roots
        if self._has_overview:
            if opens_bodies:
                overview = overview_of(tree.root, self._hierarchy, scales)
            else:
                overview = self._hierarchy.sketch_with(tree.root, set(), ())
            self._roots = share_panels([overview], self._hierarchy.copy_words)
        self.part_count = sum(len(root.sketch.parts) for root in self._roots)
        self._caption = Caption(tree, self._hierarchy, _summary(tree), self._has_overview)
        self._canvas = canvas_of(tree.view)

    def fit(self) -> Fit[Panel]:
        required, optional = self._candidates()
        important = [panel for panel in optional if self._share(panel) >= _IMPORTANT]
        # A panel less makes the caption longer, so it is measured as if some were missing.
        room = self._caption.estimated_height([*required, *optional], self._canvas.width)
        canvas = Size(self._canvas.width, max(self._canvas.height - room, self._canvas.height / 3))
        fitter = Fitter(self._picture_to_measure, self._view, canvas)
        everything = self._reading_order([*required, *important])
        if found := fitter.fit(everything, Brevity.FULL):
            low = Size(canvas.width, max(_LOW * canvas.height, found.arrangement.height))
            return self._with_more(found, optional, fitter, low)
        if found := fitter.fit(everything, Brevity.BRIEF):
            return found
        for core in [*required, *important[:1]], required:
            if found := fitter.squeezed(self._reading_order(core), may_cut=self._has_overview):
                brief = replace(found, brevity=max(found.brevity, Brevity.BRIEF))
                fuller = self._with_more(brief, important, fitter, canvas)
                if fuller is brief:
                    return found
                return fitter.fit(fuller.panels, Brevity.FULL, fuller.pieces) or fuller
        core = self._reading_order([*required, *important[:1]])
        return fitter.at_any_size(core, may_cut=self._has_overview)

    def _with_more(
        self, found: Fit[Panel], candidates: list[Panel], fitter: Fitter[Panel], canvas: Size
    ) -> Fit[Panel]:
        for panel in candidates:
            is_named = any(panel in panels_in(each) for each in found.panels)
            if panel not in found.panels and (is_named or self._share(panel) >= _IMPORTANT):
                panels = self._reading_order([*found.panels, panel])
                found = fitter.fit(panels, found.brevity, found.pieces, canvas) or found
        return found

    def _candidates(self) -> tuple[list[Panel], list[Panel]]:
        """Return the panels that must be shown and those that may, the most important first."""
        levels = dict.fromkeys(self._roots, 0)
        required, optional, depth = list(self._roots), list[Panel](), self._view.depth
        waiting = {inner: 1 for root in self._roots for inner in panels_in(root)}
        while waiting:
            panel = max(waiting, key=lambda each: (self._is_asked_for(each), self._share(each)))
            level = waiting.pop(panel)
            if panel in levels:
                continue
            levels[panel] = level
            is_closed = any(b.enclosure.path in self._tree.collapsed for b in self._blocks(panel))
            is_closed = is_closed or (depth == "auto" and self._is_only_more_of_a_kind(panel))
            is_in_depth = depth is None or (depth != "auto" and level <= int(depth))
            if self._is_asked_for(panel) or (is_in_depth and not is_closed):
                required.append(panel)
            elif depth == "auto" and not is_closed and len(optional) < _MAX_PANELS:
                optional.append(panel)
            else:
                continue
            waiting = dict.fromkeys(panels_in(panel), level + 1) | waiting
        return required, sorted(optional, key=lambda panel: -self._share(panel))

    def _is_only_more_of_a_kind(self, panel: Panel) -> bool:
        """Return whether a diff adds or removes its blocks whole, and others like them stay."""
        block, fate_of = panel.sketch.block, self._hierarchy.fate_of
        return bool(fate_of(block)) and not all(map(fate_of, self._hierarchy.peers(block)))

    def _blocks(self, panel: Panel) -> list[Block]:
        return [instance.sketch.block for instance in panel.instances]

    def _share(self, panel: Panel) -> float:
        """Return how much of the model a panel stands for. One with a highlight counts as all."""
        if any(map(self._tree.edits.holds_a_highlight, self._blocks(panel))):
            return 1
        blocks = self._blocks(panel)
        # A block that is there once, or that wraps one other, says less than those within it.
        is_once = len(blocks) == 1 and self._hierarchy.module_counts[blocks[0]] == 1
        is_wrapper = len(set(panels_in(panel))) == 1
        share = sum(map(self._hierarchy.importance.of_block, blocks))
        return share / 2 if is_once or is_wrapper else share

    def _is_asked_for(self, panel: Panel) -> bool:
        """Say whether the panel is, or holds, a module that `expand` names."""
        if not self._tree.expanded:
            return False
        nodes = (node for block in self._blocks(panel) for node in nodes_in(block.children))
        inner = {e.path for node in nodes for e in (*node.place, node.module) if e}
        around = {e.path for b in self._blocks(panel) for e in place_around(b)}
        return not self._tree.expanded.isdisjoint(inner - around)

    def _picture_to_measure(self, panel: Panel) -> Picture:
        """Draw a panel with room for a letter in each block, and for its notes if it gets none."""
        is_overview = self._has_overview and panel is self._roots[0]
        return self._pictures.picture(panel, "" if is_overview else "M", lambda _: None)

    def _reading_order(self, panels: Sequence[Panel]) -> list[Panel]:
        """Order the panels so that each follows the one that first refers to it."""
        order: dict[Panel, None] = {}
        waiting, wanted = self._roots[::-1], set(panels)
        while waiting:
            panel = waiting.pop()
            if panel not in order:
                order[panel] = None
                waiting += reversed(list(panels_in(panel)))
        return [panel for panel in order if panel in wanted]

    def picture(self, fit: Fit[Panel]) -> Picture:
        places = fit.arrangement.places
        extra = len(places) - len(fit.panels)  # the further pieces of the first panel
        placed = dict.fromkeys(fit.panels[max(place.panel - extra, 0)] for place in places)
        lettered = list(placed)[1:] if self._has_overview else list(placed)
        letters = {panel: _letter(number) for number, panel in enumerate(lettered)}
        pictures = [
            self._pictures.picture(panel, letters.get(panel, ""), lambda p: letters.get(p, ""))
            for panel in fit.panels
        ]
        named = {*self._roots, *(inner for panel in fit.panels for inner in panels_in(panel))}
        for panel, picture in zip(fit.panels, pictures):
            if panel not in named:  # no box has its letter
                path = short_path(panel.sketch.block.enclosure.path, MAX_PATH)
                picture.frames[0] = replace(picture.frames[0], note=f"as in {path}")
        pictures[:1] = cut(pictures[0], fit.pieces)
        tree = self._tree
        whole = Picture(tree.name, [], [], [], {}, [], metric_of(tree.program, tree.view.color))
        for place in places:
            form = fit.forms[place.form]
            picture = in_form(pictures[place.panel], fit.brevity, is_narrow=form.is_narrow)
            direction = "LR" if is_turned(picture, form) else "TB"
            own = replace(
                picture.frames[0], row=place.row, column=place.column, direction=direction
            )
            whole.boxes.extend(picture.boxes)
            whole.frames.extend([own, *picture.frames[1:]])
            whole.links.extend(picture.links)
            whole = replace(whole, tags=whole.tags + picture.tags)
        if len(pictures) == 1 and not letters:  # the overview needs no title
            whole.frames[0] = replace(whole.frames[0], title="")
        return self._on_its_page(whole, fit)

    def _on_its_page(self, whole: Picture, fit: Fit[Panel]) -> Picture:
        """Add the caption, the width that the panels must fill, and the printed size of text."""
        width, height, _ = fit.arrangement
        for wrap in min(_MIN_CAPTION_WIDTH, self._canvas.width), self._canvas.width:
            summary, lines = self._caption.lines(fit.panels, whole, fit.brevity, max(width, wrap))
            if height + self._caption.height(lines) <= self._canvas.height:
                break
        page, total = page_of(self._view), height + self._caption.height(lines) + 2 * PAD
        least = 1.015 * total * page.width / page.height - 2 * PAD if self._view.width else 0
        width = max(width, wrap) if self._view.caption else width
        scale = min(page.width / (width + 2 * PAD), page.height / total)
        return replace(
            whole,
            summary=summary,
            caption=lines,
            least_width=max(least, width) if self._view.caption or self._view.width else 0,
            printed_text=SMALL_TEXT * scale,
        )


def _summary(tree: BoxTree) -> str:
    found = list(routings(tree.program).values()) if _is_whole(tree.summary) else []
    if not any(each.chosen < each.total for each in found):
        return tree.summary
    active = short_count(active_parameters(tree.program, found))
    return f"{tree.summary}, {active} active for a token"


def _is_whole(summary: str) -> bool:
    return summary.partition(",")[0].endswith("parameters")


def _letter(number: int) -> str:
    first, last = divmod(number, len(string.ascii_uppercase))
    return (_letter(first - 1) if first else "") + string.ascii_uppercase[last]
