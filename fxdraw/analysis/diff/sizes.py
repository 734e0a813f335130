"""Comparing symbolic sizes, which each capture names and spells in its own way.

`s0` on one side may be `batch` on the other, and `Mod(s0, 3)` may be `s0 % 3`. So symbols pair up
as they first appear, and two expressions are equal if their values are at several points.
"""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
import zlib
from collections.abc import Callable
from typing import Any

from fxdraw.graph.model import Size

SYMBOL = re.compile(r"\b[^\W\d]\w*\b(?!\()")
#: A symbol's value at each point is below this. Small ones show a `Max`, and large ones a `Min`.
_POINTS = (5, 13, 101, 1009, 10_007, 1_000_003)
_MAX_LENGTH, _MAX_EXPONENT = 2000, 16


def _power(base: float, exponent: float) -> float:
    if abs(exponent) > _MAX_EXPONENT:
        raise OverflowError
    return math.pow(base, exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "Max": max,
    "Min": min,
    "floor": math.floor,
    "FloorToInt": math.floor,
    "ceiling": math.ceil,
    "CeilToInt": math.ceil,
    "TruncToInt": math.trunc,
    "ToFloat": float,
}


class Symbols:
    """Compares sizes, and learns which symbol of one side is which of the other."""

    def __init__(self) -> None:
        #: For each side, a name for each symbol, which its match shares.
        self._names: tuple[dict[str, str], dict[str, str]] = {}, {}
        self.pairs: dict[str, str] = {}

    def are_equal(self, old: Size, new: Size) -> bool:
        if isinstance(old, int) or isinstance(new, int):
            return old == new
        unseen = [
            [symbol for symbol in dict.fromkeys(SYMBOL.findall(size)) if symbol not in names]
            for size, names in zip((old, new), self._names)
        ]
        for a, b in zip(*unseen):
            self._names[0][a] = self._names[1][b] = f"s{len(self.pairs)}"
            self.pairs[a] = b
        first, second = self._renamed(old, 0), self._renamed(new, 1)
        return first == second or _values(first) == _values(second)

    def _renamed(self, size: str, side: int) -> str:
        return SYMBOL.sub(lambda found: self._names[side].get(found[0], f"only{side}"), size)


@functools.lru_cache(1024)
def _values(size: str) -> object:
    """Evaluate a size at each point, or return its text if that fails."""
    if len(size) > _MAX_LENGTH:
        return size
    try:
        expression = ast.parse(size, mode="eval").body
        return [_value(expression, point) for point in _POINTS]
    except (SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        return size


def _value(node: ast.expr, point: int) -> Any:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.Name):
        return 2 + zlib.crc32(f"{node.id} {point}".encode()) % point
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_value(node.operand, point))
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left, point), _value(node.right, point))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        arguments = [_value(argument, point) for argument in node.args]
        if node.func.id in _FUNCTIONS:
            return _FUNCTIONS[node.func.id](*arguments)
        return zlib.crc32(repr((node.func.id, arguments)).encode())
    raise ValueError(type(node).__name__)
