"""Picks a Graphviz, renders with it, and warns of pictures that cannot be read."""

from __future__ import annotations

import functools
import re

from fxdraw.errors import RenderError, warn
from fxdraw.render import bundled, installed
from fxdraw.render.fonts import Fonts
from fxdraw.render.outcome import BITMAPS, Outcome
from fxdraw.render.request import Request, Settings

_DRAWS_GLYPHS = ("pdf", *BITMAPS)
_MAX_WARNINGS = 10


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
    if request.format.partition(":")[0] in _DRAWS_GLYPHS:
        fonts_of(settings.engine).warn_of_boxes(request.source.decode(errors="replace"))
    return _undated(picture) if picture.startswith(b"%PDF") else picture


def render_text(dot: bytes, format: str, settings: Settings) -> bytes:
    """Render DOT text, but return it as it is for the formats dot and gv."""
    return dot if format in ("dot", "gv") else render(Request(dot, format), settings)


def _undated(pdf: bytes) -> bytes:
    """Blank the date that an installed Graphviz writes, keeping the file's offsets."""
    return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda date: b" " * len(date[0]), pdf)


@functools.cache
def fonts_of(engine: str) -> Fonts:
    settings = Settings(engine, layout="plain")
    return Fonts(lambda dot: _run(Request(dot, "plain"), settings).picture())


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
