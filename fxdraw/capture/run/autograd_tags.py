"""Ties each node of autograd's graph to the recorded call that made it.

The tie is kept in autograd's own node, so it holds in any thread. It is made when a result is first
read, since a custom function or an op below autograd has no `grad_fn` yet when it is recorded.
"""

from __future__ import annotations

from typing import Any

import torch

from fxdraw.capture.run.builder import GraphBuilder
from fxdraw.capture.torch_private import current_autograd_node
from fxdraw.graph.model import Node

_KEY = "fxdraw"


def tag_history(tensor: torch.Tensor, builder: GraphBuilder, maker: str | None = None) -> None:
    """Tag the untagged nodes of autograd behind a tensor with the call that made the tensor."""
    last: Any = tensor.grad_fn
    if last is None or _KEY in last.metadata:
        return
    node = builder.nodes.get(maker or builder.origin(tensor) or "")
    if node is None or not node.op.startswith("call_"):
        last.metadata[_KEY] = None  # its history is from before the run
        return
    while node.target == "operator.getitem" and builder.nodes[node.operands[0]].results[0].path:
        node = builder.nodes[node.operands[0]]
    waiting = [last]
    while waiting:
        step = waiting.pop()
        if step is not None and _KEY not in (metadata := step.metadata):
            metadata[_KEY] = node
            waiting += [earlier for earlier, _ in step.next_functions]


def forward_call(step: Any = None) -> Node | None:
    """Return the call that made a node of autograd's, by default the one that is running."""
    step = step or current_autograd_node()
    return None if step is None else step.metadata.get(_KEY)


def step_that_raised(roots: list[torch.Tensor], error: Exception) -> Any:
    """Find the node of autograd's whose saved tensors raise this error, as after a write."""
    waiting = [root.grad_fn for root in roots if root.grad_fn]
    seen = set(waiting)
    for step in waiting:
        for name in dir(step):
            try:
                if name.startswith("_saved_") or name == "saved_tensors":
                    getattr(step, name)
            except RuntimeError as own:
                if str(own) == str(error):
                    return step
        new = {earlier for earlier, _ in step.next_functions if earlier} - seen
        waiting += sorted(new, key=lambda each: -each._sequence_nr())
        seen |= new
    return None
