"""The probe that keeps the range of each result, and so finds NaNs and infinities."""

from __future__ import annotations

from typing import Any

from torch import nn

from fxdraw.analysis.profile.measurements import Measurements, NonFinite, Range
from fxdraw.capture.containers import leaves
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.measure.tensor_statistics import range_of
from fxdraw.measure.visits import Probe, Visit


class RangeProbe(Probe):
    """Notes ranges. If weights have visits, it skips operands until a result is unusual."""

    def __init__(self, found: Measurements, *, sees_weights: bool) -> None:
        self._found = found
        self._all_is_ordinary = sees_weights
        self._given = Range()

    def before(self, visit: Visit) -> None:
        """Take the operands' range now, since the call may overwrite them."""
        self._given = Range()
        if visit.computes and not self._found.has_made_up_values:
            given = [leaf for _, leaf in leaves((visit.args, visit.kwargs))]
            if self._all_is_ordinary:
                given = [leaf for leaf in given if isinstance(leaf, float)]
            self._given = range_of(leaf for leaf in given if not _is_weight(leaf))

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        if self._found.has_made_up_values:
            return
        result = range_of(leaf for leaf in results.values() if not _is_packed(leaf))
        self._all_is_ordinary &= result.is_finite and not result.has_mask
        if result != Range() and visit.kind != "output":
            self._found.ranges[visit.key] = result | self._found.ranges.get(visit.key, Range())
        if not result.is_finite and visit.kind != "source":
            given = self._given if visit.computes else result
            self._found.nonfinite.append(NonFinite(visit.key, result, given))


def _is_weight(value: object) -> bool:
    return isinstance(value, nn.Parameter) or _is_packed(value)


def _is_packed(value: object) -> bool:
    """Return whether a value is a quantized weight, which few ops can read."""
    return bool(inner_tensors(value)) and hasattr(value, "block_size")
