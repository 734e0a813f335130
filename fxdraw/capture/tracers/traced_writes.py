"""The writes that symbolic tracing gets wrong: those of `+=`, and those to a baked-in tensor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from torch import fx

from fxdraw.capture.read.program import CaptureMetadata, read_graphs
from fxdraw.graph.aliasing import Aliasing
from fxdraw.graph.steps import steps_of


def _aliasing(module: fx.GraphModule) -> Aliasing:
    """Work out which nodes share memory. Without shapes, whatever may be a view counts as one."""
    return Aliasing(steps_of(read_graphs(module, "traced", CaptureMetadata())[0], {}))


def restore_augmented_assignments(
    module: fx.GraphModule, in_place_ops: Mapping[fx.Node, Callable[..., Any]]
) -> None:
    """Make `y += z` a write again wherever that can be noticed. FX reads it as `y = y + z`."""
    plain_ops = {node: node.target for node in in_place_ops}
    for node, op in in_place_ops.items():
        node.target = op
    aliasing = _aliasing(module)
    written = {step.node.name: set(aliasing.storages_written(step)) for step in aliasing.steps}
    seen = {write.writer.node.name for step in aliasing.steps for write in aliasing.seen_by(step)}
    noticed = {storage for name in seen for storage in written[name]}
    noticed |= {step.node.holds.key for step in aliasing.steps if step.node.holds}
    for node, plain_op in plain_ops.items():
        if written[node.name].isdisjoint(noticed):
            node.target = plain_op
    module.recompile()


def writes_to_baked_tensor(module: fx.GraphModule, baked: Collection[fx.Node]) -> bool:
    """Return whether the graph changes a tensor on which other ops may have run unrecorded.

    Args:
        baked: The nodes that fetch a tensor that was no proxy during the trace.
    """
    # If all are the model's own attributes, no result of an unrecorded op reached the graph.
    if not any(str(node.target).startswith("_tensor_constant") for node in baked):
        return False
    aliasing, names = _aliasing(module), {node.name for node in baked}
    nodes = (step.node for step in aliasing.steps)
    keys = {node.holds.key for node in nodes if node.holds and node.name in names}
    return any(not keys.isdisjoint(aliasing.storages_written(step)) for step in aliasing.steps)
