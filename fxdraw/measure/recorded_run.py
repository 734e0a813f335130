"""Running the model itself, with a visit for each call that a recording makes a node of."""

from __future__ import annotations

import collections
import contextlib
import threading
import types
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import torch

from fxdraw.analysis.memory import Timeline
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.call import Call, labelled_leaves
from fxdraw.capture.failures import ModelFailed
from fxdraw.capture.isolation.free_variables import names_in
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.run.builder import GraphBuilder
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.calls import TorchCall
from fxdraw.capture.run.higher_order import STEPPED_INTO
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.run.run_model import RunOptions, run_once, second_try
from fxdraw.capture.run.tape import Observer
from fxdraw.capture.torch_private import HigherOrderOperator, StopRecomputation
from fxdraw.graph.model import Program, Stack
from fxdraw.measure.allocations import AllocationProbe
from fxdraw.measure.inspection import Inspection
from fxdraw.measure.visits import StartAgain, Visit, VisitFailed, Visitor

#: The key of the visit in which the model's own Python code raised.
_RAISED = "raised"


class RecordedRun:
    """A model that can be run again and again, each time from a fresh copy.

    A call is visited before it has a node. So its key is a number, which stands for what it calls,
    where, and for which time. Other runs give the same call the same key, whatever they skip.

    Attributes:
        program: What the last `run` recorded, up to the node at which the model fails.
    """

    visits_weights = False
    program: Program

    def __init__(self, call: Call, name: str) -> None:
        self._call, self._name = call, name
        #: A step is first run with gradients on, which saves a run that would only find that out.
        self._is_taken_for_a_step = not call.backward and _names_backward(call.model)
        self._options = RunOptions(has_gradients=True) if self._is_taken_for_a_step else None
        self._keys: dict[Hashable, str] = {}
        self._nodes: dict[str, str] = {}

    @property
    def is_training(self) -> bool:
        return self._call.backward or bool(self._options and self._options.has_gradients)

    def run(self, visitor: Visitor) -> None:
        observer = _MeasuringObserver(self._keys, visitor)
        try:
            self.program = self._run(observer)
        except ModelFailed as failed:
            self._check_guess(observer)
            if self._options is None and (options := second_try(failed)):
                self._options = options
                raise StartAgain from None
            self.program, key = failed.program, observer.key_of(failed)
            self._nodes = observer.nodes(self.program) | {key: failed.node}
            raise VisitFailed(key, failed.error) from None
        self._check_guess(observer)
        self._nodes = observer.nodes(self.program)

    def _check_guess(self, observer: _MeasuringObserver) -> None:
        if self._is_taken_for_a_step and not observer.has_seen_a_phase:
            self._is_taken_for_a_step, self._options = False, None
            raise StartAgain from None

    def run_for_timing(self, visitor: Visitor) -> None:
        observer = _MeasuringObserver(self._keys, visitor)
        try:
            self._run(observer)
        except ModelFailed as failed:
            raise VisitFailed(observer.latest, failed.error) from None

    def read_program(self) -> Program:
        return self.program

    def node_of(self, key: str) -> str:
        """Return the key of a visit's node in the last run, or "" if it has none."""
        return self._nodes.get(key, "")

    def is_input(self, key: str) -> bool:
        return True  # its weights have no visits

    def outputs_in(self, visit: Visit) -> dict[str, Any] | None:
        """Return what the model gave at an output's visit, by label."""
        (gradients,) = visit.args
        return labelled_leaves(visit.run()) | dict(gradients)

    def in_terms_of_nodes(self, found: Measurements) -> Measurements:
        """Put measurements under the keys of the program's nodes."""
        last = {found.failure[0]: self.program.graphs[0].nodes[-1].name} if found.failure else {}
        return replace(found.rekeyed(last | self._nodes), is_memory_of_model=True)

    def _run(self, observer: _MeasuringObserver) -> Program:
        with torch.no_grad():
            return run_once(self._call, self._name, self._options, observer=observer)


def _names_backward(model: Any) -> bool:
    code = getattr(getattr(model, "forward", model), "__code__", None)
    return isinstance(code, types.CodeType) and "backward" in names_in(code)


def memory_of_model(call: Call, name: str) -> Timeline | None:
    """Return the timeline of the model's own run. None if that fails, or cannot be followed."""
    found = Measurements()
    with contextlib.suppress(Exception):
        RecordedRun(call, name).run(Inspection([AllocationProbe(found)], found))
        return None if found.unmeasured else found.memory
    return None


