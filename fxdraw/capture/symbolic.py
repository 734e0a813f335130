"""Capture by symbolic tracing: quick, and it keeps torch's layers as single nodes."""

from __future__ import annotations

import dataclasses
import linecache
import operator
import re
import sys
import types
from typing import Any, NoReturn

import torch
from torch import fx

from fxdraw.capture.attempt import Incomplete
from fxdraw.capture.call import Call, Flat
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.program import Facts, Run, read_graphs
from fxdraw.capture.shapes import propagate
from fxdraw.capture.tensors import leaves
from fxdraw.capture.user_code import is_users, users_frame
from fxdraw.graph.model import VIEW_OPS, Program

_COMPARED = ("dtype", "layout", "grad", "grad_fn", "requires_grad")


def by_symbolic_tracing(call: Call, name: str, run: Run | None = None) -> Program:
    with isolated() as sandbox:
        flat, tracer = Flat(call, sandbox), _Tracer()
        graph = tracer.trace(flat.module)
        if tracer.refusal:  # the model caught it, and went down a path that it never takes
            raise tracer.refusal
        if sandbox.guard.random_ops:
            tracer.missed["random numbers, which show as constants"] = None
        if sandbox.guard.simulated_collectives:
            tracer.missed["collectives"] = None
        _keep_writes_that_matter(graph, tracer.augmented)
        module = fx.GraphModule(flat.module, graph)
        inputs = (node.name for node in graph.nodes if node.op == "placeholder")
        facts = Facts(input_labels=dict(zip(inputs, flat.input_labels)))
        facts.output_labels = flat.output_labels
        if run and not tracer.missed:
            run(module, flat.inputs, facts, sandbox)
        elif call.has_inputs:
            facts.results = propagate(module, flat.inputs, {}, sandbox)
        graphs = read_graphs(module, name, facts)
    given = (leaf for _, leaf in leaves((call.args, call.kwargs), open_objects=True))
    note = "Traced symbolically"
    if not call.has_inputs:
        note += ", without inputs and so without shapes"
    elif not all(isinstance(leaf, torch.Tensor) for leaf in given):
        note += ": only the path that these inputs took"
    program = Program(name, tuple(graphs), (name,), "symbolic", (note + ".",))
    if tracer.missed:
        missed = f"That misses {'; '.join(tracer.missed)}."
        raise Incomplete(dataclasses.replace(program, notes=(*program.notes, missed)))
    return program


def _keep_writes_that_matter(graph: fx.Graph, augmented: dict[fx.Node, Any]) -> None:
    """FX reads `y += z` as `y = y + z`. That is wrong where y, or what it views, is read later."""
    order = {node: index for index, node in enumerate(graph.nodes)}
    for node, in_place in augmented.items():
        changed = node.args[0]
        while isinstance(changed, fx.Node):
            if any(order[user] > order[node] for user in changed.users):
                node.target = in_place
            is_view = getattr(changed.target, "__name__", changed.target) in VIEW_OPS
            changed = changed.args[0] if is_view and changed.args else None


def _augmented(plain: Any, in_place: Any) -> Any:
    def method(self: _Proxy, other: Any) -> Any:
        result = plain(self, other)
        self.tracer.augmented[result.node] = in_place
        return result

    return method


class _Proxy(fx.Proxy):
    """Refuses the questions that a proxy would answer wrongly."""

    tracer: _Tracer
    __iadd__ = _augmented(operator.add, operator.iadd)
    __isub__ = _augmented(operator.sub, operator.isub)
    __imul__ = _augmented(operator.mul, operator.imul)
    __itruediv__ = _augmented(operator.truediv, operator.itruediv)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # isinstance() asks for this
        frame = sys._getframe(1)
        if frame.f_code.co_name == "is_tensor" and frame.f_back:
            asked = _users_line(frame.f_back) is not None
        else:
            line = _users_line(frame)
            asked = (
                "isinstance(" in line
                if line
                else line == "" and "isinstance" in frame.f_code.co_names
            )
        if asked:
            self.tracer.refuse("the model tests the type of a traced value")
        return type(self)

    def __getattr__(self, name: str) -> Any:
        if name in _COMPARED and re.search(
            rf"\.{name}\s+is\b", _users_line(sys._getframe(1)) or ""
        ):
            self.tracer.refuse(f"the model tests the {name} of a traced value")
        return super().__getattr__(name)

    def __len__(self) -> NoReturn:
        self.tracer.refuse("the model takes len() of a traced value")


def _users_line(frame: types.FrameType) -> str | None:
    """None if the frame is not the user's, and empty if its source is not to be had."""
    file = frame.f_code.co_filename
    return linecache.getline(file, frame.f_lineno) if is_users(file) or file == "<string>" else None


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def __init__(self) -> None:
        super().__init__()
        self.refusal: Exception | None = None
        self.missed: dict[str, None] = {}
        self.augmented: dict[fx.Node, Any] = {}
        self._autocast = torch._C._is_any_autocast_enabled()

    def refuse(self, why: str) -> NoReturn:
        self.refusal = fx.proxy.TraceError(why)
        raise self.refusal

    def to_bool(self, obj: fx.Proxy) -> NoReturn:
        self.refuse("the model branches on a traced value")

    def iter(self, obj: fx.Proxy) -> NoReturn:
        self.refuse("the model loops over a traced value")

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        node = super().create_node(*args, **kwargs)
        node.stack_trace = users_frame()
        if torch._C._is_any_autocast_enabled() != self._autocast:
            self.missed["autocast, so dtypes may be wrong"] = None
        if node.op == "call_module" and self.root.get_submodule(str(node.target))._forward_hooks:
            self.missed["what forward hooks do"] = None
        return node

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)
