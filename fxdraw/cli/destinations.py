"""Where -o sends pictures: into a folder, to one file, or to stdout."""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TextIO

from fxdraw.cli.sources import Origin
from fxdraw.cli.stdout import STDOUT, reserved_stdout
from fxdraw.cli.terminal import notify, say
from fxdraw.errors import InputError, nearest
from fxdraw.export.formats import FORMATS, canonical, is_binary, is_known, require_format
from fxdraw.files import FileNames, write_whole
from fxdraw.saveable import Saveable, format_of


class Target(NamedTuple):
    """Where one picture goes in one format."""

    format: str
    write: Callable[[bytes], None]
    #: None for stdout.
    path: Path | None = None


#: Gives a picture its targets, by its name.
Claim = Callable[[str], list[Target]]


class Destination(Protocol):
    def receiving(self, sources: Sequence[Origin]) -> contextlib.AbstractContextManager[Claim]:
        """For as long as these sources are drawn.

        Raises:
            InputError: It cannot take them.
        """


def destination_of(options: argparse.Namespace) -> Destination:
    formats = list(dict.fromkeys(options.format or ()))
    if options.output == STDOUT:
        if len(formats) > 1 or options.split or options.open:
            raise InputError("-o - takes one picture in one format, without --split or --open.")
        return _Stdout(formats[0] if formats else "txt")
    path = Path(options.output).expanduser()
    folder = _Folder(path, formats or ["svg"])
    extension = path.suffix.lower().removeprefix(".")
    if path.is_dir() or options.output.endswith(("/", os.sep)):
        return folder
    if not is_known(extension):
        if alike := nearest(extension, FORMATS, likeness=0.6):
            notify(
                f"warning: {path} becomes a folder: {extension!r} is no format. Nearest: {alike}."
            )
        return folder
    is_one_picture = not options.split and {*map(canonical, formats)} <= {canonical(extension)}
    return _File(path, extension, is_one_picture, folder)


class _Folder(NamedTuple):
    path: Path
    formats: Sequence[str]

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Origin]) -> Iterator[Claim]:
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
    """A name with a format's extension. What cannot be one file goes into a folder so named."""

    path: Path
    format: str
    is_one_picture: bool
    folder: _Folder

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Origin]) -> Iterator[Claim]:
        if len(sources) > 1 or not self.is_one_picture:
            with self.folder.receiving(sources) as claim_in_folder:
                notify(
                    f"warning: {self.path} becomes a folder. For one file, give one source, "
                    "without --split or another format."
                )
                yield claim_in_folder
            return
        _refuse_a_source(self.path, sources)
        numbered = (self.path.with_stem(f"{self.path.stem}-{n}") for n in itertools.count(2))
        others = (path for path in numbered if path.resolve() not in _files_of(sources))
        paths, stdout = itertools.chain([self.path], others), sys.stdout
        # A DOT file may hold several graphs.
        yield lambda name: [_file_target(self.format, next(paths), stdout)]


class _Stdout(NamedTuple):
    format: str

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[Origin]) -> Iterator[Claim]:
        if len(sources) > 1:
            raise InputError(f"stdout takes one source, not {len(sources)}. Give a folder as -o.")
        if is_binary(self.format) and sys.stdout.isatty():
            raise InputError(
                f"{self.format} is binary, and stdout is a terminal. Redirect it, or use -f txt."
            )
        with reserved_stdout() as write:
            unclaimed = [Target(self.format, write)]

            def claim(name: str) -> list[Target]:
                if not unclaimed:
                    raise InputError("stdout takes only its first graph. Give a folder as -o.")
                return [unclaimed.pop()]

            yield claim


@contextlib.contextmanager
def saver(output: str | None, sources: Sequence[Origin]) -> Iterator[Callable[[Saveable], None]]:
    """Gives what saves a picture, for a command whose -o is a file, "-" for text, or left out.

    Raises:
        InputError: The file is one of the sources, or its extension is that of no format.
    """
    if not output:
        yield lambda picture: None
    elif output == STDOUT:
        with reserved_stdout() as write:
            yield lambda picture: write(picture.render("txt"))
    else:
        _refuse_a_source(Path(output).expanduser(), sources)
        if format := format_of(output):
            require_format(format)
        yield lambda picture: notify(f"wrote {picture.save(output)}")


def _refuse_a_source(path: Path, sources: Sequence[Origin]) -> None:
    if path.resolve() in _files_of(sources):
        raise InputError(f"{path} is the source. Give another file as -o.")


def _extension(format: str) -> str:
    return "mmd" if format == "mermaid" else format


def _files_of(sources: Sequence[Origin]) -> set[Path]:
    return {Path(source.place).resolve() for source in sources}


def _file_target(format: str, path: Path, stdout: TextIO) -> Target:
    """`stdout` is taken beforehand, since loading a model redirects `sys.stdout`."""
    return Target(format, functools.partial(_write_file, path, stdout), path)


def _write_file(path: Path, stdout: TextIO, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)
    say(str(path), stdout)
