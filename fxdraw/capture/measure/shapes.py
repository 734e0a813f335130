"""Finding what each node of a graph returns, without touching the graph or its module."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode

from fxdraw.capture.call import has_lazy_weights, signature
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.read.effects import Watch, operands_of
from fxdraw.capture.read.nested import has_graph
from fxdraw.capture.read.program import Facts
from fxdraw.capture.read.tensors import describe, replace_tensors
from fxdraw.errors import InputError, one_line
from fxdraw.readers.stacks import innermost_frame


def propagate(
    module: fx.GraphModule,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    facts: Facts,
    sandbox: Sandbox,
) -> None:
    """Run a graph on fake tensors, which compute nothing, or on real ones where those fail.

    What each node returns, aliases and writes goes into `facts`.
    `module` is a copy from `sandbox`. Only one with lazy layers runs itself, to get their shapes.
    """
    if not _needs_values(module):
        with contextlib.suppress(InputError), isolated() as scratch:
            recorder = _Recorder(scratch.copy(module), facts)
            mode = FakeTensorMode(allow_non_fake_inputs=True)
            inputs = scratch.copy((args, kwargs))
            inputs = replace_tensors(inputs, lambda t: mode.from_tensor(t.detach()))
            with mode:
                recorder.call(*inputs)
            return
    if has_lazy_weights(module):
        _Recorder(module, facts).call(*sandbox.copy_inputs((args, kwargs)))
        return
    with isolated() as scratch:
        _Recorder(scratch.copy(module), facts).call(*scratch.copy_inputs((args, kwargs)))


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
    def __init__(self, module: fx.GraphModule, facts: Facts) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._owner, self._facts = module, facts

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self.run(*positional(self._owner, args, kwargs))

    def run_node(self, n: fx.Node) -> Any:
        watch = Watch([self.env[operand] for operand in operands_of(n)])
        try:
            value = super().run_node(n)
        except InputError:
            raise
        except Exception as error:
            message = f"Node {n.name} fails on these inputs: {one_line(error)}"
            if where := innermost_frame(n.stack_trace):
                message += f" (at {where.file}:{where.line}: {where.code})"
            raise InputError(message).with_traceback(error.__traceback__) from None
        self._facts.results[n] = describe(value)
        self._facts.observations[n] = watch.result(value)
        return value

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        module = self.fetch_attr(target)
        if isinstance(module, fx.GraphModule):
            return _Recorder(module, self._facts).call(args, kwargs)
        return module(*args, **kwargs)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = getattr(target, "__name__", "")
        graphs = [arg for arg in args if has_graph(arg)]
        if graphs and name == "cond":  # both branches, whose results match
            return [_Recorder(graph, self._facts).run(*args[3]) for graph in graphs][-1]
        if graphs and name.startswith("wrap_with"):
            args = tuple(_Recorder(a, self._facts).run if has_graph(a) else a for a in args)
        return target(*args, **kwargs)
