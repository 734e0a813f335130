"""The Graphviz process: answers requests on its standard pipes until they close.

A reply is the reason for a failure, or an empty string followed by the picture.
"""

from __future__ import annotations

import contextlib
import gc
import math
import os
import sys
from collections.abc import Iterator, Sequence
from typing import IO

from fxdraw.errors import InputError
from fxdraw.render import cgraph, wire
from fxdraw.render.limits import check_size
from fxdraw.render.outcome import BITMAPS, SLOW_NOTE
from fxdraw.render.positions.bridge import lay_out
from fxdraw.render.positions.structure import Unsuited, to_number

_KINDS = {"G": cgraph.GRAPH, "N": cgraph.NODE, "E": cgraph.EDGE}
_MAX_PIXELS = 250_000_000  # a gigabyte while it is painted
_MAX_SIDE = 32_000


def serve() -> None:
    requests, replies = open(0, "rb", buffering=0), open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
    os.dup2(2, 1)  # whatever a library prints must not get into a reply
    gc.disable()  # layout makes millions of small objects, and hardly any garbage
    with contextlib.suppress(EOFError):
        while True:
            request = wire.receive(requests)
            try:
                with _rendered(**request) as picture:  # cleans up while the caller carries on
                    wire.send(replies, "")
                    wire.send_file(replies, picture)
            except (cgraph.GraphvizFailed, InputError) as failure:
                wire.send(replies, str(failure).removesuffix("."))
            gc.collect(0)


@contextlib.contextmanager
def _rendered(
    source: bytes,
    format: str,
    program: str,
    layout: str,
    defaults: Sequence[tuple[str, str, str]],
    folder: str,
) -> Iterator[IO[bytes]]:
    with contextlib.suppress(OSError):
        os.chdir(folder)  # for images named by a relative path
    with cgraph.parsed(source) as graph:
        check_size(**cgraph.size(graph))
        for kind, name, value in defaults:
            cgraph.set_default(graph, _KINDS[kind], name, value.encode())
        size = _fast_layout(graph, source, layout) if program == "dot" else None
        if size is not None:
            # The dot format would round positions to five digits, too few for a tall graph.
            program, format = "nop2", "canon" if format in ("dot", "gv") else format
            if format.partition(":")[0] in BITMAPS:
                _limit_pixels(graph, *size)
        with cgraph.drawn(graph, program, format) as picture:
            yield picture


def _fast_layout(graph: cgraph.Handle, source: bytes, layout: str) -> tuple[float, float] | None:
    try:
        return None if layout == "plain" else lay_out(graph, source, always=layout == "bands")
    except Unsuited as obstacle:
        if layout == "bands":
            raise InputError(
                f'layout "bands" cannot take a graph with {obstacle}. Use layout "auto"'
            ) from None
        print(f"{SLOW_NOTE}, because the graph has {obstacle}.", file=sys.stderr, flush=True)
        return None


def _limit_pixels(graph: cgraph.Handle, width: float, height: float) -> None:
    """Graphviz limits only the sides of a bitmap, and a wide and tall one would fill the memory."""
    dpi = to_number(cgraph.get(graph, "dpi"), 96)
    width, height = max(width * dpi / 72, 1), max(height * dpi / 72, 1)
    scale = math.sqrt(_MAX_PIXELS / (width * height))
    if scale < min(1, _MAX_SIDE / max(width, height)) and not cgraph.get(graph, "size"):
        cgraph.put(graph, "dpi", b"%f" % (dpi * scale))
        print(f"graph is too large for memory. Scaling by {scale:f}", file=sys.stderr, flush=True)
