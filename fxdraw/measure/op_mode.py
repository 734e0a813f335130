"""The dispatch mode under which a node runs while it is measured."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.torch_private import (
    DisableTorchFunction,
    TorchDispatchMode,
    pop_dispatch_stack,
    push_dispatch_stack,
)
from fxdraw.measure.flops import is_opaque_to_formulas

aten = torch.ops.aten
#: What these return is whatever lay in memory, which may look like a NaN and differs between runs.
_UNINITIALISED = {
    aten.empty,
    aten.empty_like,
    aten.empty_strided,
    aten.empty_permuted,
    aten.new_empty,
    aten.new_empty_strided,
}
#: Takes an op, its arguments and its result.
SeeOp = Callable[[Any, tuple[Any, ...], dict[str, Any], Any], None]


class OpMode(TorchDispatchMode):
    """Shows each op that has run to a function, and fills uninitialised memory with zeros."""

    supports_higher_order_operators = True

    def __init__(self, see_op: SeeOp = lambda *_: None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._see_op = see_op

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Dynamo is off anyway, and skipping it takes time

    # The base class also sets process-wide flags, which switch off Dynamo in other threads.
    def __enter__(self) -> OpMode:
        push_dispatch_stack(self)
        return self

    def __exit__(self, *_: object) -> None:
        pop_dispatch_stack(None)

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_opaque_to_formulas(op):  # such an op as `linear` gets here whole under inference mode
            with self:
                return op.decompose(*args, **kwargs)
        return self.finish(op, args, kwargs, op(*args, **kwargs))

    def finish(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Any:
        """Take the result of an op. One that autograd has called needs no mode to be seen."""
        with DisableTorchFunction():
            if getattr(op, "overloadpacket", None) in _UNINITIALISED and _can_be_zeroed(result):
                result.zero_()
            self._see_op(op, args, kwargs, result)
        return result


def _can_be_zeroed(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    return is_plain and not (tensor.is_meta or tensor.is_quantized)
