"""The run that looks at every result. An error of fxdraw's own is never taken for the model's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.containers import tensor_leaves
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.errors import one_line
from fxdraw.measure.allocations import AllocationProbe
from fxdraw.measure.flops import FlopProbe
from fxdraw.measure.ranges import RangeProbe
from fxdraw.measure.visits import Probe, StartAgain, Visit, VisitFailed, Visitor, WriteDetector

#: After this many nodes have failed only under a probe, all run without its modes.
_MAX_RETRIES = 3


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

    def __call__(self, visit: Visit, sandbox: Sandbox) -> Any:
        for probe in self._probes:
            with self._own_work(visit):
                probe.before(visit)
        writes = WriteDetector(visit)
        with contextlib.ExitStack() as modes:
            if visit.computes and (reason := self._unwatched(visit.key)):
                self._found.unmeasured.setdefault(visit.key, reason)
                self._found.uncounted.setdefault(visit.key, [visit.key])
            else:
                for probe in self._probes:
                    modes.enter_context(probe.during(visit))
            value = visit.run()
        self._found.has_made_up_values |= sandbox.has_made_up_values
        for probe in self._probes:
            with self._own_work(visit):
                probe.after(visit, writes.results(value))
        return value

    @contextlib.contextmanager
    def _own_work(self, visit: Visit) -> Iterator[None]:
        try:
            with unobserved():
                yield
        except Exception as error:
            self._found.unmeasured.setdefault(visit.key, one_line(error, limit=100))


class _ByteProbe(Probe):
    def __init__(self, found: Measurements) -> None:
        self._sizes = found.bytes

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        returned = [value for path, value in results.items() if not path.startswith("operand")]
        if visit.computes and (tensors := tensor_leaves(returned)):
            size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
            self._sizes[visit.key] = self._sizes.get(visit.key, 0) + size


def inspect(
    run: Callable[[Visitor], None], visits_weights: bool, has_made_up_values: bool
) -> Measurements:
    """Run the model under all probes. If a node fails, run without them to learn whose fault it is.

    Args:
        run: Makes one run from a fresh copy, and may raise VisitFailed.
        visits_weights: Whether each weight has a visit of its own.
    """
    unwatched: dict[str, str] = {}

    def reason_not_to_watch(key: str) -> str | None:
        is_hopeless = len(unwatched) >= _MAX_RETRIES
        return next(iter(unwatched.values())) if is_hopeless else unwatched.get(key)

    while True:
        found = Measurements(has_made_up_values=has_made_up_values)
        probes = [
            RangeProbe(found, sees_weights=visits_weights),
            _ByteProbe(found),
            AllocationProbe(found.memory),
            FlopProbe(found),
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
