"""Fits a figure to its page: by layout first, then by dropping lines, and last panels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from fxdraw.errors import warn
from fxdraw.figures.arrangement import Arrangement, arrange
from fxdraw.figures.forms import Brevity, in_form
from fxdraw.figures.overflow import cut
from fxdraw.figures.panel_size import size_of
from fxdraw.style.figure_sizes import PAD, SMALL_TEXT
from fxdraw.views.options import View
from fxdraw.views.picture import Picture
from fxdraw.views.size_estimate import Size

#: In points: the text of a journal's page, and the smallest size that reads well on it.
_PAGE_WIDTH, _PAGE_HEIGHT, MIN_TEXT = 6.9 * 72, 9 * 72, 6
#: A poster is read from afar, so it holds no more than this and has larger text.
_MAX_CANVAS = 1200
#: What the estimate of a size may miss.
_SLACK = 0.975
#: Turned or narrow panels are harder to read, so they must save this share of the height.
_WORTH_A_CHANGE = 0.72
_GROWTH = 1.2
_Panel = TypeVar("_Panel", bound=Hashable)


class Form(NamedTuple):
    is_narrow: bool
    is_sideways: bool


def page_of(view: View) -> Size:
    width = view.width or _PAGE_WIDTH
    return Size(width, view.height or _PAGE_HEIGHT * max(width / _PAGE_WIDTH, 1))


def canvas_of(view: View) -> Size:
    """Return the room that a figure has at its own scale, if its smallest text is to be legible."""
    page = page_of(view)
    scale = min(SMALL_TEXT / MIN_TEXT, _MAX_CANVAS / page.width) * _SLACK
    return Size(page.width * scale - 2 * PAD, page.height * scale - 2 * PAD)


def warn_if_illegible(picture: Picture, view: View) -> None:
    if picture.printed_text < MIN_TEXT:
        width, height = (side / 72 for side in page_of(view))
        more = MIN_TEXT / _SLACK / picture.printed_text
        wider, higher = (math.ceil(side * more * 10) / 10 for side in (width, height))
        warn(
            f"On a page of {width:.3g} by {height:.3g} inches, this figure's smallest text is "
            f"{math.floor(picture.printed_text * 10) / 10} pt. For {MIN_TEXT} pt, give a larger "
            f"width and height, up to {wider} by {higher} inches. Or leave out boxes with hide, "
            "or the overview with focus."
        )


@dataclass(frozen=True)
class Fit(Generic[_Panel]):
    panels: tuple[_Panel, ...]
    brevity: Brevity
    #: Into how many pieces the first panel is cut. The arrangement counts each as a panel.
    pieces: int
    forms: tuple[Form, ...]
    arrangement: Arrangement


class Fitter(Generic[_Panel]):
    """Tries sets of panels on a canvas.

    Args:
        picture_of: Gives a panel's picture, with all its lines.
        canvas: The room for the panels, which is less the caption's.
    """

    def __init__(self, picture_of: Callable[[_Panel], Picture], view: View, canvas: Size) -> None:
        self._picture_of, self._view, self.canvas = functools.cache(picture_of), view, canvas
        self._sizes = functools.cache(self._new_sizes)
        turned = view.direction == "LR"
        plain, narrow = Form(False, turned), Form(True, turned)
        self._choices = [(plain,), (plain, narrow)]
        if not turned:
            self._choices.append((plain, narrow, Form(False, True), Form(True, True)))

    def fit(
        self,
        panels: Sequence[_Panel],
        brevity: Brevity,
        pieces: int = 1,
        canvas: Size | None = None,
    ) -> Fit[_Panel] | None:
        canvas, best = canvas or self.canvas, None
        for forms in self._choices:
            sizes = [
                by_form
                for panel in panels
                for by_form in zip(
                    *(
                        self._sizes(panel, brevity, f, pieces if panel is panels[0] else 1)
                        for f in forms
                    )
                )
            ]
            area = sum(min(size.width * size.height for size in each) for each in sizes)
            found = arrange(sizes, canvas.width) if area <= canvas.width * canvas.height else None
            if not found or found.height > canvas.height:
                continue
            if not best or _area(found) < _WORTH_A_CHANGE * _area(best.arrangement):
                best = Fit(tuple(panels), brevity, pieces, forms, found)
            if len(panels) == 1 or area > _WORTH_A_CHANGE * _area(best.arrangement):
                break
        return best

    def squeezed(self, panels: Sequence[_Panel], *, may_cut: bool) -> Fit[_Panel] | None:
        """Fit all the panels with as many lines as can be, and cut the first if need be."""
        for pieces in (1, 2, 4) if may_cut else (1,):
            for brevity in Brevity.FULL, Brevity.BRIEF:
                if found := self.fit(panels, brevity, pieces):
                    return found
        counts = (1, 2, 4) if may_cut else (1,)
        return next(filter(None, (self.fit(panels, Brevity.BARE, count) for count in counts)), None)

    def at_any_size(self, panels: Sequence[_Panel], *, may_cut: bool) -> Fit[_Panel]:
        """Fit the panels whole on the smallest canvas of the page's proportions that takes them."""
        canvas = self.canvas
        while True:
            canvas = Size(canvas.width * _GROWTH, canvas.height * _GROWTH)
            for pieces in (1, 2) if may_cut else (1,):
                if found := self.fit(panels, Brevity.FULL, pieces, canvas):
                    return found

    def _new_sizes(self, panel: _Panel, brevity: Brevity, form: Form, pieces: int) -> list[Size]:
        pictures = (
            in_form(p, brevity, is_narrow=form.is_narrow)
            for p in cut(self._picture_of(panel), pieces)
        )
        return [
            size_of(each, self._view.font, is_sideways=is_turned(each, form)) for each in pictures
        ]


def is_turned(panel: Picture, form: Form) -> bool:
    """Say whether a panel's layout is turned. A U runs sideways already."""
    return form.is_sideways and not panel.frames[0].rows


def _area(arrangement: Arrangement) -> float:
    return arrangement.width * arrangement.height
