"""Finding what each node of a graph returns, without touching the graph or its module."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from torch import fx

from fxdraw.capture.call import has_lazy_weights
from fxdraw.capture.containers import replace_tensors
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.read.effects import Watch, operands_of
from fxdraw.capture.read.interpreter import Interpreter, NodeFailed, PendingNode, positional
from fxdraw.capture.read.program import CaptureMetadata
from fxdraw.capture.read.tensors import describe
from fxdraw.capture.torch_private import FakeTensorMode
from fxdraw.errors import InputError, one_line
from fxdraw.readers.stacks import innermost_frame


def propagate(
    module: fx.GraphModule,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    metadata: CaptureMetadata,
    sandbox: Sandbox,
) -> None:
    """Run a graph on fake tensors, which compute nothing, or on real ones where those fail.

    What each node returns, aliases and writes goes into `metadata`.
    `module` is a copy from `sandbox`. Only one with lazy layers runs itself, to get their shapes.
    """
    if not _needs_values(module):
        with contextlib.suppress(InputError), isolated() as inner:
            copied = inner.copy(module)
            mode = FakeTensorMode(allow_non_fake_inputs=True)
            inputs = inner.copy((args, kwargs))
            inputs = replace_tensors(inputs, lambda t: mode.from_tensor(t.detach()))
            with mode:
                _run(copied, *inputs, metadata=metadata)
            return
    if has_lazy_weights(module):
        _run(module, *sandbox.copy_inputs((args, kwargs)), metadata=metadata)
        return
    with isolated() as inner:
        _run(inner.copy(module), *inner.copy_inputs((args, kwargs)), metadata=metadata)


def _needs_values(module: fx.GraphModule) -> bool:
    """Say whether a module is quantized or lazy, which fake tensors cannot run."""
    return (
        has_lazy_weights(module)
        or any(".quantized" in type(inner).__module__ for inner in module.modules())
        or any(
            getattr(n.target, "__name__", "").startswith("quantize_") for n in module.graph.nodes
        )
    )


def _run(
    module: fx.GraphModule,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    metadata: CaptureMetadata,
) -> None:
    def note_results(pending: PendingNode) -> Any:
        watch = Watch([pending.values[operand] for operand in operands_of(pending.node)])
        value = pending.run()
        metadata.results[pending.node] = describe(value)
        metadata.observations[pending.node] = watch.result(value)
        return value

    try:
        Interpreter(module, note_results, for_shapes=True).run(*positional(module, args, kwargs))
    except NodeFailed as failed:
        message = f"Node {failed.node.name} fails on these inputs: {one_line(failed.error)}"
        if where := innermost_frame(failed.node.stack_trace):
            message += f" (at {where.file}:{where.line}: {where.code})"
        raise InputError(message).with_traceback(failed.error.__traceback__) from None
