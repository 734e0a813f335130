"""Netron's own JSON format, the only one in which it colours any op."""

from __future__ import annotations

import json
from typing import Any

from fxdraw.export.attributes import constants, node_metadata, raw_nodes
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Program, Tensor
from fxdraw.graph.ops import op_name
from fxdraw.graph.values import refs
from fxdraw.version import __version__
from fxdraw.views.families import family_of
from fxdraw.views.view_graph import ViewNode

#: Netron's categories. It draws any other op in its plain colour.
_CATEGORIES = {
    "linear": "Layer",
    "attention": "Attention",
    "norm": "Normalization",
    "activation": "Activation",
    "arithmetic": "Tensor",
    "reduce": "Pool",
    "quantize": "Quantization",
    "control": "Control",
    "collective": "Data",
    "shape": "Shape",
}


def to_netron(program: Program) -> bytes:
    """Write all graphs as one, since the format cannot nest."""
    items = raw_nodes(program, weights="inline")
    number = {item: index for index, item in enumerate(items)}
    values = [
        _value(item.name, only_tensor(item.fx_nodes[0]) if item.fx_nodes else None)
        for item in items
    ]
    graph: dict[str, Any] = {"values": values, "inputs": [], "outputs": [], "nodes": []}
    for item in items:
        is_outermost = not item.place and len(program.roots) == 1
        if item.kind == "input" and is_outermost:
            label = next(iter(item.fx_nodes[0].labels), item.name)
            graph["inputs"].append({"name": label, "value": [number[item]]})
        elif item.kind == "output" and is_outermost:
            labels: dict[int | None, str] = dict(enumerate(item.fx_nodes[0].labels))
            graph["outputs"] += [
                {"name": labels.get(edge.operand, "output"), "value": [number[edge.source]]}
                for edge in item.inputs
            ]
        else:
            graph["nodes"].append(_node(item, number, values))
    document = {
        "signature": "netron:fxdraw",  # Netron wants it first, on a line of its own
        "format": "PyTorch FX",
        "producer": f"fxdraw {__version__}",
        "description": " ".join([f"{program.name}.", *program.notes]),
        "graphs": [graph],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def _node(
    item: ViewNode, number: dict[ViewNode, int], values: list[dict[str, Any]]
) -> dict[str, Any]:
    node = item.fx_nodes[0] if item.fx_nodes else None
    title = op_name(node) if node and item.kind == "op" else item.title or item.kind
    slots = [name for name, value in node.named_arguments() for _ in refs(value)] if node else []
    inputs: dict[str, list[int]] = {}
    for edge in item.inputs:
        slot = "after" if edge.operand is None else slots[edge.operand]
        inputs.setdefault(slot, []).append(number[edge.source])
    rows = [{"name": name, "value": sources} for name, sources in inputs.items()]
    for weight in (row.weight for row in item.weights if item.kind != "weight"):
        rows.append({"name": weight.name, "value": [len(values)]})
        values.append({"name": weight.path, "initializer": {"type": _type(weight.tensor)}})
    attributes = (
        {**constants(node), **node_metadata(node)} if node else {"reason": " ".join(item.notes)}
    )
    category = _CATEGORIES.get(family_of(node)) if node and item.kind == "op" else "Control"
    return {
        "name": item.name,
        "type": {"name": title.replace(".", "_"), "category": category},
        "inputs": rows,
        "outputs": [{"name": "output", "value": [number[item]]}],
        "attributes": [{"name": name, "value": str(value)} for name, value in attributes.items()],
    }


def _value(name: str, tensor: Tensor | None) -> dict[str, Any]:
    return (
        {"name": name, "type": _type(tensor)}
        if tensor and tensor.shape is not None
        else {"name": name}
    )


def _type(tensor: Tensor) -> dict[str, Any]:
    dimensions = ["?"] if tensor.shape is None else tensor.shape
    return {"dataType": tensor.dtype or "?", "shape": {"dimensions": dimensions}}
