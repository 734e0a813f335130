"""Finds mixtures of experts by their ops and shapes, and counts the active parameters."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fxdraw.analysis.module_tree import lineage
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Node, Program, Scope, Weight
from fxdraw.graph.ops import argument, op_name, op_of
from fxdraw.graph.parameters import count_parameters, is_learned, parameters_of

#: The top-k lies in the mixture's own module, or in its router.
_MAX_LEVELS = 2
_NUMBERED = re.compile(r"(?:^|\.)(\d+)\.")


@dataclass(frozen=True)
class Routing:
    """A top-k that chooses among experts."""

    chosen: int
    total: int
    #: The weights of all the experts.
    weights: tuple[Weight, ...]
    #: That of the list of modules that they are. Empty if each weight has a slice for each.
    path: str


def top_k(node: Node, operand: Node) -> tuple[int, int] | None:
    """Return how many a top-k chooses, and of how many. Return None for any other node."""
    tensor, results = only_tensor(operand), node.results
    if op_name(node) != "topk" or not (tensor and tensor.shape and results):
        return None
    axis = argument(node, "dim") or next(iter(node.args[2:]), "-1")
    if not isinstance(axis, str) or not re.fullmatch(r"-?\d+", axis):
        return None
    after = getattr(results[0].value, "shape", None) or ()
    if len(after) != len(tensor.shape) or not -len(after) <= int(axis) < len(after):
        return None
    chosen, total = after[int(axis)], tensor.shape[int(axis)]
    return (chosen, total) if isinstance(chosen, int) and isinstance(total, int) else None


def routings(program: Program) -> dict[tuple[str, str], Routing]:
    """Return each top-k that leads to as many experts as it has choices, by graph and node."""
    found = {}
    within: dict[str, list[Weight]] = defaultdict(list)
    for graph in program.graphs:
        places = [at for at, node in enumerate(graph.nodes) if op_name(node) == "topk"]
        if places and not within:
            for weight in parameters_of(program).weights:
                for path in {"", *lineage(weight.path)[:-1]}:
                    within[path].append(weight)
        nodes = {node.name: node for node in graph.nodes} if places else {}
        for at in places:
            node = graph.nodes[at]
            choice = top_k(node, nodes[node.operands[0]]) if node.operands else None
            if choice and _follows_a_router(node, choice[1], nodes):
                scopes = [None, *(scope for scope in node.scopes if scope.path)]
                for scope in scopes[::-1][:_MAX_LEVELS]:
                    used = set(_weights_after(graph.nodes, at, scope, nodes))
                    path = scope.path if scope else ""
                    if experts := _experts(within[path], path, used, choice[1]):
                        found[graph.name, node.name] = Routing(*choice, *experts)
                        break
    return found


def active_parameters(program: Program, found: Sequence[Routing]) -> int:
    """Count the parameters that one token passes through."""
    idle = {each.weights[0].key: each for each in found}.values()  # a mixture may run twice
    return count_parameters(parameters_of(program).weights) - sum(
        count_parameters(each.weights) * (each.total - each.chosen) // each.total for each in idle
    )


def _follows_a_router(node: Node, total: int, by_name: Mapping[str, Node]) -> bool:
    """Say whether the last linear layer before a top-k gives one score for each of its choices."""
    while node.operands and op_of(node).family != "linear":
        node = by_name[node.operands[0]]
    operands = (by_name[name] for name in node.operands)
    weights = [*node.weights, *filter(None, (_weight_behind(each, by_name) for each in operands))]
    shape = getattr(node.results[0].value, "shape", None) if node.results else None
    is_of_weights = any(total in (weight.tensor.shape or ()) for weight in weights)
    return is_of_weights and (shape or ())[-1:] == (total,)


def _weight_behind(node: Node, by_name: Mapping[str, Node]) -> Weight | None:
    """Return the learned weight that a node is, or only reshapes or indexes, as `w[3].T` does."""
    while node.operands and op_of(node).family in ("shape", ""):
        node = by_name[node.operands[0]]
    return node.holds if node.holds and is_learned(node.holds) else None


def _weights_after(
    nodes: Sequence[Node], start: int, scope: Scope | None, by_name: Mapping[str, Node]
) -> Iterator[str]:
    """Yield the paths of the weights that meet a node's results within one call of a module."""
    reached = {nodes[start].name}
    for node in itertools.islice(nodes, start + 1, None):
        if scope and scope not in node.scopes and not node.holds:
            return
        if not reached.isdisjoint(node.operands):
            reached.add(node.name)
            yield from (weight.path for weight in node.weights)
            behind = (_weight_behind(by_name[name], by_name) for name in node.operands)
            yield from (weight.path for weight in behind if weight)


def _experts(
    weights: list[Weight], path: str, used: set[str], total: int
) -> tuple[tuple[Weight, ...], str] | None:
    """Return the weights that have a slice or a numbered module for each of `total` experts."""
    lists: dict[str, dict[str, list[Weight]]] = defaultdict(lambda: defaultdict(list))
    for weight in weights:
        if found := _NUMBERED.search(weight.path, len(path)):
            lists[weight.path[: found.start()]][found[1]].append(weight)
    for list_path, items in lists.items():
        every = tuple(itertools.chain(*items.values()))
        if len(items) == total and any(weight.path in used for weight in every):
            return every, list_path
    stacked = [w for w in weights if w.path in used and (w.tensor.shape or ())[:1] == (total,)]
    matrices = (w for w in stacked if len(w.tensor.shape or ()) == 3 and w.name != "weight")
    return (tuple(stacked), "") if any(matrices) else None
