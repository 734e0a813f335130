"""fxdraw.profile: measurements on the graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fxdraw.analysis.profile.faults import FAULT_HOPS
from fxdraw.analysis.profile.report import Report, report_of
from fxdraw.analysis.profile.table import table
from fxdraw.capture.measure.request import Request
from fxdraw.capture.measure.running import measure
from fxdraw.drawing import Drawing
from fxdraw.views.options import View

#: What a Profile holds beyond a Drawing: plain data, which pickles store under these names.
_MEASURED = ("values", "first_nonfinite", "first_divergent", "failed", "_lines")


def profile(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Any = None,
    name: str | None = None,
    capture: str = "auto",
    backward: bool = False,
    **view: Any,
) -> Profile:
    """Run a model node by node: where it goes wrong, what it costs, where it leaves a reference.

        found = fxdraw.profile(optimized, x, reference=original)
        print(found.first_divergent)

    Args:
        model: As `fxdraw.draw` takes it. It does not change.
        args: Its inputs, as `fxdraw.draw` takes them.
        kwargs: More keyword inputs.
        reference: A model to compare each node's result with, such as the one before a pass.
        name: The profile's name; by default the model's class.
        capture: "symbolic", "export", "make_fx", "run", or "auto" to try them in turn.
        backward: Also run the backward pass, from ones at the loss or else at the outputs.
        **view: The options in docs/views.md.

    Raises:
        CaptureError: The method that was asked for, or that `backward` or `reference` need, cannot
            take the model. A model that fails by itself gives a Profile that says where.
        InputError: There are no inputs, or the reference fails.
    """
    View.of(view)  # before the run, which may take long
    request = Request.of(model, args, kwargs, name, capture, backward)
    other = (
        None if reference is None else Request.of(reference, args, kwargs, None, capture, backward)
    )
    return Profile(report_of(*measure(request, other)), view)


class Profile(Drawing):
    """A drawing with measurements.

    Attributes:
        values: Numbers by the name of a node, under "flops", "time", "bytes", "memory" and
            "params" and, with a reference, "sqnr" and "error".
        first_nonfinite: The first node that made a NaN or an unwanted infinity, or None.
        first_divergent: The first node whose result is not close to the reference's, or None.
        failed: The node at which the run raised, or None.
    """

    def __init__(self, report: Report, options: Mapping[str, Any]) -> None:
        self.values, self.failed = report.values, report.failed
        self.first_nonfinite, self.first_divergent = report.first_nonfinite, report.first_divergent
        self._lines = report.lines
        color = next(
            (name for name in ("sqnr", "flops", "time") if self.values.get(name)), "family"
        )
        defaults: dict[str, Any] = {
            "color": "family" if self.failed or self.first_nonfinite else color
        }
        if report.centre and not {"around", "focus"} & set(options):
            defaults |= {"around": report.centre, "hops": FAULT_HOPS}
        super().__init__(report.program, {**defaults, **options})

    def view(self, **view: Any) -> Profile:
        """The same measurements with these options changed. `focus` leaves the fault behind."""
        return super().view(**({"around": None} | view if "focus" in view else view))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {name: getattr(self, name) for name in _MEASURED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state.get(name) for name in _MEASURED})
        if "json" in state:
            super().__setstate__(state)
        else:  # release 1 pickled the attributes themselves
            Drawing.__init__(self, state["_program"], state["_options"])
            self._lines = [*state["_findings"], *table(self._program, self.values, {})]

    def __repr__(self) -> str:
        return "\n".join(self._lines)
