"""What a node says of the layer that it calls."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import types
from collections.abc import Container, Iterator
from typing import Any

import torch
from torch import nn

from fxdraw.capture.read.constants import class_name, read_value
from fxdraw.capture.read.nested_graphs import has_graph
from fxdraw.capture.read.signatures import constructor_defaults, read_options
from fxdraw.graph.model import Module
from fxdraw.graph.values import Value, hidden

_PLAIN = (bool, int, float, str, type(None), torch.dtype, torch.qscheme)
_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)
#: A longer list is data.
_MAX_ITEMS = 64


def read_module(module: nn.Module) -> Module:
    """Read a module's class, mode and declared constants, which is all that the drawer shows."""
    declared = getattr(module, "__constants__", None) or ()
    names = sorted(declared) if isinstance(declared, set | frozenset) else dict.fromkeys(declared)
    constants = []
    for name in names:
        with contextlib.suppress(Exception):  # declared but never set, or a property that fails
            constants.append((name, read_value(getattr(module, name))))
    return Module(class_name(module), tuple(constants), training=bool(module.training))


def read_layer(layer: nn.Module) -> Module:
    """Describe a layer with all its settings."""
    module, options = read_module(layer), read_options(layer)
    known = {"training", *dict(options), *dict(module.constants)}
    settings = () if has_graph(layer) else tuple(read_settings(layer, known))
    return dataclasses.replace(
        module, options=options, settings=settings, observed=observed_range(layer), is_vetted=True
    )


def read_settings(layer: nn.Module, known: Container[str]) -> Iterator[tuple[str, Value]]:
    """Yield the plain attributes of a layer, and of those within it, by dotted name.

    Any may hold a secret, so all but its arguments and constants are hidden.
    """
    for path, module in layer.named_modules():
        if path:
            yield path, class_name(module)
        if hooks := len(module._forward_pre_hooks) + len(module._forward_hooks):
            yield f"{path}.forward hooks".removeprefix("."), str(hooks)
        public = _public_names(module)
        for name, value in vars(module).items():
            dotted = f"{path}.{name}" if path else name
            if not name.startswith("_") and dotted not in known and _is_setting(value):
                yield dotted, read_value(value) if name in public else hidden(read_value(value))


def _public_names(module: nn.Module) -> set[str]:
    """Return a module's arguments, its constants, and what torch derives from those."""
    kind: Any = type(module)
    torchs = (base for base in kind.__mro__ if base.__module__.startswith("torch."))
    codes = (getattr(vars(base).get("__init__"), "__code__", None) for base in torchs)
    derived = (name for code in codes if code for name in code.co_names)
    declared = getattr(module, "__constants__", None) or ()
    return {"training", *constructor_defaults(kind), *declared, *derived}


def _is_setting(value: object) -> bool:
    if isinstance(value, tuple | list):
        return len(value) <= _MAX_ITEMS and all(map(_is_setting, value))
    return isinstance(value, _PLAIN + _FUNCTIONS)


def observed_range(layer: nn.Module) -> tuple[float, float] | None:
    """Return the range, over all channels, that an observer or a fake quantize has seen."""
    observer = layer._modules.get("activation_post_process") or layer
    low, high = (observer._buffers.get(name) for name in ("min_val", "max_val"))
    if type(low) is not torch.Tensor or type(high) is not torch.Tensor:
        return None
    if low.is_meta or not low.numel() or not high.numel():
        return None
    found = float(low.min()), float(high.max())
    return None if found[0] == math.inf else found  # as they are before calibration
