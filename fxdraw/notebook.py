"""Pictures as Jupyter outputs."""

from __future__ import annotations

import base64
import html
from collections.abc import Collection, Sequence


def mime_bundle(
    summary: str,
    pictures: Sequence[tuple[str, bytes]],
    include: Collection[str] | None = None,
    exclude: Collection[str] | None = None,
) -> dict[str, str]:
    """Titled SVG pictures in scrolling frames, and `summary` for front ends without HTML."""
    frames = "".join(_frame(title, svg, titled=len(pictures) > 1) for title, svg in pictures)
    return _selected({"text/plain": summary, "text/html": frames}, include, exclude)


def viewer_bundle(
    summary: str,
    page: bytes,
    svg: bytes,
    include: Collection[str] | None,
    exclude: Collection[str] | None,
) -> dict[str, str]:
    """The viewer in a sandbox. Where a sanitizer removes that, the picture behind it shows."""
    frame = (
        "<style>iframe.fxdraw + div { display: none }</style>"
        '<iframe class="fxdraw" sandbox="allow-scripts allow-downloads" '
        'style="width:100%;height:640px;border:1px solid #8884;box-sizing:border-box" '
        f'title="{html.escape(summary)}" srcdoc="{html.escape(page.decode())}"></iframe>'
    )
    shown = frame + _frame(summary, svg, titled=False)
    bundle = {"text/plain": summary, "text/html": shown, "image/svg+xml": svg.decode()}
    return _selected(bundle, include, exclude)


def picture_bundle(
    summary: str, svg: bytes, include: Collection[str] | None, exclude: Collection[str] | None
) -> dict[str, str]:
    """A picture that is meant to be seen whole."""
    return _selected({"text/plain": summary, "image/svg+xml": svg.decode()}, include, exclude)


def _selected(
    bundle: dict[str, str], include: Collection[str] | None, exclude: Collection[str] | None
) -> dict[str, str]:
    return {
        kind: data
        for kind, data in bundle.items()
        if (not include or kind in include) and kind not in (exclude or ())
    }


def _frame(title: str, svg: bytes, *, titled: bool) -> str:
    # An <img> keeps the picture's ids out of the page, and survives notebook sanitizers.
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    name = html.escape(title)
    heading = f"<p><b>{name}</b></p>" if titled else ""
    return (
        f'{heading}<div style="max-height:640px;overflow:auto">'
        f'<img alt="{name}" style="max-width:none" src="{source}"></div>'
    )
