"""The `fxdraw` command, with a module for each of `_COMMANDS`.

A *source* is an argument that names a model or a graph. `sources` parses it, `models` loads it,
`model_flags` captures it, and `batch` sends the pictures to `destinations`.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Sequence

import fxdraw
from fxdraw.cli import diff, doctor, draw, figure, profile, record
from fxdraw.cli.parser import Parser
from fxdraw.cli.terminal import notify, say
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
    parser = Parser(prog="fxdraw", description="Draw PyTorch models and FX graphs.")
    parser.add_argument("--version", action="version", version=f"fxdraw {fxdraw.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparser = commands.add_parser(
            name, help=command.SUMMARY, description=command.SUMMARY, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    arguments = list(sys.argv[1:] if argv is None else argv)
    # Sources may stand between options. What follows a recorded script is that script's own.
    if arguments and arguments[0] in commands.choices and arguments[0] != "record":
        options = commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    else:
        options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (FxDrawError, OSError) as error:
        notify(one_line(error))
        return 2
    except Exception:  # Python would exit with 1, which means "different" or "has a NaN"
        say(traceback.format_exc().rstrip(), sys.stderr)
        return 2
    except KeyboardInterrupt:
        notify("interrupted")
        return 130
