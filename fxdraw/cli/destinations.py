"""Where -o sends pictures: into a folder, to one file, or to stdout."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TextIO

from tqdm import tqdm

from fxdraw.cli.sources import Source
from fxdraw.cli.stdout import STDOUT, reserved_stdout
from fxdraw.errors import InputError
from fxdraw.export.formats import canonical, is_binary, is_known
from fxdraw.files import FileNames, write_whole


class Target(NamedTuple):
    """Where one picture goes in one format."""

    format: str
    write: Callable[[bytes], None]
    #: None for stdout.
    path: Path | None = None


#: Gives a picture its targets, by its name.
Claim = Callable[[str], list[Target]]


class Destination(Protocol):
    def receiving(self, sources: Sequence[Source]) -> contextlib.AbstractContextManager[Claim]:
        """For as long as these sources are drawn.

        Raises:
            InputError: It cannot take them.
        """


def folder_or_stdout(options: argparse.Namespace) -> Destination:
    formats = list(dict.fromkeys(options.format or ()))
    if options.output != STDOUT:
        return _Folder(Path(options.output).expanduser(), formats or ["svg"])
    if len(formats) > 1 or options.split or options.open:
        raise InputError("-o - takes one picture in one format, without --split or --open.")
    return _Stdout(formats[0] if formats else "txt")


def named_file(options: argparse.Namespace) -> Destination | None:
    """None unless -o ends in the extension of a format, and is no folder."""
    path = Path(options.output).expanduser()
    format = path.suffix.lower().removeprefix(".")
    if not is_known(format) or path.is_dir() or options.output.endswith(("/", os.sep)):
        return None
    if options.split or {canonical(each) for each in options.format or ()} - {canonical(format)}:
        raise InputError(
            f"{path} is one picture as {format}. For --split or other formats, give a folder as -o."
        )
    return _File(path, format)


class _Folder(NamedTuple):
    path: Path
    formats: Sequence[str]

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Source]) -> Iterator[Claim]:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder as -o.")
        names, source_files, stdout = FileNames(), _files_of(sources), sys.stdout

        def claim(name: str) -> list[Target]:
            while True:
                stem = names.claim(name)
                paths = {each: self.path / f"{stem}.{_extension(each)}" for each in self.formats}
                if not any(path.resolve() in source_files for path in paths.values()):
                    return [_file_target(format, path, stdout) for format, path in paths.items()]

        yield claim


class _File(NamedTuple):
    path: Path
    format: str

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Source]) -> Iterator[Claim]:
        _require_one(sources, str(self.path))
        if self.path.resolve() in _files_of(sources):
            raise InputError(f"{self.path} is the source. Give another file as -o.")
        target = _file_target(self.format, self.path, sys.stdout)
        yield lambda name: [target]


class _Stdout(NamedTuple):
    format: str

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Source]) -> Iterator[Claim]:
        _require_one(sources, "stdout")
        if is_binary(self.format) and sys.stdout.isatty():
            raise InputError(
                f"{self.format} is binary, and stdout is a terminal. Redirect it, or use -f txt."
            )
        with reserved_stdout() as write:
            yield lambda name: [Target(self.format, write)]


def _extension(format: str) -> str:
    return "mmd" if format == "mermaid" else format


def _require_one(sources: Sequence[Source], where: str) -> None:
    if len(sources) > 1:
        raise InputError(f"{where} takes one source, not {len(sources)}. Give a folder as -o.")


def _files_of(sources: Sequence[Source]) -> set[Path]:
    return {Path(source.place).resolve() for source in sources}


def _file_target(format: str, path: Path, stdout: TextIO) -> Target:
    """`stdout` is taken beforehand, since loading a model redirects `sys.stdout`."""
    return Target(format, functools.partial(_write_file, path, stdout), path)


def _write_file(path: Path, stdout: TextIO, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)
    tqdm.write(str(path), file=stdout)
