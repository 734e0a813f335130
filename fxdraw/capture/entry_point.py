"""Choosing a method of capture for what the user gave, and reporting why it failed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NoReturn

import torch
from torch.export import ExportedProgram

from fxdraw.capture.call import Call, input_advice
from fxdraw.capture.failures import ModelFailed, reason
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.wrappers import is_fsdp1, plain_class, plain_model, unwrap
from fxdraw.capture.methods import METHODS, Method
from fxdraw.capture.read.constants import class_name
from fxdraw.capture.read.nested_graphs import has_graph
from fxdraw.capture.read.program import read_graphs
from fxdraw.capture.read.shape_propagation import propagate
from fxdraw.capture.read.source_code import with_functions
from fxdraw.capture.read.weights import all_parameters
from fxdraw.capture.run.named_sizes import with_named_sizes
from fxdraw.capture.run.torchscript import has_torchscript
from fxdraw.capture.tracers.exported import (
    bounds_of,
    by_export,
    dynamic_dimensions,
    metadata_of_module,
    read_exported,
)
from fxdraw.errors import CaptureError, InputError, InputTypeError, choose, one_line, warn
from fxdraw.graph.model import Program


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
    choose("capture", capture, ("auto", *METHODS))
    model = unwrap(model)
    require_model(model)
    name = default_name(model) if name is None else str(name)
    as_given = capture == "auto" and dynamic_shapes is None and not backward
    has_inputs = kwargs is not None or not (isinstance(args, tuple) and not args)
    if isinstance(model, ExportedProgram):
        if as_given:
            if has_inputs:
                warn("The inputs are not used: an ExportedProgram has its own shapes.")
            return with_functions(read_exported(model, name))
        if not has_inputs and model.example_inputs:
            args, kwargs = model.example_inputs
        model = model.module()
    call = dataclasses.replace(Call.of(model, args, kwargs), backward=backward)
    if has_graph(model) and as_given:
        program = _read_given(call, name)
    else:
        program = _capture(call, name, _method(call, capture, dynamic_shapes))
    return with_model_details(program, model)


def with_model_details(program: Program, model: Any) -> Program:
    """Add the model's source, parameters and module classes, which a graph has only in part."""
    program = with_functions(program)
    if is_fsdp1(model):  # the wrapper has the weights, as shards, and the graph has them whole
        return program
    modules = model.named_modules() if isinstance(model, torch.nn.Module) else ()
    # A GraphModule's containers are plain stand-ins for the real ones.
    classes = tuple((p, class_name(m)) for p, m in modules if p and type(m) is not torch.nn.Module)
    return dataclasses.replace(program, parameters=all_parameters(model), classes=classes)


def _capture(call: Call, name: str, method: Method) -> Program:
    try:
        return method.capture(call, name)
    except ModelFailed as failed:
        raise _fault_of_model(call, name, failed) from failed
    except Exception as error:
        if method.title == METHODS["run"].title and isinstance(error, InputError):
            raise
        raise_capture_error(call, name, {method: reason(error)})


def raise_capture_error(call: Call, name: str, reasons: Mapping[Method, str]) -> NoReturn:
    """Raise an error that says why the methods failed, or that the model itself fails.

    In the second case, the CaptureError has a ModelFailed as its cause.
    """
    if not call.has_inputs:
        cure = "Give example inputs (--input on the command line), so that a run can be recorded."
    elif METHODS["run"] in reasons:
        cure = 'Try capture="export", or draw one of its submodules.'
    else:
        try:
            METHODS["run"].capture(call, name)
            cure = "The model itself runs, so the default capture takes it."
        except ModelFailed as failed:
            raise _fault_of_model(call, name, failed) from failed
        except Exception:
            cure = "Check that the model runs on these inputs, or try one of its submodules."
    lines = (f"  {method.title}: {text}" for method, text in reasons.items())
    raise CaptureError("\n".join([f"Could not capture {name}.", *lines, cure])) from None


def _fault_of_model(call: Call, name: str, failed: ModelFailed) -> CaptureError:
    node = failed.program.graphs[0].nodes[-1]
    module = node.module
    lines = [f"{name} fails on these inputs{f', in {module}' if module else ''}:"]
    lines.append(f"  {one_line(failed.error)}")
    if node.source:
        lines.append(f"  at {node.source.file}:{node.source.line}: {node.source.code}")
    if failed.follows_an_assumption:
        lines.append("It ran on stand-ins for the values of meta tensors. Try it on the CPU.")
    return CaptureError("\n".join([*lines, *input_advice(call.args)]))


def default_name(model: Any) -> str:
    if isinstance(model, ExportedProgram):
        stacks = (node.meta.get("nn_module_stack") for node in model.graph.nodes)
        path, kind = next((next(iter(stack.values())) for stack in stacks if stack), ("?", ""))
        return "ExportedProgram" if path else str(kind).rpartition(".")[2]
    model = plain_model(model)
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        return str(getattr(model, "original_name", None) or getattr(model, "name", "TorchScript"))
    name = getattr(getattr(model, "func", model), "__name__", plain_class(type(model)).__name__)
    return str(name).strip("<>")


def require_model(model: Any) -> None:
    if isinstance(model, type) or not (callable(model) or isinstance(model, ExportedProgram)):
        what = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise InputTypeError(
            f"A model is a module, a function, a GraphModule or an ExportedProgram, not {what}. "
            "Make an instance of the model first or, for a saved graph, use fxdraw.load."
        )


def check_backward(capture: str, call: Call) -> None:
    if call.backward and capture not in ("auto", "run", "make_fx"):
        raise InputError(f'capture="{capture}" has no backward pass. Leave it out, to record one.')


def _method(call: Call, capture: str, dynamic_shapes: Any) -> Method:
    if not call.has_inputs:
        if call.backward or dynamic_shapes is not None or capture not in ("auto", "symbolic"):
            raise InputError(
                "Only symbolic tracing of the forward pass works without inputs. Give example "
                "inputs (--input on the command line)."
            )
        if has_torchscript(call.model):
            raise InputError("TorchScript has to run. Give inputs (--input on the command line).")
        return METHODS["symbolic"]
    check_backward(capture, call)
    if dynamic_shapes is not None:
        if capture not in ("auto", "run", "export"):
            raise InputError(f'dynamic_shapes needs a run or export, not capture="{capture}".')
        dynamic = dynamic_dimensions(call, dynamic_shapes)
        are_names = all(isinstance(dim, str) for dims in dynamic for dim in dims.values())
        if call.backward and not are_names:
            raise InputError("With backward=True, give each dimension as a name.")
        if capture == "run" and not are_names:
            raise InputError('Give each dimension as a name, or use capture="export" for a Dim.')
        if are_names and capture != "export":
            named = functools.partial(with_named_sizes, names=dynamic)
            return dataclasses.replace(METHODS["run"], capture=named)
        return Method("torch.export", functools.partial(by_export, dynamic=dynamic))
    return METHODS["run" if capture == "auto" else capture]


def _read_given(call: Call, name: str) -> Program:
    with isolated() as sandbox:
        module, metadata = sandbox.copy(call.model), metadata_of_module(call.model)
        if call.has_inputs and (call.args or call.kwargs):
            propagate(module, call.args, call.kwargs, metadata, sandbox)
        graphs = tuple(read_graphs(module, name, metadata))
    return Program(name, graphs, (name,), bounds=bounds_of(call.model, {}))
