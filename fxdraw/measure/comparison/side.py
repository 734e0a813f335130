"""One of the two models of a comparison, as a stream of the tensors that it makes."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.analysis.comparison.traces import Address
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.torch_private import DisableTorchFunction
from fxdraw.measure.graph_run import GraphRun
from fxdraw.measure.op_mode import OpMode
from fxdraw.measure.recorded_run import RecordedRun
from fxdraw.measure.request import ProfileRequest
from fxdraw.measure.visits import Visit, WriteDetector


@dataclass(frozen=True)
class VisitResults:
    """The tensors that one visit gave or changed."""

    visit: Visit
    sandbox: Sandbox
    tensors: dict[Address, torch.Tensor]
    #: Those among them that it wrote to, and did not make.
    written: list[torch.Tensor]

    def overwrite(self, tensor: torch.Tensor, values: torch.Tensor) -> None:
        """Give a tensor other values, unseen by autograd. The user's own memory stays as it is."""
        with DisableTorchFunction(), self.sandbox.guard, torch.no_grad():
            tensor.data.copy_(values)


@dataclass(frozen=True)
class Side:
    request: ProfileRequest
    run: GraphRun | RecordedRun

    def stream(
        self,
        take: Callable[[VisitResults], None],
        take_outputs: Callable[[dict[str, Any], Sandbox], None] = lambda *_: None,
    ) -> None:
        """Run the model once, and call `take` after each input and each call. Raise VisitFailed."""
        turns: Counter[str] = Counter()

        def visitor(visit: Visit, sandbox: Sandbox) -> Any:
            if visit.kind == "output" and (outputs := self.run.outputs_in(visit)) is not None:
                take_outputs(outputs, sandbox)
            is_input = visit.kind == "source" and self.run.is_input(visit.key)
            if not (is_input or visit.computes or visit.kind in ("graph", "unpacking")):
                return visit.run()
            writes = WriteDetector(visit)
            is_watched = visit.computes and not visit.is_higher_order
            with OpMode() if is_watched else contextlib.nullcontext():
                value = visit.run()
            tensors = {
                Address(visit.key, turns[visit.key], path): each
                for path, each in writes.results(value).items()
                if isinstance(each, torch.Tensor)
            }
            turns[visit.key] += 1
            take(VisitResults(visit, sandbox, tensors, writes.changed()))
            return value

        self.run.run(visitor)
