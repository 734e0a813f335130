"""A quantize and the dequantize after it become one line in the box of what they quantize."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from fxdraw.graph.formatting import dtype_text, quantization_text
from fxdraw.graph.ops import Trait, op_of
from fxdraw.graph.steps import Step
from fxdraw.graph.values import Ref, Value
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def fold_quantization(graph: ViewGraph, view: View) -> None:
    notes = {n: note for n in graph.nodes if n.step and not n.is_marked and (note := _note(n.step))}
    if not notes:
        return
    users = graph.users()
    into = _fold_into_sources(notes, users)
    # The line states the scale and the zero point, so their own nodes go too.
    folded = {*into, *(node for node in notes if node.is_quantize_pair)}
    graph.absorb(_parameters_only_of(folded, graph, users), as_rows=False)
    graph.merge(into)


def _fold_into_sources(
    notes: Mapping[ViewNode, str], users: Mapping[ViewNode, list[ViewNode]]
) -> dict[ViewNode, ViewNode]:
    """Give the notes to the nodes that stay, and map each other node to the one it joins."""
    into: dict[ViewNode, ViewNode] = {}
    for node in notes:
        source = _operand(node)
        if source is None or node in into:
            continue
        starts_a_pair = node.has(Trait.QUANTIZES) and _is_only_dequantized(node, users)
        dequantizes = users[node] if starts_a_pair else []
        is_wanted = starts_a_pair or (node.has(Trait.DEQUANTIZES) and _is_weight(source))
        if is_wanted and _can_join(node, source, notes, users):
            into |= _folded_into(source, [node, *dequantizes], notes[node])
        elif starts_a_pair:
            into |= _folded_into(node, dequantizes, notes[node])
            node.title, node.is_quantize_pair = "quantize, dequantize", True
            node.quantize_nodes += 1
    return into


def _parameters_only_of(
    folded: set[ViewNode], graph: ViewGraph, users: Mapping[ViewNode, list[ViewNode]]
) -> list[ViewNode]:
    edges = (edge for node in graph.nodes if node in folded for edge in node.inputs)
    parameters = dict.fromkeys(edge.source for edge in edges if edge.operand)
    return [node for node in parameters if not node.is_marked and folded.issuperset(users[node])]


def _folded_into(target: ViewNode, nodes: list[ViewNode], note: str) -> dict[ViewNode, ViewNode]:
    target.quantized = target.quantized or note
    target.quantize_nodes += len(nodes)
    return dict.fromkeys(nodes, target)


def _is_weight(node: ViewNode) -> bool:
    return node.kind == "weight" and not node.is_marked


def _can_join(
    node: ViewNode,
    source: ViewNode,
    notes: Mapping[ViewNode, str],
    users: Mapping[ViewNode, list[ViewNode]],
) -> bool:
    """Say whether the node's note would be true for all users of `source`."""
    if _is_weight(source):
        return all(notes.get(user) == notes[node] for user in users[source])
    return len(users[source]) == 1 and _reads_directly(node, source)


def _operand(node: ViewNode) -> ViewNode | None:
    sources = [edge.source for edge in node.inputs if edge.operand == 0]
    return sources[0] if len(sources) == 1 else None


def _reads_directly(node: ViewNode, source: ViewNode) -> bool:
    """Say whether the node reads all of `source`, and that is not itself a dequantize."""
    is_next = node.step is not None and node.step.operands[0] is source.step
    return is_next and not source.has(Trait.DEQUANTIZES)


def _is_only_dequantized(node: ViewNode, users: Mapping[ViewNode, list[ViewNode]]) -> bool:
    return bool(users[node]) and all(
        user.has(Trait.DEQUANTIZES) and not user.is_marked and _operand(user) is node
        for user in users[node]
    )


def _note(step: Step) -> str | None:
    """Describe a quantize or dequantize with fixed parameters, as "u8 s=0.0231 zp=127"."""
    node, traits = step.node, op_of(step.node).traits
    if not traits & {Trait.QUANTIZES, Trait.DEQUANTIZES}:
        return None
    values = [*node.args, *(value for _, value in node.kwargs)][1:]
    held = {operand.node.name: operand.node.holds for operand in step.operands[1:]}
    dtypes = [value for value in values if isinstance(value, str) and value.startswith("torch.")]
    if not dtypes or not all(held.values()):
        return None
    dtype = dtype_text(dtypes[0].removeprefix("torch."))
    if Trait.PER_CHANNEL in traits:
        return f"{dtype} per channel"

    def number(value: Value) -> float:
        weight = held.get(value.node) if isinstance(value, Ref) else None
        return float(str(weight.number if weight else value))

    with contextlib.suppress(ValueError):
        scale, zero_point = map(number, values[:2])
        return f"{dtype} {quantization_text(scale, zero_point)}"
    return dtype
