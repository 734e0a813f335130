"""Scopes for the ops of TorchScript, which does not report the calls of its modules."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import torch
from torch import nn

from fxdraw.graph.model import Graph, Node, Scope
from fxdraw.graph.scopes import Scopes, shared_scopes

NOTE = "Within TorchScript, an op's module is told from its weights and from its neighbours'."


def has_torchscript(model: object) -> bool:
    if isinstance(model, nn.Module):
        return any(isinstance(each, torch.jit.ScriptModule) for each in model.modules())
    return isinstance(model, torch.jit.ScriptFunction)


def with_inner_scopes(graph: Graph, root: nn.Module) -> Graph:
    """Put each op in the module of its weights, or else in the one that its neighbours share."""
    classes = {
        path: str(module.original_name)
        for path, module in root.named_modules()
        if isinstance(module, torch.jit.ScriptModule) and hasattr(module, "original_name")
    }
    held = {node.name: node.holds.path for node in graph.nodes if node.holds}
    nodes = list(graph.nodes)
    waiting: list[int] = []
    last: Scopes = ()
    for index, node in enumerate(graph.nodes):
        if not node.op.startswith("call_"):
            continue
        owners = [held[name].rpartition(".")[0] for name in node.operands if name in held]
        if not owners or not (inner := _inner_scopes(node, owners[0], classes)):
            waiting.append(index)
            continue
        scopes = (*node.scopes, *inner)
        between = shared_scopes([last[:-1], scopes[:-1]]) if last != scopes else scopes
        for other in waiting:
            if nodes[other].scopes == node.scopes == between[: len(node.scopes)]:
                nodes[other] = dataclasses.replace(nodes[other], scopes=between)
        nodes[index], last, waiting = dataclasses.replace(node, scopes=scopes), scopes, []
    return Graph(graph.name, tuple(nodes), graph.calls)


def _inner_scopes(node: Node, owner: str, classes: Mapping[str, str]) -> Scopes:
    """Return the scopes from below the node's known scripted module down to `owner`."""
    known = node.scopes[-1].path if node.scopes else ""
    if known not in classes or not owner.startswith(f"{known}." if known else ""):
        return ()
    steps = owner.split(".")
    paths = (".".join(steps[:end]) for end in range(1, len(steps) + 1))
    inner = (path for path in paths if len(path) > len(known) and path in classes)
    return tuple(Scope(path, classes[path]) for path in inner if classes[path] != "ModuleList")
