"""Running a function a piece at a time, from the middle of another.

A generator could not pause within an op that calls back, such as autocast's wrapper. So the
function gets a thread, which also keeps its modes apart. Only one thread runs at a time.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from fxdraw.capture.isolation.generators import RandomState
from fxdraw.capture.isolation.process_state import thread_settings

_Item = TypeVar("_Item")


class _Stopped(BaseException):
    """Unwinds the function, past any `except Exception` of the model's."""


class Lockstep(Generic[_Item]):
    """Gives the items that `function` passes to its argument. Use it in a `with` block.

    The function has random generators of its own, which start as those of the caller are now.
    """

    def __init__(self, function: Callable[[Callable[[_Item], None]], None]) -> None:
        self._function = function
        self._may_run, self._has_paused = threading.Semaphore(0), threading.Semaphore(0)
        self._items: list[_Item] = []
        self._error: BaseException | None = None
        self._is_over = self._must_stop = False
        self._random_state = RandomState()
        self._thread = threading.Thread(target=self._main, args=(thread_settings(),), daemon=True)

    def __enter__(self) -> Iterator[_Item]:
        self._thread.start()
        return iter(self._next, None)

    def __exit__(self, *_: object) -> None:
        self._must_stop = True
        self._may_run.release()
        self._thread.join()

    def _next(self) -> Any:
        if not self._is_over:
            self._random_state.swap()
            self._may_run.release()
            self._has_paused.acquire()
            self._random_state.swap()
        if self._error:
            raise self._error
        return self._items.pop() if self._items else None

    def _main(self, adopt_settings: Callable[[], None]) -> None:
        try:
            with contextlib.suppress(_Stopped):
                self._wait()
                adopt_settings()
                self._function(self._hand_over)
        except BaseException as error:
            self._error = error
        self._is_over = True
        self._has_paused.release()

    def _hand_over(self, item: _Item) -> None:
        if self._must_stop:  # it is cleaning up, and nobody waits for it
            return
        self._items.append(item)
        self._has_paused.release()
        self._wait()

    def _wait(self) -> None:
        self._may_run.acquire()
        if self._must_stop:
            raise _Stopped
