"""Compares two tensors element by element, in whichever layout they are closest."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from fxdraw.analysis.comparison.traces import Difference
from fxdraw.analysis.metrics import MAX_DECIBELS
from fxdraw.errors import InputError
from fxdraw.measure.tensor_statistics import dense_values, mask_level, pieces

#: The relative and absolute tolerances that `torch.testing.assert_close` documents.
_OF_ASSERT_CLOSE = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
    torch.complex32: (1e-3, 1e-5),
    torch.complex64: (1.3e-6, 1e-5),
    torch.complex128: (1e-7, 1e-7),
}
_MAX_AXES, _MAX_PERMUTATIONS = 6, 6


@dataclass(frozen=True)
class Tolerance:
    """The user's tolerances for each element. Without either, measured rounding decides."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise InputError(f"{name} must be a number of 0 or more, not {value!r}.")

    @property
    def is_given(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def for_dtypes(self, *dtypes: torch.dtype) -> tuple[float, float]:
        """Return both tolerances. One that is not given is that of `assert_close`."""
        rtol, atol = map(max, zip(*(_OF_ASSERT_CLOSE.get(dtype, (0.0, 0.0)) for dtype in dtypes)))
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol


def closest_difference(
    reference: torch.Tensor, actual: torch.Tensor, allowance: float, tolerance: Tolerance
) -> Difference | None:
    """Compare a tensor as it is, reshaped and with its axes in other orders. Return the best."""
    expected, found = dense_values(reference), dense_values(actual)
    if expected is None or found is None:
        return None
    best = Difference()
    for number, layout in enumerate(_layouts(found, expected.shape)):
        difference = difference_between(expected, layout, allowance, tolerance) or best
        difference = replace(difference, is_permuted=number > 0)
        best = min(difference, best, key=lambda each: (not each.agrees, each.distance))
        if best.agrees:
            break
    return best


def _layouts(tensor: torch.Tensor, shape: torch.Size) -> Iterator[torch.Tensor]:
    if tensor.numel() != shape.numel():
        return
    yield tensor.reshape(shape)
    squeezed, wanted = tensor.squeeze(), [size for size in shape if size != 1]
    if squeezed.dim() == len(wanted) <= _MAX_AXES:
        orders = itertools.islice(itertools.permutations(range(len(wanted))), 1, None)
        fitting = (each for each in orders if [squeezed.shape[axis] for axis in each] == wanted)
        for order in itertools.islice(fitting, _MAX_PERMUTATIONS):
            yield squeezed.permute(order).reshape(shape)


def difference_between(
    reference: torch.Tensor,
    actual: torch.Tensor,
    allowance: float,
    tolerance: Tolerance,
    *,
    is_output: bool = False,
) -> Difference | None:
    """Compare two tensors as they are, if both have values.

    Args:
        allowance: How far rounding may move the reference, as a norm.
    """
    expected, found = dense_values(reference), dense_values(actual)
    if expected is None or found is None:
        return None
    if expected.shape != found.shape:
        return Difference()
    rtol, atol = tolerance.for_dtypes(expected.dtype, found.dtype)
    is_alike = (expected.dtype, expected.device) == (found.dtype, found.device)
    if not expected.numel() or (is_alike and found.element_size() > 1 and found.equal(expected)):
        return Difference(0.0, 0.0, MAX_DECIBELS, 0.0, allowance)
    levels = [mask_level(each, is_output=is_output) for each in (expected, found)]
    tolerance_ratio = error = power = noise = 0.0
    for wanted, got in zip(pieces(expected), pieces(found)):
        gaps, sizes = _gaps(wanted, got), wanted.abs().nan_to_num(0.0, 0.0, 0.0)
        if max(levels) > -math.inf and not (wanted.is_complex() or got.is_complex()):
            # Where both are masked there is neither signal nor noise, whatever each mask's number.
            masked = (wanted <= levels[0]) & (got <= levels[1])
            gaps, sizes = gaps.masked_fill_(masked, 0), sizes.masked_fill_(masked, 0)
        if tolerance.is_given:
            shares = (gaps / (atol + rtol * sizes)).nan_to_num(0.0, math.inf)
            tolerance_ratio = max(tolerance_ratio, float(shares.amax()))
        error = max(error, float(gaps.amax()))
        power += float(sizes.square_().sum())
        noise += float(gaps.square_().sum())
    if is_alike and expected.dtype == torch.int64 and not noise:  # beyond a double's digits
        tolerance_ratio, error, noise = math.inf, max(error, 1.0), max(noise, 1.0)
    distance = math.sqrt(noise)
    if tolerance.is_given:
        allowance = rtol * math.sqrt(power) + atol * math.sqrt(expected.numel())
    else:
        tolerance_ratio = ratio_to(allowance, distance)
    return Difference(tolerance_ratio, error, decibels(power, noise), distance, allowance)


def ratio_to(allowance: float, distance: float) -> float:
    if not distance:
        return 0.0
    return distance / allowance if allowance else math.inf


def _gaps(expected: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
    """Return the distances: 0 where both have the same NaN or infinity, and inf where one has."""
    gaps = (found - expected).abs()
    if math.isfinite(float(gaps.sum())):
        return gaps
    same = (found == expected) | (found.isnan() & expected.isnan())
    return gaps.nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def decibels(power: float, noise: float) -> float:
    if noise == 0:
        return MAX_DECIBELS
    if power == 0 or not math.isfinite(noise):
        return -MAX_DECIBELS
    ratio = 10 * (math.log10(power) - math.log10(noise))
    return max(-MAX_DECIBELS, min(MAX_DECIBELS, ratio))
