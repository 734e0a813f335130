"""Leaving out the heavy ops of a real run whose values no one asks for.

A picture needs shapes. So a convolution or matrix product runs once for each kind of arguments, and
gives zeros after that. If those zeros could ever decide anything, the run begins again in earnest.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch
from torch._ops import OpOverload

from fxdraw.capture.isolation.op_guard import written_by
from fxdraw.capture.isolation.storages import Storages, storage_id
from fxdraw.capture.methods.run.builder import tensors_in
from fxdraw.capture.methods.run.known_values import is_discrete
from fxdraw.capture.methods.run.shape_cache import NEED_VALUES, key_of

aten = torch.ops.aten
_HEAVY = (aten.convolution.default, aten.mm.default, aten.addmm.default, aten.bmm.default)
#: With fewer elements in all its operands, an op costs less than a second run might.
_MIN_ELEMENTS = 2**16


class NeedsValues(BaseException):
    """It is no Exception, so that a model's own handlers let it pass."""


class Shortcuts:
    """For one run.

    Attributes:
        were_taken: Some op was left out.
        is_spoiled: A made-up value was needed, so the run does not count.
    """

    def __init__(self, storages: Storages, *, are_allowed: bool) -> None:
        self._storages = storages
        self.were_taken = self.is_spoiled = False
        self._are_allowed = are_allowed
        self._zeros: dict[Hashable, Callable[[], torch.Tensor]] = {}
        #: The storages that hold zeros in place of a result, or what was computed from those.
        self._made_up: set[int | None] = set()

    def forbid(self) -> None:
        self.require_all_values()
        self._are_allowed = False

    def require_values(self, tensors: Iterable[torch.Tensor]) -> None:
        if self._made_up and not self._made_up.isdisjoint(map(storage_id, tensors)):
            self.require_all_values()

    def require_all_values(self) -> None:
        if self.were_taken:
            self.is_spoiled = True
            raise NeedsValues

    def run(
        self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        """`run` runs the op."""
        is_heavy = self._are_allowed and op in _HEAVY
        if not is_heavy and not self._made_up:
            return run()
        operands = tensors_in(*args, *kwargs.values())
        if _looks_at_values(op):
            self.require_values(operands)
        read = set(map(storage_id, operands))
        if is_heavy and (zeros := self._zeros_for(op, args, operands)) is not None:
            return zeros
        result = run()
        if is_heavy:
            self._remember(op, args, operands, result)

        if self._made_up.isdisjoint(read):
            self._made_up.difference_update(map(storage_id, tensors_in(result)))  # ids come again
        else:
            outputs = tensors_in(result, *written_by(op, args, kwargs))
            if "max_pool" not in op._opname and any(map(_may_decide, outputs)):
                self.require_values(operands)
            self._made_up.update(map(storage_id, outputs))
        return result

    def _zeros_for(
        self, op: OpOverload, args: tuple[Any, ...], operands: list[torch.Tensor]
    ) -> torch.Tensor | None:
        make = (
            self._zeros.get((op, key_of(args, any_device=True))) if _are_large(operands) else None
        )
        if make is None:
            return None
        zeros = make().zero_()
        self._made_up.add(storage_id(zeros))
        self._storages.register(zeros)
        self.were_taken = True
        return zeros

    def _remember(
        self, op: OpOverload, args: tuple[Any, ...], operands: list[torch.Tensor], result: Any
    ) -> None:
        if _are_large(operands):
            layout, options = (result.shape, result.stride()), {"dtype": result.dtype}
            make = functools.partial(torch.empty_strided, *layout, device=result.device, **options)
            self._zeros[op, key_of(args, any_device=True)] = make


def _are_large(operands: list[torch.Tensor]) -> bool:
    is_plain = all(t.layout == torch.strided and t.is_floating_point() for t in operands)
    return is_plain and sum(tensor.numel() for tensor in operands) >= _MIN_ELEMENTS


@functools.cache
def _looks_at_values(op: Any) -> bool:
    """Only torch's own ops are known not to."""
    is_plain = isinstance(op, OpOverload) and op.namespace == "aten"
    return not is_plain or not NEED_VALUES.isdisjoint(op.tags) or "assert" in op._opname


def _may_decide(tensor: torch.Tensor) -> bool:
    """Indices and masks may raise or decide a shape, and a sparse tensor counts its zeros."""
    return tensor.layout != torch.strided or tensor.is_nested or is_discrete(tensor)
