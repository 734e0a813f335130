"""Keeps a configuration from running code, loading a local file or fetching anything."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from fxdraw.capture.isolation.patches import patched
from fxdraw.errors import InputError

NEEDS_CODE = (
    "it has code of its own, which fxdraw does not run. If you trust that code, draw it from "
    "Python: build it under torch.device('meta') by AutoModel.from_config(AutoConfig."
    "from_pretrained(NAME, trust_remote_code=True), trust_remote_code=True), or by the Auto class "
    "of its task, and give it to fxdraw.figure with its inputs. To draw the library's class of "
    "that type in its place, remove auto_map from a copy of its config.json."
)
#: Options of timm's builder that load weights, and make no difference to the layers.
_LOADS_WEIGHTS = re.compile(r"checkpoint|pretrained|cache_dir|_path$|_file$")
#: timm takes these for a place to load a model from.
_NAMES_A_PLACE = re.compile(r"(hf[-_]hub|local[-_]dir):", re.I)
_BUILT_IN = (None, "eager", "sdpa", "batched_mm", "grouped_mm")


def check_settings(settings: dict[str, Any]) -> None:
    """Refuse a checkpoint whose model is not one of the library's own."""
    classes = settings.get("auto_map")
    if isinstance(classes, dict) and any(re.match("AutoModel|AutoConfig", key) for key in classes):
        raise InputError(NEEDS_CODE)
    for value in settings.values():
        if isinstance(value, str) and _NAMES_A_PLACE.match(value):
            raise InputError(f"it takes its layers from {value}. Draw that in its place.")
        if isinstance(value, dict):
            check_settings(value)


def disarm(config: Any) -> None:
    """Drop the settings of one configuration that name weights or a kernel to load."""
    if getattr(config, "use_pretrained_backbone", None):
        config.use_pretrained_backbone = False
    for name in "_attn_implementation", "_experts_implementation":
        if getattr(config, name, None) not in _BUILT_IN:
            setattr(config, name, None)
    for name in "model_args", "backbone_kwargs":
        if isinstance(options := getattr(config, name, None), dict):
            kept = {key: value for key, value in options.items() if not _LOADS_WEIGHTS.search(key)}
            setattr(config, name, kept)


@contextlib.contextmanager
def without_kernels() -> Iterator[None]:
    """Refuse to fetch a kernel's code. The models that ask for one then go on without it."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise FileNotFoundError("fxdraw fetches no kernels.")

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ImportError):
            import transformers.integrations.hub_kernels  # noqa: F401
        for module, name in (
            ("kernels", "get_kernel"),
            ("transformers.integrations.hub_kernels", "get_kernel_hub"),
        ):
            if hasattr(sys.modules.get(module), name):
                stack.enter_context(patched(sys.modules[module], name, refuse))
        yield
