"""What is kept of a tensor: its range, and a sample."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

from fxdraw.capture.read.tensors import leaves

_SAMPLE = 16_384
_STRIDE = 2_654_435_761  # a prime, so that the sample keeps in step with no dimension
#: Equal tensors would have infinitely many decibels.
MAX_DECIBELS = 150.0


@dataclass(frozen=True)
class Range:
    """Of the floating-point tensors in a value. `low` and `high` ignore NaN."""

    low: float
    high: float
    has_nan: bool
    #: Whether it holds an infinity, or a mask's stand-in for one: about the lowest number.
    is_extreme: bool

    @property
    def has_infinity(self) -> bool:
        return self.low <= self.high and (math.isinf(self.low) or math.isinf(self.high))

    def __str__(self) -> str:
        parts = [f"{self.low:.3g} … {self.high:.3g}"] * (self.low <= self.high)
        return ", ".join(parts + ["NaN"] * self.has_nan)


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def _readable(value: object) -> list[torch.Tensor]:
    found = []
    for tensor in tensors_in(value):
        if tensor.is_sparse and not tensor.is_meta:
            tensor = tensor.coalesce().values()
        if (
            tensor.is_meta
            or tensor.is_nested
            or tensor.layout != torch.strided
            or not tensor.numel()
        ):
            continue
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.detach()
        tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
        if tensor.is_floating_point():
            found.append(tensor.float() if tensor.element_size() == 1 else tensor)
    return found


def range_of(value: object) -> Range | None:
    low, high, has_nan, is_extreme = math.inf, -math.inf, False, False
    for tensor in _readable(value):
        least, most = float(tensor.amin()), float(tensor.amax())  # no copy, and NaN wins
        if math.isnan(least):
            has_nan, rest = True, tensor[~tensor.isnan()]
            least, most = (float(rest.amin()), float(rest.amax())) if rest.numel() else (low, high)
        low, high = min(low, least), max(high, most)
        is_extreme |= least <= torch.finfo(tensor.dtype).min / 2 or most == math.inf
    return Range(low, high, has_nan, is_extreme) if has_nan or low <= high else None


@dataclass(frozen=True)
class Sample:
    shape: tuple[int, ...]
    values: torch.Tensor


def sample_of(value: object) -> Sample | None:
    """The same places in any tensor of one shape; all of a small one."""
    for tensor in _readable(value)[:1]:
        places = torch.arange(min(tensor.numel(), _SAMPLE), device=tensor.device)
        return Sample(tuple(tensor.shape), tensor.take(places * _STRIDE % tensor.numel()).cpu())
    return None


def decibels(reference: Sample | None, other: Sample | None) -> float | None:
    """The ratio of signal to quantization noise, where the reference is finite."""
    if reference is None or other is None or reference.shape != other.shape:
        return None
    known = reference.values.isfinite()
    signal, noisy = reference.values[known].double(), other.values[known].double()
    power, noise = float(signal.square().sum()), float((signal - noisy).square().sum())
    if noise == 0:
        return MAX_DECIBELS
    if power == 0 or not math.isfinite(noise):
        return -MAX_DECIBELS
    return max(-MAX_DECIBELS, min(MAX_DECIBELS, 10 * math.log10(power / noise)))
