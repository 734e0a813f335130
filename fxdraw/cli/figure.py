"""`fxdraw figure`: `fxdraw draw` with the defaults of `fxdraw.figure`."""

from __future__ import annotations

import argparse

from fxdraw.capturing import figure
from fxdraw.cli.destinations import folder_or_stdout, named_file
from fxdraw.cli.draw import add_drawing_flags, draw_sources

SUMMARY = "Draw a model's architecture, as a figure for a paper."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_drawing_flags(parser, "FILE|DIR|-", "a file such as model.svg, a folder, or - for stdout")
    parser.set_defaults(detail="figure", capture=None)  # `figure` chooses the capture


def run(options: argparse.Namespace) -> int:
    return draw_sources(options, named_file(options) or folder_or_stdout(options), figure)
