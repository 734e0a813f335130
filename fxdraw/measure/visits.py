"""What a probe sees of a run, whether that is of a graph or of the model itself."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from fxdraw.capture.containers import leaves, tensors_in
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.read.effects import version_of
from fxdraw.capture.torch_private import DisableTorchFunction, HigherOrderOperator

VisitKind = Literal[
    "source",
    "function",
    "layer",
    "kernel",
    "finished kernel",
    "unpacking",
    "graph",
    "output",
    "phase",
    "weights",
]


@dataclass(slots=True)
class Visit:
    """A node that is about to run."""

    key: str
    #: A "source" is an input or a weight. The nodes within a "graph" are visited too.
    #: "unpacking" takes an item out of a tuple. A "kernel" is compiled code, which no mode sees
    #: into, and a "finished kernel" one that has run already. Two kinds are no nodes: a "phase",
    #: whose callee is a BackwardPass or an Optimizer, and "weights", at both ends of a run.
    kind: VisitKind
    run: Callable[[], Any]
    #: The function or layer that it calls, if known.
    callee: Any = None
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the callee is an op below autograd, as in a backward pass, which runs no others.
    is_one_op: bool = False
    computes: bool = field(init=False)
    operands: list[torch.Tensor] = field(init=False)

    def __post_init__(self) -> None:
        self.computes = self.kind in ("function", "layer", "kernel", "finished kernel")
        self.operands = tensors_in(*self.args, *self.kwargs.values()) if self.computes else []

    @property
    def is_higher_order(self) -> bool:
        """Whether the callee is a higher-order op, which refuses modes that it does not know."""
        return isinstance(self.callee, HigherOrderOperator)


#: Gets each visit and the sandbox of the run. It must call `visit.run`, and return what that gives.
Visitor = Callable[[Visit, Sandbox], Any]


class VisitFailed(Exception):
    def __init__(self, key: str, error: Exception) -> None:
        super().__init__(key)
        self.key, self.error = key, error


class StartAgain(Exception):
    """A run failed, and the next one will have options with which it may work."""


class Probe:
    """Looks at each visit. Its errors in `before` and `after` are noted, and stop nothing."""

    def see_weights(self, weights: list[torch.Tensor]) -> None:
        """Look at the model's weights, before a recorded run and after it."""

    def in_phase(self, phase: object) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def before(self, visit: Visit) -> None:
        pass

    def within_layer(self, visit: Visit) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def see_op(self, visit: Visit, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        """Look at an ATen op that the visit has run."""

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        """Look at the results, as `WriteDetector.results` gives them."""


class WriteDetector:
    """Finds the operands that a visit changes. Make it just before the visit runs."""

    def __init__(self, visit: Visit) -> None:
        with DisableTorchFunction():
            self._versions = [(tensor, version_of(tensor)) for tensor in visit.operands]

    def results(self, value: Any) -> dict[str, Any]:
        """Return the leaves of `value` by their paths, and any other operand that changed."""
        found = {"": value} if type(value) is torch.Tensor else dict(leaves(value))
        with DisableTorchFunction():
            for position, (tensor, version) in enumerate(self._versions):
                if version_of(tensor) != version and id(tensor) not in map(id, found.values()):
                    found[f"operand {position}"] = tensor
        return found

    def changed(self) -> list[torch.Tensor]:
        with DisableTorchFunction():
            return [tensor for tensor, version in self._versions if version_of(tensor) != version]
