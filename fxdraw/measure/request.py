"""What the user asked to profile, and getting a graph of it that can run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx, nn
from torch.export import ExportedProgram

from fxdraw.capture.call import Call, weights_of
from fxdraw.capture.containers import replace_tensors
from fxdraw.capture.entry_point import (
    check_backward,
    default_name,
    raise_capture_error,
    require_model,
    with_model_details,
)
from fxdraw.capture.failures import reason
from fxdraw.capture.isolation.attributes import is_torch_or_python
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.isolation.wrappers import is_compiled, unwrap
from fxdraw.capture.methods import METHODS
from fxdraw.capture.read.interpreter import positional
from fxdraw.capture.read.nested_graphs import has_graph
from fxdraw.capture.read.program import Run, read_graphs
from fxdraw.capture.tracers.exported import metadata_of_module, read_exported
from fxdraw.errors import InputError, choose
from fxdraw.graph.model import Program
from fxdraw.measure.graph_run import GraphRun

_TRACERS = [name for name, method in METHODS.items() if method.can_measure]


@dataclass(frozen=True)
class ProfileRequest:
    model: Any
    call: Call
    name: str
    capture: str
    backward: bool
    #: The model with the wrapper of torch.compile, if it has one.
    as_given: Any

    @classmethod
    def of(
        cls,
        model: Any,
        args: Any,
        kwargs: Mapping[str, Any] | None,
        name: str | None,
        capture: str,
        backward: bool,
    ) -> ProfileRequest:
        choose("capture", capture, ("auto", *_TRACERS, "run"))
        given, model = model, unwrap(model)
        require_model(model)
        call = Call.of(
            model.module() if isinstance(model, ExportedProgram) else model, args, kwargs
        )
        call = replace(call, backward=backward)
        check_backward(capture, call)
        if not call.has_inputs:
            raise InputError(
                "profile runs the model, so it needs inputs (--input on the command line)."
            )
        name = default_name(model) if name is None else str(name)
        return cls(
            model, call, name, capture, backward, given if is_compiled(given) else call.model
        )

    @property
    def dtype(self) -> torch.dtype | None:
        """The dtype of all the model's float parameters, if they have one."""
        weights = (each for each in weights_of(self.call.model) if isinstance(each, nn.Parameter))
        dtypes = {each.dtype for each in weights if each.is_floating_point()}
        return dtypes.pop() if len(dtypes) == 1 else None

    def with_inputs_cast_from(self, other: torch.dtype | None) -> ProfileRequest:
        """Give the model's own dtype to the inputs that have that of the other side's weights."""
        own = self.dtype
        if own is None or other in (None, own):
            return self

        def cast(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.dtype != other:
                return tensor
            return tensor.detach().to(own).requires_grad_(tensor.requires_grad)

        args, kwargs = replace_tensors((self.call.args, self.call.kwargs), cast)
        return replace(self, call=replace(self.call, args=args, kwargs=kwargs))

    @property
    def is_compiled(self) -> bool:
        return self.as_given is not self.call.model

    @property
    def runs_as_given(self) -> bool:
        """Whether the model is a graph to run as it is. One with hooks must be traced anew."""
        graphs = filter(has_graph, self.model.modules()) if has_graph(self.model) else ()
        hooks = (
            h for g in graphs for h in (*g._forward_pre_hooks.values(), *g._forward_hooks.values())
        )
        # The hooks of `program.module()` are torch's, and only check the inputs.
        has_hooks = not all(is_torch_or_python(getattr(h, "__module__", None)) for h in hooks)
        is_a_graph = isinstance(self.model, ExportedProgram) or (
            has_graph(self.model) and not has_hooks
        )
        return is_a_graph and self.capture == "auto" and not self.backward


def with_graph(request: ProfileRequest, use: Callable[[GraphRun], None]) -> Program:
    """Call `use` while the graph can run, and then read it."""
    model, call, name = request.model, request.call, request.name

    def take(module: Any, inputs: Sequence[Any], metadata: Any, sandbox: Sandbox) -> None:
        use(GraphRun(name, module, inputs, metadata, sandbox))

    if not request.runs_as_given:
        return with_model_details(_traced(request, take), call.model)
    with isolated() as sandbox:
        if isinstance(model, ExportedProgram):
            inputs = model._graph_module_flat_inputs(call.args, call.kwargs)
            return read_exported(
                model, name, lambda m, metadata: take(m, inputs, metadata, sandbox)
            )
        module, metadata = sandbox.copy(model), metadata_of_module(model)
        if _sets_itself_up(model):
            with contextlib.suppress(Exception):  # the run will say why
                args, kwargs = sandbox.copy_inputs((call.args, call.kwargs))
                module(*args, **kwargs)
        take(module, positional(module, call.args, call.kwargs), metadata, sandbox)
        program = Program(name, tuple(read_graphs(module, name, metadata)), (name,))
    return with_model_details(program, model)


def _traced(request: ProfileRequest, run: Run) -> Program:
    method = METHODS[request.capture]
    try:
        return method.capture(request.call, request.name, run=run)
    except Exception as error:
        raise_capture_error(request.call, request.name, {method: reason(error)})


def _sets_itself_up(model: Any) -> bool:
    """Return whether a call does more than run the graph, as where constants are folded."""
    kinds = type(model).__mro__
    own = kinds[1 : kinds.index(fx.GraphModule)] if fx.GraphModule in kinds else ()
    return any(
        "__call__" in vars(kind) and "GraphModuleImpl" not in kind.__qualname__ for kind in own
    )
