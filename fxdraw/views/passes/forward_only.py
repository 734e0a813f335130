"""The norms of gradients go on the forward picture, so that colouring hides the backward pass."""

from __future__ import annotations

from fxdraw.graph.model import BACKWARD, FORWARD
from fxdraw.graph.training import is_optimizer_step
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.training import GRAD
from fxdraw.views.view_graph import ViewGraph, ViewNode


def keep_forward_pass(graph: ViewGraph, view: View) -> None:
    if view.color != GRAD or view.around is not None:
        return
    later: dict[ViewNode, None] = {}
    for node in graph.nodes:
        follows = bool(node.inputs) and all(source in later for source in node.sources)
        if _is_update(node) or follows or _begins_with(node, BACKWARD.class_name):
            later[node] = None
    # A gradient that leads on to the loss, as in a penalty, is a part of the forward pass.
    for node in reversed(graph.nodes):
        if node.is_marked or node not in later:
            for each in (node, *(source for source in node.sources if not _is_update(source))):
                later.pop(each, None)
    graph.hide(later, Hidden.BACKWARD_PASS)
    for node in graph.nodes:
        node.place = node.place[_begins_with(node, FORWARD.class_name) :]


def _is_update(node: ViewNode) -> bool:
    return node.kind == "op" and is_optimizer_step(node.fx_nodes[0])


def _begins_with(node: ViewNode, title: str) -> bool:
    return any(each.kind == "region" and each.title == title for each in node.place[:1])
