"""torch.compile(model, backend="fxdraw"), registered by entry point."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch import fx

from fxdraw.capture.compile.snapshot import snapshot
from fxdraw.capture.methods.dynamo_hooks import frame_name
from fxdraw.drawing import Drawing
from fxdraw.errors import one_line, warn
from fxdraw.files import FileNames
from fxdraw.readers.text.messages import function_name
from fxdraw.recording import rank_suffix

_names = FileNames()


def draw_and_run(
    module: fx.GraphModule, inputs: object, *, options: Mapping[str, Any] | None = None, **_: object
) -> Callable[..., Any]:
    """Write the graph to a folder, and run it eagerly."""
    options = options or {}
    if unknown := sorted(set(options) - {"folder", "format"}):
        warn(f"The fxdraw backend takes the options folder and format, not {', '.join(unknown)}.")
    try:
        folder = Path(options.get("folder") or os.environ.get("FXDRAW_FOLDER") or "fxdraw_graphs")
        name = _names.claim(function_name(frame_name()) + rank_suffix())
        Drawing(snapshot(module, name), {}).save(folder / f"{name}.{options.get('format', 'svg')}")
    except Exception as error:
        warn(f"A graph was not drawn: {one_line(error)}")
    return module.forward
