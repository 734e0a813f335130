"""A tensor subclass is one weight, although tracers take its inner tensors out one by one."""

from __future__ import annotations

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import (
    ViewGraph,
    ViewNode,
)


def bypass_weight_parts(graph: ViewGraph, view: View) -> None:
    parts: dict[ViewNode, str] = {}
    for node in graph.nodes:
        if node.has(Trait.ATTRIBUTE) and not node.is_pinned and len(node.inputs) == 1:
            source, name = node.sources[0], node.nodes[0].args[-1]
            # torch's own attributes, such as T, are ops, and give the subclass again.
            inner, outer = only_tensor(node.nodes[0]), _subclass_of(source)
            is_inner = inner is not None and inner.subclass != outer
            if is_inner and (source in parts or (source.kind == "weight" and outer)):
                parts[node] = "." + str(name).strip("'")
    graph.bypass(parts, Hidden.WEIGHT_PART, naming=parts.__getitem__)


def _subclass_of(node: ViewNode) -> str | None:
    tensor = node.weights[0].weight.tensor if node.kind == "weight" else only_tensor(node.nodes[0])
    return tensor.subclass if tensor else None
