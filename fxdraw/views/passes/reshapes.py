"""A run such as view, transpose becomes one box."""

from __future__ import annotations

from fxdraw.graph.ops import op_of
from fxdraw.views.options import View
from fxdraw.views.view_graph import (
    ViewGraph,
    ViewNode,
)


def join_reshapes(graph: ViewGraph, view: View) -> None:
    users = graph.users()
    into: dict[ViewNode, ViewNode] = {}
    for node in graph.nodes:
        if len(node.inputs) != 1 or node.weights or not _only_reshapes(node):
            continue
        source = node.sources[0]
        first = into.get(source, source)
        is_next = len(users[source]) == 1 and source.place == node.place
        if is_next and _only_reshapes(source) and not first.quantized:
            into[node] = first
            first.nodes = [*first.nodes, *node.nodes]
            first.results, first.quantized = node.results, node.quantized
            first.quantize_nodes += node.quantize_nodes
    graph.merge(into)


def _only_reshapes(node: ViewNode) -> bool:
    if node.kind != "op" or node.module or node.title or node.mark or node.step is None:
        return False
    return bool(node.results) and op_of(node.nodes[0]).family == "shape"
