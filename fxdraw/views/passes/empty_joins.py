"""A `cat` of one tensor with empty constants, such as a cache in its first step, is bypassed."""

from __future__ import annotations

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def bypass_empty_joins(graph: ViewGraph, view: View) -> None:
    empties = [node for node in graph.nodes if _is_empty_constant(node)]
    if not empties:
        return
    users, known = graph.users(), set(empties)
    joins = {u for node in empties for u in users[node] if _adds_nothing(u, known)}
    graph.hide([n for n in empties if users[n] and joins.issuperset(users[n])], Hidden.EMPTY_JOIN)
    left = (node for node in graph.nodes if node in joins and known.isdisjoint(node.sources))
    graph.bypass(left, Hidden.EMPTY_JOIN)


def _is_empty_constant(node: ViewNode) -> bool:
    if node.kind not in ("op", "weight") or node.inputs or node.is_marked:
        return False
    tensor = only_tensor(node.fx_nodes[0])
    return tensor is not None and 0 in (tensor.shape or ())


def _adds_nothing(node: ViewNode, empties: set[ViewNode]) -> bool:
    """Say whether a `cat` equals its one full operand. An empty one may still promote it."""
    if not node.has(Trait.JOINS) or node.is_marked or node.step is None:
        return False
    positions = {edge.operand for edge in node.inputs if edge.source not in empties}
    if len(positions) != 1 or (position := positions.pop()) is None:
        return False
    before, after = only_tensor(node.step.operands[position].node), only_tensor(node.step.node)
    return bool(before and after and (before.dtype, before.shape) == (after.dtype, after.shape))
