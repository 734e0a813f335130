"""Running the model itself, with a visit for each call that a recording makes a node of."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from fxdraw.analysis.memory import Timeline
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.attempt import ModelFailed
from fxdraw.capture.call import Call
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.measure.allocations import AllocationProbe
from fxdraw.capture.measure.inspection import Inspection
from fxdraw.capture.measure.visits import Visit, VisitFailed, Visitor
from fxdraw.capture.methods.run.method import run_once, second_try
from fxdraw.capture.methods.run.recorder import Observer
from fxdraw.capture.methods.run.spelling import Spelled


class RecordedRun:
    """A first run makes the program. Later ones know each call by its number among the calls.

    Attributes:
        program: All of it, or up to the node at which the model fails.
    """

    visits_weights = False

    def __init__(self, call: Call, name: str) -> None:
        self._call, self._name = call, name
        self._options: dict[str, Any] = {}
        self._keys: dict[int, str] = {}
        self._failure: ModelFailed | None = None
        try:
            self.program = self._record()
        except ModelFailed as failed:
            self.program, self._failure, keys = failed.program, failed, self._keys
            self._options = second_try(failed)
            with contextlib.suppress(ModelFailed):
                if self._options:
                    self.program, self._failure = self._record(), None
            if self._failure:
                self._options, self._keys = {}, keys

    def _record(self) -> Any:
        observer = _MeasuringObserver(lambda number: None, lambda visit, _: visit.run())
        self._keys = observer.names
        return _run(self._call, self._name, observer, self._options)

    def run(self, visitor: Visitor) -> None:
        observer = _MeasuringObserver(self._keys.get, visitor, ends=self.program.graphs[0].nodes)
        try:
            _run(self._call, self._name, observer, self._options)
        except ModelFailed as failed:
            # With probes, it may have failed where the first run did not.
            is_expected = self._failure and failed.node == self._failure.node
            key = failed.node if is_expected else observer.latest
            raise VisitFailed(key, failed.error) from None

    run_for_timing = run


def memory_of_model(call: Call, name: str) -> Timeline | None:
    """The timeline of the model's own run. None if that fails, or cannot be followed."""
    found = Measurements()
    observer = _MeasuringObserver(str, Inspection([AllocationProbe(found.memory)], found))
    with contextlib.suppress(Exception):
        _run(call, name, observer, {})
        return None if found.unmeasured else found.memory
    return None


def _run(call: Call, name: str, observer: _MeasuringObserver, options: dict[str, Any]) -> Any:
    with torch.set_grad_enabled(options.get("freeze") is False):
        return run_once(call, name, observer=observer, **options)


class _MeasuringObserver(Observer):
    """
    Args:
        key_of: Gives the key of a call by its number, or None for one that has no node.
        ends: The nodes of the program, for the visits to its inputs and its output.
    """

    def __init__(
        self, key_of: Callable[[int], str | None], visitor: Visitor, ends: Any = ()
    ) -> None:
        self._key_of, self._visitor = key_of, visitor
        self._inputs = [node.name for node in ends if node.op == "placeholder"]
        self._output = next((node.name for node in ends if node.op == "output"), None)
        self._count = 0
        self.names: dict[int, str] = {}
        self.latest = ""

    def begin(self, sandbox: Sandbox, inputs: tuple[torch.Tensor, ...]) -> None:
        self._sandbox = sandbox
        torch.backends.mha.set_fastpath_enabled(False)
        for key, tensor in zip(self._inputs, inputs):
            self._visitor(Visit(key, "source", lambda tensor=tensor: tensor), sandbox)  # type: ignore[misc]

    def around(self, call: Spelled, run: Callable[[], Any]) -> Any:
        self._count += 1
        if (key := self._key_of(self._count)) is None:
            return run()
        self.latest = key
        kind: Any = "layer" if call.op == "call_module" else "function"
        visit = Visit(key, kind, run, call.callee, call.args, call.kwargs)
        return self._visitor(visit, self._sandbox)

    def named(self, name: str) -> None:
        self.names[self._count] = name

    def end(self, result: Any) -> None:
        if self._output:
            self._visitor(Visit(self._output, "output", lambda: result), self._sandbox)
