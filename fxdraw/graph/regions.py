"""Which elements of a storage a view covers, so that a write to one half leaves the other alone."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fxdraw.graph.model import Node, Tensor
from fxdraw.graph.ops import Trait, argument, op_of
from fxdraw.graph.values import Group, Value


@dataclass(frozen=True)
class Region:
    """A view's elements, counted from the start of the tensor that first had the storage."""

    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: str | None
    #: False if the view lies somewhere within these elements, and it is not known where.
    is_exact: bool = True


def region_of(tensor: object, offset: int = 0) -> Region | None:
    """Return a tensor's region, or None if its sizes or strides are unknown or symbolic."""
    if not isinstance(tensor, Tensor) or tensor.shape is None or tensor.stride is None:
        return None
    shape = tuple(size for size in tensor.shape if isinstance(size, int))
    stride = tuple(step for step in tensor.stride if isinstance(step, int))
    is_known = len(shape) == len(stride) == len(tensor.shape)
    return Region(offset, shape, stride, tensor.dtype) if is_known else None


def may_overlap(a: Region | None, b: Region | None) -> bool:
    """Say whether two regions may share an element. In doubt, they may.

    Two column blocks of a matrix interleave in memory. But their positions within a row do not,
    and those are the addresses modulo the row's stride. So each stride is tried as a modulus.
    """
    if a is None or b is None:
        return True
    if 0 in a.shape or 0 in b.shape:
        return False
    for modulus in {0, *a.stride, *b.stride}:
        first, second = _span(a, modulus), _span(b, modulus)
        if first and second and (first.stop <= second.start or second.stop <= first.start):
            return False
    return True


def _span(region: Region, modulus: int) -> range | None:
    """Return a region's addresses modulo a number (0 for none), or None if they wrap around."""
    steps = zip(region.shape, region.stride)
    length = sum((size - 1) * step for size, step in steps if not modulus or step % modulus)
    start = region.offset % modulus if modulus else region.offset
    return None if modulus and start + length >= modulus else range(start, start + length + 1)


def regions_of_views(node: Node, base: Region | None) -> list[Region | None]:
    """Return the region of each result of a node that is a view of `base`."""
    op = op_of(node)
    if base is None or op.name == "as_strided":  # it can reach beyond its base
        return [None] * len(node.results)
    find = _OFFSETS.get(op.name)
    if Trait.INDEX in op.traits:
        return [indexed(base, node.args[1])] * len(node.results)
    if op.traits & _SAME_START:
        find = _no_offset
    offsets = find(node, base) if find and base.is_exact else None
    if offsets is None or len(offsets) != len(node.results):
        return [replace(base, is_exact=False)] * len(node.results)
    found = (region_of(r.value, base.offset + at) for r, at in zip(node.results, offsets))
    return [region if region and region.dtype == base.dtype else None for region in found]


@functools.lru_cache(1024)
def indexed(base: Region | None, index: Value) -> Region | None:
    if base is None:
        return None
    unknown = replace(base, is_exact=False)
    items = list(index.items) if isinstance(index, Group) and index.kind == "tuple" else [index]
    spare = len(base.shape) - sum(item not in ("None", "...") for item in items)
    if not base.is_exact or spare < 0 or items.count("...") > 1:
        return unknown
    at = items.index("...") if "..." in items else len(items)
    items[at : at + 1] = [Group("slice", ("None",) * 3)] * spare
    offset, kept, dimensions = base.offset, [], zip(base.shape, base.stride)
    for item in items:
        size, stride = (1, 0) if item == "None" else next(dimensions)
        indices = range(1) if item == "None" else picked(item, size)
        if indices is None:
            return unknown
        offset += indices.start * stride
        if _number(item) is None:
            kept.append((len(indices), indices.step * stride))
    return Region(offset, tuple(s for s, _ in kept), tuple(s for _, s in kept), base.dtype)


def picked(item: Value, size: int) -> range | None:
    """Return the indices that a number or a slice takes, or None if unknown."""
    if (number := _number(item)) is not None:
        start = number + size if number < 0 else number
        return range(start, start + 1)
    if isinstance(item, Group) and item.kind == "slice" and len(item.items) == 3:
        first, stop, step = map(_number, item.items)
        is_known = all(part == "None" or _number(part) is not None for part in item.items)
        if is_known and (step is None or step > 0):
            return range(size)[first:stop:step]
    return None


def _number(value: Value | None) -> int | None:
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value) else None


def _dimension(node: Node, base: Region) -> int | None:
    dimension = _number(argument(node, "dim") or "0")
    rank = len(base.shape)
    return dimension % rank if dimension is not None and -rank <= dimension < rank else None


def _no_offset(node: Node, base: Region) -> Sequence[int]:
    return [0]


def _offset_of_start(node: Node, base: Region) -> Sequence[int] | None:
    given = argument(node, "index") or argument(node, "start")
    start = 0 if given in (None, "None") else _number(given)
    dimension = _dimension(node, base)
    if start is None or dimension is None:
        return None
    return [range(base.shape[dimension])[start:].start * base.stride[dimension]]


def _offsets_of_pieces(node: Node, base: Region) -> Sequence[int] | None:
    dimension, pieces = _dimension(node, base), [region_of(r.value) for r in node.results]
    if dimension is None:
        return None
    rank = len(base.shape)  # unbind's pieces have one dimension less
    sizes = [p.shape[dimension] if len(p.shape) == rank else 1 for p in pieces if p]
    if sum(sizes) != base.shape[dimension]:
        return None
    return [start * base.stride[dimension] for start in itertools.accumulate([0, *sizes[:-1]])]


_SAME_START = {Trait.LOSSLESS, Trait.VIEW_IF_UNCHANGED, Trait.VIEW_IF_INACTIVE}
#: For the views that pick a part: how far into their base each result begins.
_OFFSETS: dict[str, Callable[[Node, Region], Sequence[int] | None]] = {
    **dict.fromkeys(("select", "slice", "narrow"), _offset_of_start),
    **dict.fromkeys(
        ("chunk", "split", "split_with_sizes", "tensor_split", "unbind"), _offsets_of_pieces
    ),
}
