"""Infers which nodes went into which kernel, for a log without Inductor's provenance.

An extern call does one op, and is known by that op's name. Any other op lies in a generated kernel
that runs after the extern calls which it depends on, and before those that depend on it.
"""

from __future__ import annotations

import bisect
from collections import defaultdict

from fxdraw.analysis.compiled.wrapper_code import Launch
from fxdraw.graph.effects import effects_of
from fxdraw.graph.model import Graph, Node
from fxdraw.graph.ops import op_name, op_of

#: How many calls or kernels are looked at for one node.
_REACH = 64


def inferred_kernels(graph: Graph, launches: list[Launch]) -> dict[int, list[str]]:
    """Map each launch's position to the names of its nodes."""
    nodes = {node.name: node for node in graph.nodes}
    views = {name for name, node in nodes.items() if _is_a_view(node, nodes)}
    known = _extern_calls(nodes, launches, views)
    for position, launch in enumerate(launches):
        known |= {name: position for name in launch.nodes if name in nodes and name not in known}
    after = _latest_extern_calls(nodes, known, launches)
    generated = [at for at, launch in enumerate(launches) if not launch.is_extern]
    needed: dict[str, int] = defaultdict(lambda: len(launches))
    for name, node in reversed(nodes.items()):
        if name in views:  # it is a part of the indexing in a generated kernel that reads it
            if needed[name] < len(launches) and not launches[needed[name]].is_extern:
                known.setdefault(name, needed[name])
        elif name not in known and node.op.startswith("call_"):
            start, end = (
                bisect.bisect_right(generated, after[name]),
                bisect.bisect_right(generated, needed[name]),
            )
            if (
                choice := _likeliest(node, generated[start:end], launches, needed[name])
            ) is not None:
                known[name] = choice
        for operand in node.operands:
            needed[operand] = min(needed[operand], known.get(name, needed[name]))
    members = defaultdict(list)
    for name in filter(known.__contains__, nodes):
        members[known[name]].append(name)
    return members


def _latest_extern_calls(
    nodes: dict[str, Node], known: dict[str, int], launches: list[Launch]
) -> dict[str, int]:
    """Map each node to the position of the last extern call that it is or depends on."""
    after: dict[str, int] = {}
    for name, node in nodes.items():
        latest = max((after[operand] for operand in node.operands), default=-1)
        after[name] = known[name] if name in known and launches[known[name]].is_extern else latest
    return after


def _likeliest(node: Node, positions: list[int], launches: list[Launch], needed: int) -> int | None:
    # Inductor computes a value where it is first needed, and names a kernel after its ops.
    if op_of(node).family in ("linear", "attention"):
        positions = [at for at in positions[:_REACH] if f"_{op_name(node)}" in launches[at].name]
    if needed in positions[-1:]:
        return needed
    ordered = positions[: -_REACH - 1 : -1] if needed < len(launches) else positions[:_REACH]
    named = [at for at in ordered if f"_{op_name(node).strip('_')}_" in launches[at].name]
    return next(iter(named or ordered), None)


def _is_a_view(node: Node, nodes: dict[str, Node]) -> bool:
    effects = effects_of(node, [nodes[name] for name in node.operands])
    return node.target == "operator.getitem" or (bool(effects.aliases) and not effects.writes)


def _extern_calls(
    nodes: dict[str, Node], launches: list[Launch], views: set[str]
) -> dict[str, int]:
    """Match each extern call to the first free node with its op and its graph inputs."""
    bases: dict[str, str] = {}
    waiting: dict[str, list[Node]] = defaultdict(list)
    for name, node in nodes.items():
        bases[name] = bases[node.operands[0]] if name in views and node.operands else name
        waiting[op_name(node).rpartition(":")[2].rstrip("_")].append(node)
    inputs = {name for name, node in nodes.items() if node.op == "placeholder"}
    found = {}
    for position, launch in enumerate(launches):
        steps = launch.name.split(".")
        op = (
            steps[3]
            if steps[0] == "torch" and len(steps) > 3
            else steps[1]
            if len(steps) > 1
            else ""
        )
        candidates = waiting[op.rstrip("_").removeprefix("bias_")] if launch.is_extern else []
        given = inputs.intersection(launch.arguments)
        if candidates:
            reads = [inputs & {bases[each] for each in n.operands} for n in candidates[:_REACH]]
            best = min(range(len(reads)), key=lambda at: len(given - reads[at]))
            found[candidates.pop(best).name] = position
    return found
