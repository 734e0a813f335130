"""Turning the syntax tree of one line of FX's code into a node."""

from __future__ import annotations

import ast
import builtins
import math
import re
import warnings
from collections.abc import Mapping

from fxdraw.graph.model import Node
from fxdraw.graph.values import Group, Ref, Value

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift",
    ast.RShift: "rshift", ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not_",
}  # fmt: skip
#: The names that FX's code uses without defining them.
_CONSTANTS = {"inf": "inf", "nan": "nan", "Ellipsis": "..."}
_NODE_NAME = re.compile(r"[a-z0-9]+|\w+_\d+")
_MAX_DEPTH = 30


def parsed(text: str) -> list[ast.stmt]:
    """Parse Python, or raise ValueError."""
    try:
        if "\\" not in text:
            return ast.parse(text).body
        with warnings.catch_warnings():  # of unknown escapes
            warnings.simplefilter("ignore")
            return ast.parse(text).body
    except (SyntaxError, MemoryError, RecursionError) as error:
        raise ValueError(str(error)) from None


class Expressions:
    """Reads expressions, and raises ValueError for any that FX would not have written.

    Args:
        nodes: The nodes so far, by name.
        may_be_unknown: Whether a name that is not among them is a node too, from a lost line.
    """

    def __init__(self, nodes: Mapping[str, Node], *, may_be_unknown: bool = False) -> None:
        self._nodes, self.may_be_unknown = nodes, may_be_unknown
        #: The names that the line at hand sets to None, which it does only with those of nodes.
        self.freed: set[str] = set()

    def node(self, name: str, tree: ast.expr) -> Node:
        """Return the node for `name = tree`."""
        if (path := attribute_path(tree)) is not None:
            return Node(name, "get_attr", path)
        if isinstance(tree, ast.Call):
            return self._call(name, tree)
        if isinstance(tree, ast.Attribute) and self._is_node(tree.value):
            return Node(
                name, "call_function", "builtins.getattr", (self.value(tree.value), repr(tree.attr))
            )
        if isinstance(tree, ast.Subscript):
            return self.operator(name, "getitem", tree.value, tree.slice)
        if isinstance(tree, ast.BinOp):
            return self.operator(name, _OPERATORS[type(tree.op)], tree.left, tree.right)
        if isinstance(tree, ast.UnaryOp) and isinstance(tree.operand, ast.BinOp):
            base = ast.UnaryOp(tree.op, tree.operand.left)  # FX writes (-2) ** x as -2 ** x
            return self.operator(name, _OPERATORS[type(tree.operand.op)], base, tree.operand.right)
        if isinstance(tree, ast.UnaryOp):
            return self.operator(name, _OPERATORS[type(tree.op)], tree.operand)
        if isinstance(tree, ast.Compare) and len(tree.ops) == 1 and type(tree.ops[0]) in _OPERATORS:
            return self.operator(
                name, _OPERATORS[type(tree.ops[0])], tree.left, tree.comparators[0]
            )
        raise ValueError("it is no call")

    def operator(self, name: str, operator: str, *operands: ast.expr) -> Node:
        return Node(name, "call_function", f"operator.{operator}", tuple(map(self.value, operands)))

    def in_place(self, name: str, statement: ast.AugAssign) -> Node:
        operator = f"i{_OPERATORS[type(statement.op)].rstrip('_')}"
        return self.operator(name, operator, statement.target, statement.value)

    def value(self, tree: ast.expr, depth: int = 0) -> Value:
        if depth > _MAX_DEPTH:
            raise ValueError("it nests too deeply")
        if isinstance(tree, ast.Name) and self._is_node(tree):
            return Ref(tree.id)
        if isinstance(tree, ast.Constant):
            return "..." if tree.value is ... else repr(tree.value)
        if group := self._group(tree, depth + 1):
            return group
        if isinstance(tree, ast.Call) and _dotted(tree.func) in ("device", "torch.device"):
            parts = (*tree.args, *(keyword.value for keyword in tree.keywords))
            return repr(":".join(str(self.value(part, depth + 1)).strip("'") for part in parts))
        if any(isinstance(each, ast.Name) and each.id in self._nodes for each in ast.walk(tree)):
            raise ValueError("a call within a call")
        text = _text(tree)
        return _CONSTANTS.get(text, text)

    def _group(self, tree: ast.expr, depth: int) -> Group | None:
        def values(trees: list[ast.expr] | list[ast.expr | None]) -> tuple[Value, ...]:
            return tuple("None" if each is None else self.value(each, depth) for each in trees)

        if isinstance(tree, ast.List | ast.Tuple | ast.Set):
            return Group(type(tree).__name__.lower(), values(tree.elts))
        if isinstance(tree, ast.Dict):
            return Group("dict", values(tree.values), values(tree.keys))
        if isinstance(tree, ast.Slice):
            return Group("slice", values([tree.lower, tree.upper, tree.step]))
        name = _dotted(tree.func) if isinstance(tree, ast.Call) else None
        if not isinstance(tree, ast.Call) or name is None or name.partition(".")[0] in self._nodes:
            return None
        if name == "slice" and len(tree.args) == 3:
            return Group("slice", values(tree.args))
        if name == "torch.Size" and len(tree.args) == 1:
            return Group("tuple", getattr(self.value(tree.args[0], depth), "items", ()))
        is_a_class = name.rpartition("_")[2][:1].isupper() and not name.startswith("torch.")
        if is_a_class:  # a named tuple
            keys = () if tree.args else tuple(str(keyword.arg) for keyword in tree.keywords)
            items = values([*tree.args, *(keyword.value for keyword in tree.keywords)])
            return Group(name.rpartition("_")[2], items, keys)
        return None

    def _is_node(self, tree: ast.expr) -> bool:
        if not isinstance(tree, ast.Name):
            return False
        is_global = tree.id in _CONSTANTS or tree.id in ("torch", "operator", "math", "self")
        # FX gives a function that is an argument a name such as "operator_add".
        is_lost = self.may_be_unknown or tree.id in self.freed or _NODE_NAME.fullmatch(tree.id)
        return tree.id in self._nodes or bool(
            is_lost and not is_global and not hasattr(builtins, tree.id)
        )

    def _call(self, name: str, tree: ast.Call) -> Node:
        args = tuple(map(self.value, tree.args))
        kwargs = tuple((str(keyword.arg), self.value(keyword.value)) for keyword in tree.keywords)
        if (path := attribute_path(tree.func)) is not None:
            return Node(name, "call_module", path, args, kwargs)
        if isinstance(tree.func, ast.Attribute) and self._is_node(tree.func.value):
            return Node(
                name, "call_method", tree.func.attr, (self.value(tree.func.value), *args), kwargs
            )
        target = _dotted(tree.func)
        if target is None:
            raise ValueError("it calls no name")
        return Node(name, "call_function", _qualified(target), args, kwargs)


