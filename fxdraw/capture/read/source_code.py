"""Reading the source of the functions in the nodes' call stacks, while it is at hand."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import linecache
import re
import tokenize
from collections.abc import Iterator, Sequence

from fxdraw.graph.functions import Function
from fxdraw.graph.model import Program, Source

_HEADER = re.compile(r"\s*(?:async )?(def|class) (\w+)")


def with_functions(program: Program) -> Program:
    # Equal stacks are mostly one object, and hashing each would take long.
    stacks = {id(node.stack): node.stack for graph in program.graphs for node in graph.nodes}
    sources = dict.fromkeys(site.source for stack in stacks.values() for site in stack)
    # A model of torch's own has no stacks, but its nodes have lines.
    nodes = (node for graph in program.graphs for node in graph.nodes)
    sources |= dict.fromkeys(node.source for node in nodes if node.source and not node.stack)
    found = dict.fromkeys(map(_function_around, sources))
    return dataclasses.replace(program, functions=tuple(filter(None, found)))


def _function_around(source: Source) -> Function | None:
    """Return the function around a line, if there is one and the file still has that line."""
    lines = linecache.getlines(source.file)
    if not (source.code and 0 < source.line <= len(lines)):
        return None
    if source.code not in lines[source.line - 1]:
        return None
    headers = list(_headers_around(lines, source.line - 1))
    if not headers or headers[0][1] != "def":
        return None
    start, _, name = headers[0]
    if headers[1:] and headers[1][1] == "class":
        name = f"{headers[1][2]}.{name}"
    block = _block(tuple(lines[start:]))
    if start + len(block) < source.line:
        return None
    return Function(source.file, start + 1, name, "".join(block).rstrip())


def _headers_around(lines: Sequence[str], at: int) -> Iterator[tuple[int, str, str]]:
    """Yield the index, keyword and name of each `def` and `class` around a line, from within."""
    depth = _indentation(lines[at]) + 1
    for index in range(at, -1, -1):
        if (header := _HEADER.match(lines[index])) and _indentation(lines[index]) < depth:
            depth = _indentation(lines[index])
            yield index, header[1], header[2]
        elif index == at:
            depth -= 1
        if depth == 0:
            return


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


@functools.lru_cache(512)
def _block(lines: tuple[str, ...]) -> list[str]:
    try:
        return list(inspect.getblock(list(lines)))
    except (SyntaxError, tokenize.TokenError):  # a notebook's cell may hold what is not Python
        return []
