"""A tensor subclass is one weight, although tracers take its inner tensors out one by one."""

from __future__ import annotations

from fxdraw.graph.effects import VIEW_ATTRIBUTES
from fxdraw.graph.model import Node
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode


def bypass_weight_parts(graph: ViewGraph, view: View) -> None:
    parts: dict[ViewNode, str] = {}
    for node in graph.nodes:
        if node.has(Trait.ATTRIBUTE) and not node.is_marked and len(node.inputs) == 1:
            source, name = node.sources[0], str(node.fx_nodes[0].args[-1])
            if (source.kind == "weight" or source in parts) and _is_inner_tensor(
                node.fx_nodes[0], name
            ):
                parts[node] = "." + name.strip("'")
    graph.bypass(parts, Hidden.WEIGHT_PART, naming=parts.__getitem__)


def _is_inner_tensor(node: Node, attribute: str) -> bool:
    """Say whether an attribute is a stored tensor, and not a number or an op such as T."""
    is_number = any(isinstance(result.value, str) for result in node.results)
    return attribute not in VIEW_ATTRIBUTES and not is_number
