"""Turning the calls of a run into the nodes of one graph."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.read.effects import Observation, effects_to_store
from fxdraw.capture.read.signatures import parameters_of
from fxdraw.capture.run.autograd_tags import tag_history
from fxdraw.capture.run.builder import GraphBuilder, items_of, new_view, results_of
from fxdraw.capture.run.call_stack import CallStack, Place
from fxdraw.capture.run.calls import TorchCall, kernel_call
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.run.python_edges import PythonEdges, Sources, keywords_of, results_of_exit
from fxdraw.capture.run.repeated_calls import CallPattern
from fxdraw.capture.run.shared_memory import SharedMemory, UnseenWrite
from fxdraw.capture.torch_private import OperatorBase, OpOverloadPacket
from fxdraw.graph.model import OUTSIDE, UNFINISHED, Alias, Effects, Node, Result, Scope
from fxdraw.graph.training import STEP
from fxdraw.graph.values import Ref


class Observer:
    """The hooks through which a profile measures a recorded run."""

    def begin(
        self,
        sandbox: Sandbox,
        call_stack: CallStack,
        paths: ModelPaths,
        inputs: dict[str, torch.Tensor],
    ) -> None:
        """Note the inputs, by the names of their nodes."""

    def around(self, call: TorchCall, run: Callable[[], Any]) -> Any:
        return run()

    def within(self, phase: object, run: Callable[[], Any]) -> Any:
        """Run a phase whose calls are recorded: a BackwardPass, or the step of an Optimizer."""
        return run()

    def afterwards(self, call: TorchCall) -> None:
        """Note a write by a kernel or NumPy, which is found only after it happened."""

    def named(self, call: TorchCall, graph: GraphBuilder, name: str) -> None:
        """Note the node that a call got. Not every call gets one."""

    def end(self, result: Any, gradients: dict[str, torch.Tensor], name: str) -> None:
        """Note what the model returned, what `backward=True` adds, and the output's node."""


