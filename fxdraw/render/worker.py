"""The Graphviz process: answers requests on its standard pipes until they close."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from fxdraw.render import cgraph, wire

_KINDS = {"G": cgraph.GRAPH, "N": cgraph.NODE, "E": cgraph.EDGE}


def serve() -> None:
    requests, replies = open(0, "rb", buffering=0), open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
    os.dup2(2, 1)  # whatever a library prints must not get into a reply
    with contextlib.suppress(EOFError):
        while True:
            request = wire.receive(requests)
            try:
                wire.send(replies, (_render(**request), ""))
            except cgraph.GraphvizFailed as failure:
                wire.send(replies, (b"", str(failure)))


def _render(
    source: bytes, format: str, layout: str, defaults: Sequence[tuple[str, str, str]], folder: str
) -> bytes:
    with contextlib.suppress(OSError):
        os.chdir(folder)  # for images named by a relative path
    graph = cgraph.parse(source)
    try:
        for kind, name, value in defaults:
            cgraph.set_default(graph, _KINDS[kind], name.encode(), value.encode())
        return cgraph.draw(graph, layout, format)
    finally:
        cgraph.close(graph)
