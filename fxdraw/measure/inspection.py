"""The run that looks at every result. An error of fxdraw's own is never taken for the model's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.torch_private import DisableTorchFunction
from fxdraw.errors import one_line
from fxdraw.measure.allocations import AllocationProbe
from fxdraw.measure.flops import FlopProbe, is_opaque_to_formulas
from fxdraw.measure.gradients import GradientProbe
from fxdraw.measure.op_mode import OpMode
from fxdraw.measure.ranges import RangeProbe
from fxdraw.measure.step_allocations import StepAllocationProbe
from fxdraw.measure.visits import Probe, StartAgain, Visit, VisitFailed, Visitor, WriteDetector

#: After this many nodes have failed only under a probe, all run without its modes.
_MAX_RETRIES = 3


class Run(Protocol):
    #: Whether each weight has a visit of its own.
    visits_weights: bool

    @property
    def is_training(self) -> bool:
        """Whether the next run may have a recorded backward pass."""


class Inspection:
    """A visitor that hands each visit to probes.

    Args:
        unwatched: Says why a node must run without the probes' modes, or returns None.
    """

    def __init__(
        self,
        probes: Sequence[Probe],
        found: Measurements,
        unwatched: Callable[[str], str | None] = lambda key: None,
    ) -> None:
        self._probes, self._found, self._unwatched = probes, found, unwatched
        self._ops = OpMode(self._see_op)
        #: For each event, the methods of the probes that have one of their own.
        self._listeners = {
            event: [
                getattr(p, event)
                for p in probes
                if getattr(type(p), event) is not getattr(Probe, event)
            ]
            for event in ("see_weights", "before", "within_layer", "see_op", "after")
        }

    def __call__(self, visit: Visit, sandbox: Sandbox) -> Any:
        if visit.kind == "weights":
            self._found.has_an_iterator |= sandbox.shared.has_an_iterator
            self._tell_probes(visit, "see_weights", list(visit.args))
            return None
        if visit.kind == "phase":
            with contextlib.ExitStack() as phases:
                for probe in self._probes:
                    phases.enter_context(probe.in_phase(visit.callee))
                return visit.run()
        return self._inspect_node(visit, sandbox)

    def _inspect_node(self, visit: Visit, sandbox: Sandbox) -> Any:
        self._tell_probes(visit, "before", visit)
        writes = WriteDetector(visit)
        if not visit.computes or visit.is_higher_order:
            value = visit.run()
        elif reason := self._unwatched(visit.key):
            self._found.unmeasured.setdefault(visit.key, reason)
            self._found.uncounted.setdefault(visit.key, [visit.key])
            value = visit.run()
        else:
            value = self._run_watched(visit)
        self._found.has_made_up_values |= sandbox.has_made_up_values
        self._tell_probes(visit, "after", visit, writes.results(value))
        return value

    def _run_watched(self, visit: Visit) -> Any:
        self._visit = visit
        try:
            if visit.is_one_op and not is_opaque_to_formulas(visit.callee):
                return self._ops.finish(visit.callee, visit.args, dict(visit.kwargs), visit.run())
            with self._ops, contextlib.ExitStack() as modes:
                for mode_for in self._listeners["within_layer"] if visit.kind == "layer" else ():
                    modes.enter_context(mode_for(visit))
                return visit.run()
        finally:
            del self._visit  # it holds activations

    def _see_op(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        for see_op in self._listeners["see_op"]:
            see_op(self._visit, op, args, kwargs, result)

    def _tell_probes(self, visit: Visit, event: str, *args: Any) -> None:
        with DisableTorchFunction():
            for tell in self._listeners[event]:
                try:
                    tell(*args)
                except Exception as error:
                    self._found.unmeasured.setdefault(visit.key, one_line(error, limit=100))


class _ByteProbe(Probe):
    def __init__(self, found: Measurements) -> None:
        self._sizes = found.bytes

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        returned = [value for path, value in results.items() if not path.startswith("operand")]
        if visit.computes and (tensors := tensors_in(*returned)):
            size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
            self._sizes[visit.key] = self._sizes.get(visit.key, 0) + size


def inspect(run: Callable[[Visitor], None], source: Run, has_made_up_values: bool) -> Measurements:
    """Run the model under all probes. If a node fails, run without them to learn whose fault it is.

    Args:
        run: Makes one run from a fresh copy, and may raise VisitFailed.
        source: What it runs.
    """
    unwatched: dict[str, str] = {}

    def reason_not_to_watch(key: str) -> str | None:
        is_hopeless = len(unwatched) >= _MAX_RETRIES
        return next(iter(unwatched.values())) if is_hopeless else unwatched.get(key)

    while True:
        found = Measurements(has_made_up_values=has_made_up_values)
        probes = [
            RangeProbe(found, sees_weights=source.visits_weights),
            _ByteProbe(found),
            (StepAllocationProbe if source.is_training else AllocationProbe)(found),
            FlopProbe(found),
            *([GradientProbe(found)] if source.is_training else []),
        ]
        try:
            run(Inspection(probes, found, reason_not_to_watch))
        except StartAgain:
            continue
        except VisitFailed as failed:
            own = _failure_without_probes(run)
            if (own and own.key == failed.key) or reason_not_to_watch(failed.key):
                found.failure = failed.key, one_line((own or failed).error)
                return found
            unwatched[failed.key] = one_line(failed.error, limit=100)
        else:
            return found


def _failure_without_probes(run: Callable[[Visitor], None]) -> VisitFailed | None:
    try:
        run(lambda visit, _: visit.run())
    except VisitFailed as failed:
        return failed
    return None
