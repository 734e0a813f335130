"""Runtime assertions are hidden, with the numbers that are computed only for them."""

from __future__ import annotations

from fxdraw.graph.model import Tensor
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def hide_assertions(graph: ViewGraph, view: View) -> None:
    users = graph.users()
    checks: set[ViewNode] = set()
    for node in reversed(graph.nodes):
        only_serves_checks = bool(users[node]) and checks.issuperset(users[node])
        if node.has(Trait.ASSERTION) or (only_serves_checks and _may_be_a_number(node)):
            checks.add(node)
    graph.hide([n for n in graph.nodes if n in checks and not n.is_marked], Hidden.ASSERTION)


def _may_be_a_number(node: ViewNode) -> bool:
    is_call = node.kind == "op" and node.fx_nodes[0].op != "get_attr"
    return is_call and not (node.results and isinstance(node.results[0].value, Tensor))
