"""Models whose weights accelerate keeps elsewhere, and loads for each call of a module."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from fxdraw.capture.isolation.patches import patched


def is_offloaded(model: nn.Module) -> bool:
    """Return whether the model's weights are on the meta device only between calls."""
    return any(map(has_device_hook, model.modules()))


def has_device_hook(module: nn.Module) -> bool:
    """Return whether accelerate has wrapped `forward`, to move its weights and inputs."""
    hook = vars(module).get("_hf_hook")
    hooks = getattr(hook, "hooks", [hook])
    return all(type(each).__module__ == "accelerate.hooks" for each in hooks)


@contextlib.contextmanager
def loading_wrapped(
    around: Callable[[], contextlib.AbstractContextManager[None]],
) -> Iterator[None]:
    """Have accelerate read, load and unload each weight within `around()`."""

    def wrap(owner: Any, name: str) -> contextlib.AbstractContextManager[None]:
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            with around():
                return function(*args, **kwargs)

        function = getattr(owner, name)
        return patched(owner, name, wrapped)

    with contextlib.ExitStack() as stack:
        if hooks := sys.modules.get("accelerate.hooks"):
            stack.enter_context(wrap(hooks, "set_module_tensor_to_device"))
            stack.enter_context(wrap(hooks.PrefixedDataset, "__getitem__"))
        yield
