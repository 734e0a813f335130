"""`fxdraw diff`."""

from __future__ import annotations

import argparse

from fxdraw.cli.model_flags import add_model_flags, drawing_of
from fxdraw.cli.sources import find_sources
from fxdraw.cli.stdout import saver
from fxdraw.cli.terminal import say, warnings_as_lines
from fxdraw.cli.view_flags import add_view_flags, view_of
from fxdraw.diffing import diff
from fxdraw.drawing import Drawing
from fxdraw.errors import InputError, one_line

SUMMARY = "Compare two graphs. Exits with 0 if they are equal, 1 if not, and 2 on trouble."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in "before", "after":
        parser.add_argument(side, help="a .json or .pt2 file, or a model as `fxdraw draw` takes it")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="also draw it, as in diff.html; - for text"
    )
    add_model_flags(parser)
    add_view_flags(parser)


def run(options: argparse.Namespace) -> int:
    view = view_of(options)
    with warnings_as_lines(), saver(options.output) as save:
        changes = diff(_side(options.before, options), _side(options.after, options), **view)
        say(str(changes))
        save(changes)
    return int(bool(changes))


def _side(given: str, options: argparse.Namespace) -> Drawing:
    try:
        source, *others = find_sources(given)
        if others or source.kind == "dot":
            raise InputError("give one saved graph or model, not DOT text or a folder of several.")
        return drawing_of(source, options, {})
    except (Exception, SystemExit) as error:  # or Python would exit with 1, which means "different"
        raise InputError(f"{given}: {one_line(error).removeprefix(f'{given}: ')}") from None
