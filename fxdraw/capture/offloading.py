"""Models whose weights accelerate keeps elsewhere, and loads for each call of a module."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from torch import nn

from fxdraw.capture.isolation.threads import patched


def is_offloaded(model: nn.Module) -> bool:
    """Return whether its weights are on the meta device only between calls."""
    return any(map(has_device_hook, model.modules()))


def has_device_hook(module: nn.Module) -> bool:
    """Return whether accelerate has wrapped its `forward`, to move its weights and inputs."""
    hook = vars(module).get("_hf_hook")
    hooks = getattr(hook, "hooks", [hook])
    return all(type(each).__module__ == "accelerate.hooks" for each in hooks)


def loading_wrapped(
    around: Callable[[], contextlib.AbstractContextManager[None]],
) -> contextlib.AbstractContextManager[None]:
    """Return a block in which accelerate loads and unloads each weight within `around()`."""
    hooks = sys.modules.get("accelerate.hooks")
    if hooks is None:
        return contextlib.nullcontext()
    move = hooks.set_module_tensor_to_device

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        with around():
            return move(*args, **kwargs)

    return patched(hooks, "set_module_tensor_to_device", wrapped)
