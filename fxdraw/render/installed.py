"""Renders with a Graphviz program that is installed on the machine."""

from __future__ import annotations

import contextlib
import os
import shutil

from fxdraw.errors import RenderError
from fxdraw.render.child import Child
from fxdraw.render.outcome import Outcome, exit_reason
from fxdraw.render.protocol import write_all
from fxdraw.render.request import Request, Settings


def run(request: Request, settings: Settings, why: str) -> Outcome:
    """Run the program. `why` explains, in an error, why the bundled Graphviz is not used."""
    program = shutil.which(request.program)
    if program is None:
        raise RenderError(
            f"{why}, and no program {request.program!r} was found. Install Graphviz "
            "(https://graphviz.org/download/) and put it on PATH, or give its path as prog=."
        )
    command = [program, f"-T{request.format}", *request.flags]
    if request.image_folders:
        command.append(f"-Gimagepath={os.pathsep.join(request.image_folders)}")
    child = Child(command)

    def ask() -> Outcome:
        with contextlib.suppress(OSError), child.stdin:  # if it quits early, its status says why
            write_all(child.stdin, request.source)
        data, status = child.stdout.read(), child.exit_status()
        failure = exit_reason(status) if status else ""
        return Outcome(data, "" if "-v" in command and not status else child.complaints(), failure)

    outcome = child.talk(ask, settings.timeout)
    child.stop()
    return outcome
