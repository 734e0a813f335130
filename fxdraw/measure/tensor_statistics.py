"""Looking at all the elements of tensors, with little memory and only ops that any device has."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import torch

from fxdraw.analysis.metrics import MAX_DECIBELS
from fxdraw.analysis.profile.measurements import Difference, Range
from fxdraw.capture.torch_private import get_unwrapped, is_functorch_wrapped_tensor

#: How many elements are copied at a time.
_PIECE = 2**17
#: The relative and absolute tolerances that `torch.testing.assert_close` documents. It has none for
#: integers, and those of float32 for quantized tensors.
_TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
    torch.complex32: (1e-3, 1e-5),
    torch.complex64: (1.3e-6, 1e-5),
    torch.complex128: (1e-7, 1e-7),
}
#: A constant that is the lowest number of one of these is a mask's.
_LOWEST = {torch.finfo(dtype).min for dtype in _TOLERANCES if dtype.is_floating_point}


def plain(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return a tensor's values as an ordinary tensor, or None if it is on the meta device."""
    if is_functorch_wrapped_tensor(tensor):  # as within vmap
        return plain(get_unwrapped(tensor))
    if tensor.is_meta:
        return None
    if hasattr(tensor, "placements"):  # a DTensor, of which this rank has its own part
        return plain(tensor._local_tensor)  # type: ignore[attr-defined]
    if tensor.is_nested:
        return plain(torch.cat([part.reshape(-1) for part in tensor.unbind()]))
    if tensor.is_mkldnn:
        return tensor.to_dense()
    if tensor.layout != torch.strided:
        return plain(tensor.to_sparse().coalesce().values())
    if tensor.is_quantized or type(tensor).dequantize is not torch.Tensor.dequantize:
        return tensor.dequantize()
    return tensor.detach()


def range_of(values: Iterable[object]) -> Range:
    """Return the range of all the floating-point tensors and numbers among the values."""
    found = Range()
    for value in values:
        if isinstance(value, float):
            is_nan = math.isnan(value)
            found |= Range(has_nan=True) if is_nan else Range(value, value, False, value in _LOWEST)
        elif isinstance(value, torch.Tensor) and (tensor := plain(value)) is not None:
            if tensor.is_complex():
                tensor = torch.view_as_real(tensor.resolve_conj())
            if tensor.is_floating_point() and tensor.numel():
                found |= _range_of_tensor(tensor)
    return found


def _range_of_tensor(tensor: torch.Tensor) -> Range:
    lowest = torch.finfo(tensor.dtype).min
    if tensor.element_size() > 1:  # float8 has no amin
        low, high = float(tensor.amin()), float(tensor.amax())  # no copy, and NaN wins
        if not math.isnan(low):
            return Range(low, high, False, low == lowest)
    found = Range()
    for piece in _pieces(tensor):
        numbers = piece[~piece.isnan()]
        found |= Range(has_nan=numbers.numel() < piece.numel())
        if numbers.numel():
            low, high = float(numbers.amin()), float(numbers.amax())
            found |= Range(low, high, False, low == lowest and tensor.element_size() > 1)
    return found


def _pieces(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Yield pieces as doubles on the CPU, since MPS has none. Equal shapes are cut alike."""
    if tensor.numel() <= _PIECE:
        yield tensor.cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)
        return
    rows = _PIECE // tensor[0].numel()
    for part in tensor.split(rows) if rows else tensor.unbind():
        yield from _pieces(part)


def difference_between(reference: torch.Tensor, actual: torch.Tensor) -> Difference | None:
    """Compare two tensors within the looser of their dtypes' tolerances, if both have values."""
    expected, found = plain(_dense(reference)), plain(_dense(actual))
    if expected is None or found is None:
        return None
    if expected.shape != found.shape:
        return Difference(agrees=False)
    is_alike = (expected.dtype, expected.device) == (found.dtype, found.device)
    if not expected.numel() or (is_alike and found.element_size() > 1 and found.equal(expected)):
        return Difference(True, 0.0, MAX_DECIBELS)
    tolerances = [_TOLERANCES.get(tensor.dtype, (0.0, 0.0)) for tensor in (expected, found)]
    relative, absolute = map(max, zip(*tolerances))
    agrees, error, power, noise = True, 0.0, 0.0, 0.0
    for wanted, got in zip(_pieces(expected), _pieces(found)):
        gaps, sizes = _gaps(wanted, got), wanted.abs().nan_to_num(0.0, 0.0, 0.0)
        if expected.is_floating_point() and found.is_floating_point():
            # Where both are masked there is neither signal nor noise, whatever each dtype's lowest.
            masked = (wanted <= _mask_level(expected)) & (got <= _mask_level(found))
            gaps, sizes = gaps.masked_fill_(masked, 0), sizes.masked_fill_(masked, 0)
        agrees = agrees and bool((gaps <= absolute + relative * sizes).all())
        error = max(error, float(gaps.amax()))
        power += float(sizes.square_().sum())
        noise += float(gaps.square_().sum())
    if is_alike and expected.dtype == torch.int64:  # they differ, if only beyond a double's digits
        agrees, error, noise = False, max(error, 1.0), max(noise, 1.0)
    return Difference(agrees, error, _decibels(power, noise))


def _mask_level(tensor: torch.Tensor) -> float:
    """Return the level of a mask: the dtype's lowest number, give or take an added score."""
    return torch.finfo(tensor.dtype).min * 0.99 if tensor.element_size() > 1 else -math.inf


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """Make a sparse tensor dense, since two equal ones may store different elements."""
    is_sparse = tensor.layout != torch.strided and not (tensor.is_nested or tensor.is_meta)
    return tensor.to_dense() if is_sparse else tensor


def _gaps(expected: torch.Tensor, found: torch.Tensor) -> torch.Tensor:
    """Return the distances: 0 where both have the same NaN or infinity, and inf where one has."""
    gaps = (found - expected).abs()
    if math.isfinite(float(gaps.sum())):
        return gaps
    same = (found == expected) | (found.isnan() & expected.isnan())
    return gaps.nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def _decibels(power: float, noise: float) -> float:
    if noise == 0:
        return MAX_DECIBELS
    if power == 0 or not math.isfinite(noise):
        return -MAX_DECIBELS
    decibels = 10 * (math.log10(power) - math.log10(noise))
    return max(-MAX_DECIBELS, min(MAX_DECIBELS, decibels))


def norm_of(tensor: torch.Tensor) -> float | None:
    """Return the Euclidean norm, or None on the meta device. In doubles, no tiny one becomes 0."""
    values = plain(tensor)
    if values is None:
        return None
    return math.hypot(*(float(torch.linalg.vector_norm(piece)) for piece in _pieces(values)))
