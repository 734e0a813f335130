"""The formats that a drawing can be written in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fxdraw.dot.dot_graph import DotGraph
from fxdraw.errors import RenderError, UnknownFormatError, nearest
from fxdraw.export.editable.drawio import to_drawio
from fxdraw.export.editable.geometry import Geometry, read_geometry
from fxdraw.export.editable.tikz import to_tikz
from fxdraw.export.mermaid import to_mermaid
from fxdraw.export.netron_file import to_netron
from fxdraw.export.text.listing import to_listing
from fxdraw.export.text.summary import to_summary
from fxdraw.graph import json_io
from fxdraw.graph.findings import DiffFindings, Findings
from fxdraw.graph.model import Program
from fxdraw.render.engines import render_text
from fxdraw.render.outcome import BITMAPS
from fxdraw.render.request import Settings
from fxdraw.support.terminal_text import visible_lines
from fxdraw.viewer.document import Page
from fxdraw.viewer.html_file import to_html
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.options import View
from fxdraw.views.picture import Picture

#: What some build of Graphviz writes, besides the formats of the table.
_MORE_OF_GRAPHVIZ = (
    *BITMAPS,
    *("svgz", "svg_inline", "ps", "ps2", "fig", "pic", "pov", "tk", "vrml", "ico", "gd"),
    *("gd2", "wbmp", "canon", "xdot", "plain", "plain-ext", "json0", "dot_json", "xdot_json"),
    *("imap", "imap_np", "ismap", "cmap", "cmapx", "cmapx_np", "ascii", "kitty", "vt"),
)


@dataclass(frozen=True)
class Content:
    """All that a format may ask of a drawing. What costs time is made only if it is called."""

    program: Program
    #: The view options that the user gave.
    options: Mapping[str, Any]
    view: View
    tree: Callable[[], BoxTree]
    picture: Callable[[], Picture]
    dot: Callable[[], DotGraph]
    page: Callable[[], Page]
    settings: Settings
    findings: Callable[[], Findings | None]


def _json(content: Content) -> bytes:
    return json_io.dumps(content.program, content.options, content.findings())


def _html(content: Content) -> bytes:
    return to_html([content.page()], content.settings)


def _netron(content: Content) -> bytes:
    return to_netron(content.program)


def _onnx(content: Content) -> bytes:
    from fxdraw.export.onnx_file import to_onnx  # an extra

    return to_onnx(content.program, scopes=content.options.get("scopes", True))


def _txt(content: Content) -> bytes:
    if content.view.compact:
        return to_summary(content.program, content.view)
    tree = content.tree()
    # One graph of several has other keys than the tree, so it is listed whole.
    is_selection = tree.program is content.program and bool(tree.view.focus or tree.view.around)
    keys = {key for node in tree.nodes for key in node.members} if is_selection else None
    return to_listing(content.program, keys)


def _geometry(content: Content) -> Geometry:
    dot = content.dot().to_string()
    return read_geometry(dot, content.picture(), content.view, content.settings)


def _drawio(content: Content) -> bytes:
    return to_drawio(_geometry(content))


def _tex(content: Content) -> bytes:
    return to_tikz(_geometry(content))


def _pptx(content: Content) -> bytes:
    from fxdraw.export.editable.slides import to_pptx  # an extra

    return to_pptx(_geometry(content))


def _mermaid(content: Content) -> bytes:
    return to_mermaid(content.picture(), content.view).encode()


def _markdown(content: Content) -> bytes:
    picture, findings = b"```mermaid\n" + _mermaid(content) + b"```\n", content.findings()
    if not isinstance(findings, DiffFindings):
        return picture
    # With their signs in the first column, the lines get the colours of a patch.
    text = visible_lines("\n".join(line.removeprefix("  ") for line in findings.lines))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}diff\n{text}\n{fence}\n\n".encode() + picture


#: By extension, in the order in which messages list them. None stands for Graphviz.
FORMATS: dict[str, Callable[[Content], bytes] | None] = {
    "svg": None,
    "png": None,
    "pdf": None,
    "eps": None,
    "html": _html,
    "txt": _txt,
    "mmd": _mermaid,
    "md": _markdown,
    "dot": None,
    "json": _json,
    "drawio": _drawio,
    "tex": _tex,
    "pptx": _pptx,
    "onnx": _onnx,
    "netron": _netron,
}
_OTHER_SPELLINGS = {"htm": "html", "gv": "dot", "mermaid": "mmd", "tikz": "tex"}
_BINARY = (*BITMAPS, "pdf", "pptx", "onnx", "svgz", "ico", "gd", "gd2", "wbmp")


def canonical(format: str) -> str:
    return _OTHER_SPELLINGS.get(format, format)


def is_known(format: str) -> bool:
    return canonical(format) in (*FORMATS, *_MORE_OF_GRAPHVIZ)


def is_binary(format: str) -> bool:
    return format in _BINARY


def needs_fx_graph(format: str) -> bool:
    """Say whether the format needs more than DOT text."""
    return FORMATS.get(canonical(format)) is not None


def write(format: str, content: Content) -> bytes:
    """Return the drawing's bytes in a format.

    Raises:
        UnknownFormatError: Neither the table nor Graphviz has the format.
    """
    if writer := FORMATS.get(canonical(format)):
        return writer(content)
    dot = content.dot()
    if format in BITMAPS and (content.settings.dpi or content.view.compact):
        dot.set("dpi", f"{content.settings.dpi or 144:g}")  # the small print needs that much
    return paint(dot.to_string().encode(), format, content.settings)


def require_format(format: str) -> None:
    """Check a format's name before long work.

    Raises:
        UnknownFormatError: Neither the table nor Graphviz has the format.
    """
    if not is_known(format):
        paint(b"digraph {}", format, Settings.resolve())


def paint(dot: bytes, format: str, settings: Settings) -> bytes:
    """Render with Graphviz, even in an unlisted format, since a plugin may know it."""
    try:
        # Graphviz's own PostScript has only the letters of Latin-1.
        return render_text(dot, f"{format}:cairo" if format in ("eps", "ps") else format, settings)
    except RenderError as error:
        if is_known(format.partition(":")[0]) or format not in str(error):
            raise
        raise UnknownFormatError(
            f"There is no format {format!r}. Use {', '.join(FORMATS)}, or another of Graphviz's. "
            f"Nearest: {nearest(format, FORMATS)}."
        ) from None
