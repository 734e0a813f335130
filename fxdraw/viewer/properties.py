"""All that is known of each FX node, for the side panel and for search."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fxdraw.analysis.metrics import metric_of
from fxdraw.dot.records import tensor_lines
from fxdraw.graph.formatting import tensor_text
from fxdraw.graph.model import Node, Program, Tensor, Weight
from fxdraw.graph.ops import op_name
from fxdraw.graph.values import spell
from fxdraw.views.annotations import Counted, value_of, value_text

#: Past this the panel, not the graph, would be what is hard to read.
_MAX_ITEMS, _MAX_CONSTANT = 1000, 10_000


def node_properties(
    key: str, node: Node, weights: Sequence[Weight], program: Program
) -> Iterator[tuple[str, str, str]]:
    """Yield a section, a label and a text for each property. ranking.js picks those to search."""
    yield from (("node", label, text) for label, text in _identity(node))
    for result in node.results[:_MAX_ITEMS]:
        label, value = result.path or "value", result.value
        if isinstance(value, Tensor):
            yield "result", label, tensor_text(value)
            yield "result", "", "\n".join(_tensor_lines(value))
        else:
            yield "result", label, value
    settings = dict((*node.layer.options, *node.layer.constants)) if node.layer else {}
    for name, constant in (*node.named_arguments(), *settings.items()):
        yield "arguments", name, spell(constant, items=_MAX_ITEMS, length=_MAX_CONSTANT)
    for weight in weights:
        yield "weights", weight.name, "\n".join(_weight_lines(weight))
    if node.source:
        yield "source", "file", f"{node.source.file}:{node.source.line}"
    if node.source and node.source.code:
        yield "source", "code", node.source.code
    for annotation in program.annotations:
        if key in annotation.values:
            yield "annotations", annotation.name, _value_text(program, annotation.name, key)


def _value_text(program: Program, name: str, key: str) -> str:
    # The user's own numbers stand as they were given.
    if metric_of(program, name).unit:
        return value_text(program, name, Counted([key]))
    return str(value_of(program, name, Counted([key])))


def _identity(node: Node) -> Iterator[tuple[str, str]]:
    yield "op", op_name(node)
    yield "op code", node.op
    if node.layer:
        yield "module", node.target
        yield "class", node.layer.class_name
    else:
        yield "target", node.target
        if node.scopes:
            yield "module", node.scopes[-1].path or node.scopes[-1].class_name
    if node.labels:
        yield node.op.replace("placeholder", "input"), ", ".join(node.labels)


def _tensor_lines(tensor: Tensor) -> Iterator[str]:
    yield from tensor_lines(tensor, with_stride=True)
    if tensor.requires_grad is not None:
        yield f"requires_grad={tensor.requires_grad}"


def _weight_lines(weight: Weight) -> Iterator[str]:
    yield f"{weight.kind} {weight.path}"
    if weight.key != weight.path:
        yield f"tied to {weight.key}"
    yield from tensor_lines(weight.tensor, with_stride=False)
