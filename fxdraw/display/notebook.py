"""Pictures as Jupyter outputs."""

from __future__ import annotations

import base64
import html
import re
from collections.abc import Collection, Sequence

from fxdraw.display.bundle import bundled_page

_HEIGHT = 640
#: In points. A smaller picture fits a notebook's column, so it needs no pan and zoom.
_SMALL_WIDTH, _SMALL_HEIGHT = 600, _HEIGHT * 3 // 4
_SIZE = re.compile(rb'<svg width="([\d.]+)pt" height="([\d.]+)pt"')


def mime_bundle(
    summary: str,
    pictures: Sequence[tuple[str, bytes]],
    include: Collection[str] | None = None,
    exclude: Collection[str] | None = None,
) -> dict[str, str]:
    """Show titled SVG pictures that pan and zoom, and `summary` where there is no HTML."""
    shown = ""
    for title, svg in pictures:
        if len(pictures) > 1:
            shown += f"<p><b>{html.escape(title)}</b></p>"
        if not _is_small(svg):
            shown += _frame(title, _zoomable(title, svg))
        shown += _image(title, svg)
    return _selected({"text/plain": summary, "text/html": shown}, include, exclude)


def viewer_bundle(
    summary: str,
    page: bytes,
    svg: bytes,
    include: Collection[str] | None,
    exclude: Collection[str] | None,
) -> dict[str, str]:
    """Show the viewer, and the static picture where the viewer cannot run."""
    shown = _frame(summary, page.decode()) + _image(summary, svg)
    bundle = {"text/plain": summary, "text/html": shown, "image/svg+xml": svg.decode()}
    return _selected(bundle, include, exclude)


def picture_bundle(
    summary: str, svg: bytes, include: Collection[str] | None, exclude: Collection[str] | None
) -> dict[str, str]:
    return _selected({"text/plain": summary, "image/svg+xml": svg.decode()}, include, exclude)


def _selected(
    bundle: dict[str, str], include: Collection[str] | None, exclude: Collection[str] | None
) -> dict[str, str]:
    return {
        kind: data
        for kind, data in bundle.items()
        if (not include or kind in include) and kind not in (exclude or ())
    }


def _is_small(svg: bytes) -> bool:
    size = _SIZE.search(svg)
    return size is None or (float(size[1]) <= _SMALL_WIDTH and float(size[2]) <= _SMALL_HEIGHT)


def _zoomable(title: str, svg: bytes) -> str:
    text = svg.decode(errors="replace")
    return bundled_page(
        "display/picture.html",
        script="display/picture.js",
        styles=["display/base.css"],
        title=title,
        blocks={"picture": text[text.index("<svg") :]},
    )


def _frame(title: str, page: str) -> str:
    """Sandbox a page. The frame hides the image after it, unless a sanitizer removes the frame."""
    return (
        "<style>iframe.fxdraw + div { display: none }</style>"
        '<iframe class="fxdraw" sandbox="allow-scripts allow-downloads" '
        f'style="width:100%;height:{_HEIGHT}px;border:1px solid #8884;box-sizing:border-box" '
        f'title="{html.escape(title)}" srcdoc="{html.escape(page)}"></iframe>'
    )


def _image(title: str, svg: bytes) -> str:
    # No wider than the column, since the corner of a wide picture is mostly empty.
    # An <img> keeps the picture's ids out of the page, and survives notebook sanitizers.
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return (
        f'<div style="max-height:{_HEIGHT}px;overflow:auto">'
        f'<img alt="{html.escape(title)}" style="max-width:100%" src="{source}"></div>'
    )
