"""Weights become rows in their users' boxes, or boxes, or are hidden, as `weights` says."""

from __future__ import annotations

from collections import defaultdict

from fxdraw.graph.model import Result
from fxdraw.graph.steps import Use
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode

_BATCH_COUNTER = "num_batches_tracked"


def show_weights(graph: ViewGraph, view: View) -> None:
    _hide_weights_of_modules(graph, view)
    weights = [node for node in graph.nodes if node.kind == "weight" and not node.is_marked]
    if view.weights == "nodes":
        _make_boxes(graph)
    elif view.weights == "none":
        graph.hide(weights, Hidden.WEIGHT)
    else:
        _make_rows(graph, weights)
    graph.move_weights_to_users()


def _hide_weights_of_modules(graph: ViewGraph, view: View) -> None:
    for node in graph.nodes:
        for row in node.weights if node.kind == "op" else ():
            if view.weights == "none":
                node.hidden_weights[row.weight.key] = Hidden.WEIGHT
            elif view.compact and row.weight.name == _BATCH_COUNTER:
                node.hidden_weights[row.weight.key] = Hidden.BATCH_COUNTER
        if node.hidden_weights:
            node.weights = [
                row for row in node.weights if row.weight.key not in node.hidden_weights
            ]


def _make_rows(graph: ViewGraph, weights: list[ViewNode]) -> None:
    used = {edge.source for node in graph.nodes for edge in node.inputs if edge.kind != "lost"}
    unused = [node for node in weights if node not in used]
    counters = {node: None for node in unused if node.weights[0].weight.name == _BATCH_COUNTER}
    graph.hide(counters, Hidden.BATCH_COUNTER)
    graph.hide([node for node in unused if node not in counters], Hidden.UNUSED_WEIGHT)
    graph.absorb([node for node in weights if node in used], as_rows=True)


def _make_boxes(graph: ViewGraph) -> None:
    """Add boxes for called modules' weights, which have no FX node. Tied ones share a box."""
    boxes: dict[tuple[Use | None, str], ViewNode] = {}
    sources: dict[ViewNode, list[ViewNode]] = defaultdict(list)
    for user in graph.nodes:
        if user.kind != "op":
            continue
        for row in user.weights:
            key = user.step.use if user.step else None, row.weight.key
            if key not in boxes:
                name, results = f"{user.name}.{row.weight.name}", (Result("", row.weight.tensor),)
                boxes[key] = ViewNode("weight", name, user.place, results=results, weights=[row])
            sources[user].append(boxes[key])
        user.weights = []
    graph.add_sources(sources)
