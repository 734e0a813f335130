"""Capture by symbolic tracing: quick, and it keeps torch's layers as single nodes."""

from __future__ import annotations

import ast
import operator
import sys
import types
from typing import Any, NoReturn

import torch
from torch import fx

from fxdraw.capture.call import Call, FlatModel, weights_of
from fxdraw.capture.containers import leaves
from fxdraw.capture.failures import ASSIGNED_DATA, with_gaps
from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.process_state import is_autocast_on
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.storages import storage_id
from fxdraw.capture.read.effects import version_of
from fxdraw.capture.read.program import CaptureMetadata, Run, read_graphs
from fxdraw.capture.read.shape_propagation import propagate
from fxdraw.capture.torch_private import HigherOrderOperator
from fxdraw.capture.tracers.traced_writes import (
    restore_augmented_assignments,
    writes_to_baked_tensor,
)
from fxdraw.capture.user_code import is_users, running_expression, running_stack
from fxdraw.graph.model import Program
from fxdraw.readers.stacks import stack_text

_TESTS_OF_TYPE = ("isinstance", "is_tensor", "hasattr")
_TESTS_OF_IDENTITY = (ast.Is, ast.IsNot, ast.In, ast.NotIn)


def by_symbolic_tracing(call: Call, name: str, run: Run | None = None) -> Program:
    with isolated() as sandbox:
        flat, tracer = FlatModel(call, sandbox), _Tracer()
        graph = tracer.trace(flat.module)
        if tracer.refusal:  # the model caught it, and went down a path that it never takes
            raise tracer.refusal
        module = fx.GraphModule(flat.module, graph)
        if tracer.augmented:
            restore_augmented_assignments(module, tracer.augmented)
        tracer.finish(module, sandbox.guard)
        inputs = (node.name for node in graph.nodes if node.op == "placeholder")
        metadata = CaptureMetadata(input_labels=dict(zip(inputs, flat.input_labels)))
        metadata.output_labels = flat.output_labels
        if run and not tracer.missed:
            run(module, flat.inputs, metadata, sandbox)
        elif call.has_inputs:
            propagate(module, flat.inputs, {}, metadata, sandbox)
        graphs = read_graphs(module, name, metadata)
    given = (leaf for _, leaf in leaves((call.args, call.kwargs), open_objects=True))
    note = "Traced symbolically"
    if not call.has_inputs:
        note += ", without inputs and so without shapes"
    elif not all(isinstance(leaf, torch.Tensor) for leaf in given):
        note += ": only the path that these inputs took"
    program = Program(name, tuple(graphs), (name,), "symbolic", (note + ".",))
    return with_gaps(program, tracer.missed, must_be_whole=bool(run))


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
    __ifloordiv__ = _augmented(operator.floordiv, operator.ifloordiv)
    __imod__ = _augmented(operator.mod, operator.imod)
    __ipow__ = _augmented(operator.pow, operator.ipow)
    __iand__ = _augmented(operator.and_, operator.iand)
    __ior__ = _augmented(operator.or_, operator.ior)
    __ixor__ = _augmented(operator.xor, operator.ixor)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # isinstance() asks for this
        frame = sys._getframe(1)
        if frame.f_globals.get("__name__", "").startswith("torch._higher_order_ops."):
            # Finding no tensor, scan and its kin return at once, and leave no node.
            self.tracer.may_lose_an_op = True
        self._refuse_if_tested(frame.f_back if frame.f_code.co_name == "is_tensor" else frame)
        return type(self)

    def __getattr__(self, name: str) -> Any:
        self._refuse_if_tested(sys._getframe(1))
        return super().__getattr__(name)

    def _refuse_if_tested(self, frame: types.FrameType | None) -> None:
        node = running_expression(frame) if frame and is_users(frame.f_code.co_filename) else None
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_TESTS_OF_TYPE):
            self.tracer.refuse("the model tests the type of a traced value")
        around = getattr(node, "parent", None)
        test = around.ops[0] if isinstance(around, ast.Compare) else None
        if isinstance(node, ast.Attribute) and isinstance(test, _TESTS_OF_IDENTITY):
            self.tracer.refuse(f"the model tests {ast.unparse(node)}, which is a traced value")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "data":
            self.tracer.missed[ASSIGNED_DATA] = None
        super().__setattr__(name, value)

    def __len__(self) -> NoReturn:
        self.tracer.refuse("the model takes len() of a traced value")


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def __init__(self) -> None:
        super().__init__()
        self.refusal: Exception | None = None
        self.missed: dict[str, None] = {}
        self.augmented: dict[fx.Node, Any] = {}
        self.may_lose_an_op = False
        #: The nodes for tensors that were no proxies, each with its tensor and version.
        self._baked: dict[fx.Node, tuple[torch.Tensor, int]] = {}
        self._autocast = is_autocast_on()

    def finish(self, module: fx.GraphModule, guard: OpGuard) -> None:
        """Add to `missed` what only shows once the whole model has been traced."""
        changed_later = any(version_of(t) != version for t, version in self._baked.values())
        weights = map(storage_id, weights_of(self.root)) if guard.written else ()
        findings = {
            "writes to weights": not guard.written.isdisjoint(weights),
            "random numbers, which show as constants": guard.random_ops,
            "collectives": guard.simulated_collectives,
            "a higher-order op, such as scan": self.may_lose_an_op,
            "how a tensor is made and then changed, which shows as a constant": (
                changed_later or writes_to_baked_tensor(module, self._baked)
            ),
        }
        self.missed |= {what: None for what, is_found in findings.items() if is_found}

    def create_arg(self, a: Any) -> Any:
        arg = super().create_arg(a)
        is_tensor = issubclass(type(a), torch.Tensor) and not isinstance(a, torch.nn.Parameter)
        if is_tensor and isinstance(arg, fx.Node):
            self._baked[arg] = a, version_of(a)
        return arg

    def refuse(self, why: str) -> NoReturn:
        self.refusal = fx.proxy.TraceError(why)
        raise self.refusal

    def to_bool(self, obj: fx.Proxy) -> NoReturn:
        self.refuse("the model branches on a traced value")

    def iter(self, obj: fx.Proxy) -> NoReturn:
        self.refuse("the model loops over a traced value")

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        node = super().create_node(*args, **kwargs)
        node.stack_trace = stack_text(running_stack())
        if isinstance(node.target, HigherOrderOperator):
            self.may_lose_an_op = False
        if is_autocast_on() != self._autocast:
            self.missed["autocast, so dtypes may be wrong"] = None
        if node.op == "call_module" and self.root.get_submodule(str(node.target))._forward_hooks:
            self.missed["what forward hooks do"] = None
        return node

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)
