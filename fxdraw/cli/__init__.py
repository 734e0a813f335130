"""The `fxdraw` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import fxdraw
from fxdraw.cli import diff, doctor, draw, figure, profile, record
from fxdraw.errors import FxDrawError, one_line

_COMMANDS = {
    "draw": draw,
    "figure": figure,
    "diff": diff,
    "profile": profile,
    "record": record,
    "doctor": doctor,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fxdraw", description="Draw PyTorch FX graphs.")
    parser.add_argument("--version", action="version", version=f"fxdraw {fxdraw.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparser = commands.add_parser(
            name, help=command.SUMMARY, description=command.SUMMARY, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    words = list(sys.argv[1:] if argv is None else argv)
    # Sources may stand between options. What follows a recorded script is that script's own.
    if words and words[0] in commands.choices and words[0] != "record":
        options = commands.choices[words[0]].parse_intermixed_args(words[1:])
    else:
        options = parser.parse_args(words)
    try:
        return int(options.run(options))
    except (FxDrawError, OSError) as error:
        print(f"fxdraw: {one_line(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fxdraw: interrupted", file=sys.stderr)
        return 130
