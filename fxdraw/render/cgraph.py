"""The bundled Graphviz libraries. Only the Graphviz process imports this."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Iterator
from typing import Any

from pygraphviz import _graphviz as gv

GRAPH, NODE, EDGE = 0, 1, 2

#: A pointer to one of Graphviz's graphs, nodes or edges.
Handle = Any


class GraphvizFailed(Exception):
    """Graphviz gave up, and said why on stderr."""


@functools.cache
def _context() -> Handle:
    return gv.gvContextWithBuiltins()


def parse(source: bytes) -> Handle:
    _context()  # it installs the default node label that every graph needs
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(source)
        file.seek(0)
        try:
            return gv.agread(file, None)
        except ValueError:
            raise GraphvizFailed("it found no graph in the DOT text") from None


def draw(graph: Handle, layout: str, format: str) -> bytes:
    if gv.gvLayout(_context(), graph, layout.encode()):
        raise GraphvizFailed("the layout failed")
    try:
        status, data = gv.gvRenderData(_context(), graph, format.encode())
    finally:
        gv.gvFreeLayout(_context(), graph)
    if status:
        raise GraphvizFailed(f"it could not write {format}")
    return bytes(data or b"")


def close(graph: Handle) -> None:
    gv.agclose(graph)


def nodes(graph: Handle) -> Iterator[Handle]:
    node = gv.agfstnode(graph)
    while node is not None:
        yield node
        node = gv.agnxtnode(graph, node)


def out_edges(graph: Handle, node: Handle) -> Iterator[Handle]:
    edge = gv.agfstout(graph, node)
    while edge is not None:
        yield edge
        edge = gv.agnxtout(graph, edge)


def set_default(graph: Handle, kind: int, name: bytes, value: bytes) -> None:
    """Do what -G, -N and -E do: set an attribute wherever the DOT text leaves it at its default."""
    if kind == GRAPH:
        gv.agattr(graph, GRAPH, name, value)
        return
    members = list(nodes(graph))
    if kind == EDGE:
        members = [edge for node in members for edge in out_edges(graph, node)]
    try:
        default = gv.agattrdefval(gv.agattr(graph, kind, name, None))
    except KeyError:
        default = b""
    for member in members:
        if (gv.agget(member, name) or b"") in (b"", default):
            gv.agsafeset(member, name, value, b"")
