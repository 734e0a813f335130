"""Making each call of a running model, and handing what it did to the tape."""

from __future__ import annotations

import collections
import functools
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.read.effects import Watch
from fxdraw.capture.run.builder import GraphBuilder
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.calls import TorchCall
from fxdraw.capture.run.meta_device import MetaDevice
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.run.repeated_calls import CallPattern, RepeatedCalls
from fxdraw.capture.run.shared_memory import SharedMemory, UnseenWrite, checksum_of
from fxdraw.capture.run.tape import Observer, Tape
from fxdraw.capture.torch_private import DisableTorchFunction, StopRecomputation
from fxdraw.graph.model import ASSUMED, Graph, Node

#: After this many equal answers to one assumed condition, its loop is made to end.
_MAX_ASSUMED_TURNS = 300
#: Several threads may fail at once, and any of their errors may end the run.
_MAX_FAILURES = 32
#: A kernel may be handed a tensor before these are called on it, and run only after.
_TAKE_NO_VALUES = "view getitem reshape contiguous flatten empty_like zeros_like".split()


@dataclass
class Failure:
    error: Exception
    #: The node of the call that raised, which is in no graph yet.
    node: Node


class _Activity(threading.local):
    is_busy = True


class Recorder:
    """Records onto `tape`, which is a nested graph's while that graph runs.

    Attributes:
        thread: Its `is_busy` is true within a recorded call, and in a thread that is not the
            model's. No call is recorded then.
        lock: Held while a graph is changed, since the model may have several threads.
        is_over: The model has returned, though some of its threads may go on.
        failures: The last calls that raised. The model may have caught their errors.
        finished: The nested graphs.
        graph_counts: How many nested graphs have had each name, for numbering them.
    """

    def __init__(
        self,
        name: str,
        paths: ModelPaths,
        call_stack: CallStack,
        meta: MetaDevice,
        observer: Observer | None,
        note_result: Callable[[Any], None],
        *,
        must_run_ops: bool,
    ) -> None:
        self.name, self.paths, self.call_stack, self.meta = name, paths, call_stack, meta
        self.tape = Tape(GraphBuilder(name, paths, call_stack), paths, call_stack, observer)
        self.thread, self.lock, self.is_over = _Activity(), threading.RLock(), False
        self.failures: collections.deque[Failure] = collections.deque(maxlen=_MAX_FAILURES)
        self.finished: list[Graph] = []
        self.graph_counts: collections.Counter[str] = collections.Counter()
        self.repeated = RepeatedCalls(meta, must_run_ops=must_run_ops)
        self._note_result = note_result
        self._assumed_turns: collections.Counter[tuple[object, int]] = collections.Counter()

    @property
    def is_recording(self) -> bool:
        return not (self.thread.is_busy or self.is_over)

    def record(self, call: TorchCall, run: Callable[[], Any], *, is_exit: bool = False) -> Any:
        """Run a call, and give it a node if it makes or changes a tensor.

        Args:
            is_exit: The call gives Python a tensor's values, and gets a node for that.
        """
        self.thread.is_busy = True
        try:
            tensors = tensors_in(*call.args, *call.kwargs.values())
            assumptions = self.meta.assumptions
            # Without this, each look at a tensor would go through the modes.
            with self.lock, DisableTorchFunction():
                pattern, watch = self._before_call(call, tensors, is_exit)
            result = self._run_noting_failure(call, pattern, tensors, run)
            flags = (ASSUMED,) if self.meta.assumptions > assumptions else ()
            with self.lock, DisableTorchFunction():
                self._note_result(result)
                tape = self.tape
                if is_exit and tensors:
                    if flags and isinstance(result, bool):
                        result = self._ending_assumed_loops(result)
                    tape.add_exit(call, tensors[0], result, flags)
                    return result
                first = pattern.node if pattern and not watch and not flags else None
                if first and tape.repeats(first, call, result):
                    return tape.add_repeat(first, call, tensors, result)
                seen = (watch or Watch(tensors)).result(result)
                return tape.add_new_call(call, pattern, tensors, result, seen, flags)
        finally:
            self.thread.is_busy = False

    def _before_call(
        self, call: TorchCall, tensors: list[torch.Tensor], is_exit: bool
    ) -> tuple[CallPattern | None, Watch | None]:
        """Return the call's pattern, and a watch on its operands unless it is a harmless repeat."""
        self.tape.tag_histories(tensors)
        memory = self.tape.memory
        if not memory.is_idle:
            reads_values = call.name not in _TAKE_NO_VALUES
            self.tape.add_writes(memory.before_reading(tensors, reads_values=reads_values))
        # A layer is read before the call changes it, as it does an observer's range.
        is_layer = call.op == "call_module"
        layer = self.paths.layer_key(call.callee, call.target) if is_layer else None
        pattern = None if is_exit else self.repeated.pattern_of(call, tensors, layer)
        is_repeat = pattern and pattern.node and pattern.behaviour.is_harmless
        return pattern, None if is_repeat else Watch(tensors)

    def _run_noting_failure(
        self,
        call: TorchCall,
        pattern: CallPattern | None,
        tensors: list[torch.Tensor],
        run: Callable[[], Any],
    ) -> Any:
        if self.tape.observer:
            run = functools.partial(self.tape.observer.around, call, run)
        try:
            return self.repeated.run(call, pattern, tensors, run) if pattern else run()
        except StopRecomputation:
            with self.lock, DisableTorchFunction():
                self.tape.add_unfinished(call)
            raise
        except Exception as error:
            with self.lock:
                self.failures.append(Failure(error, self.tape.node_of(call)))
            raise

    def failure_behind(self, error: Exception) -> Failure:
        """Find the call that raised. If none did, blame the running module, with its inputs."""
        with self.lock, patched(self.thread, "is_busy", True):
            for failure in reversed(self.failures):
                if _caused(failure.error, error):
                    return failure
            inputs = tuple(tensors_in(self.call_stack.levels[-1].inputs))
            node = self.tape.node_of(TorchCall("call_function", "raise", "raise", None, inputs))
            self.failures.append(Failure(error, node))
            return self.failures[-1]

    def within(self, phase: object, run: Callable[[], Any]) -> Any:
        """Run a backward pass or an optimizer's step, and tell the observer."""
        return self.tape.observer.within(phase, run) if self.tape.observer else run()

    def record_kernel(self, call: TorchCall, run: Callable[[], Any]) -> Any:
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
        """Add a node for each write that `find` yields."""
        was_busy, self.thread.is_busy = self.thread.is_busy, True
        try:
            with self.lock, DisableTorchFunction():
                self.tape.add_writes(find(self.tape.memory))
        finally:
            self.thread.is_busy = was_busy

    def add_output(self, returned: Any, labels: tuple[str, ...] = ()) -> str:
        tensors, builder = tensors_in(returned), self.tape.builder
        self.add_unseen_writes(lambda memory: memory.before_reading(tensors, reads_values=True))
        args = (builder.value(returned),)
        name = builder.free_name("output")
        return builder.add(Node(name, "output", "output", args, labels=labels))

    def _ending_assumed_loops(self, answer: bool) -> bool:
        """Return an assumed condition's answer, or its opposite once a loop has turned enough."""
        place = self.call_stack.levels[-1], id(self.call_stack.here()[1])
        self._assumed_turns[place] += 1
        return not answer if self._assumed_turns[place] % _MAX_ASSUMED_TURNS == 0 else answer


def _caused(cause: Exception, error: BaseException) -> bool:
    """Return whether `cause` led to `error`. TorchScript replaces an op's error by its own."""
    return cause in (error, error.__cause__) or "TorchScript interpreter" in str(error)
