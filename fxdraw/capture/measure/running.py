"""Getting one graph that can run, from whatever the user has, and taking its readings."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from torch.export import ExportedProgram

from fxdraw.capture.attempt import reason
from fxdraw.capture.automatic import default_name, require_model
from fxdraw.capture.call import Call
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.wrappers import unwrap
from fxdraw.capture.measure.interpreter import positional
from fxdraw.capture.measure.readings import Readings
from fxdraw.capture.methods.exported import by_export, read_exported
from fxdraw.capture.methods.make_fx import by_running
from fxdraw.capture.methods.symbolic import by_symbolic_tracing
from fxdraw.capture.read.nested import has_graph
from fxdraw.capture.read.program import Facts, read_graphs
from fxdraw.errors import CaptureError, InputError
from fxdraw.graph.model import Program


def measure(
    model: Any,
    args: Any,
    kwargs: Mapping[str, Any] | None,
    *,
    samples: bool,
    timed: bool,
    as_aten: bool = False,
) -> tuple[Program, Readings]:
    """`as_aten` skips symbolic tracing, so that the nodes can pair with an exported graph's."""
    model = unwrap(model)
    require_model(model)
    name, stream = default_name(model), sys.stderr  # the real one, for the progress bar
    readings = Readings(name, stream, samples=samples, timed=timed)
    if isinstance(model, ExportedProgram):
        call = Call.of(model.module(), args, kwargs)
    else:
        call = Call.of(model, args, kwargs)
    if not call.has_inputs:
        raise InputError(
            "profile runs the model, so it needs inputs (--input on the command line)."
        )

    if isinstance(model, ExportedProgram):
        inputs = model._graph_module_flat_inputs(call.args, call.kwargs)
        with isolated() as sandbox:
            program = read_exported(
                model, name, lambda module, facts: readings.take(module, inputs, facts, sandbox)
            )
        return program, readings
    if has_graph(model):
        with isolated() as sandbox:
            module, facts = sandbox.copy(model), Facts(edited=True)
            readings.take(module, positional(module, call.args, call.kwargs), facts, sandbox)
            return Program(name, tuple(read_graphs(module, name, facts)), (name,)), readings
    failures = []
    ways: Any = {
        "symbolic tracing": by_symbolic_tracing,
        "torch.export": by_export,
        "make_fx": by_running,
    }
    for title, way in list(ways.items())[as_aten:]:
        readings = Readings(name, stream, samples=samples, timed=timed)
        try:
            return way(call, name, run=readings.take), readings
        except Exception as error:
            failures.append(f"  {title}: {reason(error)}")
    cure = "Check that the model runs on these inputs, or profile one of its submodules."
    raise CaptureError("\n".join([f"Could not capture {name} as one graph.", *failures, cure]))
