"""Reading a graph in the middle of a compilation."""

from __future__ import annotations

import dataclasses
import heapq

from torch import fx

from fxdraw.capture.read.program import CaptureMetadata, read_graphs
from fxdraw.capture.read.source_code import with_functions
from fxdraw.capture.read.tensors import read_results
from fxdraw.capture.torch_private import unset_fake_temporarily
from fxdraw.graph.model import Graph, Program, Tensor, Weight, WeightKind
from fxdraw.readers.labels import variable_name
from fxdraw.readers.scopes import dotted_path

_WEIGHT_TABLES: dict[str, WeightKind] = {"._parameters": "parameter", "._buffers": "buffer"}


def snapshot(module: fx.GraphModule, name: str, whole: Program | None = None) -> Program:
    """Read a graph. If it is a piece of `whole`, its inputs are looked up there by name."""
    inputs = module.graph.find_nodes(op="placeholder")
    known = {node.name: node.holds for node in whole.graphs[0].nodes} if whole else {}
    metadata = CaptureMetadata(
        lifted={n.name: weight for n in inputs if (weight := known.get(n.name) or _lifted(n))},
        input_labels={node.name: variable_name(str(node.target)) for node in inputs},
        edited=True,
        is_compiled=True,
    )
    with unset_fake_temporarily():
        graphs = read_graphs(module, name, metadata)
    return with_functions(Program(name, tuple(map(_in_order, graphs)), (name,)))


def _lifted(node: fx.Node) -> Weight | None:
    """Return the weight that Dynamo hands to its graph as this input, if any."""
    source = getattr(getattr(node.meta.get("grapharg"), "source", None), "name", "")
    source = str(source() if callable(source) else source)
    tensors = [r.value for r in read_results(node.meta) if isinstance(r.value, Tensor)]
    for table, kind in _WEIGHT_TABLES.items():
        if table in source and tensors and source.endswith("]"):  # and not in ".grad"
            path = dotted_path(source.replace(table, ""), {})
            return Weight(path.rpartition(".")[2], path, path, kind, tensors[0])
    return None


def _in_order(graph: Graph) -> Graph:
    """Sort the nodes, since an Inductor pass may leave a node before its inputs."""
    numbers = {node.name: index for index, node in enumerate(graph.nodes)}
    waiting = [{numbers[name] for name in node.operands} for node in graph.nodes]
    users: list[list[int]] = [[] for _ in waiting]
    for index, operands in enumerate(waiting):
        for operand in operands:
            users[operand].append(index)
    ready, order = [index for index, operands in enumerate(waiting) if not operands], []
    while ready:
        order.append(index := heapq.heappop(ready))
        for user in users[index]:
            waiting[user].remove(index)
            if not waiting[user]:
                heapq.heappush(ready, user)
    if len(order) < len(waiting):  # a cycle, which viewing the graph will report
        return graph
    return dataclasses.replace(graph, nodes=tuple(graph.nodes[index] for index in order))
