"""`fxdraw diff`."""

from __future__ import annotations

import argparse

from fxdraw.cli.destinations import add_source_flag, saver
from fxdraw.cli.model_flags import add_model_flags, drawing_of
from fxdraw.cli.sources import SourceSpec, errors_naming, find_sources
from fxdraw.cli.terminal import say, warnings_as_lines
from fxdraw.cli.view_flags import add_view_flags, view_of
from fxdraw.diffing import diff
from fxdraw.errors import InputError
from fxdraw.results.drawing import Drawing

SUMMARY = "Compare two graphs. Exits with 0 if they are equal, 1 if not, and 2 on trouble."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in "before", "after":
        parser.add_argument(side, help="a .json or .pt2 file, or a model as `fxdraw draw` takes it")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="also draw it, as in diff.html; - for text"
    )
    add_source_flag(parser)
    add_model_flags(parser)
    add_view_flags(parser)


def run(options: argparse.Namespace) -> int:
    view = view_of(options)
    before, after = _source(options.before), _source(options.after)
    with warnings_as_lines(), saver(options, [before, after]) as save:
        changes = diff(_drawing(before, options), _drawing(after, options), **view)
        say(str(changes))
        save(changes)
    return int(bool(changes))


def _source(given: str) -> SourceSpec:
    with errors_naming(given):
        source, *others = find_sources(given)
        if others or source.kind == "dot":
            raise InputError("give one saved graph or model, not DOT text or a folder of several.")
        return source


def _drawing(source: SourceSpec, options: argparse.Namespace) -> Drawing:
    with errors_naming(source):
        return drawing_of(source, options, {})
