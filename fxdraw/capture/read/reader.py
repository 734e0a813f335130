"""Reading an FX graph into plain data."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.fx.operator_schemas import normalize_function, normalize_module

from fxdraw.capture.read.constants import read_value, target_name
from fxdraw.capture.read.layers import read_module
from fxdraw.capture.read.nested_graphs import fetch, has_graph
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.capture.read.tensors import describe_tensor, read_results
from fxdraw.capture.read.weights import WeightReader
from fxdraw.graph.model import Buffer, Graph, Node, OpCode, Result, Tensor, Weight
from fxdraw.readers.labels import LIFTED_KINDS
from fxdraw.readers.stacks import innermost_frame


class GraphReader:
    def __init__(
        self,
        module: fx.GraphModule,
        *,
        graph_names: Mapping[int, str] | None = None,
        lifted: Mapping[str, Weight] | None = None,
        normalize_args: bool = False,
    ) -> None:
        self._module = module
        self._graph_names = graph_names or {}
        self._lifted = lifted or {}
        self._normalize_args = normalize_args
        self._weights = WeightReader()

    def graph(self, name: str) -> Graph:
        return Graph(name, tuple(map(self.node, self._module.graph.nodes)))

    def node(self, node: fx.Node) -> Node:
        args, kwargs = self._arguments(node)
        stored = self._stored(node)
        is_call = node.op == "call_module" and isinstance(stored, nn.Module)
        is_leaf = is_call and not has_graph(stored)
        target = target_name(node.target)
        holds = self._held(node, stored)
        results = read_results(node.meta)
        buffer = node.meta.get("buf_meta")
        return Node(
            name=node.name,
            op=cast(OpCode, node.op),
            target=target,
            args=tuple(map(read_value, args)),
            kwargs=tuple((key, read_value(value)) for key, value in kwargs.items()),
            results=results or ((Result("", holds.tensor),) if holds else ()),
            layer=read_module(stored) if is_call else None,
            weights=self._weights.of_module(stored, target) if is_leaf else (),
            holds=holds,
            graphs=self._graphs(node),
            source=innermost_frame(node.stack_trace),
            buffer=buffer and Buffer(str(buffer.name), buffer.n_origin),
        )

    def _stored(self, node: fx.Node) -> Any:
        if node.op in ("call_module", "get_attr"):
            return fetch(self._module, str(node.target))
        return None

    def _held(self, node: fx.Node, stored: object) -> Weight | None:
        if node.op == "get_attr":
            path = str(node.target)
            owner = fetch(self._module, path.rpartition(".")[0])
            return self._weights.of_attribute(owner, path, stored)
        return self._lifted.get(node.name) if node.op == "placeholder" else None

    def _graphs(self, node: fx.Node) -> tuple[str, ...]:
        handed = [source for source in node.all_input_nodes if source.op == "get_attr"]
        names = (self._graph_names.get(id(self._stored(each))) for each in (node, *handed))
        return tuple(dict.fromkeys(name for name in names if name is not None))

    def _arguments(self, node: fx.Node) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
        if self._normalize_args and node.op in ("call_function", "call_module"):
            target: Any = node.target
            args: Any = node.args
            # Targets without a schema, or with several that fit, keep their arguments.
            with contextlib.suppress(Exception):
                options: Any = {"kwargs": dict(node.kwargs), "normalize_to_only_use_kwargs": True}
                if node.op == "call_module":
                    named = normalize_module(self._module, target, args, **options)
                else:
                    named = normalize_function(target, args, **options)
                if named is not None:
                    return named.args, named.kwargs
        return node.args, node.kwargs


def lifted_weights(program: ExportedProgram) -> dict[str, Weight]:
    """Return the weights that export turned into inputs, by placeholder name."""
    placeholders = {n.name: n for n in program.graph.nodes if n.op == "placeholder"}
    reader, weights = WeightReader(), {}
    for spec in program.graph_signature.input_specs:
        node = placeholders.get(spec.arg.name)
        if node is None or spec.target is None or spec.kind.name not in LIFTED_KINDS:
            continue
        stored = program.state_dict.get(spec.target, program.constants.get(spec.target))
        name, kind = spec.target.rpartition(".")[2], LIFTED_KINDS[spec.kind.name]
        weight = Weight(name, spec.target, spec.target, kind, Tensor())
        if isinstance(stored, torch.Tensor):
            weight = reader.weight(name, spec.target, kind, stored, id(stored))
        weights[node.name] = dataclasses.replace(weight, tensor=_describe_lifted(node, stored))
    return weights


def _describe_lifted(node: fx.Node, stored: Any) -> Tensor:
    if inner_tensors(stored):  # the graph has only a plain tensor as its example
        return describe_tensor(stored)
    tensors = (r.value for r in read_results(node.meta) if isinstance(r.value, Tensor))
    return next(tensors, Tensor())
