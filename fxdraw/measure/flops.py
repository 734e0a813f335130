"""The probe that counts FLOPs, and names the heavy ops that it cannot count."""

from __future__ import annotations

import functools
from typing import Any

from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.capture.run.shape_cache import is_composite
from fxdraw.capture.torch_private import HigherOrderOperator, OpOverload
from fxdraw.errors import one_line
from fxdraw.graph.ops import table
from fxdraw.measure.formulas import flops_of, has_formula
from fxdraw.measure.visits import Probe, Visit

#: `ops.txt` has every heavy op of these namespaces. Any other op that it lacks may be heavy.
_KNOWN_NAMESPACES = frozenset(
    "aten prims profiler quantized quantized_decomposed torchvision c10d c10d_functional "
    "_c10d_functional _c10d_functional_autograd _dtensor fsdp rngprims streams export".split()
)
#: The higher-order ops whose first argument is the op that does the work.
_WRAPPERS = ("auto_functionalized", "auto_functionalized_v2", "out_dtype")


class FlopProbe(Probe):
    def __init__(self, found: Measurements) -> None:
        self._found = found

    def see_op(self, visit: Visit, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        if _is_of_interest(op):
            self._count(visit.key, op, args, kwargs, result)

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        if visit.kind.endswith("kernel"):
            self._found.uncounted[visit.key] = [str(visit.callee)]
        elif visit.computes and visit.is_higher_order:
            self._count(visit.key, visit.callee, visit.args, visit.kwargs, tuple(results.values()))

    def _count(self, key: str, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        if isinstance(op, HigherOrderOperator) and op.name() in _WRAPPERS:
            op, args, kwargs, result = _unwrapped(op, args, kwargs or {}, result)
        name, flops = _name(op), None
        try:
            flops = flops_of(op, name, args, kwargs, result)
        except Exception as error:
            self._found.unmeasured.setdefault(key, f"its FLOPs: {one_line(error, limit=100)}")
        if flops:
            self._found.flops[key] = self._found.flops.get(key, 0) + flops
        elif flops is None and (has_formula(op, name) or _may_be_heavy(op)):
            names = self._found.uncounted.setdefault(key, [])
            if name not in names:
                names.append(name)


def _unwrapped(wrapper: Any, args: Any, kwargs: Any, result: Any) -> tuple[Any, Any, Any, Any]:
    """Return the op within a wrapper, with its own arguments and result."""
    op, own = args[0], result[0] if isinstance(result, tuple) and result else result
    if wrapper.name() == "out_dtype":
        return op, args[2:], {}, own
    # The functional form takes all by keyword, and what is written as a number into a list.
    bases, values = kwargs.get("_all_bases", ()), []
    for each in op._schema.arguments:
        index = kwargs.get(f"_{each.name}_base_index")
        values.append(kwargs.get(each.name, each.default_value) if index is None else bases[index])
    return op, values, {}, own


def _name(op: Any) -> str:
    return str(op.name()).partition(".")[0].removeprefix("aten::")


@functools.lru_cache(4096)
def is_opaque_to_formulas(op: Any) -> bool:
    """Return whether an op must be taken apart before its FLOPs can be counted."""
    is_made_of_others = isinstance(op, OpOverload) and is_composite(op)
    return is_made_of_others and _may_be_heavy(op) and not has_formula(op, _name(op))


@functools.lru_cache(4096)
def _is_of_interest(op: Any) -> bool:
    """Return whether an op may have FLOPs. A custom one always may, so no answer goes stale."""
    return has_formula(op, _name(op)) or _may_be_heavy(op)


@functools.lru_cache(4096)
def _may_be_heavy(op: Any) -> bool:
    if isinstance(op, HigherOrderOperator):
        return True
    if row := table().get(_name(op)):
        return row.family in ("linear", "attention")
    return op.namespace not in _KNOWN_NAMESPACES
