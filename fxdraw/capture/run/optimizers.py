"""Records an optimizer's step as one node, and puts the optimizer's state back after the run."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim import Optimizer

from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.run.calls import TorchCall
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.torch_private import DisableTorchFunction
from fxdraw.graph.training import STEP

#: The phase in which an optimizer has the model run again.
CLOSURE = "closure"


@contextlib.contextmanager
def steps_recorded(recorder: Recorder) -> Iterator[None]:
    """Catch `step` as it is fetched, since a scheduler puts its own on the instance."""
    stepped: set[Optimizer] = set()
    is_stepping = False

    def run_step(optimizer: Optimizer, step: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal is_stepping
        run = functools.partial(step, *args, **kwargs)
        if is_stepping or not recorder.is_recording:
            return run()
        if optimizer not in stepped:
            stepped.add(optimizer)
            restoring.callback(_restorer_of(optimizer))
        # A closure runs the model, whose calls must not vanish in the step's node.
        if any(map(callable, (*args, *kwargs.values()))):
            keywords = {name: as_phase(value) for name, value in kwargs.items()}
            run = functools.partial(step, *map(as_phase, args), **keywords)
        else:
            run = functools.partial(recorder.record, _call_of(optimizer), run)
        is_stepping = True
        try:
            return recorder.within(optimizer, run)
        finally:
            is_stepping = False

    def as_phase(value: Any) -> Any:
        return functools.partial(recorder.within, CLOSURE, value) if callable(value) else value

    def fetch(optimizer: Optimizer, name: str) -> Any:
        value = object.__getattribute__(optimizer, name)
        if name != "step" or not recorder.is_recording:
            return value

        @functools.wraps(value)
        def step(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            return run_step(optimizer, value, *args, **kwargs)

        return types.MethodType(step, optimizer)

    with contextlib.ExitStack() as restoring, patched(Optimizer, "__getattribute__", fetch):
        yield


def _call_of(optimizer: Optimizer) -> TorchCall:
    with DisableTorchFunction():
        every = (weight for group in optimizer.param_groups for weight in group["params"])
        weights: list[torch.Tensor] = [weight for weight in every if weight.grad is not None]
        args = weights, [weight.grad for weight in weights]
    name = type(optimizer).__name__ + STEP
    return TorchCall("call_function", name, "step", optimizer, args)


def _restorer_of(optimizer: Optimizer) -> Callable[[], None]:
    """Return what undoes a step's new entries. An optimizer that a method names is not copied."""
    tables: list[Any] = [optimizer.state, *optimizer.state.values(), *optimizer.param_groups]
    contents = [(table, dict(table)) for table in tables if isinstance(table, dict)]

    def restore() -> None:
        for table, content in contents:
            table.clear()
            table.update(content)

    return restore
