"""The viewer's file."""

from __future__ import annotations

from collections.abc import Sequence

from fxdraw.dot.escape import visible
from fxdraw.export.viewer.document import Document
from fxdraw.web.bundle import bundled_page


def to_html(documents: Sequence[Document]) -> bytes:
    """With several, the page lists them and shows one at a time."""
    names = [document["data"]["name"] for document in documents]
    blocks = {
        f"{at}-{key}": block for at, each in enumerate(documents) for key, block in each.items()
    }
    return bundled_page(
        "export/viewer/page.html",
        script="export/viewer/main.js",
        styles=["export/viewer/style.css"],
        title=visible(names[0]),
        blocks={"pages": names, **blocks},
    ).encode()
