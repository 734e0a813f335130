"""What a probe sees of a run, whether that is of a graph or of the model itself."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch

from fxdraw.capture.containers import leaves, tensor_leaves
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.read.effects import version_of
from fxdraw.capture.torch_private import DisableTorchFunction, HigherOrderOperator


@dataclass(frozen=True)
class Visit:
    """A node that is about to run."""

    key: str
    #: A "source" is an input or a weight. The nodes within a "graph" are visited too.
    #: "unpacking" takes an item out of a tuple. A "kernel" is compiled code, which no mode sees
    #: into, and a "finished kernel" one that has run already.
    kind: Literal[
        "source", "function", "layer", "kernel", "finished kernel", "unpacking", "graph", "output"
    ]
    run: Callable[[], Any]
    #: The function or layer that it calls, if known.
    callee: Any = None
    args: tuple[Any, ...] = ()
    kwargs: Any = None

    @property
    def computes(self) -> bool:
        return self.kind in ("function", "layer", "kernel", "finished kernel")

    @property
    def is_higher_order(self) -> bool:
        """Whether the callee is a higher-order op, which refuses modes that it does not know."""
        return isinstance(self.callee, HigherOrderOperator)

    def operands(self) -> list[torch.Tensor]:
        return tensor_leaves((self.args, self.kwargs))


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

    def before(self, visit: Visit) -> None:
        pass

    def during(self, visit: Visit) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        """Look at the results, as `WriteDetector.results` gives them."""


class WriteDetector:
    """Finds the operands that a visit changes. Make it just before the visit runs."""

    def __init__(self, visit: Visit) -> None:
        operands = visit.operands() if visit.computes else []
        with DisableTorchFunction():
            self._versions = [(tensor, version_of(tensor)) for tensor in operands]

    def results(self, value: Any) -> dict[str, Any]:
        """Return the leaves of `value` by their paths, and any other operand that changed."""
        found = dict(leaves(value))
        returned = set(map(id, found.values()))
        for position, tensor in self._written():
            if id(tensor) not in returned:
                found[f"operand {position}"] = tensor
        return found

    def _written(self) -> Iterator[tuple[int, torch.Tensor]]:
        with DisableTorchFunction():
            now = [version_of(tensor) for tensor, _ in self._versions]
        for position, (tensor, version) in enumerate(self._versions):
            if now[position] != version:
                yield position, tensor
