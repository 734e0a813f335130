"""Every node of every graph on a line of its own, to be committed and compared.

No columns are aligned: one longer name would then change every line of a diff.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Container, Iterator

from fxdraw.graph.formatting import tensor_text
from fxdraw.graph.model import Graph, Node, Program, Result, Tensor
from fxdraw.graph.ops import short_class
from fxdraw.graph.values import Value, spell
from fxdraw.support.terminal_text import to_bytes
from fxdraw.views.box_text import SIGNS

#: It differs from run to run, and a constant or an error may hold one.
_ADDRESS = re.compile(r"(?: at |@ ?)0x[0-9a-fA-F]{6,}")


def to_listing(program: Program, keys: Container[str] | None = None) -> bytes:
    """Return the text for detail="full", of only the nodes in `keys` if that is given."""
    lines = [f"# {note}" for note in program.notes]
    for graph in program.graphs:
        lines += [""] if lines else []
        lines += _graph_lines(program, graph, keys)
    return to_bytes(_ADDRESS.sub("", line) for line in lines)


def _graph_lines(program: Program, graph: Graph, keys: Container[str] | None) -> Iterator[str]:
    yield f"graph {graph.name}:"
    for node in graph.nodes:
        key = program.key(graph.name, node.name)
        if keys is None or key in keys:
            mark = (program.marks or {}).get(key)
            sign = SIGNS.get(mark.kind, "  ") if mark else "  "
            remarks = [*_origin(node), *node.flags, *(mark.changes if mark else ())]
            yield sign + _statement(node) + (f"  # {', '.join(remarks)}" if remarks else "")
    for each in program.breaks:
        if each.after == graph.name:
            where = f" at {each.source.position}" if each.source else ""
            skipped = f" (all of {each.skipped} fell back to Python)" if each.skipped else ""
            yield f"# {each.kind}{where}: {each.reason}{skipped}"


def _statement(node: Node) -> str:
    statement = f"%{node.name} = {_operation(node)}"
    if node.graphs:
        statement += f" <graph {', '.join(node.graphs)}>"
    if node.results:
        statement += f" -> {', '.join(map(_result, node.results))}"
    return statement


def _operation(node: Node) -> str:
    arguments = ", ".join([*map(_whole, node.args), *map(_keyword, node.kwargs)])
    if node.holds:
        return f"{node.holds.kind} {node.holds.path}"
    if node.op == "placeholder":
        return " ".join(["input", *node.labels])
    if node.op == "get_attr":
        return f"attribute {node.target}"
    if node.layer:
        options = ", ".join(map(_keyword, node.layer.options))
        layer = short_class(node.layer.class_name) + (f"[{options}]" if options else "")
        return f"{layer}({arguments})"
    return f"{'.' if node.op == 'call_method' else ''}{node.target}({arguments})"


def _whole(value: Value) -> str:
    """Spell a value uncut, or a change in its end would not show."""
    return spell(value, items=sys.maxsize, length=sys.maxsize)


def _keyword(argument: tuple[str, Value]) -> str:
    return f"{argument[0]}={_whole(argument[1])}"


def _result(result: Result) -> str:
    text = tensor_text(result.value) if isinstance(result.value, Tensor) else result.value
    return f"{result.path} {text}".strip()


def _origin(node: Node) -> list[str]:
    return [text for text in (node.module, node.source and node.source.position) if text]
