"""The methods of capture, by the names that `capture` takes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from fxdraw.capture.call import Call
from fxdraw.capture.run.run_model import by_running
from fxdraw.capture.tracers.exported import by_export
from fxdraw.capture.tracers.make_fx import by_make_fx
from fxdraw.capture.tracers.symbolic import by_symbolic_tracing
from fxdraw.graph.model import Program


@dataclass(frozen=True)
class Method:
    #: The name in messages.
    title: str
    #: Takes a Call and a name. It may raise ModelFailed, or whatever stopped it.
    capture: Callable[..., Program]
    #: Whether it makes one FX graph, and takes the keyword `run` to have that measured.
    can_measure: bool = True


def _by_dynamo(call: Call, name: str) -> Program:
    from fxdraw.capture.tracers.dynamo import by_dynamo  # importing Dynamo takes seconds

    return by_dynamo(call, name)


METHODS = {
    "symbolic": Method("symbolic tracing", by_symbolic_tracing),
    "export": Method("torch.export", by_export),
    "run": Method("a recorded run", by_running, can_measure=False),
    "dynamo": Method("Dynamo", _by_dynamo, can_measure=False),
    "make_fx": Method("make_fx", by_make_fx),
}
