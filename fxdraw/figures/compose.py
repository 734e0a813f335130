"""Assembles the figure from the overview and as many panels as fit, most important first."""

from __future__ import annotations

import string
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fxdraw.analysis.experts import active_parameters, routings
from fxdraw.analysis.metrics import metric_of
from fxdraw.analysis.nesting import Enclosure
from fxdraw.figures import caption, page
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.overflow import split
from fxdraw.figures.overview import overview_of
from fxdraw.figures.panel_picture import PanelPictures
from fxdraw.figures.panels import Panel, share_panels
from fxdraw.figures.scales import Scales
from fxdraw.graph.formatting import amount
from fxdraw.views.arrows import UNSURE
from fxdraw.views.blocks import Block, blocks_in, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.picture import Picture
from fxdraw.views.size_estimate import Size

#: A panel with less of the model than this is shown only if the figure stays on the small page.
_IMPORTANT = 0.04


def compose_figure(tree: BoxTree) -> Picture:
    figure = _Figure(tree)
    figure.choose_panels()
    return figure.picture()


class _Figure:
    def __init__(self, tree: BoxTree) -> None:
        self._tree, self._view = tree, tree.view
        self._hierarchy = Hierarchy(tree, tree.collapsed | tree.expanded | tree.focused)
        scales = Scales(tree.nodes)
        self._pictures = PanelPictures(tree, self._hierarchy, scales)
        focused = [block for block in blocks_in(tree.root) if block.enclosure.path in tree.focused]
        roots = [self._hierarchy.panel_of(block) for block in focused]
        self._has_overview = not roots
        if self._has_overview:
            overview = overview_of(tree.root, self._hierarchy, scales)
            roots = share_panels([overview], self._hierarchy.copies_of_wires)
        #: The chosen panels, each with its depth below a root.
        self._levels = dict.fromkeys(roots, 0)
        self._roots = list(self._levels)
        self._sizes: dict[Panel, list[Size]] = {}
        self._is_continued = False
        if self._overview_is_too_tall():
            self._is_continued = True
            self._sizes.clear()

    def _overview_is_too_tall(self) -> bool:
        if not self._has_overview:
            return False
        (size,) = self._sizes_of(self._roots[0])
        return size.height > self._oriented(page.TALLEST).height

    def choose_panels(self) -> None:
        refused: set[Panel] = set()
        while True:
            within = {new: old for old in reversed(self._levels) for new in _panels_in(old)}
            candidates = [new for new in within if new not in self._levels and new not in refused]
            if not candidates:
                return
            panel = max(candidates, key=lambda each: (self._is_asked_for(each), self._share(each)))
            level = self._levels[within[panel]] + 1
            if self._is_asked_for(panel) or self._has_room(panel, level):
                self._levels[panel] = level
            else:
                refused.add(panel)

    def _blocks(self, panel: Panel) -> list[Block]:
        return [instance.sketch.block for instance in panel.instances]

    def _share(self, panel: Panel) -> float:
        return sum(map(self._hierarchy.importance.of_block, self._blocks(panel)))

    def _is_asked_for(self, panel: Panel) -> bool:
        """Say whether the panel is, or holds, a module that `expand` names."""
        if not self._tree.expanded:
            return False
        nodes = (node for block in self._blocks(panel) for node in nodes_in(block.children))
        inner = {e.path for node in nodes for e in (*node.place, node.module) if e}
        around = {e.path for b in self._blocks(panel) for e in _around(b)}
        return not self._tree.expanded.isdisjoint(inner - around)

    def _has_room(self, panel: Panel, level: int) -> bool:
        depth = self._view.depth
        if any(block.enclosure.path in self._tree.collapsed for block in self._blocks(panel)):
            return False
        if depth != "auto":
            return depth is None or level <= int(depth)
        panels = self._reading_order([*self._levels, panel])
        sizes = [size for each in panels for size in self._sizes_of(each)]
        paper = page.LARGE_PAGE if self._share(panel) >= _IMPORTANT else page.SMALL_PAGE
        return page.columns_on(self._oriented(paper), sizes) is not None

    def _oriented(self, paper: Size) -> Size:
        return Size(paper.height, paper.width) if self._view.direction == "LR" else paper

    def _sizes_of(self, panel: Panel) -> list[Size]:
        """Measure a panel as if every block in it got a letter."""
        if panel not in self._sizes:
            letters = dict.fromkeys(_panels_in(panel), "A")
            if not (self._has_overview and panel is self._roots[0]):
                letters[panel] = "A"
            sideways = self._view.direction == "LR"
            pictures = self._pictures_of(panel, letters)
            self._sizes[panel] = [page.size_of(each, sideways=sideways) for each in pictures]
        return self._sizes[panel]

    def _pictures_of(self, panel: Panel, letters: Mapping[Panel, str]) -> list[Picture]:
        picture = self._pictures.picture(panel, letters)
        is_cut = self._is_continued and panel is self._roots[0] and not picture.frames[0].rows
        return split(picture) if is_cut else [picture]

    def _reading_order(self, panels: list[Panel]) -> list[Panel]:
        """Order the panels so that each follows the one that first refers to it."""
        order: dict[Panel, None] = {}
        waiting = self._roots[::-1]
        while waiting:
            panel = waiting.pop()
            if panel in panels and panel not in order:
                order[panel] = None
                waiting += reversed(list(_panels_in(panel)))
        return list(order)

    def picture(self) -> Picture:
        panels = self._reading_order(list(self._levels))
        lettered = panels[1:] if self._has_overview else panels
        letters = {panel: _letter(number) for number, panel in enumerate(lettered)}
        sizes = [size for panel in panels for size in self._sizes_of(panel)]
        pictures = [picture for panel in panels for picture in self._pictures_of(panel, letters)]
        papers = (self._oriented(paper) for paper in (page.SMALL_PAGE, page.LARGE_PAGE))
        columns = next(filter(None, (page.columns_on(paper, sizes) for paper in papers)), None)
        tree = self._tree
        metric = metric_of(tree.program, tree.view.color)
        tags = tuple(tag for picture in pictures for tag in picture.tags)
        whole = Picture(tree.name, [], [], [], {}, [], metric, _summary(tree), tags)
        for picture, column in zip(pictures, columns or page.columns_at_any_size(sizes)):
            whole.boxes.extend(picture.boxes)
            whole.frames.extend([replace(picture.frames[0], column=column), *picture.frames[1:]])
            whole.links.extend(picture.links)
        more = set() if self._has_overview else {caption.OUTSIDE_FOCUS}
        if any(panel not in letters for shown in panels for panel in _panels_in(shown)):
            more.add(caption.NO_PANEL)
        if _shows_variants(whole):
            more.add(caption.VARIANTS)
        whole.caption.extend(caption.caption_of(tree, self._hierarchy.omissions, panels, more))
        if len(pictures) == 1 and not letters:  # the overview needs no title
            whole.frames[0] = replace(whole.frames[0], title="")
        return whole


def _summary(tree: BoxTree) -> str:
    found = list(routings(tree.program).values()) if tree.summary.endswith("parameters") else []
    if not any(each.chosen < each.total for each in found):
        return tree.summary
    active = amount(active_parameters(tree.program, found)).replace("G", "B")
    return f"{tree.summary}, {active} active for a token"


def _shows_variants(picture: Picture) -> bool:
    return any(each.has_variants for each in picture.boxes) or any(
        link.dashed and link.label != UNSURE for link in picture.links
    )


def _panels_in(panel: Panel) -> Iterator[Panel]:
    return (part.token for part in panel.sketch.parts if isinstance(part.token, Panel))


def _around(block: Block) -> tuple[Enclosure, ...]:
    place = next(nodes_in(block.children)).place
    return place[: place.index(block.enclosure)] if block.enclosure in place else ()


def _letter(number: int) -> str:
    first, last = divmod(number, len(string.ascii_uppercase))
    return (_letter(first - 1) if first else "") + string.ascii_uppercase[last]
