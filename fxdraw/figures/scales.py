"""Gives each part a row by its resolution, where a model moves between scales and joins them."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from fxdraw.figures.sketches import Part, Sketch, tensors_of
from fxdraw.graph.model import Size, Tensor
from fxdraw.graph.ops import op_name
from fxdraw.views.blocks import nodes_in
from fxdraw.views.view_graph import ViewNode

Resolution = tuple[Size, ...]
#: These ops have their channels first, so their results tell which sizes are resolutions.
_SPATIAL = re.compile(r"conv|pool|upsample|interpolate", re.IGNORECASE)
_MIN_SCALES, _MAX_PARTS = 3, 64
#: The row of the finest resolution. It leaves room for any number of others above.
_TOP = 2 * _MAX_PARTS


@dataclass(frozen=True)
class Rows:
    """Even rows are resolutions. A layer that only leads to the next one stands between them."""

    of_part: dict[Part, int]
    labels: dict[int, str]


class Scales:
    def __init__(self, nodes: Iterable[ViewNode]) -> None:
        found: dict[Resolution, float] = {}
        for node in nodes:
            if node.kind == "op" and _SPATIAL.search(op_name(node.fx_nodes[0])):
                for tensor in tensors_of(node)[:1]:
                    sizes = (tensor.shape or ())[2:]
                    if set(sizes) - {1} and (area := _area(sizes)):
                        found[sizes] = area
        self._areas = found

    def resolutions(self, tensors: Iterable[Tensor]) -> list[Resolution]:
        return [sizes for t in tensors if (sizes := (t.shape or ())[2:]) in self._areas]

    def rows(self, sketch: Sketch) -> Rows | None:
        """Return the rows, or None unless a value goes back up to a scale and meets another."""
        if len(sketch.parts) > _MAX_PARTS or len(self._areas) < _MIN_SCALES:
            return None
        own = {part: found for part in sketch.parts if (found := self._resolution(part, sketch))}
        order = sorted(set(own.values()), key=lambda sizes: (-self._areas[sizes], str(sizes)))
        rows = {part: _TOP + 2 * order.index(sizes) for part, sizes in own.items()}
        tails, heads = defaultdict(list), defaultdict(list)
        for tail, head in sketch.wires:
            if tail in rows and head in rows:
                tails[head].append(tail)
                heads[tail].append(head)
        if len(order) < _MIN_SCALES or not _joins_scales(rows, tails):
            return None
        for part in own:
            if part.kind == "layers" and len(tails[part]) == len(heads[part]) == 1:
                before, after = rows[tails[part][0]], rows[heads[part][0]]
                if before % 2 == 0 and abs(before - rows[part]) == 2 and after == rows[part]:
                    rows[part] = (before + after) // 2
        for part in sketch.parts:  # what follows, such as a pooled head, stays in its row
            before_it = [rows[tail] for tail, head in sketch.wires if head is part and tail in rows]
            if before_it and part not in rows:
                rows[part] = max(before_it)
        _add_loose_rows(sketch, rows)
        return Rows(
            rows, {_TOP + 2 * at: "×".join(map(str, sizes)) for at, sizes in enumerate(order)}
        )

    def _resolution(self, part: Part, sketch: Sketch) -> Resolution | None:
        """Return the resolution at which most of a part's layers work."""
        nodes = list(nodes_in(part.children))
        layers = [node for node in nodes if node.is_heavy] if part.kind == "block" else []
        found = self.resolutions(t for node in layers for t in tensors_of(node))
        found = found or self.resolutions(t for node in nodes for t in tensors_of(node))[-1:]
        if part.kind == "in":
            wires = (wire for (tail, _), wire in sketch.wires.items() if tail is part)
            found = self.resolutions(tensor for wire in wires for tensor in wire.tensors)
        elif not found and nodes and nodes[0].kind == "input":
            found = self._of_input(nodes[0])
        return Counter(reversed(found)).most_common(1)[0][0] if found else None

    def _of_input(self, node: ViewNode) -> list[Resolution]:
        """Return the resolution of an image that no layer keeps."""
        ranks = {len(sizes) for sizes in self._areas}
        for sizes in ((tensor.shape or ())[2:] for tensor in tensors_of(node)):
            if len(sizes) in ranks - {1} and _area(sizes) > max(self._areas.values()):
                self._areas[sizes] = _area(sizes)
                return [sizes]
        return []


def _area(sizes: Resolution) -> float:
    """Return a number to sort resolutions by, or 0. Named sizes count by their divisors."""
    area = 1.0
    for size in sizes:
        divisors = re.findall(r"/(\d+)", str(size))
        if isinstance(size, str) and (size == "varying" or len(divisors) > 1):
            return 0
        area *= size if isinstance(size, int) else 1 / math.prod(map(int, divisors))
    return area


def _joins_scales(rows: dict[Part, int], tails: dict[Part, list[Part]]) -> bool:
    """Say whether, in two rows or more, what was at a coarser scale meets another value."""
    coarsest: dict[Part, int] = {}
    for part, row in rows.items():
        coarsest[part] = max([row, *(coarsest.get(tail, rows[tail]) for tail in tails[part])])
    joins = {row for part, row in rows.items() if len(tails[part]) > 1 and coarsest[part] > row}
    return len(joins) > 1


def _add_loose_rows(sketch: Sketch, rows: dict[Part, int]) -> None:
    """Give a row above the others to each chain without a resolution, such as a timestep's."""
    continued: set[Part] = set()
    free = itertools.count(_TOP - 2, -1)
    for part in sketch.parts:
        if part not in rows:
            tails = (t for t, head in sketch.wires if head is part and t not in continued)
            if (tail := next(tails, None)) in rows and tail:
                rows[part] = rows[tail]
                continued.add(tail)
            else:
                rows[part] = next(free)
