"""Adds boxes, edges and clusters to a dot graph, for the drawer and for pictures alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pydot

from fxdraw.dot import escape
from fxdraw.dot.dot_graph import DotGraph
from fxdraw.graph.model import Buffer
from fxdraw.support.fonts import FONT

#: A whole number of pixels, or hinting skews the measured widths.
TEXT = {"fontname": FONT, "fontsize": "10.5"}
_MAX_NUMBERS = 4
_STRAIGHT = "12"


class DotBuilder:
    """Fills a graph. It escapes names, but attributes must be valid DOT already.

    Args:
        dot: The graph to fill.
        operand_colors: For the second operand of a node and those after it. An edge and its
            number share a colour, which tells them apart where edges crowd.
    """

    def __init__(self, dot: DotGraph, operand_colors: Sequence[str] = ()) -> None:
        self._dot, self._operand_colors = dot, operand_colors
        self._clusters: dict[str, pydot.Graph] = {"": dot}
        self._members: dict[str, list[str]] = defaultdict(list)
        self._buffers: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add_cluster(self, name: str, parent: str, attributes: Mapping[str, Any]) -> None:
        """Add a cluster. Call this after the last box, or the boxes would lose their order."""
        cluster = pydot.Subgraph(escape.identifier(f"cluster_{name}"), **attributes)
        self._clusters[parent].add_subgraph(cluster)
        self._clusters[name] = cluster
        for box in self._members[name]:
            cluster.add_node(pydot.Node(escape.identifier(box)))
        self._dot.set("newrank", "true")  # without it, dot loses edges in clusters

    def add_box(
        self,
        name: str,
        attributes: Mapping[str, Any],
        cluster: str = "",
        buffer: Buffer | None = None,
    ) -> None:
        """Add a box. Boxes that Inductor fused into one `buffer` later get a cluster."""
        self._dot.add_node(pydot.Node(escape.identifier(name), **attributes))
        if buffer and buffer.origins > 1:
            self._buffers[cluster, buffer.name].append(name)
        elif cluster:
            self._members[cluster].append(name)

    def add_edge(
        self,
        tail: str,
        head: str,
        operands: Sequence[int] = (),
        *,
        dashed: bool = False,
        straight: bool = False,
        label: str | None = None,
    ) -> None:
        """Add an edge. It shows `label` or, without one, the positions in `operands`."""
        attributes: dict[str, Any] = {"weight": _STRAIGHT} if straight else {}
        if dashed:
            attributes["style"] = "dashed"
        if label is None:
            more = "…" if len(operands) > _MAX_NUMBERS else ""
            label = ",".join(map(str, operands[:_MAX_NUMBERS])) + more
        if label:
            # An xlabel, unlike a label, costs dot no extra rows, and it avoids other labels.
            attributes["xlabel"] = escape.text_label(label)
        if operands and operands[0] and self._operand_colors:
            color = self._operand_colors[(operands[0] - 1) % len(self._operand_colors)]
            attributes |= {"color": color, "fontcolor": color}
        ends = escape.identifier(tail), escape.identifier(head)
        self._dot.add_edge(pydot.Edge(*ends, **attributes))

    def add_buffer_clusters(self, **style: str) -> None:
        """Add a cluster for each fused buffer in each parent. Call this after the last box."""
        for (parent, buffer), boxes in self._buffers.items():
            name = buffer
            while name in self._clusters:
                name += "'"
            border = {"color": "royalblue", "penwidth": "2", "labeljust": "l"}
            label = escape.text_label(buffer)
            self._members[name] = boxes
            self.add_cluster(name, parent, {"label": label, **border, **TEXT, **style})
