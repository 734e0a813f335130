"""Turning each call that a model makes into a node."""

from __future__ import annotations

import collections
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable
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
from fxdraw.capture.methods.run.outside import Outside, Sources, keywords_of, results_of_exit
from fxdraw.capture.methods.run.position import Position
from fxdraw.capture.methods.run.repeated_calls import Form, RepeatedCalls
from fxdraw.capture.methods.run.shared_memory import SharedMemory, UnseenWrite, checksum_of
from fxdraw.capture.methods.run.spelling import Spelled, spell_kernel
from fxdraw.capture.read.effects import Observation, Watch, effects_to_store
from fxdraw.capture.read.parameters import parameters_of
from fxdraw.graph.model import ASSUMED, OUTSIDE, Alias, Effects, Graph, Node, Result, Stack
from fxdraw.graph.scopes import Scopes
from fxdraw.graph.values import Ref, Value

#: After this many equal answers to one assumed condition, its loop is made to end.
_MAX_ASSUMED_TURNS = 300
#: Several threads may fail at once, and any of their errors may end the run.
_MAX_FAILURES = 32
#: A kernel may be handed a tensor before these are called on it, and run only after.
_TAKE_NO_VALUES = (
    "view",
    "getitem",
    "reshape",
    "contiguous",
    "flatten",
    "empty_like",
    "zeros_like",
)


@dataclass
class Failure:
    error: Exception
    #: The node of the call that raised, which is in no graph yet.
    node: Node


class Observer:
    """Sees a recorded run, to measure it."""

    def begin(self, sandbox: Sandbox, position: Position, inputs: dict[str, torch.Tensor]) -> None:
        """Note the inputs, by the names of their nodes."""

    def around(self, call: Spelled, run: Callable[[], Any]) -> Any:
        return run()

    def afterwards(self, call: Spelled) -> None:
        """Note a step outside torch that has run already."""

    def named(self, call: Spelled, graph: GraphBuilder, name: str) -> None:
        """Note the node that a call got. Not every call gets one."""

    def end(self, result: Any, name: str) -> None:
        """Note what the model returned, and the name of the output's node."""


class Tape:
    """One graph in the making, with the values and the memory that have left torch in it.

    Attributes:
        observer: Sees its calls, if anything does.
    """

    def __init__(
        self, builder: GraphBuilder, position: Position, observer: Observer | None
    ) -> None:
        self.builder, self.observer = builder, observer
        self.outside = Outside(builder, position)
        self.memory = SharedMemory(builder, position, self.outside)
        builder.from_outside = self._stray_tensor

    def _stray_tensor(self, results: tuple[Result, ...]) -> str | None:
        """`frombuffer` and `from_dlpack` make a tensor without any call that can be watched."""
        sources = self.outside.sources((), is_array_data=True) if self.outside.arrays.every else {}
        return (
            self.builder.add_outside("python", (), keywords_of(sources), results)
            if sources
            else None
        )


class _Activity(threading.local):
    is_busy = True


