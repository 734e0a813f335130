"""Casts, slices and dropouts that change nothing are bypassed."""

from __future__ import annotations

from fxdraw.graph.effects import effects_of, is_inactive
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.steps import Step
from fxdraw.graph.values import Ref
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import (
    ViewGraph,
)


def bypass_no_ops(graph: ViewGraph, view: View) -> None:
    # A dropout in place counts as a write, and the readers of its other views need its box.
    writers = {e.source for node in graph.nodes for e in node.inputs if e.kind == "write"}
    no_ops = [
        node
        for node in graph.nodes
        if node.step and not node.is_pinned and node not in writers and _has_no_effect(node.step)
    ]
    graph.bypass(no_ops, Hidden.NO_OP)


def _has_no_effect(step: Step) -> bool:
    node = step.node
    if not node.args or not isinstance(node.args[0], Ref):
        return False
    if has_trait(node, Trait.IDENTITY):
        return len(step.operands) == 1
    if has_trait(node, Trait.IDENTITY_IF_INACTIVE):
        return is_inactive(node)
    source = step.operands[0].node
    if has_trait(node, Trait.LITERAL):
        return bool(source.holds) or has_trait(source, Trait.LITERAL)
    if not has_trait(node, Trait.MAYBE_NO_OP) or not node.results or node.results != source.results:
        return False
    return bool(effects_of(node, [operand.node for operand in step.operands]).aliases)
