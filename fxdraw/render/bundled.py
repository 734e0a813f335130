"""Renders with the Graphviz in the pygraphviz wheel, in reusable child processes."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any

from fxdraw.render import protocol
from fxdraw.render.child import NEUTRAL_FOLDER, Child
from fxdraw.render.outcome import Outcome, exit_reason
from fxdraw.render.request import Request, Settings

_LAYOUTS = ("dot", "neato", "fdp", "sfdp", "twopi", "circo", "osage", "patchwork", "nop", "nop2")
_DEFAULT_FLAG = re.compile(r"-([GNE])([^=]+)(?:=(.*))?", re.DOTALL)
_POSITION_FLAGS = {"-n": "nop", "-n1": "nop", "-n2": "nop2"}
_IMAGE_WORDS = (b"image=", b"image =", b"shapefile", b"<img ", b"<IMG ")
_START = "import sys; sys.path += sys.argv[1:]; from fxdraw.render.worker import serve; serve()"
#: A process that has read more than this keeps the memory, so it is not kept.
_LARGE_SOURCE = 5_000_000

_idle: list[Child] = []


def available() -> bool:
    return importlib.util.find_spec("pygraphviz") is not None


def job_for(request: Request, settings: Settings) -> dict[str, Any] | None:
    """Return the request as the worker takes it, or None if it needs a real command line."""
    layout, defaults = request.program, []
    for flag in request.flags:
        if match := _DEFAULT_FLAG.fullmatch(flag):
            defaults.append((match[1], match[2], "true" if match[3] is None else match[3]))
        elif flag.startswith("-K"):
            layout = flag[2:]
        elif flag in _POSITION_FLAGS:
            layout = _POSITION_FLAGS[flag]
        elif flag not in ("-q", "-q1"):
            return None
    if layout not in _LAYOUTS or request.program not in _LAYOUTS:
        return None
    if request.image_folders:
        defaults.append(("G", "imagepath", os.pathsep.join(request.image_folders)))
    folder = ""
    with contextlib.suppress(OSError):
        folder = os.getcwd()
    return {
        "source": request.source,
        "format": request.format,
        "program": layout,
        "layout": settings.layout,
        "defaults": defaults,
        "folder": folder,
    }


def run(job: dict[str, Any], settings: Settings) -> Outcome:
    worker = _take_worker()

    def ask() -> Outcome:
        try:
            protocol.send(worker.stdin, job)
            failure = protocol.receive(worker.stdout)
            data = b"" if failure else protocol.receive_bytes(worker.stdout)
        except (EOFError, OSError):
            data, failure = b"", exit_reason(worker.exit_status())
        return Outcome(data, worker.complaints(), failure)

    outcome = worker.talk(ask, settings.timeout)
    # Graphviz gives many warnings only once in a process, and remembers images by name.
    remembers = outcome.faults or any(word in job["source"] for word in _IMAGE_WORDS)
    if outcome.failure or remembers or len(job["source"]) > _LARGE_SOURCE:
        worker.stop()
    else:
        _idle.append(worker)
    return outcome


def _take_worker() -> Child:
    with contextlib.suppress(IndexError):
        while True:
            worker = _idle.pop()  # atomic, so threads need no lock
            if worker.running:
                return worker
            worker.stop()
    return Child([sys.executable, "-I", "-S", "-c", _START, *_import_folders()], NEUTRAL_FOLDER)


def _import_folders() -> list[str]:
    """Return only the two packages' folders, since others might shadow the standard library."""
    spec = importlib.util.find_spec("pygraphviz")
    assert spec and spec.origin
    return [str(Path(__file__).absolute().parents[2]), str(Path(spec.origin).absolute().parents[1])]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
