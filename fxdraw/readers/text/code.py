"""Reading a graph as Python: `gm.code`, `print_readable()` and `print(program)`."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from fxdraw.graph.model import CallSite, Node, Program, Result
from fxdraw.graph.values import Ref
from fxdraw.readers.text.annotations import bounds_in, results_of, site_of, weights_in
from fxdraw.readers.text.expressions import Expressions, parsed
from fxdraw.readers.text.graph_builder import UNREADABLE, GraphBuilder, ProgramBuilder

#: A logger puts the file of the class before it.
CLASS = re.compile(r"(?:^|\s)class ([^\s(]{1,200})\(torch\.nn\.Module\):\s*$")
DEFINITION = re.compile(r"\s*def forward\((?:self\b|\s*$)")
#: FX writes these, and people do not: the end of a variable's life, a tensor's type, a source line.
BY_FX = re.compile(r";  ?\w+ = (?:\w+ = )*None\s*$|\w ?: \"(?:\w{2,12}\[|Sym\()|^\s*# File: ")
_ASSIGNED = re.compile(r"([^\W\d]\w*)(?: ?: [^=]{1,400})? = ")
#: A signature or a `return` may have a line for each item.
_MAX_CONTINUED = 500_000


class CodeReader:
    """Reads the lines of one graph and its nested graphs.

    Attributes:
        is_by_fx: Whether any line showed that FX wrote it, and not a person.
    """

    def __init__(self, number: int, *, has_beginning: bool = True) -> None:
        self.builder = ProgramBuilder(
            first_line=number, last_line=number, has_beginning=has_beginning
        )
        self.is_by_fx = False
        self._graph = self.builder.root
        self._expressions = Expressions(self._graph.nodes, may_be_unknown=not has_beginning)
        self._is_in_body = not has_beginning
        self._site: CallSite | None = None
        #: The annotations of inputs that a pytree has yet to be unpacked into.
        self._announced: dict[str, tuple[Result, ...]] = {}
        self._continued: list[str] = []
        self._continued_from = 0
        #: The last node, if its line may be just the start of a longer one.
        self._doubtful: str | None = None

    @property
    def is_reading(self) -> bool:
        return not self._graph.has_returned

    def takes(self, line: str) -> bool:
        """Say whether a line that begins a class or a function belongs to this graph."""
        if found := CLASS.search(line):
            return self._owner_of(found[1]) is not None
        return not self._is_in_body and not self._graph.has_returned and not self._graph.nodes

    def feed(self, number: int, line: str) -> None:
        text = line.strip()
        if self._continued:
            self._continue(number, text)
        elif found := CLASS.search(line):
            self._begin_class(found[1])
        elif DEFINITION.match(line) or (self._is_in_body and text.startswith("return")):
            self._continued_from = number
            self._continue(number, text)
        elif not self._is_in_body:
            self._read_signature(text)
        elif text.startswith("#"):
            is_about_source = "File: " in text or "No stacktrace" in text
            self._site = site_of(text) if is_about_source else self._site
            self.is_by_fx |= text.startswith("# File: ")
        elif text and text != "pass":
            self._read(number, text)

    def finish(self) -> ProgramBuilder:
        builder, graph = self.builder, self._graph
        if self._continued:
            builder.unreadable.append(self._continued_from)
        if not graph.has_returned:
            if self._doubtful:
                del graph.nodes[self._doubtful]
                builder.unreadable.append(builder.last_line)
            # After the line that was cut, the rest is whatever else the text holds.
            later = [number for number in builder.unreadable if number > builder.last_line]
            builder.unreadable = sorted(set(builder.unreadable) - set(later[1:]))
        return builder

    def _owner_of(self, attribute: str) -> GraphBuilder | None:
        """Find the graph that has an attribute. Nested graphs are printed depth first."""
        graph: GraphBuilder | None = self._graph
        while graph and attribute not in graph.attributes:
            graph = graph.parent
        return graph

    def _begin_class(self, name: str) -> None:
        owner = self._owner_of(name)
        if owner is None:
            self.builder.class_name = name
            return
        del owner.attributes[name]
        self._graph = owner.children[name] = GraphBuilder(owner)
        self._expressions, self._is_in_body = Expressions(self._graph.nodes), False
        self._site = self._doubtful = None

    def _read_signature(self, text: str) -> None:
        if self.builder.root.has_returned:
            self.builder.weights |= {name: (kind, path) for name, kind, path in weights_in(text)}
            if text.startswith("Range constraints"):
                self.builder.bounds = bounds_in(text)

    def _continue(self, number: int, text: str) -> None:
        """Collect a statement's lines. Only a bracket at a line's end means that more follow."""
        self._continued.append(text)
        is_open = self._continued[0].endswith(("(", "["))
        if is_open and not text.startswith((")", "]")) and len(self._continued) < _MAX_CONTINUED:
            return
        whole, self._continued = "\n".join(self._continued), []
        if whole.startswith("def "):
            self._is_in_body = True
            self._expressions.may_be_unknown = not self._read(number, f"{whole}\n pass")
        else:
            self._read(number, whole)

    def _read(self, number: int, text: str) -> bool:
        self.is_by_fx = (
            self.is_by_fx or BY_FX.search(text[:2000]) is not None or text.endswith("= None")
        )
        try:
            name = self._add_statements(parsed(text))
        except (ValueError, LookupError):
            self._add_stand_in(number, text)
            return False
        self.builder.last_line = number
        self._doubtful = None if ";" in text or text.endswith((")", "]")) else name
        return True

    def _add_stand_in(self, number: int, text: str) -> None:
        """Add a node for an unreadable line, so that the graph stays connected."""
        self.builder.unreadable.append(number)
        nodes, found = self._graph.nodes, _ASSIGNED.match(text)
        if found and found[1] not in nodes:
            words = dict.fromkeys(re.findall(r"\w+", text[found.end() :].partition(";")[0]))
            operands = tuple(Ref(word) for word in words if word in nodes)
            self._graph.add(
                Node(found[1], "call_function", UNREADABLE, (*operands, f"line {number}"))
            )
            self._doubtful = None

    def _add_statements(self, statements: list[ast.stmt]) -> str | None:
        """Add one line's statements, and return the name of any node they make."""
        first = statements[0]
        if isinstance(first, ast.FunctionDef):
            self._add_inputs(first.args)
        elif isinstance(first, ast.Return):
            self._add_return(first)
        elif isinstance(first, ast.AnnAssign) and first.value is None:
            self._announced |= {_target(each): _results(each) for each in statements}
        elif isinstance(first, ast.Assign) and isinstance(first.targets[0], ast.Tuple):
            self._unpack_inputs(first.targets[0])
        elif node := self._node_of(statements):
            stack = (self._site,) if self._site and node.op != "get_attr" else ()
            self._graph.add(replace(node, stack=stack, source=stack[0].source if stack else None))
            return node.name
        return None

    def _node_of(self, statements: list[ast.stmt]) -> Node | None:
        first, expressions = statements[0], self._expressions
        freed = getattr(statements[-1], "targets", ()) if len(statements) > 1 else ()
        expressions.freed = {getattr(each, "id", "") for each in freed}
        if isinstance(first, ast.AugAssign):  # x += y;  iadd = x
            return replace(
                expressions.in_place(_target(statements[1]), first), results=_results(statements[1])
            )
        if not isinstance(first, ast.Assign | ast.AnnAssign) or first.value is None:
            raise ValueError("it is no assignment")
        target = first.targets[0] if isinstance(first, ast.Assign) else first.target
        if isinstance(target, ast.Subscript):  # x[i] = y;  setitem = x
            operands = target.value, target.slice, first.value
            return expressions.operator(_target(statements[1]), "setitem", *operands)
        if isinstance(first.value, ast.Name):
            self._graph.rename_input(first.value.id, _target(first))  # l_x_ = L_x_
            return None
        return replace(expressions.node(_target(first), first.value), results=_results(first))

    def _add_inputs(self, arguments: ast.arguments) -> None:
        named = [*arguments.posonlyargs, *arguments.args]
        defaults = [None] * (len(named) - len(arguments.defaults)) + [*arguments.defaults]
        given = [*zip(named[1:], defaults[1:]), *zip(arguments.kwonlyargs, arguments.kw_defaults)]
        for each, default in given:
            args = () if default is None else (self._expressions.value(default),)
            self._graph.add(Node(each.arg, "placeholder", each.arg, args, results=_results(each)))
        for stars, rest in ("*", arguments.vararg), ("**", arguments.kwarg):
            if rest:
                self._graph.add(Node(rest.arg, "placeholder", stars + rest.arg))

    def _unpack_inputs(self, targets: ast.Tuple) -> None:
        """Take the true inputs from `x, y, = fx_pytree.tree_flatten_spec(...)`."""
        nodes = self._graph.nodes
        names = [each.id for each in targets.elts if isinstance(each, ast.Name)]
        if any(node.op != "placeholder" for node in nodes.values()) or len(set(names)) < len(
            targets.elts
        ):
            raise ValueError("it unpacks something else")
        known = {name: node.results for name, node in nodes.items()} | self._announced
        nodes.clear()
        for name in names:
            self._graph.add(Node(name, "placeholder", name, results=known.get(name, ())))
        self.is_by_fx = True

    def _add_return(self, statement: ast.Return) -> None:
        value = statement.value or ast.Constant(None)
        if isinstance(value, ast.Call) and getattr(value.func, "attr", "") == "tree_unflatten":
            value = value.args[0]
        if isinstance(value, ast.Name) and value.id not in self._graph.nodes:
            raise ValueError("it returns half a name")
        self._graph.add_output(self._expressions.value(value))
        self._is_in_body = False


def read_code(text: str) -> Program:
    reader = CodeReader(1)
    for number, line in enumerate(text.splitlines(), 1):
        reader.feed(number, line)
    return reader.finish().program("graph")


def _target(statement: ast.stmt) -> str:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if not isinstance(targets[0], ast.Name):
        raise ValueError("it assigns to no name")
    return targets[0].id


def _results(annotated: ast.AST) -> tuple[Result, ...]:
    annotation = getattr(getattr(annotated, "annotation", None), "value", None)
    return results_of(annotation) if isinstance(annotation, str) else ()
