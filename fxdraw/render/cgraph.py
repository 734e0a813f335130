"""The bundled Graphviz libraries. Only the Graphviz process imports this."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

from pygraphviz import _graphviz as gv

GRAPH, NODE, EDGE = 0, 1, 2

#: A pointer to one of Graphviz's graphs, nodes or edges.
Handle = Any


class GraphvizFailed(Exception):
    """Graphviz gave up, and said why on stderr."""


@functools.cache
def _context() -> Handle:
    return gv.gvContextWithBuiltins()


@contextlib.contextmanager
def parsed(source: bytes) -> Iterator[Handle]:
    _context()  # it installs the default node label that every graph needs
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(source)
        file.seek(0)
        try:
            graph = gv.agread(file, None)
        except ValueError:
            raise GraphvizFailed("it could read no graph from the DOT text") from None
    try:
        yield graph
    finally:
        gv.agclose(graph)


@contextlib.contextmanager
def laid_out(graph: Handle, program: str) -> Iterator[None]:
    if gv.gvLayout(_context(), graph, program.encode()):
        raise GraphvizFailed("the layout failed")
    try:
        yield
    finally:
        gv.gvFreeLayout(_context(), graph)


@contextlib.contextmanager
def painted(graph: Handle, format: str) -> Iterator[IO[bytes]]:
    """Render into a file, since a large picture would be held in memory several times."""
    with tempfile.TemporaryFile(buffering=0) as file:
        if gv.gvRender(_context(), graph, format.encode(), file):
            raise GraphvizFailed(f"it could not write {format}")
        file.seek(0)
        yield file


@contextlib.contextmanager
def drawn(graph: Handle, program: str, format: str) -> Iterator[IO[bytes]]:
    with laid_out(graph, program), painted(graph, format) as file:
        yield file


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


def subgraphs(graph: Handle) -> Iterator[Handle]:
    subgraph = gv.agfstsubg(graph)
    while subgraph is not None:
        yield subgraph
        subgraph = gv.agnxtsubg(subgraph)


def size(graph: Handle) -> dict[str, int]:
    nesting, level = 0, [graph]
    while level := [inner for outer in level for inner in subgraphs(outer)]:
        nesting += 1
    return {"nodes": gv.agnnodes(graph), "edges": gv.agnedges(graph), "nesting": nesting}


def is_directed(graph: Handle) -> bool:
    return bool(gv.agisdirected(graph))


def name(member: Handle) -> bytes:
    return gv.agnameof(member) or b""


def head_name(edge: Handle) -> bytes:
    return gv.agnameof(gv.aghead(edge)) or b""


def add_node(graph: Handle, name: bytes) -> Handle:
    return gv.agnode(graph, name, 1)


def get(member: Handle, attribute: str) -> bytes:
    return gv.agget(member, attribute.encode()) or b""


def put(member: Handle, attribute: str, value: bytes) -> None:
    gv.agsafeset(member, attribute.encode(), value, b"")


def put_label(node: Handle, label: bytes, *, html: bool) -> None:
    if html:
        gv.agsafeset_label(gv.agraphof(node), node, b"label", b"<" + label + b">", b"")
    else:
        put(node, "label", label)


def _declared(graph: Handle, kind: int, attribute: str) -> Handle | None:
    try:
        return gv.agattr(graph, kind, attribute.encode(), None)
    except KeyError:
        return None


def column(graph: Handle, kind: int, members: Sequence[Handle], attribute: str) -> list[bytes]:
    symbol = _declared(graph, kind, attribute)
    if symbol is None:
        return [b""] * len(members)
    return [gv.agxget(member, symbol) for member in members]


def put_column(
    graph: Handle, kind: int, members: Sequence[Handle], attribute: str, values: Sequence[bytes]
) -> None:
    symbol = _declared(graph, kind, attribute)
    if symbol is None and any(values):
        symbol = gv.agattr(graph, kind, attribute.encode(), b"")
    for member, value in zip(members, values) if symbol is not None else ():
        gv.agxset(member, symbol, value)


def clear(graph: Handle, kind: int, members: Sequence[Handle], attribute: str) -> None:
    put_column(graph, kind, members, attribute, [b""] * len(members))


def set_default(graph: Handle, kind: int, attribute: str, value: bytes) -> None:
    """Do what -G, -N and -E do: set an attribute wherever the DOT text leaves it at its default."""
    if kind == GRAPH:
        gv.agattr(graph, GRAPH, attribute.encode(), value)
        return
    members = list(nodes(graph))
    if kind == EDGE:
        members = [edge for node in members for edge in out_edges(graph, node)]
    symbol = _declared(graph, kind, attribute)
    default = b"" if symbol is None else gv.agattrdefval(symbol)
    for member in members:
        if get(member, attribute) in (b"", default):
            put(member, attribute, value)