class Recorder:
    """Records onto `tape`, which is a nested graph's while that graph runs.

    Args:
        note_result: Gets what each call returns.

    Attributes:
        thread: Says whether the current thread `is_busy`. Then its calls are not recorded, since
            they lie within a call that is, or it does not run the model.
        lock: Held while a graph is changed, since the model may have several threads.
        is_over: The model has returned, though some of its threads may go on.
        failures: The last calls that raised. The model may have caught those.
        finished: The nested graphs.
        graph_counts: How many of those have had each name, less its number.
    """

    def __init__(
        self,
        name: str,
        members: Members,
        position: Position,
        meta: MetaDevice,
        observer: Observer | None,
        note_result: Callable[[Any], None],
    ) -> None:
        self.name, self.members, self.position, self.meta = name, members, position, meta
        self.tape = Tape(GraphBuilder(name, members, position), position, observer)
        self.thread, self.lock, self.is_over = _Activity(), threading.RLock(), False
        self.failures: collections.deque[Failure] = collections.deque(maxlen=_MAX_FAILURES)
        self.finished: list[Graph] = []
        self.graph_counts: collections.Counter[str] = collections.Counter()
        self.repeated = RepeatedCalls(meta, must_run_ops=observer is not None)
        self._note_result = note_result
        self._assumed_turns: collections.Counter[tuple[object, int]] = collections.Counter()
        self._last_backward: Sources = {}

    @property
    def is_recording(self) -> bool:
        return not (self.thread.is_busy or self.is_over)

    def record(self, call: Spelled, run: Callable[[], Any], *, is_exit: bool = False) -> Any:
        """Run a call, and give it a node if it makes or changes a tensor.

        Args:
            is_exit: It gives Python a tensor's values, and gets a node for that.
        """
        self.thread.is_busy = True
        try:
            tensors = tensors_in(*call.args, *call.kwargs.values())
            assumptions = self.meta.assumptions
            # Without this, each look at a tensor would go through the modes.
            with self.lock, DisableTorchFunction():
                form, watch = self._before_call(call, tensors, is_exit)
            result = self._run_noting_failure(call, form, tensors, run)
            flags = (ASSUMED,) if self.meta.assumptions > assumptions else ()
            with self.lock, DisableTorchFunction():
                self._note_result(result)
                if is_exit and tensors:
                    return self._add_exit(call, tensors[0], result, flags)
                if (
                    form
                    and not watch
                    and not flags
                    and (node := self._node_like(form, call, result))
                ):
                    return self._add_call(call, node, tensors, result, is_in_place=False)
                seen = (watch or Watch(tensors)).result(result)
                return self._add_new_call(call, form, tensors, result, seen, flags)
        finally:
            self.thread.is_busy = False

    def _before_call(
        self, call: Spelled, tensors: list[torch.Tensor], is_exit: bool
    ) -> tuple[Form | None, Watch | None]:
        """Return the call's form, and a watch on its operands unless it repeats a harmless call."""
        memory = self.tape.memory
        if not memory.is_idle:
            reads_values = call.name not in _TAKE_NO_VALUES
            self._add_writes(memory.before_reading(tensors, reads_values=reads_values))
        # A layer is read before the call changes it, as it does an observer's range.
        is_layer = call.op == "call_module"
        layer = self.members.outline_of(call.callee, call.target) if is_layer else None
        form = None if is_exit else self.repeated.form_of(call, tensors, layer)
        is_repeat = form and form.node and form.behaviour.is_harmless
        return form, None if is_repeat else Watch(tensors)

    def _run_noting_failure(
        self, call: Spelled, form: Form | None, tensors: list[torch.Tensor], run: Callable[[], Any]
    ) -> Any:
        if self.tape.observer:
            run = functools.partial(self.tape.observer.around, call, run)
        try:
            return self.repeated.run(call, form, tensors, run) if form else run()
        except Exception as error:
            with self.lock:
                self.failures.append(Failure(error, self.node_of(call)))
            raise

    def record_kernel(self, call: Spelled, run: Callable[[], Any]) -> Any:
        """Run a call of compiled code, whose writes only show in the memory of its operands."""

        def run_and_compare() -> Any:
            tensors = tensors_in(*call.args, *call.kwargs.values())
            before = list(map(checksum_of, tensors))
            result = run()
            with self.lock, DisableTorchFunction():
                call.written = self.tape.memory.written_by_kernel(tensors, before)
            return result

        return self.record(call, run_and_compare)

    def add_unseen_writes(self, find: Callable[[SharedMemory], Iterable[UnseenWrite]]) -> None:
        """Add the nodes of what `find` yields, between two calls."""
        was_busy, self.thread.is_busy = self.thread.is_busy, True
        try:
            with self.lock, DisableTorchFunction():
                self._add_writes(find(self.tape.memory))
        finally:
            self.thread.is_busy = was_busy

    def node_of(
        self,
        call: Spelled,
        results: tuple[Result, ...] = (),
        flags: tuple[str, ...] = (),
        place: tuple[Scopes, Stack] | None = None,
    ) -> Node:
        """Make the node for a call, without adding it to a graph.

        Args:
            place: Where it ran, if that was earlier.
        """
        builder, kwargs = self.tape.builder, call.kwargs
        if not place and (sources := self._sources_in_python(call)):
            kwargs = {**kwargs, **keywords_of(sources)}
        args = tuple(map(builder.value, call.args))
        keywords = tuple([(key, builder.value(value)) for key, value in kwargs.items()])
        is_layer = call.op == "call_module"
        module, weights = self.members.layer(call.callee, call.target) if is_layer else (None, ())
        scopes, stack = place or self.position.here(call.frame)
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

    def add_output(self, returned: Any, labels: tuple[str, ...] = ()) -> str:
        tensors, builder = tensors_in(returned), self.tape.builder
        self.add_unseen_writes(lambda memory: memory.before_reading(tensors, reads_values=True))
        value: Value = builder.value(returned)
        return builder.add(
            Node(builder.free_name("output"), "output", "output", (value,), labels=labels)
        )

    def _sources_in_python(self, call: Spelled) -> Sources:
        if call.callee is getattr:
            return self._last_backward if call.args[1] == "grad" else {}
        outside = self.tape.outside
        if call.op == "call_module":  # one that `forward` made from a value
            settings = [value for value in vars(call.callee).values() if type(value) is float]
            if found := outside.sources_by_identity(settings):
                return found
        is_array_data = call.callee is torch.from_numpy
        return outside.sources((call.args, call.kwargs), is_array_data=is_array_data)

    def _add_writes(self, writes: Iterable[UnseenWrite]) -> None:
        for write in writes:
            call = spell_kernel(
                write.name, (*write.read, *write.written), keywords_of(write.sources)
            )
            call.written = write.written
            if self.tape.observer:
                self.tape.observer.afterwards(call)
            node = self.node_of(call, flags=(OUTSIDE,), place=write.place)
            self._add(call, _with_writes(node, call, [*write.read, *write.written]))

    def _node_like(self, form: Form, call: Spelled, result: Any) -> Node | None:
        """Make a node from that of an earlier call of the same form, if that is all it takes."""
        first, builder = form.node, self.tape.builder
        if not first or results_of(result) is not first.results or self._sources_in_python(call):
            return None
        args = tuple(
            [
                old if type(old) is str else builder.value(new)
                for old, new in zip(first.args, call.args)
            ]
        )
        kwargs = tuple([(key, builder.value(value)) for key, value in call.kwargs.items()])
        weights = self.members.layer(call.callee, call.target)[1] if first.module else ()
        scopes, stack = self.position.here(call.frame)
        return Node(
            builder.free_name(call.name),
            call.op,
            call.target,
            args,
            kwargs,
            first.results,
            first.module,
            weights,
            source=stack[-1].source if stack else None,
            scopes=scopes,
            parameters=first.parameters,
            effects=first.effects,
            stack=stack,
        )

    def _add_new_call(
        self,
        call: Spelled,
        form: Form | None,
        tensors: list[torch.Tensor],
        result: Any,
        seen: Observation,
        flags: tuple[str, ...],
    ) -> Any:
        results, has_written = results_of(result), bool(seen.changed or call.written)
        if not results and not has_written and not _acts_without_result(call, result):
            return result
        node = self.node_of(call, results, flags if call.written is None else (OUTSIDE, *flags))
        if call.written:
            node = _with_writes(node, call, tensors)
        elif not call.graphs:
            operands = [self.tape.builder.nodes[name] for name in node.operands]
            if effects := effects_to_store(node, operands, call.callee, seen):
                node = dataclasses.replace(node, effects=effects)
        is_in_place = has_written or call.name.endswith("_")
        if form and not is_in_place and len(node.kwargs) == len(call.kwargs):
            form.node = node
        return self._add_call(call, node, tensors, result, is_in_place=is_in_place)

    def _add_call(
        self,
        call: Spelled,
        node: Node,
        tensors: list[torch.Tensor],
        result: Any,
        *,
        is_in_place: bool,
    ) -> Any:
        tape = self.tape
        self._add(call, node)
        tape.outside.note_tensor_result()
        if not tape.memory.is_idle:
            tape.memory.after_writing(tensors, node.name)
        if call.name == "backward":
            self._last_backward = {node.name: True}
        if call.target == "set_":  # the tensor is another from now on, even if it is a weight
            tape.builder.bind(tensors[0], node.name)

        if not is_in_place and id(result) in map(id, tensors):
            result = new_view(result)
        self._bind(result, node, [] if is_in_place else tensors)
        if call.callee is torch.from_numpy:
            tape.memory.note_array(result, [])
        return result

    def _add(self, call: Spelled, node: Node) -> str:
        if self.tape.observer:
            self.tape.observer.named(call, self.tape.builder, node.name)
        return self.tape.builder.add(node)

    def _bind(self, value: Any, node: Node, unchanged: list[torch.Tensor]) -> None:
        """Items of a tuple get nodes, as in FX. A weight stays one, whatever is written to it."""
        builder = self.tape.builder
        if isinstance(value, torch.Tensor):
            if not self.members.is_weight(value):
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

    def _add_exit(
        self, call: Spelled, tensor: torch.Tensor, value: Any, flags: tuple[str, ...]
    ) -> Any:
        if flags and isinstance(value, bool):
            place = self.position.levels[-1], id(self.position.here()[1])
            self._assumed_turns[place] += 1
            if self._assumed_turns[place] % _MAX_ASSUMED_TURNS == 0:
                value = not value
        name = self._add(call, self.node_of(call, results_of_exit(value), (OUTSIDE, *flags)))
        exits = self.tape.outside.note_exit(name, value, is_test=call.callee is bool)
        if any(each is self.tape.outside.arrays for each in exits):
            self.tape.memory.note_array(tensor, exits)
        return value


def _with_writes(node: Node, call: Spelled, operands: list[torch.Tensor]) -> Node:
    """Say what a step outside torch wrote to. If it returned nothing, that is its result."""
    written = call.written or []
    writes = tuple(at for at, t in enumerate(operands) if any(t is each for each in written))
    if node.results or len(written) > 1:
        return dataclasses.replace(node, effects=Effects(writes))
    effects = Effects(writes, (Alias("", writes[0]),))
    return dataclasses.replace(node, effects=effects, results=results_of(written[0]))


def _acts_without_result(call: Spelled, result: Any) -> bool:
    """Under inference mode no write is seen, and a custom op may do anything."""
    is_op = isinstance(call.callee, torch._ops.OperatorBase | torch._ops.OpOverloadPacket)
    is_profiling = call.target.startswith("torch.ops.profiler.")
    is_known = call.name in ("setitem", "set_", "backward") or call.name.startswith("_foreach_")
    is_collective = call.target.startswith("torch.distributed.")
    return is_known or is_collective or (is_op and result is None and not is_profiling)
