"""A fast path for calls that repeat an earlier one.

A deep model makes the same few calls in every layer. Each is still made, with its real values, but
one that is known to be harmless needs no guard, and its node is mostly that of the first.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.storages import storage_id
from fxdraw.capture.run.calls import TorchCall
from fxdraw.capture.run.known_values import is_discrete
from fxdraw.capture.run.layers import held_tensors
from fxdraw.capture.run.meta_device import MetaDevice
from fxdraw.capture.run.shape_cache import ResultShape
from fxdraw.capture.torch_private import (
    DisableTorchFunction,
    are_functorch_transforms_active,
    function_mode_count,
    is_any_autocast_enabled,
)
from fxdraw.graph.model import Node

_PLAIN_TENSORS = (torch.Tensor, nn.Parameter)
_USABLE_AS_KEYS = frozenset(
    {str, type(None), type(...), torch.dtype, torch.device, torch.memory_format, torch.layout}
)


@dataclass(slots=True)
class Behaviour:
    """What is known of all the calls that differ only in their sizes."""

    #: Whether they run only torch's own ops, none in place or random. None before the first.
    is_harmless: bool | None = None


@dataclass(slots=True)
class CallPattern:
    """What is known of all the calls that differ only in the values of their tensors."""

    behaviour: Behaviour
    #: Whether it may touch the meta device, whose ops only run under the guard.
    is_on_meta: bool
    #: The node of the first such call.
    node: Node | None = None
    #: Whether it ran ops other than views on meta tensors. Such ops need the guard.
    computes_on_meta: bool = False
    #: Its one new result, if that is on the meta device and has no values to follow.
    meta_result: ResultShape | None = None


class _Unusual(Exception):
    """An argument is of a kind whose effect on a call is not known."""


class RepeatedCalls:
    """Makes each call in the cheapest safe way. Set `guard` before the first call."""

    guard: OpGuard

    def __init__(self, meta: MetaDevice, *, must_run_ops: bool) -> None:
        self._meta, self._must_run_ops = meta, must_run_ops
        self._patterns: dict[Hashable, CallPattern] = {}
        self._behaviours: dict[object, Behaviour] = {}

    def pattern_of(
        self, call: TorchCall, tensors: list[torch.Tensor], layer: Hashable = None
    ) -> CallPattern | None:
        """Return a call's pattern, if it calls torch's own code on plain tensors and constants."""
        if not _is_torchs(call) or are_functorch_transforms_active():
            return None
        try:
            arguments = _key_of(call.args), *call.kwargs, _key_of(call.kwargs.values())
        except _Unusual:
            return None
        callee = call.target if layer is None else layer
        key = callee, arguments, torch.is_grad_enabled(), is_any_autocast_enabled()
        if (pattern := self._patterns.get(key)) is None:
            settings = vars(call.callee).values() if layer is not None else ()
            kind = call.target if layer is None else type(call.callee)
            coarse = kind, *call.kwargs, _switches((*call.args, *call.kwargs.values(), *settings))
            operands = _with_weights(call, tensors)
            if not all(type(each) in _PLAIN_TENSORS for each in operands):
                return None
            is_on_meta = not operands or call.name == "to" or any(t.is_meta for t in operands)
            behaviour = self._behaviours.setdefault(coarse, Behaviour())
            pattern = self._patterns[key] = CallPattern(behaviour, is_on_meta)
        return pattern

    def run(
        self,
        call: TorchCall,
        pattern: CallPattern,
        tensors: list[torch.Tensor],
        run: Callable[[], Any],
    ) -> Any:
        guard, meta, behaviour = self.guard, self._meta, pattern.behaviour
        if behaviour.is_harmless and pattern.meta_result and not self._must_run_ops:
            with DisableTorchFunction():
                operands = _with_weights(call, tensors)
                if not all(map(meta.values.has, operands)):
                    return meta.new_result(pattern.meta_result, operands)
        is_known = pattern.node is not None or not pattern.is_on_meta
        if behaviour.is_harmless and is_known and not pattern.computes_on_meta:
            is_only_our_mode = call.op == "call_module" and function_mode_count() == 1
            if self._must_run_ops or not is_only_our_mode:
                return guard.run_unguarded(run, tensors)
            with DisableTorchFunction():  # a layer's own calls need not pass our mode
                return guard.run_unguarded(run, tensors)
        risky, computed, assumptions = guard.risky_ops, meta.computed, meta.assumptions
        result = run()
        is_harmless = guard.risky_ops == risky and meta.assumptions == assumptions
        behaviour.is_harmless = is_harmless and behaviour.is_harmless is not False
        if meta.computed > computed and not pattern.computes_on_meta:
            pattern.computes_on_meta = True
            with DisableTorchFunction():
                pattern.meta_result = self._shape_to_repeat(result, _with_weights(call, tensors))
        return result

    def _shape_to_repeat(self, result: Any, operands: list[torch.Tensor]) -> ResultShape | None:
        """Return the result's shape, if it is a new meta tensor whose shape no value decides."""
        if type(result) is not torch.Tensor or not result.is_meta or result.layout != torch.strided:
            return None
        needs_grad = torch.is_grad_enabled() and any(each.requires_grad for each in operands)
        is_new = storage_id(result) not in map(storage_id, operands)
        has_values = self._meta.values.has(result) or any(map(is_discrete, (result, *operands)))
        if not is_new or has_values or result.requires_grad != needs_grad:
            return None
        return ResultShape(result.shape, result.stride(), result.dtype)


def _with_weights(call: TorchCall, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    return [*tensors, *held_tensors(call.callee)] if call.op == "call_module" else tensors


def _is_torchs(call: TorchCall) -> bool:
    if call.op == "call_module":  # an observer's buffers say whether it writes
        layer = call.callee
        is_plain = type(layer).__module__.startswith("torch.nn.modules.")
        return is_plain and not layer._modules and "forward" not in vars(layer)
    return call.op == "call_method" or call.target.startswith(("torch.", "operator."))


def _key_of(values: Any) -> tuple[object, ...]:
    """Describe arguments, without the values of their tensors."""
    found: list[object] = []
    for value in values:
        kind = type(value)
        if kind is int or kind in _USABLE_AS_KEYS:
            found.append(value)
        elif kind in _PLAIN_TENSORS:
            if value.layout != torch.strided or value.is_nested or value.is_quantized:
                raise _Unusual
            found.append(
                (value.shape, value.stride(), value.dtype, value.device, value.requires_grad)
            )
        elif kind is float or kind is bool:
            found.append((kind, value))
        elif kind is slice:
            found.append((kind, _key_of((value.start, value.stop, value.step))))
        elif kind is tuple or kind is list or kind is torch.Size:
            found.append((kind, _key_of(value)))
        else:
            raise _Unusual
    return tuple(found)


def _switches(values: tuple[Any, ...]) -> tuple[object, ...]:
    """Keep what can make a call write or be random, as `inplace=True` and `p=0.1` do."""
    return tuple([_switch(each) for each in values])


def _switch(value: Any) -> object:
    if isinstance(value, int | float):  # a dropout is not random at 0 or 1
        return type(value), value == 0, value == 1
    return value if isinstance(value, str) else type(value)
