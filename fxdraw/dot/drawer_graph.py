"""The full picture: one record for each FX node and weight."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pydot

from fxdraw.dot import escape
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.dot.records import weight_fields
from fxdraw.graph.model import Graph, Node, Weight
from fxdraw.graph.paths import longest_path
from fxdraw.style.fonts import FONT
from fxdraw.style.op_colors import WEIGHT_COLOR

_FONT = {"fontname": FONT, "fontsize": "10.5"}  # a whole number of pixels, or hinting skews widths
_LINE_COLOR = "gray35"
# An edge and its number share a colour, which tells them apart where edges crowd.
_OPERAND_COLORS = ("#0B63B6", "#B45309", "#0F766E", "#9333A8", "#BE123C", "#4D7C0F")
_STRAIGHT = "12"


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
    """`label_of` gives a node's record label and `style_of` its other DOT attributes."""
    dot = DotGraph(escape.identifier(graph.name), rankdir="TB", ranksep="0.42", pad="0.15")
    base = {**_FONT, "color": _LINE_COLOR}
    dot.set_base_style(node=base, edge=base)
    nodes = [node for node in graph.nodes if node.name not in hidden]
    uses: dict[str, list[tuple[Node, Weight]]] = defaultdict(list)
    for node in nodes:
        for weight in node.weights:
            uses[weight.key].append((node, weight))

    for node in nodes:
        first_uses = [uses[w.key] for w in node.weights if uses[w.key][0][0] is node]
        dot.add_node(_box(node.name, label_of(node), style_of(node)))
        for users in first_uses if show_weights else ():
            _add_weight(dot, users, shape)
    _add_edges(dot, nodes, number_operands)
    _add_buffer_clusters(dot, nodes)
    get_attrs = sum(node.op == "get_attr" for node in graph.nodes if node.name in hidden)
    weights = len(hidden) - get_attrs + (0 if show_weights else len(uses))
    _add_caption(dot, get_attrs=get_attrs, weights=weights)
    return dot


def _box(name: str, label: str, style: Mapping[str, str]) -> pydot.Node:
    attributes: dict[str, Any] = dict(style)
    attributes.setdefault("label", escape.label_for_shape(label, str(style.get("shape", ""))))
    return pydot.Node(escape.identifier(name), **attributes)


def _edge(tail: str, head: str, **attributes: Any) -> pydot.Edge:
    return pydot.Edge(escape.identifier(tail), escape.identifier(head), **attributes)


def _add_weight(dot: DotGraph, users: Sequence[tuple[Node, Weight]], shape: str) -> None:
    first_user, weight = users[0]
    name = f"{first_user.name}.{weight.name}"
    label = escape.record_label(weight_fields(name, [use for _, use in users]))
    dot.add_node(_box(name, label, box_style(WEIGHT_COLOR, shape)))
    for user, _ in users:
        dot.add_edge(_edge(name, user.name))


def _add_edges(dot: DotGraph, nodes: Sequence[Node], number_operands: bool) -> None:
    operands = {node.name: node.operands for node in nodes}
    main_path = longest_path(operands)
    for head, tails in operands.items():
        positions: dict[str, list[str]] = defaultdict(list)
        for position, tail in enumerate(tails):
            if tail in operands:
                positions[tail].append(str(position))
        for tail, numbers in positions.items():
            attributes = {"weight": _STRAIGHT} if main_path.get(head) == tail else {}
            if number_operands and len(tails) > 1:
                text = ",".join(numbers[:4]) + ("…" if len(numbers) > 4 else "")
                # An xlabel, unlike a label, costs dot no extra rows, and it avoids other labels.
                attributes["xlabel"] = escape.text_label(f" {text} ")
                if first := int(numbers[0]):
                    color = _OPERAND_COLORS[(first - 1) % len(_OPERAND_COLORS)]
                    attributes |= {"color": color, "fontcolor": color}
            dot.add_edge(_edge(tail, head, **attributes))


def _add_buffer_clusters(dot: DotGraph, nodes: Sequence[Node]) -> None:
    members: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        if node.buffer and node.buffer.origins > 1:
            members[node.buffer.name].append(node.name)
    for buffer, names in members.items():
        style: dict[str, Any] = {"color": "royalblue", "penwidth": "2", "labeljust": "l", **_FONT}
        cluster = pydot.Subgraph(
            escape.identifier(f"cluster_{buffer}"), label=escape.text_label(buffer), **style
        )
        for name in names:
            cluster.add_node(pydot.Node(escape.identifier(name)))
        dot.add_subgraph(cluster)
    if members:
        dot.set("newrank", "true")  # without it, dot loses edges between records in clusters


def _add_caption(dot: DotGraph, *, get_attrs: int, weights: int) -> None:
    counts = (get_attrs, "get_attr node"), (weights, "weight")
    parts = [f"{count} {noun}{'s' * (count > 1)}" for count, noun in counts if count]
    if parts:
        caption = escape.text_label("Not shown: " + " and ".join(parts))
        dot.get_attributes().update(_FONT, label=caption, labelloc="t")
