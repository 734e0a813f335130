"""Capture by symbolic tracing: quick, and it keeps torch's layers as single nodes."""

from __future__ import annotations

import linecache
import sys
from typing import Any

import torch
from torch import fx

from fxdraw.capture.attempt import is_users, users_frame
from fxdraw.capture.call import Call, Flat
from fxdraw.capture.program import Facts, read_graphs
from fxdraw.capture.shapes import propagate
from fxdraw.capture.tensors import leaves
from fxdraw.capture.twin import Twins
from fxdraw.graph.model import Program


def by_symbolic_tracing(call: Call, name: str) -> Program:
    with Twins() as twins:
        flat = Flat(call, twins)
        tracer = _Tracer()
        graph = tracer.trace(flat.module)
        module = fx.GraphModule(flat.module, graph)
        inputs = (node.name for node in graph.nodes if node.op == "placeholder")
        facts = Facts(input_labels=dict(zip(inputs, flat.input_labels)))
        facts.output_labels = flat.output_labels
        if call.has_inputs:
            module, facts.results = propagate(module, flat.inputs, {}, twins)
        graphs = read_graphs(module, name, facts)
    given = (leaf for _, leaf in leaves((call.args, call.kwargs), open_objects=True))
    note = "Traced symbolically"
    if not call.has_inputs:
        note += ", without inputs and so without shapes"
    elif not all(isinstance(leaf, torch.Tensor) for leaf in given):
        note += ": only the path that these inputs took"
    return Program(name, tuple(graphs), (name,), "symbolic", (note + ".",))


class _Proxy(fx.Proxy):
    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # isinstance() asks for this. Its answer would be wrong, and send the trace down a path
        # that the model never takes.
        frame = sys._getframe(1)
        if frame.f_code.co_name == "is_tensor" and frame.f_back:
            asked = is_users(frame.f_back.f_code.co_filename)
        else:
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            asked = "isinstance(" in line if line else "isinstance" in frame.f_code.co_names
            asked = asked and is_users(frame.f_code.co_filename.replace("<string>", "script"))
        if asked:
            raise fx.proxy.TraceError("the model tests the type of a traced value")
        return type(self)


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        node = super().create_node(*args, **kwargs)
        node.stack_trace = users_frame()
        return node

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)
