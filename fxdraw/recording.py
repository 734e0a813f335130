"""fxdraw.record, and the backend "fxdraw" of torch.compile. Importing this needs no torch."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fxdraw.errors import one_line, warn
from fxdraw.export.output_folder import OutputFolder
from fxdraw.export.signatures import write_signed
from fxdraw.migrations.release_1 import RecordingLog
from fxdraw.readers.text.messages import function_name
from fxdraw.results.drawing import Drawing
from fxdraw.results.recording import (
    Recording,
    rank_suffix,
)

_Log = RecordingLog  # release 1's pickles look for it here
_folder_at = functools.cache(OutputFolder)


def record() -> Recording:
    """Record all that torch.compile does within a `with` block, and the steps of your own passes.

    Recording changes no result. What cannot be recorded gives a warning, and never an error.

    Example:
        >>> with fxdraw.record() as run:
        ...     y = torch.compile(lambda x: x.sin() + 1, backend="eager")(torch.ones(4))
        >>> run
        <Recording: 1 graph, 0 breaks, 0 steps>
        >>> run.save("run.html").name
        'run.html'
    """
    return Recording()


def draw_and_run(
    module: Any, inputs: object, *, options: Mapping[str, Any] | None = None, **_: object
) -> Callable[..., Any]:
    """Write a graph to a folder, and run it eagerly. This is the backend's entry point."""
    from fxdraw.capture.compile.snapshot import snapshot
    from fxdraw.capture.tracers.dynamo_hooks import frame_name

    options = options or {}
    if unknown := sorted(set(options) - {"folder", "format"}):
        warn(f"The fxdraw backend takes the options folder and format, not {', '.join(unknown)}.")
    try:
        folder = Path(options.get("folder") or os.environ.get("FXDRAW_FOLDER") or "fxdraw_graphs")
        format = str(options.get("format", "svg")).lower()
        name = function_name(frame_name()) + rank_suffix()
        (path,) = _folder_at(folder.expanduser().absolute()).claim(name, format)
        write_signed(path, Drawing(snapshot(module, path.stem), {}).render(format))
    except Exception as error:
        warn(f"A graph was not drawn: {one_line(error)}")
    forward: Callable[..., Any] = module.forward
    return forward
