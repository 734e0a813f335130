"""What a graph says of training: its backward passes, its regions and its frozen weights."""

from __future__ import annotations

from collections.abc import Iterable

from fxdraw.graph.model import BACKWARD, Node, Scope, Weight

#: The titles of regions. That of an autograd function goes on with its class.
NO_GRAD, CHECKPOINT, RECOMPUTED = "no_grad", "checkpoint", "recomputed"
AUTOGRAD_FUNCTION = "autograd function"
#: The note of a step on the meta device.
#: The name of the annotation that labels the weights whose gradient is missing or all zeros.
NO_GRADIENT = "no_gradient"
FUSED_ATTENTION = "On the meta device, attention is taken to be fused."
#: How the target of an optimizer's node ends.
STEP = ".step()"


def region_of(scopes: Iterable[Scope], title: str) -> Scope | None:
    """Return the outermost region whose title begins with `title`."""
    return next((s for s in scopes if not s.path and s.class_name.startswith(title)), None)


def is_backward(node: Node) -> bool:
    return region_of(node.scopes, BACKWARD.class_name) is not None


def is_derivative(node: Node) -> bool:
    """Return whether a node is of a backward pass, and no forward op that is run again."""
    return is_backward(node) and not region_of(node.scopes, RECOMPUTED)


def is_optimizer_step(node: Node) -> bool:
    return node.op == "call_function" and node.target.endswith(STEP)


def is_frozen(weight: Weight) -> bool:
    return weight.kind == "parameter" and weight.tensor.requires_grad is False


def is_trainable(weight: Weight) -> bool:
    return weight.kind == "parameter" and weight.tensor.requires_grad is True
