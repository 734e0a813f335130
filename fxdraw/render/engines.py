"""The way into rendering: picks a Graphviz, and warns of pictures that cannot be read."""

from __future__ import annotations

import functools
import re

from fxdraw.errors import RenderError, warn
from fxdraw.render import bundled, installed
from fxdraw.render.outcome import BITMAPS, Outcome
from fxdraw.render.request import Request, Settings

_DRAWS_GLYPHS = ("pdf", *BITMAPS)
_MAX_WARNINGS = 10
_FONT_PROBE = b"""digraph {
    node [fontname=Helvetica, shape=plain]; a [label=iiiiiiiiiiii]; b [label=WWWWWWWWWWWW]
}"""
NO_FONTS = (
    "Graphviz finds no fonts on this machine, so PNG and PDF show boxes in place of text. "
    "Install some (Debian and Ubuntu: apt-get install fonts-liberation), or write SVG."
)


def render(request: Request, settings: Settings) -> bytes:
    outcome = _run(request, settings)
    picture = outcome.picture(tolerates_warnings=settings.tolerates_warnings)
    for fault in outcome.faults[:_MAX_WARNINGS]:
        warn(f"Graphviz says: {fault.removeprefix('Warning:').strip()}")
    if len(outcome.faults) > _MAX_WARNINGS:
        warn(f"Graphviz has {len(outcome.faults) - _MAX_WARNINGS} more warnings.")
    if not picture and request.format.partition(":")[0] in _DRAWS_GLYPHS:
        raise RenderError("Graphviz wrote an empty file. Check the graph's dpi and size.")
    if outcome.scale < 1:
        warn(
            f"The picture is too large for a {request.format.upper()} file and was shrunk to "
            f"{outcome.scale * 100:.2g}% of its size, so its text may be unreadable. "
            "Write SVG, which has no such limit, or draw less of the graph."
        )
    if request.format.partition(":")[0] in _DRAWS_GLYPHS and not has_fonts(settings.engine):
        warn(NO_FONTS)
    return _undated(picture) if picture.startswith(b"%PDF") else picture


def render_text(dot: bytes, format: str, settings: Settings) -> bytes:
    """As `render`, but the formats dot and gv are the text itself, without a layout."""
    return dot if format in ("dot", "gv") else render(Request(dot, format), settings)


def _undated(pdf: bytes) -> bytes:
    """An installed Graphviz dates its PDFs. Blanks keep the file's offsets right."""
    return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), pdf)


@functools.cache
def has_fonts(engine: str) -> bool:
    """Without fonts every letter becomes the same box, so narrow and wide ones measure alike."""
    try:
        plain = _run(Request(_FONT_PROBE, "plain"), Settings(engine)).picture()
    except RenderError:
        return True  # the user's Graphviz was given by its path, and there is no other to ask
    return len(set(re.findall(rb"^node \S+ \S+ \S+ (\S+)", plain, re.MULTILINE))) > 1


def _run(request: Request, settings: Settings) -> Outcome:
    if settings.engine == "installed":
        why = "An installed Graphviz was asked for"
    elif not bundled.available():
        why = "pygraphviz 2, which bundles Graphviz, is not installed"
    elif (job := bundled.job_for(request, settings)) is None:
        why = f"The bundled Graphviz cannot run `{' '.join([request.program, *request.flags])}`"
    else:
        outcome = bundled.run(job, settings)
        if formats := re.search(r'Format: ".*" not recognized\.(.*)', outcome.stderr):
            known = formats[1].partition(":")[2].strip()
            why = f"The bundled Graphviz cannot write {request.format!r} (it writes {known})"
        elif lack := re.search(r"Graphviz (not built with .*)", outcome.stderr):
            why = f"The bundled Graphviz is {lack[1]}"
        else:
            return outcome
    if settings.layout == "bands":
        raise RenderError(f'{why}, and layout "bands" needs the bundled one. Use layout "auto".')
    if settings.engine == "bundled":
        raise RenderError(f'{why}. With engine "auto", an installed Graphviz is tried next.')
    return installed.run(request, settings, why)
