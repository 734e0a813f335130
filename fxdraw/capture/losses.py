"""Choosing the outputs from which `backward=True` starts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import torch

_MAX_NAMED = 4


def losses_among(outputs: Iterable[tuple[str, Any]]) -> dict[str, torch.Tensor]:
    """Choose the output called "loss", or the first if there are "logits", or else all floats."""
    floats = {
        label: each
        for label, each in outputs
        if isinstance(each, torch.Tensor) and (each.is_floating_point() or each.is_complex())
    }
    if "loss" in floats:
        return {"loss": floats["loss"]}
    return dict(list(floats.items())[:1]) if "logits" in floats else floats


def note_on(losses: Mapping[str, torch.Tensor]) -> str:
    """Return the caption's sentence on where the backward pass starts."""
    labels = [label for label, loss in losses.items() if loss.requires_grad]
    if not labels:
        return "No output needs a gradient, so there is no backward pass."
    rest = " and others" if labels[_MAX_NAMED:] else ""
    return f"The backward pass starts from ones at {', '.join(labels[:_MAX_NAMED])}{rest}."


def backward_from_ones(losses: Iterable[torch.Tensor]) -> None:
    """Run a backward pass as a training loop does, after any autocast around the call has ended."""
    wanted = [loss for loss in losses if loss.requires_grad]
    torch.clear_autocast_cache()
    with contextlib.ExitStack() as stack:
        for device in {loss.device.type for loss in wanted} - {"meta"}:
            stack.enter_context(torch.autocast(device, enabled=False))
        if wanted:
            torch.autograd.backward(wanted, [torch.ones_like(loss) for loss in wanted])
