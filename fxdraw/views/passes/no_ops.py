"""Casts and slices that change nothing are bypassed."""

from __future__ import annotations

from fxdraw.graph.effects import effects_of
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.steps import Step
from fxdraw.graph.values import Ref
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph


def bypass_no_ops(graph: ViewGraph, view: View) -> None:
    no_ops = [n for n in graph.nodes if n.step and not n.is_marked and _has_no_effect(n.step)]
    graph.bypass(no_ops, Hidden.NO_OP)


def _has_no_effect(step: Step) -> bool:
    node = step.node
    if not node.args or not isinstance(node.args[0], Ref):
        return False
    source = step.operands[0].node
    if has_trait(node, Trait.LITERAL):
        return bool(source.holds) or has_trait(source, Trait.LITERAL)
    if not has_trait(node, Trait.MAYBE_NO_OP) or not node.results or node.results != source.results:
        return False
    return bool(effects_of(node, [operand.node for operand in step.operands]).aliases)
