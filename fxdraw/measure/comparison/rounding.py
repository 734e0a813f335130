"""Measures how far rounding may move each result of the reference.

No fixed tolerance fits: some models damp an error and others blow it up, layer by layer. So the
reference runs with a rounding error's worth of noise on every result, and shows what becomes of it.
"""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Iterable
from typing import Any

import torch

from fxdraw.analysis.comparison.traces import Summary, Trace
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.measure.comparison.outputs import output_tensors
from fxdraw.measure.comparison.side import VisitResults
from fxdraw.measure.comparison.summaries import summary_of
from fxdraw.measure.comparison.tracing import TracedSide
from fxdraw.measure.tensor_statistics import PIECE, mask_level
from fxdraw.measure.visits import StartAgain, VisitFailed

_RUNS = 2
#: One run's noise is this many times another's only if it has flipped a choice, as of an expert.
_FLIPPED = 1000
#: By dtype: the noise on each result, and the multiple of its effect that still counts as rounding.
#: Kernels for the narrow dtypes sum in float32, so their errors vary less.
_NOISE = {
    "bfloat16": (2.0**-8, 4),
    "float16": (2.0**-11, 4),
    "float32": (2.0**-22, 10),
    "float64": (2.0**-51, 10),
}
_PARTS_OF_COMPLEX = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def set_allowances(reference: TracedSide, model: Trace) -> dict[str, float]:
    """Set the allowance of each of the reference's activations. Return those of its outputs."""
    amplitude, factor = _NOISE[_narrowest_dtype(model, reference.trace)]
    outputs = _summaries_of_outputs(reference.outputs)
    runs = [_NoisyRun(reference, amplitude, seed) for seed in range(_RUNS)]

    def allowance(exact: Summary | None, noisy: Iterable[Summary | None], is_float: bool) -> float:
        if exact is None:
            return 0.0
        floor = amplitude * exact.norm * is_float
        distances = [max(math.dist(exact.sketch, each.sketch), floor) for each in noisy if each]
        least, greatest = min(distances, default=floor), max(distances, default=floor)
        return factor * (least if greatest > _FLIPPED * least else greatest)

    for at, each in enumerate(reference.trace):
        noisy = (run.summaries.get(at) for run in runs)
        each.allowance = allowance(each.summary, noisy, each.is_float)
    return {
        label: allowance(exact, (run.outputs.get(label) for run in runs), _is_float(tensor))
        for (label, exact), tensor in zip(outputs.items(), reference.outputs.values())
    }


def _summaries_of_outputs(outputs: dict[str, torch.Tensor]) -> dict[str, Summary | None]:
    with unobserved():
        return {label: summary_of(each, is_output=True) for label, each in outputs.items()}


def _is_float(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _narrowest_dtype(*traces: Trace) -> str:
    """Return the dtype whose rounding counts. TF32 has the digits of float16."""
    results = (each for trace in traces for each in trace if each.depends_on_input)
    dtypes = {_PARTS_OF_COMPLEX.get(each.dtype, each.dtype) for each in results}
    if "float32" in dtypes and any(map(_may_use_tf32, traces)):
        dtypes.add("float16")
    return next((dtype for dtype in _NOISE if dtype in dtypes), "float32")


def _may_use_tf32(trace: Trace) -> bool:
    nodes = [node for graph in trace.program.graphs for node in graph.nodes]
    devices = {getattr(each.value, "device", None) or "" for n in nodes for each in n.results}
    if not any(device.startswith("cuda") for device in devices):
        return False
    names = (node.layer.class_name if node.layer else node.target for node in nodes)
    has_convolutions = any("conv" in name.lower() for name in names)
    with contextlib.suppress(RuntimeError):  # torch refuses to report contradictory flags
        backends = torch.backends
        return bool(
            backends.cuda.matmul.allow_tf32 or (has_convolutions and backends.cudnn.allow_tf32)
        )
    return True


class _NoisyRun:
    """One run with noise.

    Attributes:
        summaries: By the position in the trace. What the run did not reach has none.
    """

    def __init__(self, reference: TracedSide, amplitude: float, seed: int) -> None:
        self.summaries: dict[int, Summary | None] = {}
        self.outputs: dict[str, Summary | None] = {}
        self._reference, self._random = reference, random.Random(seed)
        # Each piece of a tensor takes another stretch of these, which is quicker than drawing anew.
        self._noise = torch.empty(2 * PIECE, dtype=torch.float32, device="cpu")
        self._noise.normal_(0, amplitude, generator=torch.Generator().manual_seed(seed))
        with contextlib.suppress(VisitFailed, StartAgain):  # noise may trip a check of the model's
            reference.side.stream(self._take, self._take_outputs)

    def _take(self, step: VisitResults) -> None:
        for address, tensor in step.tensors.items():
            at = self._reference.positions.get(address)
            if at is None or (known := self._reference.trace[at]).summary is None:
                continue
            if known.origin in ("computed", "input") and type(tensor) is torch.Tensor:
                with contextlib.suppress(RuntimeError):  # it is expanded, or sparse
                    self._add_noise(step, tensor)
            with unobserved():
                self.summaries[at] = summary_of(tensor)

    def _add_noise(self, step: VisitResults, tensor: torch.Tensor) -> None:
        with unobserved():
            if not _is_float(tensor) or tensor.itemsize == 1:
                return
            wide = torch.promote_types(tensor.dtype, torch.float32)
            values = tensor.to(wide, memory_format=torch.contiguous_format, copy=True)
            parts = values.view(-1).split(PIECE)
            # Whole numbers are exact in any run.
            if not tensor.is_complex() and all(each.equal(each.round()) for each in parts):
                return
            noise = self._noise.to(tensor.device)
            for part in parts:
                start = self._random.randrange(PIECE)
                part.addcmul_(part, noise[start : start + len(part)])
            if mask_level(tensor) > -math.inf:  # a mask must stay what it is
                values = values.where(tensor.abs() < torch.finfo(tensor.dtype).max / 4, tensor)
        step.overwrite(tensor, values)

    def _take_outputs(self, outputs: dict[str, Any], _: object) -> None:
        self.outputs = _summaries_of_outputs(output_tensors(outputs))
