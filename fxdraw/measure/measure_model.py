"""Taking all the measurements of a model, in the runs that they need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fxdraw.analysis import memory
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.call import weights_of
from fxdraw.capture.entry_point import with_model_details
from fxdraw.capture.failures import ModelFailed
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.progress import Progress
from fxdraw.capture.run.run_model import runs_unwatched
from fxdraw.errors import CaptureError, InputError, one_line
from fxdraw.graph.model import Program
from fxdraw.measure import timing
from fxdraw.measure.allocations import bytes_of
from fxdraw.measure.comparison.compare import Comparison
from fxdraw.measure.comparison.differences import Tolerance
from fxdraw.measure.comparison.side import Side
from fxdraw.measure.comparison.tracing import NO_ITERATORS
from fxdraw.measure.graph_run import GraphRun
from fxdraw.measure.inspection import inspect
from fxdraw.measure.recorded_run import RecordedRun, memory_of_model
from fxdraw.measure.request import ProfileRequest, with_graph
from fxdraw.measure.visits import Visit, VisitFailed, Visitor


class _GraphIsWrong(Exception):
    """The graph fails where the model does not, so it cannot stand for the model."""


@dataclass(frozen=True)
class Reference:
    request: ProfileRequest
    tolerance: Tolerance


def measure(request: ProfileRequest, reference: Reference | None) -> tuple[Program, Measurements]:
    """Measure the model's own run, unless a graph is given or a tracer is named."""
    if reference:
        own, other = request.dtype, reference.request.dtype
        request = _with_inputs_that_fit(request, other)
        reference = replace(reference, request=_with_inputs_that_fit(reference.request, own))
    needs_a_tracer = request.capture not in ("auto", "run")
    with Progress() as progress:
        if needs_a_tracer or request.runs_as_given:
            try:
                program, found = _measure_graph(request, reference, progress)
                found.weight_bytes = bytes_of(weights_of(request.call.model))
                return program, _with_memory_of_model(request, found)
            except (CaptureError, _GraphIsWrong) as error:
                # Where the model itself fails, its recorded run shows where.
                if needs_a_tracer and not isinstance(error.__cause__, ModelFailed):
                    raise CaptureError(str(error)) from None
        run = RecordedRun(request.call, request.name)
        found = run.in_terms_of_nodes(_take_measurements(run, progress))
        program = with_model_details(run.program, request.call.model)
        if reference:
            _compare(Side(request, run), reference, found)
        return program, found


def _with_inputs_that_fit(request: ProfileRequest, dtype: Any) -> ProfileRequest:
    """Cast inputs of the other side's `dtype`, if the model cannot take them as they are."""
    cast = request.with_inputs_cast_from(dtype)
    return request if cast is request or runs_unwatched(request.call) else cast


def _measure_graph(
    request: ProfileRequest, reference: Reference | None, progress: Progress
) -> tuple[Program, Measurements]:
    measured: list[Measurements] = []
    # Not raised at once, or they would be taken for errors of the tracer.
    errors_of_reference: list[InputError] = []

    def take(run: GraphRun) -> None:
        found = _take_measurements(run, progress, run.has_made_up_values)
        # Tracing a backward pass has already run it.
        if found.failure and (request.backward or runs_unwatched(request.call)):
            raise _GraphIsWrong(
                f"The model runs, but its graph fails at {': '.join(found.failure)}"
            )
        measured.append(found)
        try:
            if reference:
                _compare(Side(request, run), reference, found)
        except InputError as error:
            errors_of_reference.append(error)
        run.keep_results(has_failed=found.failure is not None)

    program = with_graph(request, take)
    if errors_of_reference:
        raise errors_of_reference[-1]
    return program, measured[-1]


def _with_memory_of_model(request: ProfileRequest, found: Measurements) -> Measurements:
    is_traced = not (request.runs_as_given or request.backward or found.failure)
    if is_traced and (own := memory_of_model(request.call, request.name)):
        found.memory, found.is_memory_of_model = memory.in_terms_of(found.memory, own), True
    return found


def _compare(model: Side, reference: Reference, found: Measurements) -> None:
    request = reference.request
    if found.is_on_meta or request.call.is_on_meta:
        raise InputError(
            "A comparison needs values, and the meta device has none. Load both models' weights, "
            "or compare their structure with fxdraw.diff."
        )
    if found.has_an_iterator:
        raise InputError(NO_ITERATORS)

    def compare_with(run: GraphRun | RecordedRun) -> None:
        comparison = Comparison(model, Side(request, run), reference.tolerance)
        found.divergence = comparison.divergence()
        found.unmeasured = comparison.unmeasured | found.unmeasured

    if found.has_made_up_values:
        return
    if request.runs_as_given:
        with_graph(request, compare_with)
    else:
        compare_with(RecordedRun(request.call, request.name))


def _take_measurements(
    run: GraphRun | RecordedRun, progress: Progress, has_made_up_values: bool = False
) -> Measurements:
    found = inspect(_counted(run.run, progress), run, has_made_up_values)
    devices = timing.devices_of(run.read_program())
    found.is_on_meta = any(device.type == "meta" for device in devices)
    if not (found.failure or found.is_on_meta or found.has_an_iterator):
        progress.total = progress.count * (1 + timing.RUN_COUNT)
        try:
            found.time = timing.median_times(_counted(run.run_for_timing, progress), devices)
        except VisitFailed as failed:
            found.unmeasured[failed.key] = f"it fails when timed: {one_line(failed.error, 100)}"
    return found


def _counted(run: Callable[[Visitor], None], progress: Progress) -> Callable[[Visitor], None]:
    """Wrap `run` so that each visit moves the progress bar."""

    def counted_run(visitor: Visitor) -> None:
        def counting(visit: Visit, sandbox: Sandbox) -> Any:
            progress.step()
            return visitor(visit, sandbox)

        run(counting)

    return counted_run
