"""`fxdraw figure`: `fxdraw draw` with the defaults of `fxdraw.figure`."""

from __future__ import annotations

import argparse

import fxdraw
from fxdraw.cli import draw

SUMMARY = "Draw a model's architecture, as a figure for a paper."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    draw.add_arguments(parser)
    parser.set_defaults(detail="figure", capture=None)  # `figure` chooses the capture


def run(options: argparse.Namespace) -> int:
    return draw.draw_sources(options, fxdraw.figure)
