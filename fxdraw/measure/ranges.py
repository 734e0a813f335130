"""The probe that keeps the range of each result, and so finds NaNs and infinities."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from fxdraw.analysis.profile.measurements import Measurements, NonFinite, Range
from fxdraw.capture.containers import flattened
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.measure.tensor_statistics import range_of
from fxdraw.measure.visits import Probe, Visit

_NO_RANGE = Range()


class RangeProbe(Probe):
    """Notes ranges. If weights have visits, it skips operands until a result is unusual."""

    def __init__(self, found: Measurements, *, sees_weights: bool) -> None:
        self._found = found
        self._all_is_ordinary = sees_weights
        self._given = _NO_RANGE

    def before(self, visit: Visit) -> None:
        """Take the operands' range now, since the call may overwrite them."""
        self._given = _NO_RANGE
        has_values = not (self._found.has_made_up_values or _are_on_meta(visit.operands))
        if visit.computes and has_values:
            given = flattened(*visit.args, *visit.kwargs.values())
            if self._all_is_ordinary:
                given = [leaf for leaf in given if isinstance(leaf, float)]
            self._given = _range_of(leaf for leaf in given if not _is_weight(leaf))

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        if self._found.has_made_up_values:
            return
        result = _range_of(leaf for leaf in results.values() if not _is_packed(leaf))
        if result is _NO_RANGE:
            return
        self._all_is_ordinary &= result.is_finite and not result.has_mask
        if result != _NO_RANGE and visit.kind != "output":
            self._found.ranges[visit.key] = result | self._found.ranges.get(visit.key, _NO_RANGE)
        if not result.is_finite and visit.kind != "source":
            given = self._given if visit.computes else result
            self._found.nonfinite.append(NonFinite(visit.key, result, given))


def _are_on_meta(tensors: list[Tensor]) -> bool:
    return bool(tensors) and all(tensor.is_meta for tensor in tensors)


def _range_of(values: Iterable[object]) -> Range:
    known = [v for v in values if isinstance(v, float) or (isinstance(v, Tensor) and not v.is_meta)]
    if not known:
        return _NO_RANGE
    with unobserved():
        return range_of(known)


def _is_weight(value: object) -> bool:
    return isinstance(value, nn.Parameter) or _is_packed(value)


def _is_packed(value: object) -> bool:
    """Return whether a value is a quantized weight, which few ops can read."""
    return hasattr(value, "block_size") and bool(inner_tensors(value))
