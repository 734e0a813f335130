"""Drops the no_grad regions that tell a reader nothing."""

from __future__ import annotations

import functools
from collections.abc import Container
from dataclasses import replace

from fxdraw.graph.model import Graph, Node, Scope
from fxdraw.graph.scopes import Scopes
from fxdraw.graph.training import NO_GRAD, region_of

_NEARLY_ALL = 0.9


def without_idle_no_grad(
    graph: Graph, needed: Container[Scope], *, is_training: bool
) -> tuple[Graph, bool]:
    """Keep a region only if it cuts off a gradient, and does not hold the whole model.

    Args:
        needed: The regions with a call that read a parameter, or a result that needs a gradient.
        is_training: Even a region around the whole model stays, since it is the fault.

    Returns:
        The graph, and whether one region held all its parameters.
    """
    region = functools.cache(lambda scopes: region_of(scopes, NO_GRAD))
    calls = [node for node in graph.nodes if node.op.startswith("call_")]
    if not any(region(node.scopes) for node in calls):
        return graph, False
    parameters = {node.name for node in graph.nodes if _has_parameters(node)}
    learned = (n for n in calls if n.name in parameters or not parameters.isdisjoint(n.operands))
    homes = {region(node.scopes) for node in learned}
    whole = homes.pop() if len(homes) == 1 else None
    is_whole = whole is not None and not is_training and _holds_most(whole, calls)

    @functools.cache
    def kept(scopes: Scopes) -> Scopes:
        return tuple(
            scope
            for scope in scopes
            if scope.path or scope.class_name != NO_GRAD or (scope in needed and not is_whole)
        )

    nodes = (replace(n, scopes=kept(n.scopes)) if region(n.scopes) else n for n in graph.nodes)
    return replace(graph, nodes=tuple(nodes)), is_whole


def _has_parameters(node: Node) -> bool:
    return any(each.kind == "parameter" for each in node.all_weights)


def _holds_most(region: Scope, calls: list[Node]) -> bool:
    return sum(region in node.scopes for node in calls) >= _NEARLY_ALL * len(calls)