class _MeasuringObserver(Observer):
    """Turns the calls of one run into visits. `keys` is shared by all runs, and grows."""

    def __init__(self, keys: dict[Hashable, str], visitor: Visitor) -> None:
        self._keys, self._visitor = keys, visitor
        self._times: collections.Counter[Hashable] = collections.Counter()
        self._named: dict[str, tuple[GraphBuilder | None, str]] = {}
        self._raised: tuple[str, BaseException | None] = "", None
        self._one_at_a_time = threading.RLock()  # a probe follows one visit, in any thread
        self._lines: dict[int, tuple[int, ...]] = {}
        self.latest, self.has_seen_a_phase = "", False

    def begin(
        self,
        sandbox: Sandbox,
        call_stack: CallStack,
        paths: ModelPaths,
        inputs: dict[str, torch.Tensor],
    ) -> None:
        self._sandbox, self._call_stack, self._paths = sandbox, call_stack, paths
        self._visit_weights()
        for name, tensor in inputs.items():
            self._visit_end("source", name, tensor)

    def around(self, call: TorchCall, run: Callable[[], Any]) -> Any:
        key = self._new_key(call)
        if call.written is not None:
            returned = []

            def run_kernel() -> Any:
                returned.append(run())
                return returned[0], call.written

            self._visit(Visit(key, "kernel", run_kernel, call.name, call.args, call.kwargs))
            return returned[0]
        kind: Any = "layer" if call.op == "call_module" else "function"
        if isinstance(call.callee, HigherOrderOperator) and call.callee.name() in STEPPED_INTO:
            kind = "graph"
        return self._visit(
            Visit(key, kind, run, call.callee, call.args, call.kwargs, call.is_one_op)
        )

    def within(self, phase: object, run: Callable[[], Any]) -> Any:
        self.has_seen_a_phase = True
        return self._visitor(Visit("phase", "phase", run, phase), self._sandbox)

    def afterwards(self, call: TorchCall) -> None:
        written = call.written or []
        read = call.args[: -len(written)]
        self._visit(Visit(self._new_key(call), "finished kernel", lambda: written, call.name, read))

    def named(self, call: TorchCall, graph: GraphBuilder, name: str) -> None:
        self._named[call.key] = graph, name

    def end(self, result: Any, gradients: dict[str, torch.Tensor], name: str) -> None:
        self._visit_end("output", name, result, gradients)
        self._visit_weights()

    def nodes(self, program: Program) -> dict[str, str]:
        """Map the key of each visit to that of its node, if the program has one."""
        known = {(graph.name, node.name) for graph in program.graphs for node in graph.nodes}
        found = {}
        for key, (builder, name) in self._named.items():
            graph = (builder.repeats or builder).name if builder else program.graphs[0].name
            if (graph, name) in known:
                found[key] = program.key(graph, name)
        return found

    def key_of(self, failed: ModelFailed) -> str:
        return self._raised[0] if self._raised[1] is failed.error else _RAISED

    def _new_key(self, call: TorchCall) -> str:
        scopes, stack = call.place = self._call_stack.here(call.frame)
        place = call.target, *((s.path, s.call) for s in scopes[-1:]), self._lines_of(stack)
        with self._one_at_a_time:
            self._times[place] += 1
            call.key = self._keys.setdefault((place, self._times[place]), str(len(self._keys)))
        return call.key

    def _lines_of(self, stack: Stack) -> tuple[int, ...]:
        if id(stack) not in self._lines:  # the call stack keeps each one for the whole run
            self._lines[id(stack)] = tuple([site.source.line for site in stack])
        return self._lines[id(stack)]

    def _visit(self, visit: Visit) -> Any:
        with self._one_at_a_time:
            self.latest = visit.key
            try:
                return self._visitor(visit, self._sandbox)
            except StopRecomputation:  # its traceback would keep activations alive
                raise
            except Exception as error:
                self._raised = visit.key, error
                raise

    def _visit_weights(self) -> None:
        self._visit(Visit("weights", "weights", lambda: None, args=tuple(self._paths.weights())))

    def _visit_end(self, kind: Any, name: str, value: Any, *args: Any) -> None:
        self._named[f"{kind} {name}"] = None, name
        self._visit(Visit(f"{kind} {name}", kind, lambda: value, args=args))
