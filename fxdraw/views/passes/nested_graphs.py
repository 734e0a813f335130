"""Edges run straight into and out of a nested graph's frame, without boxes for its ends."""

from __future__ import annotations

from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.steps import Step, Use
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def inline_nested_graphs(graph: ViewGraph, view: View) -> None:
    marked = {n.step.use for n in graph.nodes if n.step and n.is_marked and n.kind != "op"}
    read = {source for node in graph.nodes for source in node.sources}
    unneeded, wiring = [], []
    for node in graph.nodes:
        if node.step is None or node.is_marked:
            continue
        fetches_a_graph = node.step.node.op == "get_attr" and node.step.node.graphs
        if fetches_a_graph or (node.step.label and node not in read):
            unneeded.append(node)
        elif _just_runs_its_graph(node.step) or _is_plain_end(node, node.step, marked):
            wiring.append(node)
    graph.hide(unneeded, Hidden.WIRING)
    graph.bypass(wiring, Hidden.WIRING)


def _just_runs_its_graph(step: Step) -> bool:
    is_plain_call = bool(step.node.layer) or has_trait(step.node, Trait.INLINE)
    return is_plain_call and len(step.nested) == 1 and step.nested[0].is_wired


def _is_plain_end(node: ViewNode, step: Step, marked: set[Use]) -> bool:
    """Say whether an input or output needs no box. One that the caller makes itself does."""
    is_inlined = step.use.is_wired and step.use not in marked
    return is_inlined and node.kind in ("input", "output") and not step.label
