"""Results for collectives that never start: a rank that draws alone would wait for ever.

A result has the right shape, and is filled with this rank's own data.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental import proxy_tensor
from torch.utils import _pytree

from fxdraw.capture.isolation.storages import unobserved

_NAMESPACES = ("c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd")
_GROUP_ARGUMENTS = {"process_group", "group_name", "ranks"}


@functools.cache
def is_collective(op: OpOverload) -> bool:
    takes_a_group = any(argument.name in _GROUP_ARGUMENTS for argument in op._schema.arguments)
    return takes_a_group and op.namespace in (*_NAMESPACES, "_dtensor")


def simulate(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Stand in for `op(*args, **kwargs)`. Under make_fx, the op still gets its node."""
    run = _simulate_in_place if op.namespace == "c10d" else _simulate_functional
    if op.namespace != "c10d" and any(map(is_fake, _tensors(args))):
        return op(*args, **kwargs)
    with unobserved():
        result = run(op, args, kwargs)
    if mode := proxy_tensor.get_proxy_mode():
        tracer: Any = mode.tracer
        operands = _pytree.tree_map_only(torch.Tensor, tracer.unwrap_proxy, (args, kwargs))
        proxy = tracer.create_proxy("call_function", op, *operands)
        with proxy_tensor.disable_proxy_modes_tracing():
            proxy_tensor.track_tensor_tree(result, proxy, constant=None, tracer=tracer)
    return result


def received_into(op: OpOverload, args: tuple[Any, ...]) -> list[torch.Tensor]:
    """The tensors that one of c10d's ops writes to, which its schema does not say."""
    return _tensors(args[0]) if op.namespace == "c10d" and op._opname.endswith("_") else []


def _simulate_in_place(op: OpOverload, args: tuple[Any, ...], _: dict[str, Any]) -> Any:
    """c10d's ops take their outputs first and then their inputs, unless those are the same."""
    outputs, inputs = received_into(op, args), _tensors(args[1])
    for output in outputs:
        torch.autograd.graph.increment_version(output)  # so that capture sees the write
    if inputs or op._opname.startswith(("recv", "scatter")):
        for index, output in enumerate(outputs):
            _fill(output, inputs[index % len(inputs)] if inputs else None)
    future: Any = torch.futures.Future()
    future.set_result(outputs)
    work = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return [None, work, (args[0], work)][len(op._schema.returns)]


def _simulate_functional(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    inputs = _tensors(args)
    if op._schema.is_mutable:
        if "out" in kwargs:
            _fill(kwargs["out"], inputs[0])
        return kwargs.get("out", args[0])
    on_meta = _pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), args)
    result = _pytree.tree_map_only(
        torch.Tensor,
        lambda tensor: torch.empty_like(tensor, device=inputs[0].device),
        op(*on_meta, **kwargs),
    )
    for output, source in zip(_tensors(result), inputs):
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


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]
