"""Turning each call that a model makes into a node."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._C import DisableTorchFunction

from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.methods.run.builder import (
    GraphBuilder,
    items_of,
    new_view,
    results_of,
    tensors_in,
)
from fxdraw.capture.methods.run.members import Members
from fxdraw.capture.methods.run.meta_device import MetaDevice
from fxdraw.capture.methods.run.outside import Outside, results_of_exit
from fxdraw.capture.methods.run.position import Position
from fxdraw.capture.methods.run.spelling import Spelled
from fxdraw.capture.read.effects import Observation, Watch, effects_to_store
from fxdraw.capture.read.parameters import parameters_of
from fxdraw.graph.model import ASSUMED, OUTSIDE, THROUGH_PYTHON, Graph, Node, Result
from fxdraw.graph.values import Ref, Value

#: After this many equal answers to one assumed condition, its loop is made to end.
_MAX_ASSUMED_TURNS = 300


@dataclass
class Failure:
    error: Exception
    #: The node of the call that raised, which is in no graph yet.
    node: Node


class Observer:
    """Sees a recorded run, to measure it. Calls within a nested graph are not reported."""

    def begin(self, sandbox: Sandbox, inputs: tuple[torch.Tensor, ...]) -> None:
        pass

    def around(self, call: Spelled, run: Callable[[], Any]) -> Any:
        return run()

    def named(self, name: str) -> None:
        """The last call got this node. Not every call gets one."""

    def end(self, result: Any) -> None:
        pass


class Recorder:
    """Records into `builder`, which is a nested graph's while that graph runs.

    Attributes:
        is_busy: A call is being recorded, so the calls within it are not.
        failure: The last call that raised. The model may have caught that.
        finished: The nested graphs.
    """

    def __init__(self, name: str, members: Members, position: Position, meta: MetaDevice) -> None:
        self.name, self.members, self.position, self.meta = name, members, position, meta
        self.builder = GraphBuilder(name, members, position)
        self.outside = Outside(self.builder, position)
        self.observer: Observer | None = None
        self.is_busy = True
        self.failure: Failure | None = None
        self.finished: list[Graph] = []
        self._assumed_turns: collections.Counter[tuple[object, int]] = collections.Counter()
        self._last_backward: list[Ref] = []

    def record(self, call: Spelled, run: Callable[[], Any], *, is_exit: bool = False) -> Any:
        """Run a call, and give it a node if it makes or changes a tensor.

        Args:
            is_exit: It gives Python a tensor's values, and gets a node for that.
        """
        self.is_busy = True
        try:
            tensors = tensors_in(*call.args, *call.kwargs.values())
            assumptions = self.meta.assumptions
            with DisableTorchFunction():  # or each look at a tensor would go through the modes
                self.outside.note_writes(tensors)
                if call.op == "call_module":  # before the call changes an observer's range
                    self.members.layer(call.callee, call.target)
                watch = Watch(tensors)
            try:
                observer = None if self.builder.outer else self.observer
                result = observer.around(call, run) if observer else run()
            except Exception as error:
                self.failure = Failure(error, self.node_of(call))
                raise
            flags = (ASSUMED,) if self.meta.assumptions > assumptions else ()
            with DisableTorchFunction():
                if is_exit and tensors:
                    return self._add_exit(call, tensors[0], result, flags)
                return self._add_call(call, tensors, result, watch.result(result), flags)
        finally:
            self.is_busy = False

    def node_of(
        self, call: Spelled, results: tuple[Result, ...] = (), flags: tuple[str, ...] = ()
    ) -> Node:
        """Make the node for a call, without adding it to a graph."""
        builder, kwargs = self.builder, call.kwargs
        if sources := self._sources_in_python(call):
            kwargs = {**kwargs, THROUGH_PYTHON: sources}
        args = tuple(map(builder.value, call.args))
        keywords = tuple((key, builder.value(value)) for key, value in kwargs.items())
        is_layer = call.op == "call_module"
        module, weights = self.members.layer(call.callee, call.target) if is_layer else (None, ())
        scopes, stack = self.position.here()
        return Node(
            builder.free_name(call.name),
            call.op,
            call.target,
            args,
            keywords,
            results,
            module,
            weights,
            graphs=call.graphs,
            source=stack[-1].source if stack else None,
            scopes=scopes,
            parameters=parameters_of(call.callee, call.args, kwargs, torch.Tensor),
            stack=stack,
            flags=flags,
        )

    def add_output(self, returned: Any, labels: tuple[str, ...] = ()) -> None:
        self.outside.note_writes(tensors_in(returned))
        value: Value = self.builder.value(returned)
        name = self.builder.free_name("output")
        self.builder.add(Node(name, "output", "output", (value,), labels=labels))

    def _sources_in_python(self, call: Spelled) -> list[Ref]:
        if call.callee is getattr:
            return self._last_backward if call.args[1] == "grad" else []
        is_array_data = call.callee is torch.from_numpy
        settings = []
        if call.op == "call_module":  # one that `forward` made from a value
            settings = [value for value in vars(call.callee).values() if type(value) is float]
        if found := self.outside.sources_by_identity(settings):
            return found
        return self.outside.sources((call.args, call.kwargs), is_array_data=is_array_data)

    def _add_call(
        self,
        call: Spelled,
        tensors: list[torch.Tensor],
        result: Any,
        seen: Observation,
        flags: tuple[str, ...],
    ) -> Any:
        results = results_of(result)
        if not results and not seen.changed and not _acts_without_result(call, result):
            return result
        node = self.node_of(call, results, flags)
        if not call.graphs:
            operands = [self.builder.nodes[name] for name in node.operands]
            if effects := effects_to_store(node, operands, call.callee, seen):
                node = dataclasses.replace(node, effects=effects)
        self._add(node)
        self.outside.note_writes(tensors, node.name)
        if call.target == "backward":
            self._last_backward = [Ref(node.name)]
        if call.target == "set_":  # the tensor is another from now on, even if it is a weight
            self.builder.bind(tensors[0], node.name)

        is_in_place = bool(seen.changed) or call.name.endswith("_")
        if not is_in_place and any(result is tensor for tensor in tensors):
            result = new_view(result)
        self._bind(result, node, [] if is_in_place else tensors)
        if call.callee is torch.from_numpy:
            self.outside.note_shared(result, [])
        return result

    def _add(self, node: Node) -> str:
        if self.observer and not self.builder.outer:
            self.observer.named(node.name)
        return self.builder.add(node)

    def _bind(self, value: Any, node: Node, unchanged: list[torch.Tensor]) -> None:
        """Items of a tuple get nodes, as in FX. A weight stays one, whatever is written to it."""
        if isinstance(value, torch.Tensor):
            if not self.members.is_weight(value):
                self.builder.bind(value, node.name)
            return
        for key, item in items_of(value):
            if results := results_of(item):
                getitem = Node(
                    self.builder.free_name("getitem"),
                    "call_function",
                    "operator.getitem",
                    (Ref(node.name), key),
                    results=results,
                    source=node.source,
                    scopes=node.scopes,
                    stack=node.stack,
                )
                self.builder.add(getitem)
                if not any(item is tensor for tensor in unchanged):
                    self._bind(item, getitem, unchanged)

    def _add_exit(
        self, call: Spelled, tensor: torch.Tensor, value: Any, flags: tuple[str, ...]
    ) -> Any:
        if flags and isinstance(value, bool):
            place = self.position.levels[-1], id(self.position.here()[1])
            self._assumed_turns[place] += 1
            if self._assumed_turns[place] % _MAX_ASSUMED_TURNS == 0:
                value = not value
        name = self._add(self.node_of(call, results_of_exit(value), (OUTSIDE, *flags)))
        self.outside.note_exit(name, tensor, value)
        return value


def _acts_without_result(call: Spelled, result: Any) -> bool:
    """Under inference mode no write is seen, and a custom op may do anything."""
    is_op = isinstance(call.callee, torch._ops.OperatorBase | torch._ops.OpOverloadPacket)
    is_profiling = call.target.startswith("torch.ops.profiler.")
    is_known = call.name in ("setitem", "set_", "backward") or call.name.startswith("_foreach_")
    is_collective = call.target.startswith("torch.distributed.")
    return is_known or is_collective or (is_op and result is None and not is_profiling)
