"""Where -o sends pictures: into a folder, to one file, or to stdout."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TextIO

from fxdraw.analysis.disclosure import SOURCE_MODES
from fxdraw.cli.sources import SourceSpec
from fxdraw.cli.stdout import STDOUT, reserved_stdout
from fxdraw.cli.terminal import notify, say
from fxdraw.errors import InputError, nearest
from fxdraw.export.formats import FORMATS, canonical, is_binary, is_known, require_format
from fxdraw.export.output_folder import OutputFolder
from fxdraw.export.signatures import write_signed
from fxdraw.results.saveable import Saveable, format_of
from fxdraw.support.files import check_writable, write_whole


class Target(NamedTuple):
    format: str
    write: Callable[[bytes], None]
    #: None for stdout.
    path: Path | None = None


#: Gives a picture its targets, by its name.
Claim = Callable[[str], list[Target]]


class Destination(Protocol):
    def receiving(self, sources: Sequence[SourceSpec]) -> contextlib.AbstractContextManager[Claim]:
        """Accept pictures while these sources are drawn.

        Raises:
            InputError: It cannot take them.
        """


def add_source_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        dest="source_code",
        choices=SOURCE_MODES,
        default="lines",
        help="how much of your code a file holds (default: the statements that made nodes)",
    )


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
    if options.split or not {*map(canonical, formats)} <= {canonical(extension)}:
        raise InputError(
            f"{path} takes one picture, as {extension}. For --split or other formats, give a "
            "folder as -o."
        )
    return _File(path, extension)


class _Folder(NamedTuple):
    path: Path
    formats: Sequence[str]

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[SourceSpec]) -> Iterator[Claim]:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder as -o.")
        folder, stdout = OutputFolder(self.path, _files_of(sources)), sys.stdout

        def claim(name: str) -> list[Target]:
            paths = zip(self.formats, folder.claim(name, *map(_extension, self.formats)))
            return [_file_target(format, path, write_signed, stdout) for format, path in paths]

        yield claim


class _File(NamedTuple):
    path: Path
    format: str

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[SourceSpec]) -> Iterator[Claim]:
        if len(sources) > 1:
            raise InputError(
                f"{self.path} takes one source, not {len(sources)}. Give a folder as -o."
            )
        _refuse_a_source(self.path, sources)
        folder, stdout = OutputFolder(self.path.parent, _files_of(sources)), sys.stdout
        unclaimed = [_file_target(self.format, self.path, _write_as_named, stdout)]
        folder.reserve(self.path.stem)

        def claim(name: str) -> list[Target]:
            if unclaimed:
                return [unclaimed.pop()]
            (numbered,) = folder.claim(self.path.stem, self.format)  # a DOT file may have several
            return [_file_target(self.format, numbered, write_signed, stdout)]

        yield claim


class _Stdout(NamedTuple):
    format: str

    @contextlib.contextmanager
    def receiving(self, sources: Sequence[SourceSpec]) -> Iterator[Claim]:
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
def saver(
    options: argparse.Namespace, sources: Sequence[SourceSpec]
) -> Iterator[Callable[[Saveable], None]]:
    """Yield a function that saves a picture, where -o is a file, "-" for text, or left out.

    Raises:
        InputError: The file is one of the sources, or its extension is that of no format.
        OSError: It cannot be written.
    """
    output, source = options.output, options.source_code
    if not output:
        yield lambda picture: None
    elif output == STDOUT:
        with reserved_stdout() as write:
            yield lambda picture: write(picture.render("txt", source=source))
    else:
        _refuse_a_source(Path(output).expanduser(), sources)
        if format := format_of(output):
            require_format(format)
        check_writable(Path(output).expanduser(), is_folder=not format)
        yield lambda picture: notify(f"wrote {picture.save(output, source=source)}")


def _refuse_a_source(path: Path, sources: Sequence[SourceSpec]) -> None:
    if path.resolve() in _files_of(sources):
        raise InputError(f"{path} is the source. Give another file as -o.")


def _extension(format: str) -> str:
    return "mmd" if format == "mermaid" else format


def _files_of(sources: Sequence[SourceSpec]) -> set[Path]:
    return {Path(source.place).resolve() for source in sources}


def _file_target(
    format: str, path: Path, write: Callable[[Path, bytes], None], stdout: TextIO
) -> Target:
    """Make a target. It takes `stdout`, since loading a model redirects `sys.stdout`."""

    def write_and_say(data: bytes) -> None:
        write(path, data)
        say(str(path), stdout)

    return Target(format, write_and_say, path)


def _write_as_named(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)
