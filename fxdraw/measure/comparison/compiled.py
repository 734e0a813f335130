"""Runs a compiled model as compiled. A recorded run only ever sees its code as written."""

from __future__ import annotations

from dataclasses import replace

import torch

from fxdraw.analysis.comparison.traces import GRADIENT
from fxdraw.capture.call import labelled_leaves, labelled_outputs
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.losses import losses_among
from fxdraw.capture.run.inputs import CopiedCall
from fxdraw.errors import InputError, one_line
from fxdraw.measure.comparison.outputs import output_tensors
from fxdraw.measure.comparison.tracing import TracedSide

#: What torch.compile puts in the paths of a module's weights.
_WRAPPER = "_orig_mod."


def compiled_outputs(traced: TracedSide) -> dict[str, torch.Tensor]:
    """Call a copy with its compiled code. No guard sees into that, so it gets its own memory."""
    request = traced.side.request
    has_gradients = any(label.endswith(GRADIENT) for label in traced.outputs)
    is_a_step = traced.side.run.is_training and not has_gradients
    if traced.written is None or is_a_step:
        raise InputError(
            f"{request.name} is compiled and may change tensors of yours, so fxdraw cannot run it "
            "safely. Compare the compiled module itself, with backward=True for its gradients."
        )
    with (
        isolated(will_write=traced.written, guarded=False, keeps_compiled_code=True) as sandbox,
        torch.set_grad_enabled(request.backward),
    ):
        copy = CopiedCall(replace(request.call, model=request.as_given), sandbox)
        try:
            result = copy.run()
            gradients = _gradients(copy, result) if request.backward else {}
        except Exception as error:
            raise InputError(
                f"{request.name} runs as written, but fails when compiled: {one_line(error)}"
            ) from None
        return output_tensors(labelled_leaves(result) | gradients)


def _gradients(copy: CopiedCall, result: object) -> dict[str, torch.Tensor]:
    losses = [
        each for each in losses_among(labelled_outputs(result)).values() if each.requires_grad
    ]
    leaves = {
        label.replace(_WRAPPER, ""): tensor
        for label, tensor in (*copy.owner.named_parameters(), *copy.inputs)
        if tensor.requires_grad and tensor.is_leaf
    }
    ones = [torch.ones_like(loss) for loss in losses]
    found = torch.autograd.grad(losses, list(leaves.values()), ones, allow_unused=True)
    return {f"{label}.grad": each for label, each in zip(leaves, found) if each is not None}
