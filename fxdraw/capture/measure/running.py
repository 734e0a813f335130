"""Getting one graph that can run, from whatever the user has, and taking its readings."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from torch.export import ExportedProgram

from fxdraw.capture.automatic import default_name, first_that_works, require_model, with_members
from fxdraw.capture.call import Call
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.wrappers import unwrap
from fxdraw.capture.measure.interpreter import positional
from fxdraw.capture.measure.readings import Readings
from fxdraw.capture.methods.exported import read_exported
from fxdraw.capture.methods.table import METHODS
from fxdraw.capture.read.nested import has_graph
from fxdraw.capture.read.program import Facts, read_graphs
from fxdraw.errors import InputError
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
            program = Program(name, tuple(read_graphs(module, name, facts)), (name,))
        return with_members(program, model), readings
    attempts: list[Readings] = []

    def take(*arguments: Any) -> None:
        attempts.append(Readings(name, stream, samples=samples, timed=timed))
        attempts[-1].take(*arguments)

    methods = [method for method in METHODS.values() if method.can_measure]
    if as_aten:
        methods.remove(METHODS["symbolic"])
    return with_members(first_that_works(call, name, methods, take), model), attempts[-1]
