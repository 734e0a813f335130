"""The Graphviz process: answers requests on its standard pipes until they close.

A reply is the reason for a failure, or an empty string followed by the picture.
"""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from typing import IO

from fxdraw.errors import InputError
from fxdraw.render import cgraph, protocol
from fxdraw.render.bitmaps import laid_out_for_a_bitmap
from fxdraw.render.limits import check_size
from fxdraw.render.outcome import BITMAPS, SLOW_NOTE
from fxdraw.render.positions.bridge import lay_out
from fxdraw.render.positions.structure import Unsuited

_KINDS = {"G": cgraph.GRAPH, "N": cgraph.NODE, "E": cgraph.EDGE}


def serve() -> None:
    requests, replies = open(0, "rb", buffering=0), open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
    os.dup2(2, 1)  # whatever a library prints must not get into a reply
    os.environ["SOURCE_DATE_EPOCH"] = "0"  # or a PDF would carry the time at which it was made
    gc.disable()  # layout makes millions of small objects, and hardly any garbage
    with contextlib.suppress(EOFError):
        while True:
            request = protocol.receive(requests)
            try:
                with _rendered(**request) as picture:  # cleans up while the caller carries on
                    protocol.send(replies, "")
                    protocol.send_file(replies, picture)
            except (cgraph.GraphvizFailed, InputError) as failure:
                protocol.send(replies, str(failure).removesuffix("."))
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
    with contextlib.ExitStack() as cleanup:
        with _within(folder):  # for images named by a relative path
            graph = cleanup.enter_context(cgraph.parsed(source))
            check_size(**cgraph.size(graph))
            for kind, name, value in defaults:
                cgraph.set_default(graph, _KINDS[kind], name, value.encode())
            size = _fast_layout(graph, source, layout) if program == "dot" else None
            if size is not None:
                # The dot format would round positions to five digits, too few for a tall graph.
                program, format = "nop2", "canon" if format in ("dot", "gv") else format
            if format.partition(":")[0] in BITMAPS:
                cleanup.enter_context(laid_out_for_a_bitmap(graph, program, size))
            else:
                cleanup.enter_context(cgraph.laid_out(graph, program))
            picture = cleanup.enter_context(cgraph.painted(graph, format))
        yield picture


@contextlib.contextmanager
def _within(folder: str) -> Iterator[None]:
    before = os.getcwd()
    with contextlib.suppress(OSError):
        os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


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
