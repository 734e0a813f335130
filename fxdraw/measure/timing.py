"""Timing each node, in runs without probes."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.graph.model import Program, Tensor
from fxdraw.measure.visits import Visit, Visitor

_WARM_UPS, _TIMED_RUNS = 1, 5
RUN_COUNT = _WARM_UPS + _TIMED_RUNS


def devices_of(program: Program) -> set[torch.device]:
    values = (r.value for graph in program.graphs for node in graph.nodes for r in node.results)
    names = {value.device for value in values if isinstance(value, Tensor)}
    return {torch.device(name) for name in names if name}


def median_times(run: Callable[[Visitor], None], devices: set[torch.device]) -> dict[str, float]:
    """Return each node's median time in seconds. `run` makes one run with a visitor."""
    rounds: list[dict[str, float]] = []
    accelerators = [device for device in devices if device.type != "cpu"]

    def now() -> float:
        for device in accelerators:
            arguments = () if device.type == "mps" else (device,)
            torch.get_device_module(device).synchronize(*arguments)
        return time.perf_counter()

    def clock(visit: Visit, sandbox: Sandbox) -> Any:
        if visit.kind not in ("function", "layer", "kernel", "unpacking"):
            return visit.run()
        start = now()
        value = visit.run()
        rounds[-1][visit.key] += now() - start
        return value

    for _ in range(RUN_COUNT):
        rounds.append(defaultdict(float))
        run(clock)
    timed = rounds[_WARM_UPS:]
    return {key: statistics.median(each[key] for each in timed) for key in list(timed[0])}
