"""One run that looks at every result, and a few more that only time."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import IO, Any

import torch
from torch import fx, nn
from torch.utils.flop_counter import FlopCounterMode
from tqdm import tqdm

from fxdraw.capture.call import has_lazy_weights
from fxdraw.capture.isolation.attributes import is_torch_or_python
from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.measure.interpreter import Interpreter, NodeFailed, Visit
from fxdraw.capture.measure.summaries import Range, Sample, range_of, sample_of, tensors_in
from fxdraw.capture.read.nested import fetch, find_graphs
from fxdraw.capture.read.program import Facts
from fxdraw.capture.read.tensors import describe, leaves
from fxdraw.errors import one_line
from fxdraw.graph.model import Result

_TURNS_SIGN = re.compile(r"neg|abs|sub|mul|div|pow|square")
_WARM_UPS, _TIMED_RUNS = 1, 5


class Readings:
    """Everything is by the key of a node, as `Program.key` gives it."""

    def __init__(self, name: str, progress_stream: IO[str], *, samples: bool, timed: bool) -> None:
        self.values: dict[str, dict[str, float]] = {"flops": {}, "time": {}, "bytes": {}}
        self.ranges: dict[str, Range] = {}
        self.samples: dict[str, Sample | None] = {}
        self.first_nonfinite: str | None = None
        #: The node that raised, and what it said.
        self.failure: tuple[str, str] | None = None
        #: Whether stand-ins took the place of other ranks' data, so that no value was looked at.
        self.has_made_up_values = False
        self._name, self._stream = name, progress_stream
        self._wants_samples, self._timed = samples, timed
        self._keys: dict[fx.Node, str] = {}
        self._results: dict[fx.Node, tuple[Result, ...]] = {}
        self._weights: set[fx.Node] = set()
        self._learned: set[fx.Node] = set()
        self._devices: set[torch.device] = set()
        #: The nodes that cannot run without the guard, which would add to the others' time.
        self._guarded: set[fx.Node] = set()

    def take(
        self, module: fx.GraphModule, inputs: Sequence[Any], facts: Facts, sandbox: Sandbox
    ) -> None:
        """Run `module`, and give `facts` the results. Each run gets a fresh copy of it.

        Only lazy layers change, so a module that has some must be a copy from `sandbox`.
        """
        if has_lazy_weights(module):
            with contextlib.suppress(NodeFailed), torch.no_grad():
                Interpreter(module, lambda visit: visit.run()).run(*sandbox.copy_inputs(inputs))
        self.has_made_up_values = sandbox.has_made_up_values
        for graph, owner in find_graphs(module, self._name).modules.items():
            prefix = "" if owner is module else f"{graph}/"
            self._keys |= {node: prefix + node.name for node in owner.graph.nodes}
        self._weights = {
            n for n in self._keys if n.op == "get_attr" or self._keys[n] in facts.lifted
        }
        total = len(module.graph.nodes) * (1 + (_WARM_UPS + _TIMED_RUNS) * self._timed)
        options: Any = {"file": self._stream, "delay": 2, "leave": False, "unit": "node"}
        options["mininterval"] = 0.2 if self._stream.isatty() else 5  # a log keeps every update
        with tqdm(total=total, disable=False, **options) as self._progress, torch.no_grad():
            try:
                written = self._inspect_all(module, inputs)
                if self._timed and all(device.type != "meta" for device in self._devices):
                    self._time(module, inputs, written)
            except NodeFailed as failed:
                self.failure = self._keys[failed.node], one_line(failed.error)
                # What an earlier run left in the graph is not true of this one.
                self._results = dict.fromkeys(self._keys, ()) | self._results
        facts.results = self._results
        self._keys, self._results = {}, {}
        self._weights, self._learned, self._guarded = set(), set(), set()

    def _inspect_all(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Set[int]:
        """The run that looks at every result. Returns the large storages that it wrote to."""
        with isolated() as sandbox:
            inputs = sandbox.copy_inputs(inputs)
            interpreter = Interpreter(
                sandbox.copy(module), functools.partial(self._inspect, sandbox.guard)
            )
            torch.backends.mha.set_fastpath_enabled(False)  # one fused op, without a FLOP formula
            with FlopCounterMode(display=False) as self._counter:
                interpreter.run(*inputs)
            return sandbox.storages.written

    def _inspect(self, guard: OpGuard, visit: Visit) -> Any:
        node, entered = visit.node, visit.enters_a_graph
        key, before = self._keys[node], self._counter.get_total_flops()
        interventions = guard.simulated_collectives + guard.writes_to_undo
        value = visit.run()
        intervened = guard.simulated_collectives + guard.writes_to_undo > interventions
        if not entered and (intervened or _runs_users_code(node)):
            self._guarded.add(node)
        self.has_made_up_values |= guard.simulated_collectives > 0
        self._progress.update("/" not in key)
        self._results[node], tensors = describe(value), tensors_in(value)
        self._devices.update(tensor.device for tensor in tensors)
        if isinstance(value, nn.Parameter):
            self._learned.add(node)
        if node.op.startswith("call_") and not entered:
            if flops := self._counter.get_total_flops() - before:
                self._add("flops", key, flops)
            if tensors and (node.target is not operator.getitem or not self._unpacks(node)):
                self._add("bytes", key, sum(t.numel() * t.element_size() for t in tensors))
        if self.has_made_up_values:
            return value
        if node.op != "output" and (found := range_of(value)):
            self.ranges[key] = found
            if self.first_nonfinite is None and not entered and self._is_fault(node, found):
                self.first_nonfinite = key
        if self._wants_samples and node not in self._weights:
            self.samples[key] = sample_of(value)
        return value

    def _unpacks(self, node: fx.Node) -> bool:
        return any(r.path for source in node.all_input_nodes for r in self._results[source])

    def _is_fault(self, node: fx.Node, found: Range) -> bool:
        """A bad weight is the fault of the first node that uses it, as it is within a layer."""
        if not node.op.startswith("call_") or not (found.has_nan or found.has_infinity):
            return False
        name = str(getattr(node.target, "__name__", node.target))
        if "empty" in name:
            return False  # whatever lay in memory
        given = {n: r for n in node.all_input_nodes if (r := self.ranges.get(self._keys[n]))}
        constants = [v for _, v in leaves((node.args, node.kwargs)) if isinstance(v, float)]
        if found.has_nan:
            passed_on = any(r.has_nan for n, r in given.items() if n not in self._weights)
            return not passed_on and not any(map(math.isnan, constants))
        masks = [r for n, r in given.items() if n not in self._learned]
        if any(abs(constant) > 1e38 for constant in constants) or any(
            r.high == math.inf for r in masks
        ):
            return False
        if found.high == math.inf:  # a mask gives that only if the op can turn its sign
            return not (_TURNS_SIGN.search(name) and any(r.low == -math.inf for r in masks))
        return not any(r.is_extreme for r in masks)

    def _add(self, kind: str, key: str, amount: float) -> None:
        self.values[kind][key] = self.values[kind].get(key, 0) + amount

    def _time(self, module: fx.GraphModule, inputs: Sequence[Any], written: Set[int]) -> None:
        rounds: list[dict[str, float]] = []
        accelerators = [device for device in self._devices if device.type != "cpu"]

        def now() -> float:
            for device in accelerators:
                torch.get_device_module(device).synchronize(*[device] * (device.type != "mps"))
            return time.perf_counter()

        def clock(guard: OpGuard, visit: Visit) -> Any:
            node = visit.node
            with guard if node in self._guarded else contextlib.nullcontext():
                start = now()
                value = visit.run()
            if node.op.startswith("call_") and not visit.enters_a_graph:
                rounds[-1][self._keys[node]] += now() - start
            self._progress.update("/" not in self._keys[node])
            return value

        for _ in range(_WARM_UPS + _TIMED_RUNS):
            rounds.append(defaultdict(float))
            with isolated(will_write=written, guarded=False) as sandbox:
                fresh = sandbox.copy_inputs(inputs)
                Interpreter(sandbox.copy(module), functools.partial(clock, sandbox.guard)).run(
                    *fresh
                )
        timed = rounds[_WARM_UPS:]
        self.values["time"] = {key: statistics.median(r[key] for r in timed) for key in [*timed[0]]}


def _runs_users_code(node: fx.Node) -> bool:
    """torch's own code does the same in every run. The user's may write where it did not before."""
    if node.op == "call_function":
        home = getattr(node.target, "__module__", None)
        return not is_torch_or_python(home)
    if node.op != "call_module":
        return False
    return any(
        not is_torch_or_python(type(module).__module__)
        or module._forward_hooks
        or module._forward_pre_hooks
        for module in fetch(node.graph.owning_module, str(node.target)).modules()
    )
