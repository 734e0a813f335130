"""Draw PyTorch FX graphs. docs/api.md lists what is public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from fxdraw.errors import (
    CaptureError,
    FxDrawError,
    FxDrawWarning,
    InputError,
    RenderError,
    RenderTimeout,
)
from fxdraw.version import __version__ as __version__

if TYPE_CHECKING:
    from fxdraw.diffing import diff
    from fxdraw.drawer import FxGraphDrawer, patch_torch
    from fxdraw.drawing import draw, figure
    from fxdraw.graph.model import Break, Graph, Node
    from fxdraw.loading import load, loads
    from fxdraw.profiling import profile
    from fxdraw.recording import record
    from fxdraw.results.diff import Diff
    from fxdraw.results.drawing import Drawing
    from fxdraw.results.profile import Profile
    from fxdraw.results.recording import Recording
    from fxdraw.views.options import ViewOptions

__all__ = [
    "Break",
    "CaptureError",
    "Diff",
    "Drawing",
    "FxDrawError",
    "FxDrawWarning",
    "FxGraphDrawer",
    "Graph",
    "InputError",
    "Node",
    "Profile",
    "Recording",
    "RenderError",
    "RenderTimeout",
    "ViewOptions",
    "diff",
    "draw",
    "figure",
    "load",
    "loads",
    "patch_torch",
    "profile",
    "record",
]

# Loaded on first use, so that the Graphviz process starts without torch.
_HOMES = {
    "Drawing": "fxdraw.results.drawing",
    "draw": "fxdraw.drawing",
    "figure": "fxdraw.drawing",
    "load": "fxdraw.loading",
    "loads": "fxdraw.loading",
    "Profile": "fxdraw.results.profile",
    "profile": "fxdraw.profiling",
    "Diff": "fxdraw.results.diff",
    "diff": "fxdraw.diffing",
    "Recording": "fxdraw.results.recording",
    "record": "fxdraw.recording",
    "FxGraphDrawer": "fxdraw.drawer",
    "patch_torch": "fxdraw.drawer",
    "Break": "fxdraw.graph.model",
    "Graph": "fxdraw.graph.model",
    "Node": "fxdraw.graph.model",
    "ViewOptions": "fxdraw.views.options",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fxdraw' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
