"""Counting a model's parameters. A tied one counts once, and buffers do not count."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fxdraw.graph.model import Program, Tensor, Weight
from fxdraw.graph.steps import steps_of

_LEARNED = ("parameter", "packed")


@dataclass(frozen=True)
class Parameters:
    #: A tied one is here under each of its paths.
    weights: tuple[Weight, ...]
    #: If not, these are the ones that the graphs hold, and the model may have more.
    is_complete: bool


def element_count(tensor: Tensor) -> int:
    return math.prod(size for size in tensor.shape or () if isinstance(size, int))


def byte_count(tensor: Tensor) -> int | None:
    bits = re.search(r"[0-9]{1,3}", tensor.dtype or "")
    if tensor.shape is None or not tensor.dtype or any(isinstance(s, str) for s in tensor.shape):
        return None
    return element_count(tensor) * max(int(bits[0]) // 8 if bits else 1, 1)


def is_learned(weight: Weight) -> bool:
    return weight.kind in _LEARNED


def count_parameters(weights: Iterable[Weight]) -> int:
    tensors = {weight.key: weight.tensor for weight in weights if is_learned(weight)}
    return sum(map(element_count, tensors.values()))


def parameters_of(program: Program) -> Parameters:
    """Return the model's own list, unless the graphs show it wrong, as for flattened shards."""
    held = {weight.path: weight for weight in _held(program) if is_learned(weight)}
    if program.parameters is not None:
        packed = (weight for weight in held.values() if weight.kind == "packed")
        listed = (*program.parameters, *packed)
        shapes = {weight.path: weight.tensor.shape for weight in listed}
        agrees = all(shapes.get(path) == weight.tensor.shape for path, weight in held.items())
        is_flat = any(weight.name == "_flat_param" for weight in listed)
        if agrees or (not is_flat and count_parameters(listed) >= count_parameters(held.values())):
            return Parameters(listed, is_complete=True)
    return Parameters(tuple(held.values()), is_complete=False)


def in_module(weight: Weight, prefix: str) -> Weight:
    """Prefix a weight of a nested module's graph with that module's path."""
    if not prefix:
        return weight
    return dataclasses.replace(weight, path=prefix + weight.path, key=prefix + weight.key)


def _held(program: Program) -> Iterator[Weight]:
    graphs = {graph.name: graph for graph in program.graphs}
    calls_modules = any(n.layer and n.graphs for graph in program.graphs for n in graph.nodes)
    if calls_modules:
        steps = (step for root in program.roots for step in steps_of(graphs[root], graphs))
        nodes = [(step.node, step.use.prefix) for step in steps]
    else:
        nodes = [(node, "") for graph in program.graphs for node in graph.nodes]
    for node, prefix in nodes:
        for weight in node.all_weights:
            yield in_module(weight, prefix)
