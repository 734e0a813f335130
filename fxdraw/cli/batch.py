"""Drawing many sources: each fails alone, and rendering overlaps with loading."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fxdraw.cli.destinations import Destination, Target
from fxdraw.cli.sources import SourceSpec, find_sources
from fxdraw.cli.terminal import notify
from fxdraw.errors import FxDrawWarning, one_line
from fxdraw.render.child import kill_all
from fxdraw.support.files import open_in_viewer


@dataclass(frozen=True)
class Output:
    name: str
    #: Takes a format. It is called in another thread, so it must not touch the model.
    render: Callable[[str], bytes]


@dataclass
class _Reporter:
    """Prints errors and warnings to stderr, a line each, above the progress bar."""

    failed: bool = False
    interrupted: bool = False
    said: set[str] = field(default_factory=set)
    current: threading.local = field(default_factory=threading.local)

    def say(self, message: str) -> None:
        prefix = f"{getattr(self.current, 'subject', '')}: "
        line = prefix + message.removeprefix(prefix)
        if line not in self.said and not self.interrupted:
            self.said.add(line)
            notify(line)

    def show_warning(self, message: object, category: type[Warning], *_: Any, **__: Any) -> None:
        if issubclass(category, FxDrawWarning):
            self.say(f"warning: {message}")

    @contextlib.contextmanager
    def showing_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FxDrawWarning)
            warnings.showwarning = self.show_warning
            yield

    @contextlib.contextmanager
    def about(self, subject: object) -> Iterator[None]:
        self.current.subject = subject
        try:
            yield
        except (Exception, SystemExit) as error:  # a source's code may call sys.exit
            self.failed = True
            self.say(one_line(error))


def run_batch(
    arguments: Sequence[str],
    pictures_of: Callable[[SourceSpec], Iterable[Output]],
    destination: Destination,
    *,
    jobs: int,
    open_after: bool,
) -> int:
    """Write every source's pictures to `destination`, and return the exit status."""
    reporter = _Reporter()
    sources = _find_all(arguments, reporter)
    firsts: list[Future[Path | None]] = []
    with (
        destination.receiving(sources) as claim,
        tqdm(total=len(sources), unit="source", disable=None, leave=False) as progress,
        reporter.showing_warnings(),
        _interruptible_pool(jobs, reporter) as pool,
    ):
        for source in sources:  # in this thread: torch's tracers are not thread-safe
            pictures: list[Output] = []
            with reporter.about(source):
                pictures.extend(pictures_of(source))  # those before an error are kept
            tasks: list[tuple[Output, Target]] = []
            for picture in pictures:
                with reporter.about(source):
                    tasks += [(picture, target) for target in claim(picture.name)]
            firsts.append(pool.submit(_write_all, source, tasks, reporter))
            firsts[-1].add_done_callback(lambda _: progress.update())
    for first in firsts:
        if (path := first.result()) and open_after:
            with reporter.about(path):
                open_in_viewer(path)
    return int(reporter.failed)


def _find_all(arguments: Sequence[str], reporter: _Reporter) -> list[SourceSpec]:
    sources: dict[SourceSpec, None] = {}
    for given in arguments:
        with reporter.about(given):
            sources |= dict.fromkeys(find_sources(given))
    return list(sources)


def _write_all(
    source: SourceSpec, tasks: Sequence[tuple[Output, Target]], reporter: _Reporter
) -> Path | None:
    """Write the pictures, and return the first file."""
    first = None
    for picture, target in tasks:
        if reporter.interrupted:
            return None
        with reporter.about(source):
            target.write(picture.render(target.format))
            first = first or target.path
    return first


@contextlib.contextmanager
def _interruptible_pool(jobs: int, reporter: _Reporter) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
        pool.shutdown()
    except BaseException:
        reporter.interrupted = True
        pool.shutdown(wait=False, cancel_futures=True)
        kill_all()
        raise
