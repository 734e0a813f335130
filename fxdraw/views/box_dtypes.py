"""The dtype and the device that colour a box."""

from __future__ import annotations

from collections.abc import Iterable

from fxdraw.graph.formatting import dtype_text
from fxdraw.graph.model import Tensor
from fxdraw.views.view_graph import ViewNode, WeightRow


def dtype_of(node: ViewNode) -> str:
    """Return the dtype that the node's weight is stored in, or it runs in, or it returns."""
    results = [tensor.stored_dtype or tensor.dtype or "" for tensor in _tensors([node])]
    return (
        stored_dtype(node.weights)
        or _quantized_dtype(node)
        or dtype_text(results[0] if results else "")
    )


def stored_dtype(rows: Iterable[WeightRow]) -> str:
    """Return the storage dtype of weights that are tensor subclasses, such as torchao's."""
    return one_of(dtype_text(row.weight.tensor.stored_dtype or "") for row in rows)


def device_of(nodes: Iterable[ViewNode]) -> str:
    return one_of(tensor.device or "" for tensor in _tensors(nodes))


def one_of(labels: Iterable[str]) -> str:
    """Return the one label that is not empty, or "mixed"."""
    found = set(labels) - {""}
    return "mixed" if len(found) > 1 else "".join(found)


def _tensors(nodes: Iterable[ViewNode]) -> list[Tensor]:
    return [r.value for node in nodes for r in node.results if isinstance(r.value, Tensor)]


def _quantized_dtype(node: ViewNode) -> str:
    """Return the dtype of an op whose inputs all come through quantize and dequantize pairs."""
    if node.kind != "op":
        return ""
    if not node.is_quantize_pair:
        inputs = [source.quantized or _input_quantization(source) for source in node.sources]
        if not inputs or not all(inputs) or _has_float_matrix(node):
            return ""
    return (node.quantized or _input_quantization(node)).partition(" ")[0]


def _input_quantization(node: ViewNode) -> str:
    """Return how a quantized layer's input is quantized, since its own result may not be."""
    is_quantized_layer = any(map(_is_matrix, node.weights)) and not _has_float_matrix(node)
    return node.sources[0].quantized if is_quantized_layer and node.inputs else ""


def _is_matrix(row: WeightRow) -> bool:
    return len(row.weight.tensor.shape or ()) > 1


def _has_float_matrix(node: ViewNode) -> bool:
    if any(row.weight.name.endswith("weight_scale") for row in node.weights):
        return False  # a reference layer, which quantizes its own weight
    return any(_is_matrix(row) and not row.quantized for row in node.weights)
