"""The dispatch mode under which a node runs while it is measured."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.torch_private import TorchDispatchMode, pop_dispatch_mode, push_dispatch_mode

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
#: Takes the mode, an op and its arguments, and runs the op.
RunOp = Callable[["OpMode", Any, tuple[Any, ...], dict[str, Any]], Any]


class OpMode(TorchDispatchMode):
    """Hands each op to a function, and fills uninitialised memory with zeros."""

    supports_higher_order_operators = True

    def __init__(self, run_op: RunOp | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._run_op = run_op

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    # The base class also sets process-wide flags, which switch off Dynamo in other threads.
    def __enter__(self) -> OpMode:
        push_dispatch_mode(self)
        return self

    def __exit__(self, *_: object) -> None:
        pop_dispatch_mode()

    def __torch_dispatch__(
        self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        result = self._run_op(self, op, args, kwargs) if self._run_op else op(*args, **kwargs)
        if getattr(op, "overloadpacket", None) in _UNINITIALISED and _can_be_zeroed(result):
            result.zero_()
        return result


def _can_be_zeroed(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    return is_plain and not (tensor.is_meta or tensor.is_quantized)
