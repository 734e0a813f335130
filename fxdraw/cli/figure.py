"""`fxdraw figure`: `fxdraw draw` with `--detail figure`."""

from __future__ import annotations

import argparse

from fxdraw.cli import draw

SUMMARY = "Draw a model's architecture, as a figure for a paper."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    draw.add_arguments(parser)
    parser.set_defaults(detail="figure")


def run(options: argparse.Namespace) -> int:
    return draw.run(options)
