"""Reading the module calls within which each node was made."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fxdraw.graph.model import Node, Scope
from fxdraw.graph.scopes import Scopes, shared_scopes

_DYNAMO_STEP = re.compile(r"""\._modules\[(['"])(.*?)\1\]|\[(['"]?)(.*?)\3\]|\.(\w+)""")
_DYNAMO_ROOT = re.compile(r"[LG]\['([^']*)'\]")
_DYNAMO_GETATTR = re.compile(r"getattr\(([^(),]*), '([^']*)'\)")


def read_scopes(stack: Mapping[str, Any] | None, roots: Mapping[str, str]) -> Scopes:
    """Read meta["nn_module_stack"]. `roots` has the paths of a Dynamo frame's variables."""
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


def with_fresh_scopes(nodes: Mapping[str, Node], stacks: Mapping[str, Any]) -> dict[str, Node]:
    """Place the ops that have the modules of an earlier trace between the ops around them.

    When Dynamo compiles a graph that was split, plain ops keep their paths from before the split.
    """
    ops = [node for node in nodes.values() if node.op.startswith("call_")]
    paths = {op.name: [path for path, _ in (stacks[op.name] or {}).values()] for op in ops}
    fresh = [op for op in ops if any(map(_DYNAMO_ROOT.search, paths[op.name])) and op.scopes]
    tops = {op.scopes[0].path.partition(".")[0] for op in fresh}
    if not any(op.scopes[0].class_name.endswith("GraphModuleImpl") for op in fresh):
        return {}
    stale = {op.name for op in ops if op.scopes and op.scopes[0].path.split(".")[0] not in tops}
    found: dict[str, Node] = {}
    waiting: list[Node] = []
    before: Scopes = ()
    for op in (*ops, None):
        if op and op.name in stale:
            waiting.append(op)
            continue
        scopes = shared_scopes([before, op.scopes if op else before[:1]])
        found |= {each.name: replace(each, scopes=scopes) for each in waiting}
        waiting, before = [], op.scopes if op else ()
    return found


def without_own_call(node: Node, scopes: Scopes) -> Scopes:
    """Cut a call_module node's scopes before its own module, which torch lists too."""
    if node.op != "call_module":
        return scopes
    end = next((at for at, scope in enumerate(scopes) if scope.path == node.target), len(scopes))
    return scopes[:end]
