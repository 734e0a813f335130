"""Turning many sources into files: one fails alone, and rendering overlaps with loading."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fxdraw.cli.sources import Source, find_sources
from fxdraw.errors import FxDrawWarning, InputError, one_line
from fxdraw.files import FileNames, open_in_viewer, write_whole
from fxdraw.render.child import kill_all


@dataclass(frozen=True)
class Output:
    name: str
    #: Takes a format. It is called in another thread, so it must not touch the model.
    render: Callable[[str], bytes]


@dataclass
class _Report:
    """Paths go to stdout and troubles to stderr, a line each, around the progress bar."""

    failed: bool = False
    interrupted: bool = False
    said: set[str] = field(default_factory=set)
    current: threading.local = field(default_factory=threading.local)

    def say(self, message: str) -> None:
        prefix = f"{getattr(self.current, 'subject', '')}: "
        line = f"fxdraw: {prefix}{message.removeprefix(prefix)}"
        if line not in self.said and not self.interrupted:
            self.said.add(line)
            tqdm.write(line, file=sys.stderr)

    def show_warning(self, message: object, category: type[Warning], *_: Any, **__: Any) -> None:
        if issubclass(category, FxDrawWarning):
            self.say(f"warning: {message}")

    @contextlib.contextmanager
    def about(self, subject: object) -> Iterator[None]:
        self.current.subject = subject
        try:
            yield
        except (Exception, SystemExit) as error:  # a source's code may call sys.exit
            self.failed = True
            self.say(one_line(error))


def run_batch(
    words: Sequence[str],
    pictures_of: Callable[[Source], Iterable[Output]],
    *,
    folder: Path,
    formats: Sequence[str],
    jobs: int,
    open_after: bool,
) -> int:
    """Write every source's pictures into `folder`, and return the exit status."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as -o.")
    report, names, stdout = _Report(), FileNames(), sys.stdout  # loading redirects it
    sources: dict[Source, None] = {}
    for word in words:
        with report.about(word):
            sources |= dict.fromkeys(find_sources(word))
    source_files = {Path(source.place).resolve() for source in sources}

    def free_paths(name: str) -> dict[str, Path]:
        while True:
            stem = names.claim(name)
            paths = {format: folder / f"{stem}.{format}" for format in formats}
            if not any(path.resolve() in source_files for path in paths.values()):
                return paths

    def write(source: Source, pictures: list[Output], paths: list[dict[str, Path]]) -> Path | None:
        written = []
        for picture, by_format in zip(pictures, paths):
            for format, path in by_format.items():
                if report.interrupted:
                    return None
                with report.about(source):
                    data = picture.render(format)
                    folder.mkdir(parents=True, exist_ok=True)
                    write_whole(path, data)
                    tqdm.write(str(path), file=stdout)
                    written.append(path)
        progress.update()
        return written[0] if written else None

    firsts: list[Future[Path | None]] = []
    with (
        tqdm(total=len(sources), unit="source", disable=None, leave=False) as progress,
        warnings.catch_warnings(),
        _interruptible_pool(jobs, report) as pool,
    ):
        warnings.simplefilter("always", FxDrawWarning)
        warnings.showwarning = report.show_warning
        for source in sources:  # in this thread: torch's tracers are not thread-safe
            pictures: list[Output] = []
            with report.about(source):
                pictures.extend(pictures_of(source))  # those before an error are kept
            paths = [free_paths(picture.name) for picture in pictures]
            firsts.append(pool.submit(write, source, pictures, paths))
    for first in firsts:
        if (path := first.result()) and open_after:
            with report.about(path):
                open_in_viewer(path)
    return int(report.failed)


@contextlib.contextmanager
def _interruptible_pool(jobs: int, report: _Report) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
        pool.shutdown()
    except BaseException:
        report.interrupted = True
        pool.shutdown(wait=False, cancel_futures=True)
        kill_all()
        raise
