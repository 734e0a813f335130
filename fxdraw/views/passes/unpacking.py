"""Taking an item out of a tuple of results needs no box. The edge remembers which item."""

from __future__ import annotations

from fxdraw.graph.steps import Step, unpacked_part
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph


def bypass_unpacking(graph: ViewGraph, view: View) -> None:
    unpacking = [n for n in graph.nodes if n.step and not n.is_marked and _unpacks(n.step)]
    graph.bypass(unpacking, Hidden.UNPACKING)


def _unpacks(step: Step) -> bool:
    """Say whether the step unpacks a tuple. Items of dicts and of inputs keep their box."""
    part = unpacked_part(step)
    return part is not None and part[1:-1].isdecimal() and step.operands[0].node.op != "placeholder"
