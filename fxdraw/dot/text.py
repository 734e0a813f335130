"""A pydot graph as DOT text: what pydot would write, several times faster."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

import pydot

_ORDINARY = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")


def dot_text(graph: pydot.Dot, defaults: Mapping[str, Mapping[str, str]]) -> str:
    """Write the graph, with the `defaults` for "node" and "edge" before every statement."""
    state = graph.obj_dict
    if state.get("simplify") or state.get("suppress_disconnected"):
        return with_defaults(pydot.Dot.to_string(graph), defaults)

    empty = pydot.Dot(state["name"], graph_type=state["type"], strict=graph.get_strict())
    empty.get_attributes().update(state["attributes"])
    lines = [with_defaults(empty.to_string(), defaults).removesuffix("}\n")]
    members = [
        member
        for kind in ("nodes", "edges", "subgraphs")
        for same_name in state[kind].values()
        for member in same_name
    ]
    arrow = "->" if state["type"] == "digraph" else "--"
    for member in sorted(members, key=lambda member: member["sequence"]):
        if member["type"] == "node":
            name, attributes = _node_id(member["name"]), _attributes(member["attributes"])
            silent = name in ("graph", "node", "edge") and not attributes
            lines.append("\n" if silent else f"{name}{attributes};\n")
        elif member["type"] != "edge":
            lines.append(pydot.Subgraph(obj_dict=member).to_string())
        elif all(type(point) is str for point in member["points"]):
            tail, head = member["points"]
            lines.append(f"{_end(tail)} {arrow} {_end(head)}{_attributes(member['attributes'])};\n")
        else:
            lines.append(pydot.Edge(obj_dict=member).to_string() + "\n")
    return "".join(lines) + "}\n"


def with_defaults(text: str, defaults: Mapping[str, Mapping[str, str]]) -> str:
    statements = "".join(f"{kind}{_attributes(values)};\n" for kind, values in defaults.items())
    return text.replace("{\n", "{\n" + statements, 1)


def _node_id(name: Any) -> str:
    return _ordinary_id(name) or pydot.quote_id_if_necessary(name, ("graph", "node", "edge"))


def _end(name: str) -> object:
    return _ordinary_id(name) or pydot.Edge().parse_node_ref(name)


def _ordinary_id(name: Any) -> str | None:
    if type(name) is not str or name.isalpha() or not _ORDINARY.fullmatch(name):
        return None
    return f'"{name}"' if "." in name else name


def _attributes(attributes: Mapping[str, Any]) -> str:
    parts = []
    for key, value in attributes.items():
        if type(value) is not str:
            parts.append(pydot.Common._format_attr(key, value))
        elif len(value) < 40:
            parts.append(_short_attribute(key, value))
        elif value[0] == "{":  # a record label, which pydot would first scan letter by letter
            quoted = value.replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
            parts.append(f'{key}="{quoted}"')
        elif value[0] + value[-1] in ('""', "<>"):
            parts.append(f"{key}={value}")
        else:
            parts.append(pydot.Common._format_attr(key, value))
    return f" [{', '.join(parts)}]" if parts else ""


_short_attribute = functools.lru_cache(4096)(pydot.Common._format_attr)
