"""The dispatch mode that sees each op before it runs, and keeps it from doing harm."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation import collectives
from fxdraw.capture.isolation.storages import Storages, storage_id
from fxdraw.capture.torch_private import (
    MODES_TAKE_HIGHER_ORDER_OPS,
    FakeTensor,
    FunctionalTensor,
    HigherOrderOperator,
    OpOverload,
    TorchDispatchMode,
    dispatch_mode_at,
    dispatch_mode_count,
    higher_order_ops,
    pop_dispatch_mode,
    pop_dispatch_stack,
    push_dispatch_mode,
    push_dispatch_stack,
)

#: The ops that take these update them, and their schemas do not say so.
_RUNNING_STATISTICS = ("running_mean", "running_var")
#: These run their graphs with all modes off. Other higher-order ops leave the modes on, or take
#: only graphs that write to nothing.
_CONTROL_FLOW = ("cond", "while_loop", "scan", "map_impl", "invoke_subgraph")
#: `torch.tensor` and `torch.load` make their memory without an op, and then call one of these.
_ADOPT_NEW_MEMORY = {
    torch.ops.aten.lift_fresh.default,
    torch.ops.aten.set_.source_Storage_storage_offset,
}
#: An op draws nothing where one of these arguments is zero or false.
_SWITCHES_OF_NOISE = ("dropout_p", "dropout", "train", "training")
_WITHOUT_DATA = (FakeTensor, FunctionalTensor)


class OpGuard(TorchDispatchMode):
    """Keeps writes out of the user's memory, and collectives from starting. It is reentrant.

    Attributes:
        simulated_collectives: How many got made-up results.
        writes_to_undo: How many writes went to tensors that no copy had reached.
        random_ops: How many ops drew random numbers.
        risky_ops: How many ops wrote, drew random numbers, or are not torch's own.
        may_have_drawn: Whether any op can have advanced one of torch's own generators.
        written: The ids of the storages that ops wrote to.
    """

    supports_higher_order_operators = True

    def __init__(self, storages: Storages) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.simulated_collectives = self.writes_to_undo = self.random_ops = self.risky_ops = 0
        self.may_have_drawn = False
        self.written: set[int | None] = set()
        self._storages = storages

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Let Dynamo compile under this mode, and not leave the whole model to Python."""
        return True

    # The base class also sets process-wide flags, which switch off Dynamo in other threads.
    def __enter__(self) -> OpGuard:
        _teach_old_higher_order_ops(type(self))
        push_dispatch_mode(self)
        return self

    def __exit__(self, *_: object) -> None:
        while pop_dispatch_mode() is not self:  # a failed trace may have left its modes
            pass

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self.run_op(op, types, args, kwargs or {})

    def run_op(self, op: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(op, HigherOrderOperator):
            return self.run_higher_order_op(op, *args, **kwargs)
        if any(map(_runs_its_own_ops, types)):
            return NotImplemented  # the subclass goes first, and its inner ops come back here
        is_collective = collectives.is_collective(op)
        written = written_by(op, args, kwargs)
        if is_collective:
            written += collectives.received_into(op, args)
        for tensor in _real_tensors(written):
            self.written.add(storage_id(tensor))  # a loan's, and then that of its copy
            self.writes_to_undo += self._storages.prepare_write(tensor)
            self.written.add(storage_id(tensor))
        operands = _real_tensors((*args, *kwargs.values()))
        for tensor in operands:
            self._storages.follow_copy(tensor)

        if _is_random(op):
            self.random_ops += 1
        draws = may_draw(op, args, kwargs)
        self.may_have_drawn |= draws
        self.risky_ops += draws or bool(written)
        if is_collective:
            self.simulated_collectives += 1
        result = collectives.simulate(op, args, kwargs) if is_collective else op(*args, **kwargs)

        viewed = () if op in _ADOPT_NEW_MEMORY else set(map(storage_id, operands))
        for tensor in _real_tensors([result]):
            if storage_id(tensor) not in viewed:
                self._storages.register(tensor)
        return result

    def run_unguarded(self, run: Callable[[], Any], operands: list[torch.Tensor]) -> Any:
        """Make a call that is known to be harmless without this mode, which is quicker."""
        storages, depth = self._storages, dispatch_mode_count()
        if not depth or dispatch_mode_at(depth - 1) is not self:
            return run()
        for tensor in operands if storages.written else ():
            storages.follow_copy(tensor)
        pop_dispatch_stack(None)
        try:
            result = run()
        finally:
            push_dispatch_stack(self)
        viewed = list(map(storage_id, operands))
        for tensor in _real_tensors([result]):
            if storage_id(tensor) not in viewed:
                storages.register(tensor)
        return result

    def run_higher_order_op(self, op: HigherOrderOperator, /, *args: Any, **kwargs: Any) -> Any:
        for tensor in _real_tensors(args):
            self._storages.follow_copy(tensor)
        if op.name() in _CONTROL_FLOW:
            args = tuple(self._guarded(arg) if callable(arg) else arg for arg in args)
        return op(*args, **kwargs)

    def _guarded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            with self:
                return function(*args)

        return run


def _runs_its_own_ops(kind: type[torch.Tensor]) -> bool:
    overrides = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return overrides and not issubclass(kind, _WITHOUT_DATA)


def may_draw(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Return whether an op can advance torch's own generators. Assume so for custom ops."""
    if not _is_random(op):
        return op.namespace != "aten"
    given = {each.name: each.default_value for each in op._schema.arguments}
    given |= dict(zip(given, args)) | kwargs
    return all(given.get(name) != 0 for name in _SWITCHES_OF_NOISE)


@functools.cache
def _is_random(op: OpOverload) -> bool:
    return torch.Tag.nondeterministic_seeded in op.tags


def _real_tensors(values: Iterable[Any]) -> list[torch.Tensor]:
    return [each for each in tensors_in(*values) if not isinstance(each, _WITHOUT_DATA)]


def written_by(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    if op is torch.ops.aten.native_batch_norm.default and not args[5]:  # it is not training
        return []
    return [
        args[index] if index < len(args) else kwargs.get(name)
        for index, name in _written_parameters(op)
    ]


@functools.cache
def _written_parameters(op: OpOverload) -> list[tuple[int, str]]:
    return [
        (index, argument.name)
        for index, argument in enumerate(op._schema.arguments)
        if argument.name in _RUNNING_STATISTICS
        or (argument.alias_info is not None and argument.alias_info.is_write)
    ]


def _teach_old_higher_order_ops(kind: type[OpGuard]) -> None:
    """Register a class of guard with each higher-order op, as older versions of torch need."""
    if MODES_TAKE_HIGHER_ORDER_OPS:
        return
    for op in list(higher_order_ops.values()):
        if kind not in op.python_key_table:
            op.py_impl(kind)(functools.partial(_run_old_higher_order_op, op))


def _run_old_higher_order_op(op: Any, guard: OpGuard, /, *args: Any, **kwargs: Any) -> Any:
    return guard.run_higher_order_op(op, *args, **kwargs)
