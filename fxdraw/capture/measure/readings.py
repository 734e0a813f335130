"""One run that looks at every result, and a few more that only time."""

from __future__ import annotations

import contextlib
import math
import operator
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import IO, Any

import torch
from torch import fx, nn
from torch.utils.flop_counter import FlopCounterMode
from tqdm import tqdm

from fxdraw.capture.measure.stepping import NodeFailed, Stepper
from fxdraw.capture.measure.summaries import Range, Sample, range_of, sample_of, tensors_in
from fxdraw.capture.nested import find_graphs
from fxdraw.capture.program import Facts
from fxdraw.capture.tensors import describe, leaves, replace_tensors
from fxdraw.capture.twin import Twins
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
        self._name, self._stream = name, progress_stream
        self._wants_samples, self._timed = samples, timed
        self._keys: dict[fx.Node, str] = {}
        self._results: dict[fx.Node, tuple[Result, ...]] = {}
        self._weights: set[fx.Node] = set()
        self._learned: set[fx.Node] = set()
        self._devices: set[torch.device] = set()

    def take(self, module: fx.GraphModule, inputs: Sequence[Any], facts: Facts) -> None:
        """Run `module`, which must be a twin, and give `facts` the results that it saw."""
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
                with _slow_attention(), FlopCounterMode(display=False) as self._counter:
                    _run(module, inputs, self._inspect)
                if self._timed and all(device.type != "meta" for device in self._devices):
                    self._time(module, inputs)
            except NodeFailed as failed:
                self.failure = self._keys[failed.node], one_line(failed.error)
                # What an earlier run left in the graph is not true of this one.
                self._results = dict.fromkeys(self._keys, ()) | self._results
        facts.results = self._results
        self._keys, self._results, self._weights, self._learned = {}, {}, set(), set()

    def _inspect(self, node: fx.Node, run: Callable[[], Any], entered: bool) -> Any:
        key, before = self._keys[node], self._counter.get_total_flops()
        value = run()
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

    def _time(self, module: fx.GraphModule, inputs: Sequence[Any]) -> None:
        rounds: list[dict[str, float]] = []
        accelerators = [device for device in self._devices if device.type != "cpu"]

        def now() -> float:
            for device in accelerators:
                torch.get_device_module(device).synchronize(*[device] * (device.type != "mps"))
            return time.perf_counter()

        def clock(node: fx.Node, run: Callable[[], Any], entered: bool) -> Any:
            start = now()
            value = run()
            if node.op.startswith("call_") and not entered:
                rounds[-1][self._keys[node]] += now() - start
            self._progress.update("/" not in self._keys[node])
            return value

        for _ in range(_WARM_UPS + _TIMED_RUNS):
            rounds.append(defaultdict(float))
            _run(module, inputs, clock)
        timed = rounds[_WARM_UPS:]
        self.values["time"] = {key: statistics.median(r[key] for r in timed) for key in [*timed[0]]}


def _run(module: fx.GraphModule, inputs: Sequence[Any], probe: Any) -> None:
    with Twins() as twins:  # so that no run sees what an in-place op did in the one before
        Stepper(module, probe).run(*replace_tensors(tuple(inputs), twins.tensor))


@contextlib.contextmanager
def _slow_attention() -> Any:
    """The fast path of torch's attention layers is one fused op, whose FLOPs nobody counts."""
    was = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was)
