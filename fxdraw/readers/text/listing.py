"""Reading a graph as `print(gm.graph)` lists it, which is not Python: strings lack quotes."""

from __future__ import annotations

import ast
import re
from typing import cast

from fxdraw.graph.model import Node, OpCode
from fxdraw.graph.values import Group, Ref, Value
from fxdraw.readers.text.annotations import results_of, split_items
from fxdraw.readers.text.expressions import Expressions, parsed
from fxdraw.readers.text.graph_builder import UNREADABLE, GraphBuilder, ProgramBuilder

HEADER = re.compile(r"\s*graph\([^()%]*\):\s*$")
NODE = re.compile(
    r"\s*%(?P<name>\w+) : (?P<type>.{0,400}?)\[(?:num_|#)users=\d+\] = "
    r"(?P<op>placeholder|get_attr|call_function|call_method|call_module)\[target="
)
_ARGUMENTS = re.compile(
    r"(?P<target>.*?)\]\(args = (?P<args>\(.*\)), kwargs = (?P<kwargs>\{.*\})\)"
)
_SOURCE = re.compile(r"(?P<target>.*?)\](?:\(default=(?P<default>.*)\))?")
_UNQUOTED = re.compile(
    r"None|True|False|-?(?:inf|nan|[\d.]+(?:e[+-]?\d+)?j?)|\([-+\d.e]+j\)|torch\.[\w.]+|<.*>"
)
_BRACKETS = {"()": "tuple", "[]": "list", "{}": "dict"}
_MAX_DEPTH = 30


class ListingReader:
    is_by_fx = True

    def __init__(self, number: int, *, has_beginning: bool = True) -> None:
        self.builder = ProgramBuilder(
            first_line=number, last_line=number, has_beginning=has_beginning
        )
        #: ExecuTorch lists a delegate's graph under the node that fetches it.
        self._graph = self.builder.root

    @property
    def is_reading(self) -> bool:
        return not self.builder.root.has_returned

    def takes(self, line: str) -> bool:
        return False

    def feed(self, number: int, line: str) -> None:
        graph, text = self._graph, line.strip()
        if graph.has_returned or not text or HEADER.match(line) or text.startswith("backend_id:"):
            return
        if text == "lowered graph():" and graph.attributes:
            self._graph = graph.children[graph.attributes.popitem()[0]] = GraphBuilder(graph)
            return
        try:
            if text.startswith("return "):
                graph.add_output(self._returned(text))
                self._graph = graph.parent or graph
            else:
                graph.add(_node(text))
            self.builder.last_line = number
        except ValueError:
            self.builder.unreadable.append(number)
            name, *operands = re.findall(r"%(\w+)", text) or [""]
            if text.startswith(f"%{name} :") and name not in graph.nodes:
                known = (Ref(each) for each in operands if each in graph.nodes)
                graph.add(Node(name, "call_function", UNREADABLE, (*known, f"line {number}")))

    def finish(self) -> ProgramBuilder:
        builder = self.builder
        if not builder.root.has_returned:  # after the line that was cut comes whatever else
            later = [number for number in builder.unreadable if number > builder.last_line]
            builder.unreadable = builder.unreadable[: len(builder.unreadable) - len(later[1:])]
        return builder

    def _returned(self, text: str) -> Value:
        """Read the `return` line, the only one that is Python."""
        nodes, statement = self._graph.nodes, parsed(text)[0]
        value = getattr(statement, "value", None)
        if value is None or (isinstance(value, ast.Name) and value.id not in nodes):
            raise ValueError("it returns half a name")
        return Expressions(nodes, may_be_unknown=not self.builder.has_beginning).value(value)


def _node(text: str) -> Node:
    head = NODE.match(text)
    is_call = head is not None and head["op"].startswith("call_")
    rest = head and (_ARGUMENTS if is_call else _SOURCE).fullmatch(text, head.end())
    if not head or not rest:
        raise ValueError("it is no node")
    quoted = re.search(r'"(.*)"', head["type"])
    results = results_of(quoted[1]) if quoted else ()
    target = re.sub(r"^_operator\.", "operator.", rest["target"])
    op = cast(OpCode, head["op"])
    if not is_call:
        default = () if rest["default"] is None else (_value(rest["default"]),)
        if any(isinstance(each, Ref) for each in default):
            raise ValueError("an input has a node as its default")
        return Node(head["name"], op, target, default, results=results)
    args, kwargs = _value(rest["args"]), _value(rest["kwargs"])
    if not isinstance(args, Group) or not isinstance(kwargs, Group):
        raise ValueError("its arguments are no containers")
    keywords = tuple((str(key).strip("'"), item) for key, item in zip(kwargs.keys, kwargs.items))
    return Node(head["name"], op, target, args.items, keywords, results)


def _value(text: str, depth: int = 0) -> Value:
    if depth > _MAX_DEPTH:
        raise ValueError("it nests too deeply")
    if re.fullmatch(r"%\w+", text):
        return Ref(text[1:])
    if text == "Ellipsis":
        return "..."
    if _UNQUOTED.fullmatch(text):
        return text
    if text.startswith("slice(") and text.endswith(")"):
        # A slice is printed by Python, which gives its nodes without their percent signs.
        ends = [f"%{end}" if _is_name(end) else end for end in _items(text.removeprefix("slice"))]
        return Group("slice", tuple(_value(end, depth + 1) for end in ends))
    if kind := _BRACKETS.get(text[:1] + text[-1:]):
        return _group(kind, _items(text), depth)
    if "%" in text and re.search(r"%[^\W\d]\w*\b", text) and re.search(r"[(\[]", text):
        raise ValueError("a node lies in something unknown")
    return repr(text)


def _items(bracketed: str) -> list[str]:
    inside = bracketed[1:-1].removesuffix(",")
    return list(split_items(inside)) if inside else []


def _group(kind: str, items: list[str], depth: int) -> Group:
    if kind != "dict":
        return Group(kind, tuple(_value(item, depth + 1) for item in items))
    pairs = [item.partition(": ") for item in items]
    keys = [_value(key, depth + 1) for key, _, _ in pairs]
    values = [_value(value, depth + 1) for _, _, value in pairs]
    return Group("dict", tuple(values), tuple(keys))


def _is_name(text: str) -> bool:
    return text.isidentifier() and not _UNQUOTED.fullmatch(text)
