"""Following a model into the threads that it hands work to. torch's modes stay in one thread."""

from __future__ import annotations

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.threads import ModelThreads

#: Called in the thread that hands work over. What it returns is entered by the thread that works.
Handover = Callable[[], Callable[[], contextlib.AbstractContextManager[Any]]]


@contextlib.contextmanager
def workers_followed(threads: ModelThreads, hand_over: Handover) -> Iterator[None]:
    """Follow the model's threads into those that they start, and into the tasks of a pool."""

    def followed(task: Callable[..., Any]) -> Callable[..., Any]:
        working = hand_over()

        def run(*args: Any, **kwargs: Any) -> Any:
            with working():
                return task(*args, **kwargs)

        return run

    def start(thread: threading.Thread) -> None:
        if threads.is_inside:
            thread.run = followed(thread.run)  # type: ignore[method-assign]
        start_thread(thread)

    def submit(pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not threads.is_inside:
            return submit_task(pool, task, *args, **kwargs)
        task = followed(task)
        with patched(threads, "is_inside", False):  # a pool's own threads may outlive the run
            return submit_task(pool, task, *args, **kwargs)

    start_thread, submit_task = threading.Thread.start, concurrent.futures.ThreadPoolExecutor.submit
    with (
        patched(threading.Thread, "start", start),
        patched(concurrent.futures.ThreadPoolExecutor, "submit", submit),
    ):
        yield
