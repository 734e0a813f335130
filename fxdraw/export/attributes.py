"""A node's attributes as plain Python values, for ONNX, Netron and TensorBoard."""

from __future__ import annotations

import ast
import contextlib
from typing import Any

from fxdraw.graph.formatting import result_lines
from fxdraw.graph.model import Node, Program
from fxdraw.graph.values import Group, Ref, Value, refs, spell
from fxdraw.views.families import family_of
from fxdraw.views.lower import lower
from fxdraw.views.options import View
from fxdraw.views.passes.weights import show_weights
from fxdraw.views.view_graph import ViewNode

Constant = int | float | str | list[int] | list[float]


def utf8(text: str) -> str:
    """Escape lone surrogates, which protocol buffers refuse."""
    return text.encode(errors="backslashreplace").decode()


def constants(node: Node) -> dict[str, Constant]:
    """Return the module's settings, and each argument that edges alone do not tell."""
    settings = (*node.layer.options, *node.layer.constants) if node.layer else ()
    found = {name: _constant(value) for name, value in settings}
    for name, value in node.named_arguments() if node.op != "output" else ():
        only_edges = isinstance(value, Group) and all(isinstance(v, Ref) for v in value.items)
        is_a_graph = bool(node.graphs) and value == "None"  # a recorded run keeps no function
        if not (isinstance(value, Ref) or is_a_graph or (only_edges and any(refs(value)))):
            found[f"{name}_" if name in found else name] = _constant(value)
    return {utf8(name) or "_": value for name, value in found.items()}


def _constant(value: Value) -> Constant:
    if isinstance(value, Group):
        items: list[Any] = [_constant(item) for item in value.items]
        uniform = {type(item) for item in items} in ({int}, {float})
        return items if uniform and value.kind in ("list", "tuple") else utf8(spell(value))
    if isinstance(value, str) and len(value) < 10_000:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            parsed = ast.literal_eval(value)
            if type(parsed) is float or (type(parsed) is int and abs(parsed) < 2**63):
                return parsed
            if type(parsed) is str:
                return utf8(parsed)
    return utf8(spell(value))


def node_metadata(node: Node) -> dict[str, str]:
    scopes = [scope.path or scope.class_name for scope in node.scopes]
    found = {
        "op_code": node.op,
        "target": node.target,
        "scope": scopes[-1] if scopes else "",
        "family": family_of(node),
        "result": ", ".join(result_lines(node.results, 8)),
        "source": f"{node.source.file}:{node.source.line}: {node.source.code}".removesuffix(": ")
        if node.source
        else "",
    }
    return {name: utf8(text) for name, text in found.items() if text}


def raw_nodes(program: Program, *, weights: str) -> list[ViewNode]:
    """Return every FX node, with only FX's edges and those of nested graphs."""
    graph = lower(program)
    graph.drop_edges("write")
    show_weights(graph, View.of({"detail": "full", "weights": weights}))
    return graph.nodes
