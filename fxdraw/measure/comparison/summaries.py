"""Sums a tensor up in a few numbers, by which its like can be found in another run."""

from __future__ import annotations

import functools
import math

import torch

from fxdraw.analysis.comparison.traces import Summary
from fxdraw.measure.tensor_statistics import PIECE, dense_values, mask_level, pieces

_SKETCH_LENGTH = 32


def summary_of(tensor: torch.Tensor, *, is_output: bool = False) -> Summary | None:
    """Summarize a tensor, or return None if it has no values."""
    values = dense_values(tensor)
    if values is None or not values.numel():
        return None
    if values.is_complex():
        values = torch.view_as_real(values.resolve_conj())
    level = mask_level(values, is_output=is_output)
    sketch = torch.zeros(_SKETCH_LENGTH, dtype=torch.float64, device="cpu")
    total = absolute = squares = 0.0
    low, high = math.inf, -math.inf
    for number, piece in enumerate(pieces(values.reshape(-1))):
        if level > -math.inf or not math.isfinite(float(piece.sum())):
            piece = piece.masked_fill(piece <= level, 0).nan_to_num_(0.0, 0.0, 0.0)
        total += float(piece.sum())
        absolute += float(torch.linalg.vector_norm(piece, 1))
        squares += float(piece @ piece)
        low, high = min(low, float(piece.amin())), max(high, float(piece.amax()))
        signed = piece * _signs()[: len(piece)]
        padded = torch.nn.functional.pad(signed, (0, -len(piece) % _SKETCH_LENGTH))
        sketch += padded.view(-1, _SKETCH_LENGTH).sum(0).roll(number)
    count = values.numel()
    spread = math.sqrt(max(squares - total * total / count, 0)) if low < high else 0.0
    moments = absolute / count, total / count, math.sqrt(squares / count), low, high
    return Summary(math.sqrt(squares), spread, moments, tuple(sketch.tolist()))


@functools.cache
def _signs() -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(2, (PIECE,), generator=generator, device="cpu").double() * 2 - 1
