"""Bundles drawings with the page's script into the viewer's HTML file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fxdraw.display.bundle import bundled_page
from fxdraw.render.request import Settings
from fxdraw.support.garbage import collector_paused
from fxdraw.support.terminal_text import visible
from fxdraw.viewer.document import Page, to_document
from fxdraw.viewer.listings import Listings


@collector_paused()
def to_html(pages: Sequence[Page], settings: Settings) -> bytes:
    """Return a file that shows one page at a time. A single page also gets its figure."""
    listings = Listings()
    blocks: dict[str, Any] = {"pages": list(map(_heading, pages))}
    for number, page in enumerate(pages):
        is_whole_model = len(pages) == 1 and page.only is None
        has_figure = is_whole_model or page.tree.view.detail == "figure"
        document = to_document(page, listings, settings if has_figure else None)
        blocks |= {f"{number}-{name}": block for name, block in document.items()}
    return bundled_page(
        "viewer/page/page.html",
        script="viewer/page/main.js",
        styles=["display/base.css", "viewer/page/style.css"],
        title=visible(pages[0].tree.name),
        blocks={**blocks, "all-listings": listings.listings},
    ).encode()


def _heading(page: Page) -> dict[str, Any]:
    """Return what must be known of a page without reading its data."""
    return {
        "name": page.tree.name,
        "compilations": sorted(set(page.compilations.values())),
        "annotations": [each.name for each in page.tree.program.annotations],
    }
