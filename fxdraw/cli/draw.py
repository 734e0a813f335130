"""`fxdraw draw`: its options, and what each source turns into."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fxdraw.cli.batch import Output, run_batch
from fxdraw.cli.destinations import add_source_flag, destination_of
from fxdraw.cli.model_flags import add_model_flags, drawing_of
from fxdraw.cli.sources import SourceSpec
from fxdraw.cli.view_flags import add_view_flags, view_of
from fxdraw.errors import CaptureError, InputError, warn
from fxdraw.export.formats import FORMATS, needs_fx_graph, paint
from fxdraw.readers.dot_file import read_dot
from fxdraw.render.engines import render
from fxdraw.render.outcome import BITMAPS
from fxdraw.render.request import ENGINES, LAYOUTS, Request, Settings

SUMMARY = "Draw models, saved graphs, logs and .dot files."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="package.module:name, file.py:name[(ARGS)], hf://ORG/NAME, a file, or a folder",
    )
    add(
        "-o",
        "--output",
        default=".",
        metavar="FILE|DIR|-",
        help="a file such as model.svg, a folder (default: here), or - for stdout",
    )
    add(
        "-f",
        "--format",
        type=_formats,
        action="extend",
        help=f"{', '.join(FORMATS)}; several with commas (default: svg; txt on stdout)",
    )
    add("--split", action="store_true", help="a file for each nested graph")
    add("-j", "--jobs", type=_count, default=min(os.cpu_count() or 1, 4), help="renders at a time")
    add("--open", action="store_true", help="open each source's picture in the default viewer")
    add("--engine", choices=ENGINES, help="which Graphviz to use")
    add("--layout", choices=LAYOUTS, help="plain: always dot's own layout, however slow")
    add("--dpi", type=float, metavar="N", help="the dots per inch of a bitmap (default: 144)")
    add("--timeout", type=float, metavar="SECONDS", help="the time limit of one render")
    add_source_flag(parser)
    add_model_flags(parser)
    add_view_flags(parser)


def run(options: argparse.Namespace) -> int:
    Settings.resolve(**_render_options(options))  # a bad one is no fault of a source's
    return run_batch(
        options.sources,
        functools.partial(_pictures, options, view_of(options)),
        destination_of(options),
        jobs=options.jobs,
        open_after=options.open,
    )


def _render_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("engine", "layout", "timeout", "dpi")}


def _pictures(
    options: argparse.Namespace, view: dict[str, Any], source: SourceSpec
) -> Iterator[Output]:
    """Yield a source's pictures. A model that fails gives a partial one, and then raises."""
    how = {**_render_options(options), "source": options.source_code}
    if len(options.sources) == 1:  # among several, the flags may be for another
        _warn_of_idle_flags(source, options, view)
    if source.kind == "dot":
        settings = Settings.resolve(**_render_options(options))
        settings = dataclasses.replace(settings, tolerates_warnings=True)
        for text in read_dot(Path(source.place)):
            yield Output(source.name, functools.partial(_from_dot, text, settings))
        return
    try:
        whole = drawing_of(source, options, view)
    except CaptureError as error:
        if error.drawing:
            yield Output(source.name, functools.partial(error.drawing.render, **how))
        raise
    parts = whole.split() if options.split else {source.name: whole}
    for name, part in parts.items():
        yield Output(name, functools.partial(part.render, **how))


def _warn_of_idle_flags(
    source: SourceSpec, options: argparse.Namespace, view: dict[str, Any]
) -> None:
    if source.kind in ("dot", "saved") and (options.input or options.dynamic or options.backward):
        warn("It is a graph already, so --input, --dynamic and --backward have no effect.")
    if source.kind == "dot" and view:
        warn("DOT text is drawn as it stands, so the view options have no effect.")


def _from_dot(text: bytes, settings: Settings, format: str) -> bytes:
    if needs_fx_graph(format):
        raise InputError(
            f"DOT text holds no FX graph, so it cannot become {format}. Use -f svg or -f png."
        )
    if settings.dpi and format in BITMAPS:
        return render(Request(text, format, flags=(f"-Gdpi={settings.dpi:g}",)), settings)
    return paint(text, format, settings)


def _formats(text: str) -> list[str]:
    formats = [word.lstrip(".") for word in re.split(r"[,;\s]+", text.lower()) if word]
    if not formats or not all(re.fullmatch(r"[a-z][\w-]*", format) for format in formats):
        raise argparse.ArgumentTypeError(f"cannot read {text!r}. Write formats as in svg,png")
    return formats


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of 1 or more, not {text!r}")
    return int(text)
