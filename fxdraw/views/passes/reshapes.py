"""A run such as view, transpose becomes one box, if none of its ops loses information."""

from __future__ import annotations

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Node
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.values import Group
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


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
            first.fx_nodes = [*first.fx_nodes, *node.fx_nodes]
            first.results, first.quantized = node.results, node.quantized
            first.quantize_nodes += node.quantize_nodes
    graph.merge(into)


def _only_reshapes(node: ViewNode) -> bool:
    if node.kind != "op" or node.module or node.title or node.mark or node.step is None:
        return False
    operands = node.step.operands
    before = only_tensor(operands[0].node) if operands else None
    after = only_tensor(node.step.node)
    # Without a known result, the arguments are all that would tell what the run does.
    if before is None or after is None or before.dtype != after.dtype:  # as in view(torch.int32)
        return False
    return node.has(Trait.LOSSLESS) or _only_adds_dimensions(node.step.node)


def _only_adds_dimensions(node: Node) -> bool:
    if not has_trait(node, Trait.INDEX) or len(node.args) != 2:
        return False
    index = node.args[1]
    items = index.items if isinstance(index, Group) and index.kind == "tuple" else (index,)
    return all(item in ("None", "...", Group("slice", ("None",) * 3)) for item in items)
