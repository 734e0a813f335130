"""All that is known of each FX node, for the side panel and for search."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fxdraw.dot.records import tensor_lines
from fxdraw.export.attributes import named_arguments
from fxdraw.graph.model import Annotation, Node, Tensor, Weight
from fxdraw.graph.ops import op_name
from fxdraw.graph.values import spell
from fxdraw.views.formatting import tensor_text

#: Past this the panel, not the graph, would be what is hard to read.
_MAX_ITEMS, _MAX_CONSTANT = 1000, 10_000


def node_facts(
    key: str, node: Node, weights: Sequence[Weight], annotations: Sequence[Annotation]
) -> Iterator[tuple[str, str, str]]:
    """Section, label and text. Search reads the sections "node" and "result"."""
    yield "node", "op", op_name(node)
    yield "node", "op code", node.op
    if node.module:
        yield "node", "module", node.target
        yield "node", "class", node.module.class_name
    else:
        yield "node", "target", node.target
        if node.scopes:
            yield "node", "module", node.scopes[-1].path or node.scopes[-1].class_name
    if node.labels:
        yield "node", node.op.replace("placeholder", "input"), ", ".join(node.labels)
    for result in node.results[:_MAX_ITEMS]:
        value = result.value
        yield (
            "result",
            result.path or "value",
            tensor_text(value) if isinstance(value, Tensor) else value,
        )
        if isinstance(value, Tensor):
            yield "result", "", "\n".join(_tensor_facts(value))
    settings = dict((*node.module.options, *node.module.constants)) if node.module else {}
    for name, constant in (*named_arguments(node), *settings.items()):
        yield "arguments", name, spell(constant, items=_MAX_ITEMS, length=_MAX_CONSTANT)
    for weight in weights:
        tied = [f"tied to {weight.key}"] * (weight.key != weight.path)
        lines = [
            f"{weight.kind} {weight.path}",
            *tied,
            *tensor_lines(weight.tensor, with_stride=False),
        ]
        yield "weights", weight.name, "\n".join(lines)
    if node.source:
        yield "source", "file", f"{node.source.file}:{node.source.line}"
        yield "source", "code", node.source.code
    for annotation in annotations:
        if key in annotation.values:
            yield "annotations", annotation.name, str(annotation.values[key])


def _tensor_facts(tensor: Tensor) -> list[str]:
    lines = tensor_lines(tensor, with_stride=True)
    return lines + [f"requires_grad={tensor.requires_grad}"] * (tensor.requires_grad is not None)
