"""Reading a graph as `print_tabular()` lists it: five columns, with arguments as Python."""

from __future__ import annotations

import re
from typing import cast

from fxdraw.graph.model import Node, OpCode
from fxdraw.graph.values import Group
from fxdraw.readers.text.expressions import Expressions, parsed
from fxdraw.readers.text.graph_builder import UNREADABLE, ProgramBuilder

HEADER = re.compile(r"\s*opcode +name +target +args +kwargs\s*$")
_ROW = re.compile(
    r"\s*(?P<op>placeholder|get_attr|call_function|call_method|call_module|output) +(?P<name>\w+) +"
    r"(?P<target><[^>]*>|\S+) +(?P<args>\(.*\)) +(?P<kwargs>\{.*\})\s*$"
)
#: Such as "<built-in function add>" and "<function relu at 0x7f1c>".
_FUNCTION = re.compile(r"<(built-in function|built-in method|function) ([\w.]+)")
_OPERATORS = frozenset(
    "add sub mul truediv floordiv mod pow matmul neg pos invert getitem setitem eq ne lt le gt ge "
    "and_ or_ xor iadd isub imul itruediv lshift rshift".split()
)


class TableReader:
    is_by_fx = True

    def __init__(self, number: int) -> None:
        self.builder = ProgramBuilder(first_line=number, last_line=number)

    @property
    def is_reading(self) -> bool:
        return not self.builder.root.has_returned

    def takes(self, line: str) -> bool:
        return False

    def feed(self, number: int, line: str) -> None:
        graph, row = self.builder.root, _ROW.match(line)
        if graph.has_returned or not line.strip("- \t") or HEADER.match(line):
            return
        try:
            if row is None:
                raise ValueError("it is no row")
            self._add(row)
            self.builder.last_line = number
        except (ValueError, LookupError):
            self.builder.unreadable.append(number)
            if row and row["name"] not in graph.nodes:
                graph.add(Node(row["name"], "call_function", UNREADABLE, (f"line {number}",)))

    def finish(self) -> ProgramBuilder:
        return self.builder

    def _add(self, row: re.Match[str]) -> None:
        graph = self.builder.root
        args, kwargs = self._group(row["args"]), self._group(row["kwargs"])
        if row["op"] == "output":
            graph.add_output(args.items[0])
            return
        target = _function(row["target"]) if row["op"] == "call_function" else row["target"]
        keywords = tuple(
            (str(key).strip("'"), item) for key, item in zip(kwargs.keys, kwargs.items)
        )
        graph.add(Node(row["name"], cast(OpCode, row["op"]), target, args.items, keywords))

    def _group(self, text: str) -> Group:
        tree = getattr(
            parsed(re.sub(r"<[^<>]{1,200}>", lambda m: repr(m[0]), text))[0], "value", None
        )
        value = Expressions(self.builder.root.nodes).value(tree) if tree else None
        if not isinstance(value, Group):
            raise ValueError("its arguments are no container")
        return value


def _function(target: str) -> str:
    """Name a function. The table leaves out its module, which its kind mostly tells."""
    found = _FUNCTION.match(target)
    if found is None:
        return f"torch.ops.{target}" if re.fullmatch(r"\w+\.\w+(\.\w+)?", target) else target
    kind, name = found.groups()
    if kind == "built-in method":
        return f"torch.{name}"
    if kind == "built-in function" and name in (*_OPERATORS, "getattr"):
        return "builtins.getattr" if name == "getattr" else f"operator.{name}"
    return name
