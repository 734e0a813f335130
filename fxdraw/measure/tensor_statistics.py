"""Looking at all the elements of tensors, with little memory and only ops that any device has."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import torch

from fxdraw.analysis.profile.measurements import Range
from fxdraw.capture.torch_private import get_unwrapped, is_functorch_wrapped_tensor

#: How many elements are copied at a time.
PIECE = 2**16
#: A constant that is the lowest number of one of these is a mask's.
_LOWEST = {
    torch.finfo(each).min for each in (torch.half, torch.bfloat16, torch.float, torch.double)
}
#: Masks also use such numbers as -10,000, which must then dwarf all others by this factor.
_MASK, _MASK_RATIO = -9900, 100
#: A masked element is its mask's number, give or take an added score.
_NEARLY = 0.99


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
    for piece in pieces(tensor):
        numbers = piece[~piece.isnan()]
        found |= Range(has_nan=numbers.numel() < piece.numel())
        if numbers.numel():
            low, high = float(numbers.amin()), float(numbers.amax())
            found |= Range(low, high, False, low == lowest and tensor.element_size() > 1)
    return found


def pieces(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Yield pieces as doubles on the CPU, since MPS has none. Equal shapes are cut alike."""
    if tensor.numel() <= PIECE:
        yield tensor.cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)
        return
    rows = PIECE // tensor[0].numel()
    for part in tensor.split(rows) if rows else tensor.unbind():
        yield from pieces(part)


def dense_values(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return `plain` values, dense since two equal sparse tensors may store different elements."""
    is_sparse = tensor.layout != torch.strided and not (tensor.is_nested or tensor.is_meta)
    return plain(tensor.to_dense() if is_sparse else tensor)


def mask_level(tensor: torch.Tensor, *, is_output: bool = False) -> float:
    """Return the level at and below which a tensor's elements are masked ones, or -inf.

    In an output only the dtype's lowest numbers count, since a wrong guess would hide a fault.
    """
    if not tensor.is_floating_point() or tensor.element_size() == 1 or not tensor.numel():
        return -math.inf
    low, high = float(tensor.amin()), float(tensor.amax())
    if math.isnan(low):
        return mask_level(tensor.masked_fill(tensor.isnan(), 0), is_output=is_output)
    if low <= (lowest := torch.finfo(tensor.dtype).min * _NEARLY):
        return lowest
    if is_output or low > _MASK or -low < _MASK_RATIO * abs(high):
        return -math.inf
    has_others_as_large = ((tensor > low * _NEARLY) & (tensor < low / _MASK_RATIO)).any()
    return -math.inf if has_others_as_large else low * _NEARLY


def norm_of(tensor: torch.Tensor) -> float | None:
    """Return the Euclidean norm, or None on the meta device. In doubles, no tiny one becomes 0."""
    values = plain(tensor)
    if values is None:
        return None
    return math.hypot(*(float(torch.linalg.vector_norm(piece)) for piece in pieces(values)))
