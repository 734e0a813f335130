"""Finding what each node of a graph returns, without touching the graph or its module."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode

from fxdraw.capture.call import has_lazy_weights, signature
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.labels import innermost_frame
from fxdraw.capture.nested import has_graph
from fxdraw.capture.tensors import describe, replace_tensors
from fxdraw.errors import InputError, one_line
from fxdraw.graph.model import Result

Results = dict[fx.Node, tuple[Result, ...]]


def propagate(
    module: fx.GraphModule, args: Sequence[Any], kwargs: Mapping[str, Any], sandbox: Sandbox
) -> Results:
    """Run a graph on fake tensors, which compute nothing, or on real ones where those fail.

    `module` is a copy from `sandbox`. Only one with lazy layers runs itself, to get their shapes.
    """
    results: Results = {}
    if not _needs_values(module):
        with contextlib.suppress(InputError), isolated() as scratch:
            recorder = _Recorder(scratch.copy(module), results)
            mode = FakeTensorMode(allow_non_fake_inputs=True)
            inputs = scratch.copy((args, kwargs))
            inputs = replace_tensors(inputs, lambda t: mode.from_tensor(t.detach()))
            with mode:
                recorder.call(*inputs)
            return results
    if has_lazy_weights(module):
        _Recorder(module, results).call(*sandbox.copy_inputs((args, kwargs)))
        return results
    with isolated() as scratch:
        _Recorder(scratch.copy(module), results).call(*scratch.copy_inputs((args, kwargs)))
    return results


def _needs_values(module: fx.GraphModule) -> bool:
    """Fake tensors know no quantization parameters, and cannot set up lazy modules."""
    return (
        has_lazy_weights(module)
        or any(".quantized" in type(inner).__module__ for inner in module.modules())
        or any(
            getattr(n.target, "__name__", "").startswith("quantize_") for n in module.graph.nodes
        )
    )


def positional(module: fx.GraphModule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """A call's arguments as an Interpreter takes them."""
    bound = signature(module).bind(*args, **kwargs)
    bound.apply_defaults()
    return [*bound.args, *bound.kwargs.values()]


class _Recorder(fx.Interpreter):
    def __init__(self, module: fx.GraphModule, results: Results) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._owner, self._results = module, results

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self.run(*positional(self._owner, args, kwargs))

    def run_node(self, n: fx.Node) -> Any:
        try:
            value = super().run_node(n)
        except InputError:
            raise
        except Exception as error:
            message = f"Node {n.name} fails on these inputs: {one_line(error)}"
            if where := innermost_frame(n.stack_trace):
                message += f" (at {where.file}:{where.line}: {where.code})"
            raise InputError(message).with_traceback(error.__traceback__) from None
        self._results[n] = describe(value)
        return value

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        module = self.fetch_attr(target)
        if isinstance(module, fx.GraphModule):
            return _Recorder(module, self._results).call(args, kwargs)
        return module(*args, **kwargs)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(target, "__name__", "")
        graphs = [arg for arg in args if has_graph(arg)]
        if graphs and name == "cond":  # both branches, whose results match
            return [_Recorder(graph, self._results).run(*args[3]) for graph in graphs][-1]
        if graphs and name.startswith("wrap_with"):
            args = tuple(_Recorder(a, self._results).run if has_graph(a) else a for a in args)
        return target(*args, **kwargs)
