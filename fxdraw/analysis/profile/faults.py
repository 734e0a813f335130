"""Which NaN or infinity is a fault, and how a picture marks one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from fxdraw.analysis.profile.measurements import Measurements, NonFinite, Range
from fxdraw.graph.effects import is_tuple
from fxdraw.graph.formatting import result_lines
from fxdraw.graph.model import Mark, Node, Program
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.training import is_derivative

#: How far back from a fault the picture looks.
FAULT_HOPS = 4
#: Each node, and the keys of its operands.
Nodes = Mapping[str, tuple[Node, list[str]]]


def nodes_by_key(program: Program) -> Nodes:
    found = {}
    for graph in program.graphs:
        for node in graph.nodes:
            operands = [program.key(graph.name, operand) for operand in node.operands]
            found[program.key(graph.name, node.name)] = node, operands
    return found


def bad_inputs(program: Program, ranges: Mapping[str, Range]) -> dict[str, Range]:
    inputs = (n.name for n in program.graphs[0].nodes if n.op == "placeholder" and not n.holds)
    return {name: ranges[name] for name in inputs if name in ranges and not ranges[name].is_finite}


def faults_of(program: Program, measured: Measurements) -> list[NonFinite]:
    """Find the first node that made a NaN or an unwanted infinity, and then the first NaN."""
    if not measured.nonfinite:
        return []
    nodes = nodes_by_key(program)
    has_nan_input = any(each.has_nan for each in bad_inputs(program, measured.ranges).values())
    gradients = measured.gradients.results if measured.gradients else set()
    reaching = _reaching_a_result(nodes, {each.key for each in measured.nonfinite}, gradients)
    faults: list[NonFinite] = []
    for each in measured.nonfinite:
        node = nodes[each.key][0]
        # torch's own derivatives make NaNs and then mask them, as that of `norm` does at zero.
        # And an ATen op may return its own workings beside its result, as `_ctc_loss` does.
        has_workings = node.target.startswith("torch.ops.aten.") and is_tuple(node)
        is_internal = is_derivative(node) or has_workings
        if is_internal and each.key not in reaching:
            continue
        if each.result.has_nan and not (has_nan_input and each.given.has_nan):
            return [*faults, each]
        if not faults and not each.result.has_nan and _is_unwanted_infinity(each, node):
            faults.append(each)
    return faults


def _is_unwanted_infinity(call: NonFinite, node: Node) -> bool:
    # An infinity is wanted if the call was given one, or a mask that can have made it.
    result, given = call.result, call.given
    if node.op == "output" or given.high == math.inf:
        return False
    has_negative = given.low == -math.inf
    if result.high == math.inf:
        return not (has_negative and has_trait(node, Trait.TURNS_SIGN))
    return not (has_negative or given.has_mask)


def _reaching_a_result(nodes: Nodes, nonfinite: set[str], gradients: set[str]) -> set[str]:
    """Find the NaNs and infinities that lead to an output, or out of a backward pass."""
    read_later = (
        operand
        for node, operands in nodes.values()
        for operand in (() if is_derivative(node) else operands)
        if is_derivative(nodes[operand][0])
    )
    outputs = (key for key in nonfinite if nodes[key][0].op == "output")
    reaching = nonfinite.intersection([*outputs, *gradients, *read_later])
    queue = list(reaching)
    for key in queue:
        for operand in nodes[key][1]:
            if operand in nonfinite and operand not in reaching:
                reaching.add(operand)
                queue.append(operand)
    return reaching


def fault_marks(
    program: Program, key: str, what: Sequence[str], ranges: Mapping[str, Range]
) -> dict[str, Mark]:
    """Mark a fault with its source line and its operands, and its ancestors with their ranges."""
    nodes = nodes_by_key(program)
    node, operands = nodes[key]
    marks: dict[str, Mark] = {}
    front = operands
    for _ in range(FAULT_HOPS):
        marks |= {each: Mark("", (f"range {ranges[each]}",)) for each in front if each in ranges}
        front = [operand for each in dict.fromkeys(front) for operand in nodes[each][1]]
    lines = list(what)
    if given := [text for each in operands for text in result_lines(nodes[each][0].results)]:
        lines.append(f"given {', '.join(given)}")
    if key in ranges:
        lines.append(f"range {ranges[key]}")
    if node.source:
        lines += [node.source.position, node.source.code]
    return marks | {key: Mark("fault", tuple(lines))}