class Tape:
    """One graph being recorded, with the values and the memory that have left torch in it.

    Attributes:
        may_go_backward: Whether a backward pass can still follow, so that tags are needed.
        trained_regions: The scopes in which gradients were off for a call that could have had one.
    """

    def __init__(
        self,
        builder: GraphBuilder,
        paths: ModelPaths,
        call_stack: CallStack,
        observer: Observer | None,
    ) -> None:
        self.builder, self.observer = builder, observer
        self._paths, self._call_stack = paths, call_stack
        self.edges = PythonEdges(builder, call_stack)
        self.memory = SharedMemory(builder, call_stack, self.edges)
        self.may_go_backward: Callable[[], bool] = lambda: False
        self.trained_regions: set[Scope] = set()
        builder.adopt_stray = self._stray_tensor

    def node_of(
        self,
        call: TorchCall,
        results: tuple[Result, ...] = (),
        flags: tuple[str, ...] = (),
        *,
        place: Place | None = None,
        like: Node | None = None,
    ) -> Node:
        """Make the node for a call, without adding it to the graph.

        Args:
            place: Where the call ran, if that was earlier.
            like: The node of an earlier call of the same pattern, which saves reading this one.
        """
        builder, kwargs = self.builder, call.kwargs
        if like:
            pairs = zip(like.args, call.args)
            args = tuple([old if type(old) is str else builder.value(new) for old, new in pairs])
        else:
            if not place and (sources := self._sources_in_python(call)):
                kwargs = {**kwargs, **keywords_of(sources)}
            args = tuple(map(builder.value, call.args))
        keywords = tuple([(key, builder.value(value)) for key, value in kwargs.items()])
        is_layer = call.op == "call_module"
        module, weights = self._paths.layer(call.callee, call.target) if is_layer else (None, ())
        scopes, stack = place or call.place or self._call_stack.here(call.frame)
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
            source=self._call_stack.source_in(stack),
            scopes=scopes,
            parameters=like.parameters
            if like
            else parameters_of(call.callee, call.args, kwargs, torch.Tensor),
            effects=like.effects if like else None,
            stack=stack,
            flags=flags,
        )

    def tag_histories(self, tensors: Iterable[torch.Tensor]) -> None:
        """Tie autograd's nodes to their calls. Do so before a call reads the tensors."""
        for tensor in tensors if self.may_go_backward() else ():
            tag_history(tensor, self.builder)

    def repeats(self, first: Node, call: TorchCall, result: Any) -> bool:
        """Return whether a call's node would differ from `first` only in its operands."""
        return results_of(result) is first.results and not self._sources_in_python(call)

    def add_repeat(
        self, first: Node, call: TorchCall, tensors: list[torch.Tensor], result: Any
    ) -> Any:
        """Add the node of a call that `repeats`, and return the result to give the model."""
        node = self.node_of(call, first.results, like=first)
        return self._add_call(call, node, tensors, result, is_in_place=False)

    def add_new_call(
        self,
        call: TorchCall,
        pattern: CallPattern | None,
        tensors: list[torch.Tensor],
        result: Any,
        seen: Observation,
        flags: tuple[str, ...],
    ) -> Any:
        """Add a node if the call made or changed a tensor. Return the result to give the model."""
        results, has_written = results_of(result), bool(seen.changed or call.written)
        if not results and not has_written and not _acts_without_result(call, result):
            return result
        node = self.node_of(call, results, flags if call.written is None else (OUTSIDE, *flags))
        if call.written:
            node = _with_writes(node, call, tensors)
        elif not call.graphs:
            operands = [self.builder.nodes[name] for name in node.operands]
            if effects := effects_to_store(node, operands, call.callee, seen):
                node = dataclasses.replace(node, effects=effects)
        is_in_place = has_written or call.name.endswith("_")
        if pattern and not is_in_place and len(node.kwargs) == len(call.kwargs):
            pattern.node = node
        return self._add_call(call, node, tensors, result, is_in_place=is_in_place)

    def add_unfinished(self, call: TorchCall) -> None:
        """Add the node of the call in which a checkpoint had recomputed all that it needs."""
        self._add(call, self.node_of(call, flags=(UNFINISHED,)))

    def add_exit(
        self, call: TorchCall, tensor: torch.Tensor, value: Any, flags: tuple[str, ...]
    ) -> None:
        """Add the node of a call that gave Python a tensor's values."""
        name = self._add(call, self.node_of(call, results_of_exit(value), (OUTSIDE, *flags)))
        exits = self.edges.note_exit(name, value, is_test=call.callee is bool)
        if any(each is self.edges.arrays for each in exits):
            self.memory.note_array(tensor, exits)

    def add_writes(self, writes: Iterable[UnseenWrite]) -> None:
        for write in writes:
            operands = [*write.read, *write.written]
            call = kernel_call(write.name, tuple(operands), keywords_of(write.sources))
            call.written = write.written
            if self.observer:
                self.observer.afterwards(call)
            node = self.node_of(call, flags=(OUTSIDE,), place=write.place)
            self._add(call, _with_writes(node, call, operands))

    def _stray_tensor(self, results: tuple[Result, ...]) -> str | None:
        """Add a node for a tensor that no watched call made, as `frombuffer` gives one."""
        sources = self.edges.sources((), is_array_data=True) if self.edges.arrays.every else {}
        if not sources:
            return None
        return self.builder.add_python_node((), keywords_of(sources), results)

    def _sources_in_python(self, call: TorchCall) -> Sources:
        if call.callee is getattr or self.edges.is_idle:
            return {}
        if call.op == "call_module":  # one that `forward` made from a value
            settings = [value for value in vars(call.callee).values() if type(value) is float]
            if found := self.edges.sources_by_identity(settings):
                return found
        is_array_data = call.callee is torch.from_numpy
        return self.edges.sources((call.args, call.kwargs), is_array_data=is_array_data)

    def _add_call(
        self,
        call: TorchCall,
        node: Node,
        tensors: list[torch.Tensor],
        result: Any,
        *,
        is_in_place: bool,
    ) -> Any:
        self._add(call, node)
        self.edges.note_tensor_result()
        if not self.memory.is_idle:
            self.memory.after_writing(tensors, node.name)
        if is_in_place and tensors and tensors[0]._is_view() and self.may_go_backward():
            tag_history(tensors[0]._base, self.builder, node.name)  # type: ignore[arg-type]
        if not torch.is_grad_enabled() and node.scopes and _could_have_a_gradient(node, tensors):
            self.trained_regions.update(node.scopes)
        if call.target == "set_":  # the tensor is another from now on, even if it is a weight
            self.builder.bind(tensors[0], node.name)

        if not is_in_place and id(result) in map(id, tensors):
            result = new_view(result)
        self._bind(result, node, [] if is_in_place else tensors)
        if call.callee is torch.from_numpy:
            self.memory.note_array(result, [])
        return result

    def _add(self, call: TorchCall, node: Node) -> str:
        if self.observer:
            self.observer.named(call, self.builder, node.name)
        return self.builder.add(node)

    def _bind(self, value: Any, node: Node, unchanged: list[torch.Tensor]) -> None:
        """Give each item of a tuple a node, as FX does. A weight keeps its own, even if written."""
        builder = self.builder
        if isinstance(value, torch.Tensor):
            if not self._paths.is_weight(value):
                builder.bind(value, node.name)
            return
        for key, item in items_of(value):
            if results := results_of(item):
                getitem = Node(
                    builder.free_name("getitem"),
                    "call_function",
                    "operator.getitem",
                    (Ref(node.name), key),
                    results=results,
                    source=node.source,
                    scopes=node.scopes,
                    stack=node.stack,
                )
                builder.add(getitem)
                if not any(item is tensor for tensor in unchanged):
                    self._bind(item, getitem, unchanged)


def _with_writes(node: Node, call: TorchCall, operands: list[torch.Tensor]) -> Node:
    """Add a kernel's writes to its node. If it returned nothing, what it wrote is its result."""
    written = call.written or []
    writes = tuple(at for at, t in enumerate(operands) if any(t is each for each in written))
    if node.results or len(written) > 1:
        return dataclasses.replace(node, effects=Effects(writes))
    effects = Effects(writes, (Alias("", writes[0]),))
    return dataclasses.replace(node, effects=effects, results=results_of(written[0]))


def _could_have_a_gradient(node: Node, operands: list[torch.Tensor]) -> bool:
    has_parameters = any(weight.kind == "parameter" for weight in node.weights)
    return has_parameters or any(t.requires_grad or isinstance(t, nn.Parameter) for t in operands)


def _acts_without_result(call: TorchCall, result: Any) -> bool:
    """Return whether a call may have an effect that is not seen, as under inference mode."""
    is_op = isinstance(call.callee, OperatorBase | OpOverloadPacket)
    is_profiling = call.target.startswith("torch.ops.profiler.")
    is_known = call.name in ("setitem", "set_", "backward") or "_foreach_" in call.name
    is_collective = call.target.startswith("torch.distributed.")
    return (
        is_known
        or call.target.endswith(STEP)
        or is_collective
        or (is_op and result is None and not is_profiling)
    )
