"""`fxdraw record`."""

from __future__ import annotations

import argparse
import contextlib
import os
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import fxdraw
from fxdraw.analysis.disclosure import SourceMode
from fxdraw.cli.destinations import add_source_flag
from fxdraw.cli.stdout import STDOUT
from fxdraw.cli.terminal import notify, warnings_as_lines
from fxdraw.errors import FxDrawWarning, InputError, MissingFileError
from fxdraw.export.output_folder import OutputFolder
from fxdraw.export.signatures import write_signed
from fxdraw.results.saveable import Saveable, format_of
from fxdraw.support.files import check_writable, nearest_files

SUMMARY = "Run a script or a module, and save all that torch.compile did in it."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help="a file or a folder (run.html)")
    add_source_flag(parser)
    add("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    add("command", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS", help="as after `python`")


def run(options: argparse.Namespace) -> int:
    """Return the script's own exit status."""
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise InputError("Say what to run, as in: fxdraw record train.py --epochs 1")
    if not options.is_module and not Path(command[0]).exists():
        raise MissingFileError(
            f"{command[0]}: There is no such file.{nearest_files(Path(command[0]))}"
        )
    save = _saver(options.output, options.source_code)
    recording = fxdraw.record()
    try:
        with recording, _as_python_would(command, is_module=options.is_module):
            return _run_program(command[0], is_module=options.is_module)
    finally:
        notify(str(recording))
        with warnings_as_lines():
            notify(f"wrote {save(recording)}")


def _saver(given: str | None, source: SourceMode) -> Callable[[Saveable], Path]:
    """Settle the output before the script runs, which may take long and change the folder."""
    if given == STDOUT:
        raise InputError("stdout is the script's own. Give a file as -o, such as run.html.")
    path, format = Path(given or "run.html").expanduser().absolute(), format_of(given or "run.html")
    has_ranks = int(os.environ.get("WORLD_SIZE", "1")) > 1  # each rank of torchrun has a file
    stem = path.stem + (f"_rank{os.environ.get('RANK', '0')}" if has_ranks else "")
    if format:
        fxdraw.record().render(format)  # fails for an unknown format, or without its extra
    if given and not (format and has_ranks):
        check_writable(path, is_folder=not format)
        return lambda recording: recording.save(path, source=source)

    def free_path() -> Path:
        return OutputFolder(path.parent).claim(stem, format or "html")[0]

    def save(recording: Saveable) -> Path:
        free = free_path()  # the script may have taken the name meanwhile
        write_signed(free, recording.render(format or "html", source=source))
        return free

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FxDrawWarning)
        check_writable(free_path())
    return save


@contextlib.contextmanager
def _as_python_would(command: list[str], *, is_module: bool) -> Iterator[None]:
    arguments, folders = sys.argv, list(sys.path)
    sys.argv = list(command)
    sys.path.insert(0, os.getcwd() if is_module else str(Path(command[0]).resolve().parent))
    try:
        yield
    finally:
        sys.argv, sys.path[:] = arguments, folders


def _run_program(name: str, *, is_module: bool) -> int:
    try:
        if is_module:
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(name, run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
