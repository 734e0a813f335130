"""Turning measurements into what a profile says: its numbers, its sentences and its marks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fxdraw.analysis import memory
from fxdraw.analysis.metrics import METRICS, measured
from fxdraw.analysis.profile.budget import budget_lines, budget_of
from fxdraw.analysis.profile.faults import bad_inputs, fault_marks, faults_of
from fxdraw.analysis.profile.gradients import (
    dead_ends,
    gradient_faults,
    gradient_summary,
    missing_gradients,
    norms_by_node,
)
from fxdraw.analysis.profile.measurements import Measurements, Range
from fxdraw.analysis.profile.table import table
from fxdraw.analysis.profile.verdict import Verdict
from fxdraw.analysis.profile.wording import Wording, listed
from fxdraw.graph.model import Annotation, Mark, Program
from fxdraw.graph.parameters import element_count, in_module
from fxdraw.graph.steps import steps_of
from fxdraw.graph.training import FUSED_ATTENTION, NO_GRADIENT

#: What autograd says if no gradient can leave the loss.
_LOSS_IS_CUT = "does not require grad"
#: Begins autograd's advice on finding the op at fault, which the report names anyway.
_ADVICE_OF_AUTOGRAD = " Hint: enable anomaly"


@dataclass
class Report:
    #: With the annotations, the marks and the notes.
    program: Program
    #: By the name of a metric, and the key of a node.
    values: dict[str, dict[str, float]]
    first_nonfinite: str | None = None
    first_divergent: str | None = None
    failed: str | None = None
    no_gradient: list[str] = field(default_factory=list)
    #: The bytes of each part at the peak.
    memory: dict[str, int] = field(default_factory=dict)
    #: The fault that the picture should open on.
    centre: str | None = None
    #: Sentences on what went wrong, and on what the numbers leave out.
    findings: list[str] = field(default_factory=list)
    #: What it prints: the findings, the peak of memory and the table.
    lines: list[str] = field(default_factory=list)


def report_of(program: Program, found: Measurements) -> Report:
    report, wording = Report(program, _values(program, found)), Wording(program)
    report.memory = budget_of(program, found)
    marks: dict[str, Mark] = {}
    in_boxes: set[str] = set()
    if found.divergence:
        verdict = Verdict(program, found.divergence, wording)
        report.first_divergent = found.divergence.first.key if found.divergence.first else None
        in_boxes.update(verdict.places())
        report.findings, report.centre, marks = [*verdict.lines()], verdict.centre, verdict.marks()
    marks |= _report_faults(report, found, wording)
    if found.divergence:  # a model that fails where its reference runs does not agree with it
        report.first_divergent = report.first_divergent or report.failed
    # After a failure, a weight may only lack its gradient because the pass ended early.
    gradients = found.gradients if not found.failure or _LOSS_IS_CUT in found.failure[1] else None
    if gradients:
        report.no_gradient = missing_gradients(gradients)
        report.findings += gradient_faults(program, gradients, wording)
    all_clear = [] if report.findings else _all_is_well(program, found)
    report.findings += _caveats(program, found, wording)

    annotations = [
        measured(name, numbers, found.uncounted if name == "flops" else ())
        for name, numbers in report.values.items()
    ]
    annotations.append(Annotation("range", {key: str(each) for key, each in found.ranges.items()}))
    if gradients and (labels := dead_ends(program, gradients)):
        annotations.append(Annotation(NO_GRADIENT, labels))
    notes = (*program.notes, *(each for each in report.findings if each not in in_boxes))
    report.program = replace(
        program, notes=notes, annotations=tuple(annotations), marks=marks or None
    )
    sentences = [*all_clear, *report.findings, *(gradient_summary(gradients) if gradients else ())]
    sentences += [note for note in program.notes if note == FUSED_ATTENTION]
    sentences += budget_lines(program, found, report.memory, wording)
    report.lines = sentences + table(report.program, report.values)
    return report


def _values(program: Program, found: Measurements) -> dict[str, dict[str, float]]:
    values = {
        "flops": found.flops,
        "time": found.time,
        "bytes": found.bytes,
        "memory": memory.bytes_by_node(found.memory),
        "params": _parameter_counts(program),
    }
    if found.gradients:
        values["saved"] = memory.saved_by_node(found.memory)
        values["grad"] = norms_by_node(program, found.gradients)
    if found.divergence:
        differences = found.divergence.differences.items()
        values["sqnr"] = {key: each.sqnr for key, each in differences if each.sqnr is not None}
        values["error"] = {key: each.error for key, each in differences if each.error is not None}
        if found.divergence.noises:
            values["noise"] = found.divergence.noises
    return values


def _parameter_counts(program: Program) -> dict[str, float]:
    # A weight counts once, for the first node that calls its module, or holds it and is read.
    graphs = {graph.name: graph for graph in program.graphs}
    keys = {weight.path: weight.key for weight in program.parameters or ()}
    counts: dict[str, float] = {}
    seen = set()
    steps = steps_of(program.graphs[0], graphs)
    read = {operand for step in steps for operand in step.operands}
    for step in steps:
        node = step.node
        if node.holds and step not in read:  # export has an input for every weight, used or not
            continue
        for own in node.all_weights:
            weight = in_module(own, step.use.prefix)
            identity = keys.get(weight.path, weight.key)
            is_frozen = weight.name.startswith("_frozen_param")  # by PT2E, as a buffer
            if (is_frozen or weight.kind in ("parameter", "packed")) and identity not in seen:
                seen.add(identity)
                key = program.key(step.use.graph.name, node.name)
                counts[key] = counts.get(key, 0) + element_count(weight.tensor)
    return counts


def _all_is_well(program: Program, found: Measurements) -> list[str]:
    if found.is_on_meta:
        return ["It runs. The meta device has no values, so NaNs, norms and times are unknown."]
    is_checked = not (
        found.has_made_up_values or found.unmeasured or bad_inputs(program, found.ranges)
    )
    return ["It runs, with no NaN or unwanted infinity." if is_checked else "It runs."]


def _report_faults(report: Report, found: Measurements, wording: Wording) -> dict[str, Mark]:
    faults: dict[str, str] = {}
    if found.failure:
        report.failed, message = found.failure
        faults[report.failed] = message.partition(_ADVICE_OF_AUTOGRAD)[0]
    for each in faults_of(report.program, found):
        report.first_nonfinite = report.first_nonfinite or each.key
        faults.setdefault(each.key, f"first {'NaN' if each.result.has_nan else 'infinity'}")
    marks: dict[str, Mark] = {}
    for key, what in faults.items():
        own = fault_marks(report.program, key, [what], found.ranges)
        marks = own | {other: mark for other, mark in marks.items() if other != key}
    report.findings[:0] = [
        f"It fails in {wording.where(key)}. {what.removesuffix('.')}."
        if key == report.failed
        else f"The {what} is in {wording.where(key)}."
        for key, what in faults.items()
    ]
    report.centre = next(iter(faults), report.centre)
    return marks


def _caveats(program: Program, found: Measurements, wording: Wording) -> Iterator[str]:
    for name, each in bad_inputs(program, found.ranges).items():
        yield f"The input {name} already holds {_nonfinite_text(each)}."
    if found.has_made_up_values:
        yield (
            "No other rank was asked for its data, so results that depend on it were not "
            "checked for NaNs or compared, and times leave out communication."
        )
    if found.has_an_iterator:
        yield (
            "It can reach an iterator, which more runs might use up. So it ran just once, and "
            "times are unknown. To get them, give the batch as an input."
        )
    if found.uncounted:
        ops = dict.fromkeys(op for each in found.uncounted.values() for op in each)
        total = METRICS["flops"].text(sum(found.flops.values()))
        yield f"FLOPs are at least {total}: there is no formula for {listed([*ops])}."
    if found.unmeasured:
        reason = next(iter(found.unmeasured.values())).removesuffix(".")
        nodes = listed(map(wording.what, found.unmeasured))
        yield f"These ran, but fxdraw could not measure all of them: {nodes} ({reason})."


def _nonfinite_text(found: Range) -> str:
    if not found.has_nan:
        return "inf"
    return "NaN" if replace(found, has_nan=False).is_finite else "NaN and inf"
