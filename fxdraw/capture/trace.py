"""Getting a graph with shapes from a model that fxdraw itself has built."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture.nested import has_graph
from fxdraw.errors import InputError, one_line


def trace(
    model: nn.Module, args: Sequence[torch.Tensor], kwargs: Mapping[str, torch.Tensor]
) -> fx.GraphModule | torch.export.ExportedProgram:
    """Traces symbolically or, failing that, exports. With inputs, this runs the model."""
    try:
        module = model if has_graph(model) else fx.symbolic_trace(model)
    except Exception as trace_error:
        reason = f"symbolic tracing failed ({one_line(trace_error)})"
        if not args and not kwargs:
            raise InputError(f"{reason}. Give --input, so that torch.export can try.") from None
        try:
            return torch.export.export(model, tuple(args), dict(kwargs))
        except Exception as error:
            raise InputError(f"{reason}, and so did torch.export ({one_line(error)}).") from None
    if args or kwargs:
        with torch.no_grad():
            _ShapeRecorder(module).run(*_bind(module, args, kwargs))
    return module


def _bind(module: fx.GraphModule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    inputs = [node for node in module.graph.nodes if node.op == "placeholder"]
    names = [str(node.target) for node in inputs]
    given = dict(zip(names, args)) | dict(kwargs)
    missing = [name for name, node in zip(names, inputs) if name not in given and not node.args]
    if missing or len(given) != len(args) + len(kwargs) or not set(given) <= set(names):
        raise InputError(f"the model's inputs are {', '.join(names)}. Give one --input for each.")
    return [given[name] if name in given else node.args[0] for name, node in zip(names, inputs)]


class _ShapeRecorder(fx.Interpreter):
    def run_node(self, n: fx.Node) -> Any:
        try:
            result = super().run_node(n)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"node {n.name} fails on these inputs ({one_line(error)}).") from None
        n.meta["tensor_meta"] = fx.node.map_aggregate(result, _metadata)
        return result

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        module = self.fetch_attr(target)
        if has_graph(module):
            return _ShapeRecorder(module).run(*_bind(module, args, kwargs))
        return module(*args, **kwargs)


def _metadata(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return fx.passes.shape_prop._extract_tensor_metadata(value)
    return value
