"""The numbers that a profile gives: their units, how they combine, and their scale of colours."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from fxdraw.graph.formatting import amount, bytes_text, seconds_text
from fxdraw.graph.model import Annotation, Combination, Program
from fxdraw.migrations.release_1 import is_profile_without_units

#: Equal tensors would have infinitely many decibels.
MAX_DECIBELS = 150.0


@dataclass(frozen=True)
class Metric:
    #: A key of `_UNITS`. It is stored with the numbers.
    unit: str = ""
    #: With "least", low is bad.
    combine: Combination = "sum"
    #: "linear" and "log" run from the least number in a picture to the greatest.
    scale: Literal["linear", "log"] | tuple[float, float] = "linear"

    def text(self, number: float) -> str:
        return _UNITS.get(self.unit, amount)(number)

    def combined(self, numbers: Iterable[float]) -> float:
        return _COMBINATIONS.get(self.combine, _SUM)[0](numbers)

    @property
    def group_suffix(self) -> str:
        """What follows the number of a group, such as "in all"."""
        return _COMBINATIONS.get(self.combine, _SUM)[1]


#: For numbers of which nothing is known.
PLAIN = Metric()
METRICS = {
    "flops": Metric("FLOP"),
    "time": Metric("s"),
    "bytes": Metric("B"),
    "memory": Metric("B", "greatest"),
    "saved": Metric("B"),
    "params": Metric("count"),
    "grad": Metric("absolute", "norm", "log"),
    # A fixed scale, or the least of several good values would look alarming.
    "sqnr": Metric("dB", "least", (0, 50)),
    "error": Metric("absolute", "greatest", "log"),
    "noise": Metric("share", "norm", "log"),
}
_UNITS: dict[str, Callable[[float], str]] = {
    "s": seconds_text,
    "B": bytes_text,
    "dB": "{:.1f} dB".format,
    "absolute": "{:.3g}".format,
    "share": lambda share: f"{100 * share:.3g}%",
}
_SUM = sum, "in all"
_COMBINATIONS: dict[str, tuple[Callable[[Iterable[float]], float], str]] = {
    "sum": _SUM,
    "least": (min, "at least"),
    "greatest": (max, "at most"),
    "norm": (lambda norms: math.hypot(*norms), "in all"),
}


def measured(name: str, values: Mapping[str, float], partial: Iterable[str] = ()) -> Annotation:
    metric = METRICS[name]
    return Annotation(name, dict(values), metric.combine, metric.unit, tuple(partial))


def metric_of(program: Program, name: str) -> Metric:
    # The user's own annotations have no unit, even one that is called "time".
    annotations = {annotation.name: annotation for annotation in program.annotations}
    if name not in annotations:
        return PLAIN
    if name in METRICS and (annotations[name].unit or is_profile_without_units(program)):
        return METRICS[name]
    return Metric(annotations[name].unit, annotations[name].combine)