def _qualified(target: str) -> str:
    if "." not in target and callable(getattr(builtins, target, None)):
        return f"builtins.{target}"
    # FX joins a function's module to its name with an underscore, unless it is torch's.
    if target.startswith("math_") and hasattr(math, target.removeprefix("math_")):
        return target.replace("_", ".", 1)
    return re.sub(r"^_operator[._]", "operator.", target)


def _text(tree: ast.expr) -> str:
    try:
        return ast.unparse(tree)
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def _dotted(tree: ast.expr) -> str | None:
    steps = []
    while isinstance(tree, ast.Attribute):
        steps.append(tree.attr)
        tree = tree.value
    return ".".join([tree.id, *reversed(steps)]) if isinstance(tree, ast.Name) else None


def attribute_path(tree: ast.expr) -> str | None:
    """Turn `getattr(self.layers, "0").weight` into "layers.0.weight"."""
    steps = []
    while not isinstance(tree, ast.Name):
        if isinstance(tree, ast.Attribute):
            steps.append(tree.attr)
            tree = tree.value
        elif isinstance(tree, ast.Call) and _dotted(tree.func) == "getattr" and len(tree.args) == 2:
            steps.append(str(getattr(tree.args[1], "value", "?")))
            tree = tree.args[0]
        else:
            return None
    return ".".join(reversed(steps)) if tree.id == "self" and steps else None
