"""torch.compile(model, backend="fxdraw"), registered by entry point."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import fx

from fxdraw.capture.compile.snapshot import snapshot
from fxdraw.capture.tracers.dynamo_hooks import frame_name
from fxdraw.drawing import Drawing
from fxdraw.errors import one_line, warn
from fxdraw.export.output_folder import OutputFolder
from fxdraw.export.signatures import write_signed
from fxdraw.readers.text.messages import function_name
from fxdraw.recording import rank_suffix

_folder_at = functools.cache(OutputFolder)


def draw_and_run(
    module: fx.GraphModule, inputs: object, *, options: Mapping[str, Any] | None = None, **_: object
) -> Callable[..., Any]:
    """Write the graph to a folder, and run it eagerly."""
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
    return module.forward
