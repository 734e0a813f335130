"""Running ops on meta tensors, even those that need values."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.containers import replace_tensors, tensors_in
from fxdraw.capture.isolation import collectives
from fxdraw.capture.isolation.op_guard import written_by
from fxdraw.capture.isolation.storages import Storages, unobserved
from fxdraw.capture.run.known_values import MAX_ELEMENTS, KnownValues, is_discrete
from fxdraw.capture.run.shape_cache import NEED_VALUES, ResultShape, ShapeCache, is_composite
from fxdraw.capture.torch_private import DisableTorchDispatch, DisableTorchFunction, OpOverload

aten = torch.ops.aten
#: Runs an op on real tensors, under the sandbox's guard.
Guarded = Callable[[OpOverload, tuple[Any, ...], dict[str, Any]], Any]

_META = torch.device("meta")
#: On the meta device, these drop their Python data before any op sees it.
_FROM_PYTHON_DATA = {"tensor": 0, "as_tensor": 0, "asarray": 0, "new_tensor": 1}
#: The most elements that a stand-in may have for an op to really run on it.
_MAX_STAND_IN = 2**26


class MetaDevice:
    """Gives each op on meta tensors its results, and Python the values that it asks for.

    Attributes:
        assumptions: How often a stand-in has decided a value or a shape.
        computed: How many ops on meta tensors were no views.
        has_skipped_ops: Whether a result was made without its ops, so that it has no derivative.
    """

    def __init__(self, storages: Storages, stand_in: int) -> None:
        self.values, self.assumptions = KnownValues(stand_in), 0
        self.computed, self.has_skipped_ops = 0, False
        self._shapes, self._storages = ShapeCache(), storages

    def call_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a torch function, helping those that move data to or from Python without an op."""
        name = getattr(function, "__name__", "")
        is_formatted = name == "__format__" and args[0].dim() == 0  # as in f"expert_{index}"
        if (is_formatted or name in ("numpy", "__array__", "tolist")) and args[0].is_meta:
            args = args[0].cpu(), *args[1:]
        result = function(*args, **kwargs)
        if name in _FROM_PYTHON_DATA and getattr(result, "is_meta", False):
            data = args[_FROM_PYTHON_DATA[name] :][:1]
            if data and not isinstance(data[0], torch.Tensor):
                self._learn_data(result, data[0])
        return result

    def _learn_data(self, tensor: torch.Tensor, data: Any) -> None:
        is_assumed = any(map(self.values.is_assumed, tensors_in(data)))
        with unobserved():
            real = replace_tensors(data, lambda item: self.values.real(item).tolist())
            value = torch.tensor(real, dtype=tensor.dtype, device="cpu")
            self.values.learn(tensor, value, is_assumed=is_assumed)

    def is_for(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        if not isinstance(op, OpOverload) or collectives.is_collective(op):
            return False
        if args and isinstance(args[0], torch.Tensor) and args[0].is_meta:
            return True
        if kwargs.get("device") == _META:
            return True
        return any(t.is_meta for t in tensors_in(*args, *kwargs.values()))

    def run(
        self, op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any], guarded: Guarded
    ) -> Any:
        with DisableTorchFunction():
            if _is_view(op):
                return op(*args, **kwargs)
            self.computed += 1
            written = tensors_in(*written_by(op, args, kwargs))
            if _leaves_meta(op, kwargs, written):
                return self._with_values(op, args, kwargs, guarded)
            try:
                result = self._shapes.run(op, args, kwargs)
            except Exception as error:
                result = self._without_kernel(op, args, kwargs, guarded, error)
            else:
                self._follow(op, args, kwargs, written, result)
            for tensor in tensors_in(result):
                self._storages.register(tensor)
            return result

    def new_result(self, layout: ResultShape, operands: list[torch.Tensor]) -> torch.Tensor:
        """Make what a call is known to return, without running its ops."""
        self.has_skipped_ops = True
        with DisableTorchDispatch():
            result: torch.Tensor = _ShapeOnly.apply(layout, *operands)
        self._storages.register(result)
        return result

    def _without_kernel(
        self,
        op: OpOverload,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        guarded: Guarded,
        error: Exception,
    ) -> Any:
        """Run an op whose meta kernel raised, where the real one might not."""
        operands = tensors_in(*args, *kwargs.values())
        needs_values = not NEED_VALUES.isdisjoint(op.tags)
        if not needs_values and not all(tensor.is_meta for tensor in operands):
            args, kwargs = replace_tensors((args, kwargs), self.values.on_meta)
            return self.run(op, args, kwargs, guarded)
        if op._opname == "_grouped_mm":
            return _grouped_mm(op, args, kwargs)
        is_small = all(tensor.numel() <= _MAX_STAND_IN for tensor in operands)
        lacks_a_kernel = isinstance(error, NotImplementedError) or "meta" in str(error).lower()
        if not (needs_values or (lacks_a_kernel and is_small)) or op._schema.is_mutable:
            raise error
        before = self.assumptions
        result = self._with_values(op, args, _on_cpu(kwargs), guarded)
        on_meta = functools.partial(self.values.on_meta, is_assumed=self.assumptions > before)
        return replace_tensors(result, on_meta)

    def _with_values(
        self, op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any], guarded: Guarded
    ) -> Any:
        deciding = args[1:] if op is aten.index.Tensor else (args, kwargs)
        if any(map(self.values.is_assumed, tensors_in(deciding))):
            self.assumptions += 1
        return guarded(op, *replace_tensors((args, kwargs), self.values.real))

    def _follow(
        self,
        op: OpOverload,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        written: list[torch.Tensor],
        result: Any,
    ) -> None:
        """Compute an op's values too, if they are known, or are indices or conditions."""
        values, outputs = self.values, written or tensors_in(result)
        operands = [] if _reads_only_shapes(op) else tensors_in(*args, *kwargs.values())
        are_known = all(map(values.has, (*operands, *written)))
        wanted = [tensor for tensor in outputs if are_known or is_discrete(tensor)]
        is_small = all(tensor.numel() <= MAX_ELEMENTS for tensor in (*operands, *outputs))
        if wanted and is_small and all(map(values.has, written)):
            with contextlib.suppress(Exception):  # a stand-in may be no valid index
                real_args, real_kwargs = replace_tensors((args, _on_cpu(kwargs)), values.real)
                real = tensors_in(op(*real_args, **real_kwargs))
                is_assumed = any(map(values.is_assumed, operands))
                for tensor in written:
                    values.note_write(tensor, is_assumed=is_assumed)
                for tensor, value in zip(outputs, real):
                    if not written and (are_known or is_discrete(tensor)):
                        values.learn(tensor, value, is_assumed=is_assumed)
                return
        for tensor in written:
            values.forget(tensor)


