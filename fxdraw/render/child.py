"""Child processes that stop at once when asked, and never outlive this one."""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from typing import IO, TypeVar

from fxdraw.errors import RenderTimeout
from fxdraw.render.outcome import SLOW_NOTE

T = TypeVar("T")

# Graphviz holds the GIL, so the child cannot watch for our death itself. A second process waits
# for the end of a pipe that only we hold, which comes however we die, and kills the child.
_GUARD = """
import os, sys
os.read(0, 1)
try:
    os.killpg(int(sys.argv[1]), 9) if os.name == "posix" else os.kill(int(sys.argv[1]), 9)
except OSError:
    pass
"""
_POLL_SECONDS = 0.05
#: Where an idle process waits. Windows cannot remove or rename a folder that a process is in.
NEUTRAL_FOLDER = sys.base_prefix

_alive: set[Child] = set()
_lock = threading.RLock()


class Child:
    """A process with unbuffered pipes. Its stderr is kept for `complaints`."""

    def __init__(self, command: Sequence[str], folder: str | None = None) -> None:
        with _lock, contextlib.ExitStack() as undo:
            self._stderr = undo.enter_context(tempfile.TemporaryFile(buffering=0))
            self._process = _start(
                command, folder, stdout=subprocess.PIPE, stderr=self._stderr.fileno()
            )
            undo.callback(self._process.kill)
            guard = [sys.executable, "-I", "-S", "-c", _GUARD, str(self._process.pid)]
            self._guard = _start(
                guard, NEUTRAL_FOLDER, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _alive.add(self)
            undo.pop_all()
        assert self._process.stdin and self._process.stdout
        self.stdin: IO[bytes] = self._process.stdin
        self.stdout: IO[bytes] = self._process.stdout

    @property
    def running(self) -> bool:
        return self in _alive and self._process.poll() is None

    def exit_status(self) -> int:
        return self._process.wait()

    def complaints(self) -> str:
        """Return what the process has written to stderr since the last call."""
        self._stderr.seek(0)
        text = self._stderr.read().decode(errors="replace")
        self._stderr.seek(0)
        self._stderr.truncate()
        return text

    def talk(self, conversation: Callable[[], T], timeout: float) -> T:
        """Run `conversation`, which blocks on the pipes. On Ctrl-C or timeout, stop the process."""
        outcome: list[T] = []
        failure: list[BaseException] = []
        done = threading.Event()

        def run() -> None:
            try:
                outcome.append(conversation())
            except BaseException as error:
                failure.append(error)
            done.set()

        deadline = time.monotonic() + timeout
        try:
            threading.Thread(target=run, name="fxdraw-render", daemon=True).start()
            # Short waits: on Windows, Ctrl-C interrupts neither a read nor a long wait.
            while not done.wait(min(_POLL_SECONDS, timeout)):
                if time.monotonic() > deadline:
                    raise RenderTimeout(
                        f"Graphviz was stopped at the time limit of {timeout:g} s. Raise it with "
                        "timeout=..., --timeout or FXDRAW_TIMEOUT, or draw less. "
                        + " ".join(re.findall(f"{SLOW_NOTE}.*", self.complaints()))
                    )
            if failure:
                raise failure[0]
        except BaseException:
            self._kill()
            done.wait(1)  # let the thread leave the pipes before they close
            self.stop()
            raise
        return outcome[0]

    def stop(self) -> None:
        self._kill()
        self._process.wait()
        self._guard.wait()
        self._let_go()

    def _kill(self) -> None:
        self._guard.kill()
        if sys.platform != "win32" and self._process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, 9)  # the program may be a wrapper script
        self._process.kill()

    def _let_go(self) -> None:
        _alive.discard(self)
        for file in (self.stdin, self.stdout, self._guard.stdin, self._stderr):
            if file:
                file.close()

    def _disown(self) -> None:
        """Forget the child after a fork, since it still belongs to its real parent."""
        self._process.returncode = self._guard.returncode = 0
        self._let_go()


def _start(
    command: Sequence[str], folder: str | None, *, stdout: int, stderr: int
) -> subprocess.Popen[bytes]:
    # In a session of its own, an idle child does not see a Ctrl-C that was meant for us.
    return subprocess.Popen(
        command,
        cwd=folder,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


@atexit.register
def kill_all() -> None:
    """End every child, busy or idle. Renders under way in other threads raise RenderError."""
    for child in list(_alive):
        child._kill()
        child.exit_status()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for child in list(_alive):
        child._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_after_fork,
    )
