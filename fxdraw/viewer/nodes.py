"""What the panel, the search and the code pane know of each FX node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fxdraw.graph.model import CallSite, Graph, Kernel, Node, Program
from fxdraw.graph.steps import steps_of
from fxdraw.graph.training import is_backward
from fxdraw.viewer.numbering import Numbering
from fxdraw.viewer.properties import node_properties

#: A section, a label and a text.
_Property = tuple[str, str, str]


def fx_nodes(
    program: Program,
    graphs: Sequence[Graph],
    numbers: Mapping[str, int],
    strings: Numbering,
    stacks: Numbering,
) -> list[dict[str, Any]]:
    """List the nodes of `graphs` as the `FxNode` of data.js."""
    kernels = defaultdict(list)
    for kernel in program.kernels:
        # One whose ops are not known can be reached at the output.
        for key in kernel.nodes or [graphs[0].nodes[-1].name][: graphs[0] is program.graphs[0]]:
            kernels[key].append(kernel)
    crossings = _inputs_from_other_graphs(program) if len(graphs) > 1 else {}
    nodes = []
    for graph in graphs:
        for key, node, properties in _described(program, graph, kernels):
            inputs = [program.key(graph.name, operand) for operand in node.operands]
            inputs += crossings.get(key, ())
            row: dict[str, Any] = {
                "key": key,
                "about": [strings("\t".join(each)) for each in properties],
                "inputs": [numbers[each] for each in dict.fromkeys(inputs)],
            }
            if stack := node.stack or (node.source and (CallSite(node.source, ""),)):
                row["stack"] = stacks(stack)
            if node.op == "placeholder":
                row["isInput"] = True
            elif node.op.startswith("call_"):
                row["isOp"] = True
            if is_backward(node):
                row["isBackward"] = True
            if node.origin:
                row["origin"] = node.origin
            nodes.append(row)
    return nodes


def _described(
    program: Program, graph: Graph, kernels: Mapping[str, list[Kernel]]
) -> Iterator[tuple[str, Node, list[_Property]]]:
    held = {node.name: node.holds for node in graph.nodes if node.holds}
    outputs = [pair for node in graph.nodes for pair in zip(node.operands, node.labels)]
    gradients = {operand: label for operand, label in outputs if label.endswith(".grad")}
    for node in graph.nodes:
        key, operands = program.key(graph.name, node.name), dict.fromkeys(node.operands)
        weights = [*node.weights, *(held[n] for n in (node.name, *operands) if n in held)]
        mark = (program.marks or {}).get(key)
        properties = [("found", "", line) for line in mark.changes] if mark else []
        properties += node_properties(key, node, weights, program)
        if node.name in gradients:
            properties.append(("node", "gradient", gradients[node.name]))
        properties += [("kernel", each.name, each.code) for each in kernels.get(key, ())]
        yield key, node, properties


def _inputs_from_other_graphs(program: Program) -> dict[str, list[str]]:
    # A nested graph's inputs read its caller's operands, and the caller reads its output.
    graphs = {graph.name: graph for graph in program.graphs}
    found: dict[str, list[str]] = defaultdict(list)
    for root in program.roots:
        for step in steps_of(graphs[root], graphs):
            sources = [use.output for use in step.nested if use.output]
            if caller := step.use.caller:
                sources += [caller.operands[position] for position in step.caller_positions]
            key = program.key(step.use.graph.name, step.node.name)
            found[key] += [program.key(each.use.graph.name, each.node.name) for each in sources]
    return found
