"""The drawer's picture: one record for each FX node and weight."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fxdraw.dot import escape
from fxdraw.dot.builder import TEXT, DotBuilder
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.records import weight_fields
from fxdraw.graph.formatting import counted
from fxdraw.graph.longest_path import longest_path
from fxdraw.graph.model import Graph, Node, Weight
from fxdraw.style.op_colors import WEIGHT_COLOR
from fxdraw.style.themes import OPERAND_COLORS

_LINE_COLOR = "gray35"


def box_style(color: str, shape: str) -> dict[str, str]:
    return {"shape": shape, "fillcolor": color, "style": '"filled,rounded"', "fontcolor": "#000000"}


def full_picture(
    graph: Graph,
    label_of: Callable[[Node], str],
    style_of: Callable[[Node], Mapping[str, str]],
    *,
    shape: str,
    hidden: frozenset[str],
    show_weights: bool,
    number_operands: bool,
) -> DotGraph:
    """Build the graph, with each node's record from `label_of` and style from `style_of`."""
    dot = DotGraph(escape.identifier(graph.name), rankdir="TB", ranksep="0.42", pad="0.15")
    base = {**TEXT, "color": _LINE_COLOR}
    dot.set_base_style(node=base, edge=base)
    nodes = [node for node in graph.nodes if node.name not in hidden]
    uses: dict[str, list[tuple[Node, Weight]]] = defaultdict(list)
    for node in nodes:
        for weight in node.weights:
            uses[weight.key].append((node, weight))

    builder = DotBuilder(dot, OPERAND_COLORS["light"])
    for node in nodes:
        builder.add_box(node.name, _attributes(label_of(node), style_of(node)), buffer=node.buffer)
        for weight in node.weights if show_weights else ():
            if uses[weight.key][0][0] is node:
                _add_weight(builder, uses[weight.key], shape)
    _add_edges(builder, nodes, number_operands)
    builder.add_buffer_clusters()
    get_attrs = sum(node.op == "get_attr" for node in graph.nodes if node.name in hidden)
    weights = len(hidden) - get_attrs + (0 if show_weights else len(uses))
    _add_caption(dot, get_attrs=get_attrs, weights=weights)
    return dot


def _attributes(label: str, style: Mapping[str, str]) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(style)
    attributes.setdefault("label", escape.label_for_shape(label, str(style.get("shape", ""))))
    return attributes


def _add_weight(builder: DotBuilder, users: Sequence[tuple[Node, Weight]], shape: str) -> None:
    first_user, weight = users[0]
    name = f"{first_user.name}.{weight.name}"
    label = escape.record_label(weight_fields(name, [use for _, use in users]))
    builder.add_box(name, _attributes(label, box_style(WEIGHT_COLOR, shape)))
    for user, _ in users:
        builder.add_edge(name, user.name)


def _add_edges(builder: DotBuilder, nodes: Sequence[Node], number_operands: bool) -> None:
    operands = {node.name: node.operands for node in nodes}
    main_path = longest_path(operands)
    for head, tails in operands.items():
        positions: dict[str, list[int]] = defaultdict(list)
        for position, tail in enumerate(tails):
            if tail in operands:
                positions[tail].append(position)
        for tail, numbers in positions.items():
            shown = numbers if number_operands and len(tails) > 1 else []
            builder.add_edge(tail, head, shown, straight=main_path.get(head) == tail)


def _add_caption(dot: DotGraph, *, get_attrs: int, weights: int) -> None:
    counts = (get_attrs, "get_attr node"), (weights, "weight")
    parts = [counted(count, noun) for count, noun in counts if count]
    if parts:
        caption = escape.text_label("Not shown: " + " and ".join(parts))
        dot.get_attributes().update(TEXT, label=caption, labelloc="t")
