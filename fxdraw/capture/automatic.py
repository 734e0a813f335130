"""From whatever the user has to a Program, by the first way that works."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdraw.capture.attempt import Incomplete, reason
from fxdraw.capture.call import Call
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.wrappers import plain_class, plain_model, unwrap
from fxdraw.capture.measure.shapes import propagate
from fxdraw.capture.methods.exported import by_export, dynamic_dimensions, read_exported
from fxdraw.capture.methods.make_fx import by_running, with_backward
from fxdraw.capture.methods.symbolic import by_symbolic_tracing
from fxdraw.capture.read.nested import has_graph
from fxdraw.capture.read.program import Facts, read_graphs
from fxdraw.errors import CaptureError, InputError, InputTypeError, choose, warn
from fxdraw.graph.model import Program

WAYS = ("auto", "symbolic", "export", "dynamo", "make_fx")


def capture_program(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    capture: str = "auto",
    dynamic_shapes: Any = None,
    backward: bool = False,
) -> Program:
    choose("capture", capture, WAYS)
    model = unwrap(model)
    require_model(model)
    name = default_name(model) if name is None else str(name)
    as_given = capture == "auto" and dynamic_shapes is None and not backward
    has_inputs = kwargs is not None or not (isinstance(args, tuple) and not args)
    if isinstance(model, ExportedProgram):
        if as_given:
            if has_inputs:
                warn("The inputs are not used: an ExportedProgram has its own shapes.")
            return read_exported(model, name)
        if not has_inputs and model.example_inputs:
            args, kwargs = model.example_inputs
        model = model.module()
    call = Call.of(model, args, kwargs)
    if has_graph(model) and as_given:
        return _read_given(call, name)

    failures = []
    second_best: Program | None = None
    for title, way in _ways(call, capture, dynamic_shapes, backward).items():
        try:
            program = way(call, name)
        except Incomplete as incomplete:
            second_best = second_best or incomplete.program
        except Exception as error:
            failures.append(f"  {title}: {reason(error)}")
        else:
            # Dynamo's graphs say more than one flat trace, unless they miss layers that ran.
            if (
                second_best
                and second_best.method == "dynamo"
                and _used(program) <= _used(second_best)
            ):
                return second_best
            return program
    if second_best:
        return second_best
    cure = (
        "Check that the model runs on these inputs, or draw one of its submodules."
        if call.has_inputs
        else "Give example inputs (--input on the command line), so that more ways can be tried."
    )
    raise CaptureError("\n".join([f"Could not capture {name}.", *failures, cure]))


def _used(program: Program) -> set[str]:
    """The parameters that some node reads."""
    found = set()
    for graph in program.graphs:
        held = {node.name: node.holds for node in graph.nodes}
        read = (held[operand] for node in graph.nodes for operand in node.operands)
        found |= {weight.path for weight in read if weight and weight.kind == "parameter"}
    return found


def default_name(model: Any) -> str:
    if isinstance(model, ExportedProgram):
        stacks = (node.meta.get("nn_module_stack") for node in model.graph.nodes)
        path, kind = next((next(iter(stack.values())) for stack in stacks if stack), ("?", ""))
        return "ExportedProgram" if path else str(kind).rpartition(".")[2]
    model = plain_model(model)
    name = getattr(getattr(model, "func", model), "__name__", plain_class(type(model)).__name__)
    return str(name).strip("<>")


def require_model(model: Any) -> None:
    if isinstance(model, torch.jit.ScriptModule):
        raise InputTypeError("TorchScript has no FX graph. Draw the module that it was made from.")
    if isinstance(model, type) or not (callable(model) or isinstance(model, ExportedProgram)):
        what = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise InputTypeError(
            f"A model is a module, a function, a GraphModule or an ExportedProgram, not {what}. "
            "Make an instance of the model first or, for a saved graph, use fxdraw.load."
        )


def _ways(
    call: Call, capture: str, dynamic_shapes: Any, backward: bool
) -> dict[str, Callable[[Call, str], Program]]:
    if not call.has_inputs:
        if backward or dynamic_shapes is not None or capture not in ("auto", "symbolic"):
            raise InputError(
                "Only symbolic tracing of the forward pass works without inputs. Give example "
                "inputs (--input on the command line)."
            )
        return {"symbolic tracing": by_symbolic_tracing}
    if backward:
        if capture not in ("auto", "make_fx") or dynamic_shapes is not None:
            raise InputError("backward=True uses make_fx: leave out capture and dynamic_shapes.")
        return {"make_fx": with_backward}
    if dynamic_shapes is not None:
        if capture not in ("auto", "export"):
            raise InputError(f'dynamic_shapes needs torch.export, not capture="{capture}".')
        dynamic = dynamic_dimensions(call, dynamic_shapes)
        return {"torch.export": functools.partial(by_export, dynamic=dynamic)}
    ways: dict[str, tuple[str, Callable[[Call, str], Program]]] = {
        "symbolic": ("symbolic tracing", by_symbolic_tracing),
        "export": ("torch.export", by_export),
        "dynamo": ("Dynamo", _by_dynamo),
        "make_fx": ("make_fx", by_running),
    }
    return dict(way for key, way in ways.items() if capture in ("auto", key))


def _by_dynamo(call: Call, name: str) -> Program:
    from fxdraw.capture.methods.dynamo import by_dynamo  # importing Dynamo takes seconds

    return by_dynamo(call, name)


def _read_given(call: Call, name: str) -> Program:
    with isolated() as sandbox:
        module, facts = sandbox.copy(call.model), Facts(edited=True)
        if call.has_inputs and (call.args or call.kwargs):
            propagate(module, call.args, call.kwargs, facts, sandbox)
        return Program(name, tuple(read_graphs(module, name, facts)), (name,))
