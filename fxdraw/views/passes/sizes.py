"""Numbers that follow from shapes alone are hidden, and stand in their users' arguments."""

from __future__ import annotations

from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def hide_sizes(graph: ViewGraph, view: View) -> None:
    returned = {source for node in graph.nodes if node.kind == "output" for source in node.sources}
    sizes: set[ViewNode] = set()
    for node in graph.nodes:
        if node not in returned and _is_size(node, sizes):
            sizes.add(node)
    hidden = [node for node in graph.nodes if node in sizes and not node.is_marked]

    texts = {node: _text(node) for node in hidden}
    for node in graph.nodes:
        for edge in node.inputs:
            if node.step and edge.source in texts and edge.operand is not None:
                node.sizes[node.step.operands[edge.operand].node.name] = texts[edge.source]
    graph.hide(hidden, Hidden.SIZE)


def _is_size(node: ViewNode, sizes: set[ViewNode]) -> bool:
    is_number = bool(node.results) and all(isinstance(r.value, str) for r in node.results)
    if node.kind != "op" or node.module or not is_number:
        return False
    return node.has(Trait.SIZE) or (bool(node.inputs) and sizes.issuperset(node.sources))


def _text(size: ViewNode) -> str:
    values = [str(result.value) for result in size.results]
    return values[0] if len(values) == 1 else f"({', '.join(values)})"
