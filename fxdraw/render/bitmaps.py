"""Keeps a bitmap within its limits.

Graphviz limits only the sides, so a wide and tall picture fills the memory. Even that needs cairo,
which it lacks on macOS.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator

from fxdraw.render import cgraph
from fxdraw.render.positions.structure import to_number

_MAX_PIXELS = 250_000_000  # a gigabyte while it is painted
_MAX_SIDE = 32_000
_POINTS_PER_INCH, _DEFAULT_DPI = 72, 96
#: In points, around the picture.
_PADDING = 4


@contextlib.contextmanager
def laid_out_for_a_bitmap(
    graph: cgraph.Handle, program: str, size: tuple[float, float] | None
) -> Iterator[None]:
    """Lay out at a resolution within the limits. `size` is in points, if already known."""
    if size is None or cgraph.get(graph, "size"):
        with cgraph.laid_out(graph, program):
            size = _size_in_points(graph)
            if _scale_to_fit(graph, size) >= 1:
                yield
                return
            with cgraph.painted(graph, "dot"):  # this format stores the positions as attributes
                pass
        # A layout fixes the resolution, so it takes another, which keeps those positions.
        program = "nop2"
    scale = _scale_to_fit(graph, size)
    if scale < 1:
        cgraph.put(graph, "dpi", b"%f" % (_dpi(graph) * scale))
        print(f"graph is too large for a bitmap. Scaling by {scale:f}", file=sys.stderr, flush=True)
    with cgraph.laid_out(graph, program):
        yield


def _size_in_points(graph: cgraph.Handle) -> tuple[float, float]:
    with cgraph.painted(graph, "plain") as plain:
        zoom, width, height = map(float, plain.readline().split()[1:])
    return zoom * width * _POINTS_PER_INCH, zoom * height * _POINTS_PER_INCH


def _scale_to_fit(graph: cgraph.Handle, size: tuple[float, float]) -> float:
    width, height = ((side + 2 * _PADDING) * _dpi(graph) / _POINTS_PER_INCH for side in size)
    return min(math.sqrt(_MAX_PIXELS / (width * height)), _MAX_SIDE / max(width, height))


def _dpi(graph: cgraph.Handle) -> float:
    dpi = to_number(cgraph.get(graph, "dpi") or cgraph.get(graph, "resolution"), _DEFAULT_DPI)
    return dpi if dpi > 0 else _DEFAULT_DPI
