"""Turning a profile's readings into what its picture and its table say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping

from fxdraw.analysis.diff.compare import compare
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Graph, Mark, Node, Program
from fxdraw.graph.ops import Trait, has_trait, op_name
from fxdraw.graph.parameters import element_count
from fxdraw.graph.words import amount, clipped, result_lines

#: How far back from a fault the picture looks.
FAULT_HOPS = 4
_TABLE_ROWS = 10

Values = Mapping[str, Mapping[str, float]]


def nodes_by_key(program: Program) -> dict[str, tuple[Node, list[str]]]:
    """Each node, and the keys of its operands."""
    return {
        program.key(graph.name, node.name): (
            node,
            [program.key(graph.name, o) for o in node.operands],
        )
        for graph in program.graphs
        for node in graph.nodes
    }


def parameter_counts(program: Program) -> dict[str, float]:
    """A weight counts once, for the first node that holds it or calls its module."""
    counts: dict[str, float] = {}
    for graph in program.graphs:
        seen = set()
        for node in graph.nodes:
            for weight in (*node.weights, *filter(None, [node.holds])):
                is_frozen = weight.name.startswith("_frozen_param")  # by PT2E, as a buffer
                if (is_frozen or weight.kind in ("parameter", "packed")) and weight.key not in seen:
                    seen.add(weight.key)
                    key = program.key(graph.name, node.name)
                    counts[key] = counts.get(key, 0) + element_count(weight.tensor)
    return counts


def comparable(reference: Program, program: Program) -> Iterator[tuple[str, str, str]]:
    """For each paired node: its key, and the keys of the two results that mean the same.

    A fused layer also does the work of the nodes that went after it, and a layer's quantization
    happens in the nodes that came after it.
    """
    for diff in compare(reference, program):
        gone = _sole_users(diff.before, {node.name for node in diff.removed})
        come = _sole_users(diff.after, {n.name for n in diff.added if "quantize" in op_name(n)})
        for before, after in diff.partner.items():
            old, new = before, after
            while old in gone:
                old = gone[old]
            while new in come:
                new = come[new]
            keys = program.key(diff.after.name, after), program.key(diff.after.name, new)
            yield keys[0], reference.key(diff.before.name, old), keys[1]


def _sole_users(graph: Graph, among: Container[str]) -> dict[str, str]:
    users: dict[str, set[str]] = defaultdict(set)
    for node in graph.nodes:
        is_size = has_trait(node, Trait.SIZE) and not only_tensor(node)
        if not (is_size or has_trait(node, Trait.ASSERTION)):
            for operand in node.operands:
                users[operand].add(node.name)
    return {
        name: min(found) for name, found in users.items() if len(found) == 1 and min(found) in among
    }


def fault_marks(
    program: Program, key: str, what: str, ranges: Mapping[str, str]
) -> dict[str, Mark]:
    """The fault with its source line and what went into it, and its ancestors with their ranges."""
    nodes = nodes_by_key(program)
    node, operands = nodes[key]
    marks: dict[str, Mark] = {}
    front = operands
    for _ in range(FAULT_HOPS):
        marks |= {k: Mark("", (f"range {ranges[k]}",)) for k in front if k in ranges}
        front = [k for each in dict.fromkeys(front) for k in nodes[each][1]]
    given = [text for k in operands for text in result_lines(nodes[k][0].results)]
    lines = [what, *[f"given {', '.join(given)}"] * bool(given)]
    lines += [f"range {ranges[key]}"] if key in ranges else []
    if node.source:
        lines += [node.source.position, node.source.code]
    return marks | {key: Mark("fault", tuple(lines))}


def table(program: Program, values: Values) -> list[str]:
    """The nodes that cost most or, with a reference, those at which most precision is lost."""
    nodes = nodes_by_key(program)
    columns = {name: found for name, found in values.items() if found}
    losses = _losses(nodes, values["sqnr"]) if values.get("sqnr") else {}
    ranking = losses or values["time"] or values["flops"] or values["bytes"]
    top = sorted(ranking, key=lambda key: -ranking[key])[:_TABLE_ROWS]
    rows = [["node", "op", *columns]]
    for key in top:
        cells = (_cell(name, found.get(key)) for name, found in columns.items())
        rows.append([clipped(key, 40), clipped(op_name(nodes[key][0]), 28), *cells])
    totals = ("" if name == "sqnr" else _cell(name, sum(c.values())) for name, c in columns.items())
    rows.append([f"all {len(nodes):,} nodes", "", *totals])
    widths = [max(map(len, column)) for column in zip(*rows)]
    aligned = (
        (c.rjust(w) if at > 1 else c.ljust(w) for at, (c, w) in enumerate(zip(row, widths)))
        for row in rows
    )
    return ["  ".join(cells).rstrip() for cells in aligned]


def _losses(
    nodes: Mapping[str, tuple[Node, list[str]]], sqnr: Mapping[str, float]
) -> dict[str, float]:
    """The noise that each node adds, as a share of the signal, to the worst that reaches it."""
    noise: dict[str, float] = {}
    losses = {}
    for key, (_, operands) in nodes.items():
        noise[key] = max((noise[operand] for operand in operands), default=0)
        if key in sqnr:
            own = 10 ** (-sqnr[key] / 10)
            losses[key], noise[key] = own - noise[key], own
    return losses


def _cell(name: str, value: float | None) -> str:
    if value is None:
        return "?" if name == "flops" else ""
    return {"time": f"{value * 1000:.2f} ms", "sqnr": f"{value:.1f} dB"}.get(name) or amount(value)
