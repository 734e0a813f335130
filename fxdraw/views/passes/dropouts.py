"""Dropouts that drop nothing, with p=0 or outside training, are bypassed. So is nn.Identity."""

from __future__ import annotations

from fxdraw.graph.effects import is_inactive
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def bypass_dropouts(graph: ViewGraph, view: View) -> None:
    idle = [node for node in graph.nodes if _changes_nothing(node) and not node.is_marked]
    if idle:
        # One that works in place counts as a write, and the readers of other views need its box.
        writers = {e.source for node in graph.nodes for e in node.inputs if e.kind == "write"}
        graph.bypass([node for node in idle if node not in writers], Hidden.NO_DROPOUT)


def _changes_nothing(node: ViewNode) -> bool:
    if node.has(Trait.IDENTITY):
        return node.step is not None and len(node.step.operands) == 1
    return node.has(Trait.IDENTITY_IF_INACTIVE) and is_inactive(node.fx_nodes[0])
