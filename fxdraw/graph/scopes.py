"""Scopes for the nodes that have none."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from fxdraw.graph.model import Graph, Node, Scope

Scopes = tuple[Scope, ...]
#: More neighbouring scopes than this count as the one that they share.
_MAX_NEARBY = 8


def shared_scopes(stacks: Iterable[Scopes]) -> Scopes:
    shared = []
    for level in zip(*stacks):
        if len(set(level)) > 1:
            break
        shared.append(level[0])
    return tuple(shared)


def fill_scopes(graph: Graph, unscoped: set[str]) -> Graph:
    """Give scopes to the nodes that a pass added, from their own paths and their neighbours."""
    nodes = {node.name: node for node in graph.nodes}
    working = [n for n in graph.nodes if n.op.startswith("call_")]
    users: dict[str, list[str]] = {name: [] for name in nodes}
    for node in graph.nodes:
        for operand in node.operands:
            users[operand].append(node.name)
    before = _scopes_nearby(graph.nodes, {n.name: n.operands for n in graph.nodes}, unscoped)
    after = _scopes_nearby(reversed(graph.nodes), users, unscoped)
    has_any_scopes = any(node.name not in unscoped for node in working)
    for node in (node for node in working if node.name in unscoped):
        near, path = before[node.name] | after[node.name], _own_path(node, nodes)
        scopes = shared_scopes(near)
        for stack in sorted(near, key=str) if has_any_scopes else [_ancestors(path)]:
            own = tuple(scope for scope in stack if path.startswith(scope.path + "."))
            scopes = max(scopes, own, key=len)
        nodes[node.name] = dataclasses.replace(node, scopes=scopes)
    return Graph(graph.name, tuple(nodes.values()))


def _scopes_nearby(
    order: Iterable[Node], neighbours: Mapping[str, list[str]], unscoped: set[str]
) -> dict[str, set[Scopes]]:
    """Find the scopes on one side of each node, looking through unscoped nodes."""
    found: dict[str, set[Scopes]] = {}
    for node in order:
        if node.holds or node.op == "get_attr":
            found[node.name] = set()
        elif node.name in unscoped and node.op.startswith("call_"):
            near = set().union(*(found.get(other, ()) for other in neighbours[node.name]))
            found[node.name] = near if len(near) <= _MAX_NEARBY else {shared_scopes(near)}
        else:
            found[node.name] = {node.scopes}
    return found


def _own_path(node: Node, nodes: Mapping[str, Node]) -> str:
    """Return the path of the module that a node calls, or of its first weight, or ""."""
    if node.op == "call_module":
        return node.target
    if node.graphs:  # a region may hold any number of modules
        return ""
    weights = (nodes[operand].holds for operand in node.operands)
    return next((weight.path for weight in weights if weight), "")


def _ancestors(path: str) -> Scopes:
    steps = path.split(".")
    return tuple(Scope(".".join(steps[:end]), "") for end in range(1, len(steps)))
