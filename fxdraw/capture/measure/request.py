"""From whatever the user has to a graph that can run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch.export import ExportedProgram

from fxdraw.capture.automatic import default_name, first_that_works, require_model, with_members
from fxdraw.capture.call import Call
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.isolation.wrappers import unwrap
from fxdraw.capture.measure.graph_run import GraphRun
from fxdraw.capture.measure.interpreter import positional
from fxdraw.capture.methods.exported import facts_of_module, read_exported
from fxdraw.capture.methods.make_fx import with_backward
from fxdraw.capture.methods.table import METHODS, Method
from fxdraw.capture.read.nested import has_graph
from fxdraw.capture.read.program import read_graphs
from fxdraw.errors import InputError, choose
from fxdraw.graph.model import Program

_TRACERS = [name for name, method in METHODS.items() if method.can_measure]


@dataclass(frozen=True)
class Request:
    """A model with its inputs, and how to capture it."""

    model: Any
    call: Call
    name: str
    capture: str
    backward: bool
    #: Whether to skip symbolic tracing, so that the nodes can pair with those of an ATen graph.
    as_aten: bool = False

    @classmethod
    def of(
        cls,
        model: Any,
        args: Any,
        kwargs: Mapping[str, Any] | None,
        name: str | None,
        capture: str,
        backward: bool,
    ) -> Request:
        choose("capture", capture, ("auto", *_TRACERS, "run"))
        if backward and capture not in ("auto", "make_fx"):
            raise InputError("backward=True uses make_fx: leave out capture.")
        model = unwrap(model)
        require_model(model)
        call = Call.of(
            model.module() if isinstance(model, ExportedProgram) else model, args, kwargs
        )
        if not call.has_inputs:
            raise InputError(
                "profile runs the model, so it needs inputs (--input on the command line)."
            )
        return cls(
            model, call, default_name(model) if name is None else str(name), capture, backward
        )

    @property
    def runs_as_given(self) -> bool:
        is_a_graph = isinstance(self.model, ExportedProgram) or has_graph(self.model)
        return is_a_graph and self.capture == "auto" and not self.backward


def with_graph(request: Request, use: Callable[[GraphRun], None]) -> Program:
    """Call `use` while the graph can run, and then read it."""
    model, call, name = request.model, request.call, request.name

    def take(module: Any, inputs: Sequence[Any], facts: Any, sandbox: Sandbox) -> None:
        use(GraphRun(name, module, inputs, facts, sandbox))

    if not request.runs_as_given:
        return with_members(first_that_works(call, name, _methods(request), take), call.model)
    with isolated() as sandbox:
        if isinstance(model, ExportedProgram):
            inputs = model._graph_module_flat_inputs(call.args, call.kwargs)
            return read_exported(model, name, lambda m, facts: take(m, inputs, facts, sandbox))
        module, facts = sandbox.copy(model), facts_of_module(model)
        take(module, positional(module, call.args, call.kwargs), facts, sandbox)
        program = Program(name, tuple(read_graphs(module, name, facts)), (name,))
    return with_members(program, model)


def _methods(request: Request) -> list[Method]:
    if request.backward:
        return [Method("make_fx", with_backward)]
    if request.capture != "auto":
        return [METHODS[request.capture]]
    return [METHODS[name] for name in _TRACERS if not (request.as_aten and name == "symbolic")]
