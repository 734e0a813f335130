"""Simulating collectives, since a rank that draws alone would wait for ever.

A result has the right shape, and is filled with this rank's own data.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.fx.experimental import proxy_tensor

from fxdraw.capture import torch_private
from fxdraw.capture.containers import replace_tensors, tensors_in
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.capture.torch_private import OpOverload, is_fake

_NAMESPACES = ("c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd")
_GROUP_ARGUMENTS = {"process_group", "group_name", "ranks"}


@functools.cache
def is_collective(op: OpOverload) -> bool:
    takes_a_group = any(argument.name in _GROUP_ARGUMENTS for argument in op._schema.arguments)
    return takes_a_group and op.namespace in (*_NAMESPACES, "_dtensor")


def simulate(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Stand in for `op(*args, **kwargs)`. Under make_fx, the op still gets its node."""
    run = _simulate_in_place if op.namespace == "c10d" else _simulate_functional
    if op.namespace != "c10d" and any(map(is_fake, tensors_in(args))):
        return op(*args, **kwargs)
    with unobserved():
        result = run(op, args, kwargs)
    if mode := proxy_tensor.get_proxy_mode():
        tracer: Any = mode.tracer
        operands = replace_tensors((args, kwargs), tracer.unwrap_proxy)
        proxy = tracer.create_proxy("call_function", op, *operands)
        with proxy_tensor.disable_proxy_modes_tracing():
            proxy_tensor.track_tensor_tree(result, proxy, constant=None, tracer=tracer)
    return result


def received_into(op: OpOverload, args: tuple[Any, ...]) -> list[torch.Tensor]:
    """List the tensors that a c10d op writes to, which its schema does not say."""
    return tensors_in(args[0]) if op.namespace == "c10d" and op._opname.endswith("_") else []


def _simulate_in_place(op: OpOverload, args: tuple[Any, ...], _: dict[str, Any]) -> Any:
    """Simulate a c10d op. It takes outputs first, then inputs unless those are the same."""
    outputs, inputs = received_into(op, args), tensors_in(args[1])
    for output in outputs:
        torch.autograd.graph.increment_version(output)  # so that capture sees the write
    if inputs or op._opname.startswith(("recv", "scatter")):
        for index, output in enumerate(outputs):
            _fill(output, inputs[index % len(inputs)] if inputs else None)
    future: Any = torch.futures.Future()
    future.set_result(outputs)
    work = torch_private.work_from_future(future).boxed()
    return [None, work, (args[0], work)][len(op._schema.returns)]


def _simulate_functional(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    inputs = tensors_in(args)
    if op._schema.is_mutable:
        if "out" in kwargs:
            _fill(kwargs["out"], inputs[0])
        return kwargs.get("out", args[0])
    on_meta = replace_tensors(args, lambda tensor: tensor.to("meta"))
    result = replace_tensors(
        op(*on_meta, **kwargs), lambda t: torch.empty_like(t, device=inputs[0].device)
    )
    for output, source in zip(tensors_in(result), inputs):
        _fill(output, source)
    return result


def _fill(output: torch.Tensor, source: torch.Tensor | None) -> None:
    if is_fake(output):
        return
    if source is None or not source.numel():
        output.zero_()
        return
    repeats = -(-output.numel() // source.numel())
    output.copy_(source.flatten().repeat(repeats)[: output.numel()].view(output.shape))
