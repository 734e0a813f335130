"""The modules within which each node was made."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fxdraw.graph.model import Graph, Node, Scope

Scopes = tuple[Scope, ...]

_DYNAMO_STEP = re.compile(r"""\._modules\[(['"])(.*?)\1\]|\[(['"]?)(.*?)\3\]|\.(\w+)""")
_DYNAMO_ROOT = re.compile(r"[LG]\['([^']*)'\]")
_DYNAMO_GETATTR = re.compile(r"getattr\(([^(),]*), '([^']*)'\)")


def read_scopes(stack: Mapping[str, Any] | None, roots: Mapping[str, str]) -> Scopes:
    """From meta["nn_module_stack"]. `roots` has the paths of a Dynamo frame's variables."""
    scopes = []
    for key, (path, kind) in (stack or {}).items():
        path = dotted_path(path, roots)
        if path and not path.startswith("_empty_nn_module_stack"):
            name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__qualname__}"
            call = str(key).rpartition("@")[2] if "@" in str(key) else ""
            scopes.append(Scope(path, name, int(call) if call.isdecimal() else 0))
    return tuple(scopes)


def dotted_path(path: str, roots: Mapping[str, str]) -> str:
    while (simpler := _DYNAMO_GETATTR.sub(r"\1['\2']", path)) != path:
        path = simpler
    root = _DYNAMO_ROOT.match(path)
    if not root:
        return path
    steps = [step[2] or step[4] or step[5] for step in _DYNAMO_STEP.finditer(path, root.end())]
    start = roots.get(root[1], "" if root[1] == "self" else root[1])
    return ".".join(filter(None, [start, *steps]))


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
        origin = node.target if node.module else next((w.path for w in held if w), "")
        for stack in sorted(near, key=str) if known else [_ancestors(origin)]:
            own = tuple(scope for scope in stack if origin.startswith(scope.path + "."))
            scopes = max(scopes, own, key=len)
        nodes[node.name] = dataclasses.replace(node, scopes=scopes)
    return Graph(graph.name, tuple(nodes.values()))


def _ancestors(path: str) -> Scopes:
    steps = path.split(".")
    return tuple(Scope(".".join(steps[:end]), "") for end in range(1, len(steps)))


def without_own_call(node: Node, scopes: Scopes) -> Scopes:
    """A module call is listed in its own stack, with whatever was traced inside it before."""
    if node.op != "call_module":
        return scopes
    end = next((at for at, scope in enumerate(scopes) if scope.path == node.target), len(scopes))
    return scopes[:end]