class _ShapeOnly(torch.autograd.Function):
    """Makes a result on the meta device that needs a gradient if one of its operands does."""

    @staticmethod
    def forward(ctx: Any, layout: ResultShape, *operands: torch.Tensor) -> torch.Tensor:
        ctx.shapes = [operand.shape for operand in operands]
        return layout.empty()

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[torch.Tensor | None, ...]:
        wanted = zip(ctx.shapes, ctx.needs_input_grad[1:])
        return None, *(gradients[0].new_empty(shape) if is_on else None for shape, is_on in wanted)


@functools.cache
def _is_view(op: OpOverload) -> bool:
    return (op.is_view and not is_composite(op)) or torch.Tag.inplace_view in op.tags


@functools.cache
def _reads_only_shapes(op: OpOverload) -> bool:
    return op._opname.endswith("_like") or op._opname.startswith("new_")


def _leaves_meta(op: OpOverload, kwargs: dict[str, Any], written: list[torch.Tensor]) -> bool:
    if op is aten._to_copy.default:
        return kwargs.get("device") not in (None, _META)
    return op is aten._local_scalar_dense.default or not all(t.is_meta for t in written)


def _on_cpu(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {**kwargs, "device": torch.device("cpu")} if kwargs.get("device") == _META else kwargs


def _grouped_mm(op: OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run the op in bfloat16, since only its real kernels take other floats."""
    halved = (tensor.bfloat16() for tensor in args[:2])
    return op(*halved, *args[2:], **kwargs).to(args[0].dtype)
