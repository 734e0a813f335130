"""Scopes for the nodes that have none."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from fxdraw.graph.model import Graph, Scope

Scopes = tuple[Scope, ...]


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
    # What lies before and after each node, looking through other unscoped ones.
    before: dict[str, set[Scopes]] = {}
    after: dict[str, set[Scopes]] = {}
    for order, found, links in (
        (graph.nodes, before, lambda node: node.operands),
        (reversed(graph.nodes), after, lambda node: users[node.name]),
    ):
        for node in order:
            if node.holds or node.op == "get_attr":
                found[node.name] = set()
            elif node.name in unscoped and node.op.startswith("call_"):
                near = set().union(*(found.get(other, ()) for other in links(node)))
                found[node.name] = near if len(near) <= 8 else {shared_scopes(near)}
            else:
                found[node.name] = {node.scopes}

    known = any(node.name not in unscoped for node in working)
    for node in (node for node in working if node.name in unscoped):
        near = before[node.name] | after[node.name]
        scopes = shared_scopes(near)
        held = (nodes[operand].holds for operand in node.operands)
        origin = node.target if node.op == "call_module" else next((w.path for w in held if w), "")
        if node.graphs and node.op != "call_module":  # a region may hold any number of modules
            origin = ""
        for stack in sorted(near, key=str) if known else [_ancestors(origin)]:
            own = tuple(scope for scope in stack if origin.startswith(scope.path + "."))
            scopes = max(scopes, own, key=len)
        nodes[node.name] = dataclasses.replace(node, scopes=scopes)
    return Graph(graph.name, tuple(nodes.values()))


def _ancestors(path: str) -> Scopes:
    steps = path.split(".")
    return tuple(Scope(".".join(steps[:end]), "") for end in range(1, len(steps)))
