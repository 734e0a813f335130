"""Profile: a drawing with measurements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from typing_extensions import Unpack

from fxdraw.analysis.disclosure import disclosed, disclosed_report
from fxdraw.analysis.profile.faults import FAULT_HOPS
from fxdraw.analysis.profile.report import Report
from fxdraw.analysis.profile.table import rows_by_module, rows_by_node, table
from fxdraw.errors import choose
from fxdraw.graph.findings import ProfileFindings
from fxdraw.results.drawing import Drawing
from fxdraw.support.lookup import ByName
from fxdraw.support.terminal_text import visible_lines
from fxdraw.views.options import ViewOptions


class Profile(Drawing):
    """What `profile` returns: a `Drawing` with measurements. It prints as a report.

    Attributes:
        values: Numbers by the name of a node, under "flops", "time", "bytes", "memory" and
            "params". A backward pass adds "saved" and "grad", and a reference "sqnr", "error"
            and, where the two differ, "noise".
        first_nonfinite: The first node that made a NaN or an unwanted infinity, or None.
        first_divergent: The first node that differs from the reference beyond rounding, or None.
        failed: The node at which the run raised, or None.
        no_gradient: The paths of the trainable parameters that a backward pass gave no gradient.
        memory: The bytes at the peak, under "weights", "gradients", "optimizer", "saved" and
            "temporary".

    Example:
        >>> found = fxdraw.profile(nn.Linear(4, 2), torch.ones(3, 4))
        >>> sum(found.values["flops"].values())
        48
    """

    def __init__(self, report: Report, options: Mapping[str, Any]) -> None:
        self.values, self.failed = ByName("metric", report.values), report.failed
        self.first_nonfinite, self.first_divergent = report.first_nonfinite, report.first_divergent
        self.no_gradient, self.memory = report.no_gradient, report.memory
        self._lines = disclosed_report(report.lines, report.program)
        color = next(
            (name for name in ("sqnr", "grad", "flops", "time") if self.values.get(name)), "family"
        )
        defaults: dict[str, Any] = {
            "color": "family" if self.failed or self.first_nonfinite else color
        }
        if report.centre and not {"around", "focus"} & set(options):
            defaults |= {"around": report.centre, "hops": FAULT_HOPS}
        super().__init__(report.program, {**defaults, **options})

    def view(self, **view: Unpack[ViewOptions]) -> Profile:
        """Look at the same measurements in another way. `focus` leaves the fault behind."""
        if "focus" in view:
            view.setdefault("around", None)
        return super().view(**view)

    def table(self, by: Literal["module", "node"] = "module") -> list[dict[str, Any]]:
        """List every metric as plain rows, as `pandas.DataFrame` and `csv.DictWriter` take them.

        Args:
            by: A module's row covers all within it, in both passes. The model's own path is "".

        Returns:
            A dict for each module or node: its path or name under `by`, and then each key of
            `values`. A number that does not exist is None.

        Example:
            >>> found = fxdraw.profile(nn.Sequential(nn.Linear(4, 2), nn.ReLU()), torch.ones(3, 4))
            >>> [(row["module"], row["flops"]) for row in found.table("module")]
            [('', 48), ('0', 48), ('1', 0)]
        """
        choose("by", by, ("module", "node"))
        return (rows_by_module if by == "module" else rows_by_node)(self._program, self.values)

    def _findings(self) -> ProfileFindings:
        lines = self._lines
        if self._source == "none":  # they quote the code as "lines" has it
            lines = disclosed_report(lines, disclosed(self._program, "lines"), "none")
        return ProfileFindings(
            dict(self.values),
            tuple(lines),
            self.first_nonfinite,
            self.first_divergent,
            self.failed,
            tuple(self.no_gradient),
            self.memory,
        )

    def _take_findings(self, findings: ProfileFindings) -> None:
        self.values, self.failed = ByName("metric", findings.values), findings.failed
        self.first_nonfinite = findings.first_nonfinite
        self.first_divergent = findings.first_divergent
        self.no_gradient, self.memory = list(findings.no_gradient), findings.memory
        self._lines = list(findings.lines)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "json" in state:
            super().__setstate__(state)
        else:  # release 1 pickled the attributes themselves
            Drawing.__init__(self, state["_program"], state["_options"])
            state["_lines"] = [*state["_findings"], *table(self._program, state["values"])]
        if "values" in state:  # release 2 had these beside the JSON
            lines = tuple(disclosed_report(state["_lines"], self._program))
            keys = state["first_nonfinite"], state.get("first_divergent"), state.get("failed")
            self._take_findings(ProfileFindings(state["values"], lines, *keys, (), {}))

    def __repr__(self) -> str:
        return visible_lines("\n".join(self._lines))
