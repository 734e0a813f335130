"""fxdraw.profile: measurements on the graph."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from fxdraw.analysis import findings
from fxdraw.capture.measure.readings import Readings
from fxdraw.capture.measure.running import measure
from fxdraw.capture.measure.summaries import decibels
from fxdraw.drawing import Drawing, drawn_up_to_failure
from fxdraw.errors import InputError
from fxdraw.graph.model import Annotation, Mark, Program
from fxdraw.views.options import View

#: What a Profile holds beyond a Drawing: plain data, which pickles store under these names.
_MEASURED = ("values", "first_nonfinite", "failed", "_findings")


def profile(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Any = None,
    **view: Any,
) -> Profile:
    """Run a model node by node: where it goes wrong, what it costs, where it loses precision.

    Args:
        model: As `fxdraw.draw` takes it. It does not change.
        args: Its inputs, as `fxdraw.draw` takes them.
        kwargs: More keyword inputs.
        reference: A float model to compare each node's result with.
        **view: The options in docs/views.md.
    """
    View.of(view)  # before the run, which may take long
    with drawn_up_to_failure({}):
        program, readings = measure(model, args, kwargs, samples=reference is not None, timed=True)
    values = {**readings.values, "params": findings.parameter_counts(program)}
    if reference is not None:
        values["sqnr"] = _sqnr(program, readings, reference, args, kwargs)
    return Profile(program, readings, values, view)


def _sqnr(
    program: Program, readings: Readings, model: Any, args: Any, kwargs: Any
) -> dict[str, float]:
    nodes = findings.nodes_by_key(program)
    as_aten = any(node.target.startswith("torch.ops.aten.") for node, _ in nodes.values())
    reference, expected = measure(model, args, kwargs, samples=True, timed=False, as_aten=as_aten)
    if expected.failure:
        raise InputError(f"The reference fails at {': '.join(expected.failure)}")
    found = {
        key: decibels(expected.samples.get(old), readings.samples.get(new))
        for key, old, new in findings.comparable(reference, program)
    }
    return {key: value for key in nodes if (value := found.get(key)) is not None}


class Profile(Drawing):
    """A drawing with measurements.

    Attributes:
        values: By "flops", "time", "bytes", "params" and maybe "sqnr": numbers by node name.
        first_nonfinite: The first node that made a NaN or an unwanted infinity, or None.
        failed: The node at which the run raised, or None.
    """

    def __init__(
        self,
        program: Program,
        readings: Readings,
        values: dict[str, dict[str, float]],
        options: Mapping[str, Any],
    ) -> None:
        self.values, self.first_nonfinite = values, readings.first_nonfinite
        self.failed = readings.failure[0] if readings.failure else None
        ranges = {key: str(found) for key, found in readings.ranges.items()}
        annotations = [
            Annotation(name, dict(found), "least" if name == "sqnr" else "sum")
            for name, found in values.items()
        ]
        faults = dict([readings.failure] if readings.failure else [])
        if self.first_nonfinite:
            has_nan = readings.ranges[self.first_nonfinite].has_nan
            faults[self.first_nonfinite] = f"first {'NaN' if has_nan else 'infinity'}"
        self._findings = [f"At {key}: {what}." for key, what in faults.items()]
        self._findings += [
            f"The input {node.name} already holds {word}."
            for node in program.graphs[0].nodes
            if node.op == "placeholder" and not node.holds
            for word in ("NaN", "inf")
            if word in ranges.get(node.name, "")
        ]
        if readings.has_made_up_values:
            self._findings.append(
                "No other rank was asked for its data, so results that depend on it were not "
                "checked for NaNs or compared, and times leave out communication."
            )
        marks: dict[str, Mark] = {}
        for key, what in faults.items():
            marks |= findings.fault_marks(program, key, what, ranges)
        notes = [*program.notes, *self._findings]
        notes += ["FLOPs leave out the ops that torch's counter does not know."] * (not faults)
        if faults and not {"around", "focus"} & set(options):
            options = {"around": next(iter(faults)), "hops": findings.FAULT_HOPS, **options}
        color = next((name for name in ("sqnr", "flops", "time") if values.get(name)), "family")
        annotated = dataclasses.replace(
            program,
            notes=tuple(notes),
            annotations=(*annotations, Annotation("range", dict(ranges))),
            marks=marks or None,
        )
        super().__init__(annotated, {"color": "family" if faults else color, **options})

    def view(self, **view: Any) -> Profile:
        options = self._options | ({"around": None} if "focus" in view else {}) | view
        other = object.__new__(Profile)
        vars(other).update(self._measured())
        Drawing.__init__(other, self._program, options)
        return other

    def _measured(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _MEASURED}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | self._measured()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _MEASURED})
        if "json" in state:
            super().__setstate__(state)
        else:  # release 1 pickled the attributes themselves
            Drawing.__init__(self, state["_program"], state["_options"])

    def __repr__(self) -> str:
        return "\n".join([*self._findings, *findings.table(self._program, self.values)])
