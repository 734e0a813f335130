"""Correcting the width of an invented input, from the layer that refused it."""

from __future__ import annotations

import torch

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Program
from fxdraw.graph.ops import op_name
from fxdraw.hub.signature import Inputs

#: It is like no other size, so that the first layer's complaint shows what to put in its place.
UNKNOWN_WIDTH = 23


def repaired(inputs: Inputs, failed: Program) -> Inputs | None:
    """Resize the input that the last layer refused. Return None for other failures."""
    mismatch = _mismatch(failed)
    if mismatch is None:
        return None
    given, wanted = mismatch
    for name, value in inputs.items():
        if torch.is_tensor(value) and value.is_floating_point() and given in value.shape[1:]:
            shape = [
                wanted if at and size == given else size for at, size in enumerate(value.shape)
            ]
            return inputs | {name: value.new_ones(shape)}
    return None


def _mismatch(failed: Program) -> tuple[int, int] | None:
    nodes = {node.name: node for node in failed.graphs[0].nodes}
    last = failed.graphs[0].nodes[-1]
    operands = [nodes[name] for name in last.operands]
    weights = [*last.weights, *(operand.holds for operand in operands if operand.holds)]
    tensor = only_tensor(operands[0]) if operands else None
    if not (weights and weights[0].tensor.shape and tensor and tensor.shape):
        return None
    kind, weight = op_name(last).lower(), weights[0].tensor.shape
    if "conv" in kind and len(tensor.shape) == len(weight):
        given, wanted = tensor.shape[1], weight[0 if "transpose" in kind else 1]
    else:
        given, wanted = tensor.shape[-1], weight[-1]
    return (int(given), int(wanted)) if given != wanted else None
