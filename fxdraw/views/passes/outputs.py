"""A graph's output node becomes a box for each output, or for each family of many."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

from fxdraw.graph.model import Node
from fxdraw.graph.steps import Step
from fxdraw.graph.training import is_backward
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import Edge, ViewGraph, ViewNode

#: Past this many, outputs without a name share a box. Named ones do from three on.
_MAX_SEPARATE_OUTPUTS = 8


def split_outputs(graph: ViewGraph, view: View) -> None:
    pieces = {
        node: _pieces(node, node.step)
        for node in graph.nodes
        if node.kind == "output" and node.step and node.step.operands and not node.is_marked
    }
    graph.split({node: new for node, new in pieces.items() if new})
    graph.hide([node for node, new in pieces.items() if not new], Hidden.OUTPUT)


def _pieces(output: ViewNode, step: Step) -> list[ViewNode]:
    edges: dict[int | None, list[Edge]] = defaultdict(list)
    for edge in output.inputs:
        edges[edge.operand].append(edge)
    labels = step.node.labels or ("output",) * len(step.operands)
    # A backward graph returns nothing else.
    are_all_gradients = all(label.endswith(".grad") for label in labels)
    families: dict[str, list[int]] = defaultdict(list)
    for position, (label, operand) in enumerate(zip(labels, step.operands)):
        if _is_gradient(label, operand.node, edges[position], are_all_gradients):
            edges[position][0].source.notes.append(label)  # the box that makes it names it
        else:
            families[re.split(r"[.\[]", label)[0]].append(position)

    pieces: list[ViewNode] = []
    for family, positions in families.items():
        are_many = len(positions) > (_MAX_SEPARATE_OUTPUTS if family == "output" else 2)
        for shown in [positions] if are_many else [[position] for position in positions]:
            piece = replace(output, members=[] if pieces else output.members, weights=[], notes=[])
            piece.title = family if are_many else labels[shown[0]]
            piece.inputs = tuple(edge for position in shown for edge in edges[position])
            piece.results = tuple(r for at in shown for r in step.operands[at].node.results)
            pieces.append(piece)
    return pieces


def _is_gradient(label: str, operand: Node, edges: list[Edge], is_sure: bool) -> bool:
    has_a_box = len(edges) == 1 and edges[0].source.kind == "op"
    return has_a_box and label.endswith(".grad") and (is_sure or is_backward(operand))
