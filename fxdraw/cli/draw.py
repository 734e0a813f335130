"""`fxdraw draw`: its options, and what each source turns into."""

from __future__ import annotations

import argparse
import functools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from fxdraw.capturing import draw
from fxdraw.cli.batch import Output, run_batch
from fxdraw.cli.destinations import Destination, folder_or_stdout
from fxdraw.cli.model_flags import add_model_flags, drawing_of
from fxdraw.cli.sources import Source, read_dot
from fxdraw.cli.view_flags import add_view_flags, view_of
from fxdraw.drawing import Drawing
from fxdraw.errors import CaptureError, InputError
from fxdraw.export.formats import FORMATS, needs_fx_graph, paint
from fxdraw.render.request import ENGINES, LAYOUTS, Settings

SUMMARY = "Draw models and .dot files into a folder."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_drawing_flags(parser, "DIR", "a folder, or - for stdout")


def run(options: argparse.Namespace) -> int:
    return draw_sources(options, folder_or_stdout(options), draw)


def add_drawing_flags(parser: argparse.ArgumentParser, output: str, output_help: str) -> None:
    """All but the meaning of -o is the same for `fxdraw figure`."""
    add = parser.add_argument
    add(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="package.module:name, file.py:name, hf://ORG/NAME, a file, or a folder",
    )
    add("-o", "--output", default=".", metavar=output, help=f"{output_help} (default: here)")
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
    add("--timeout", type=float, metavar="SECONDS", help="the time limit of one render")
    add_model_flags(parser)
    add_view_flags(parser)


def draw_sources(
    options: argparse.Namespace, destination: Destination, draw_model: Callable[..., Drawing]
) -> int:
    settings = Settings.resolve(
        engine=options.engine, timeout=options.timeout, layout=options.layout
    )
    return run_batch(
        options.sources,
        functools.partial(_pictures, options, view_of(options), settings, draw_model),
        destination,
        jobs=options.jobs,
        open_after=options.open,
    )


def _pictures(
    options: argparse.Namespace,
    view: dict[str, Any],
    settings: Settings,
    draw_model: Callable[..., Drawing],
    source: Source,
) -> Iterator[Output]:
    """A model that fails gives its picture up to the failure, and then the error."""
    if source.kind == "dot":
        yield Output(source.name, functools.partial(_from_dot, read_dot(source.place), settings))
        return
    try:
        whole = drawing_of(source, options, view, draw_model)
    except CaptureError as error:
        if error.drawing:
            yield Output(source.name, functools.partial(error.drawing._render, settings=settings))
        raise
    parts = whole.split() if options.split else {source.name: whole}
    for name, part in parts.items():
        yield Output(name, functools.partial(part._render, settings=settings))


def _from_dot(text: bytes, settings: Settings, format: str) -> bytes:
    if needs_fx_graph(format):
        raise InputError(
            f"DOT text holds no FX graph, so it cannot become {format}. Use svg or png."
        )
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
