"""Reading the tensors, sizes, constants and containers of the archive's schema."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator, Mapping
from typing import Any

from fxdraw.graph.model import Bound, Size, Tensor
from fxdraw.graph.values import Group, Ref, Value

_DTYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64"}
_DTYPES |= {6: "float16", 7: "float32", 8: "float64"}
_DTYPES |= {9: "complex32", 10: "complex64", 11: "complex128", 12: "bool", 13: "bfloat16"}
_DTYPES |= {28: "uint16", 29: "float8_e4m3fn", 30: "float8_e5m2", 31: "float8_e4m3fnuz"}
_DTYPES |= {32: "float8_e5m2fnuz", 33: "float8_e8m0fnu", 34: "uint32", 35: "uint64"}
_LAYOUTS = {1: "sparse_coo", 2: "sparse_csr", 3: "sparse_csc", 4: "sparse_bsr", 5: "sparse_bsc"}
_LAYOUTS |= {6: "_mkldnn", 7: "strided"}
_MEMORY = {1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format"}
_ENUMS = {"as_scalar_type": _DTYPES, "as_layout": _LAYOUTS, "as_memory_format": _MEMORY}
_UNIONS = ("as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor")
_RELATIONS = {"Equality": "Eq", "Unequality": "Ne"}
_INFIX = {"LessThan": "<=", "GreaterThan": ">=", "StrictLessThan": "<", "StrictGreaterThan": ">"}
_MAX_EXPRESSION = 20_000


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a name is a {type(value).__name__}")
    return value


def read_argument(argument: dict[str, Any]) -> Value:
    """Read an argument. A nested graph becomes a reference to the node that fetches it."""
    ((kind, content),) = argument.items()
    if kind in ("as_tensor", "as_custom_obj", "as_graph"):
        return Ref(text(content["name"]))
    if kind == "as_name":
        return Ref(text(content))
    if kind in _UNIONS:
        return read_argument(content)
    if kind in _ENUMS:
        return f"torch.{_ENUMS[kind].get(content, content)}"
    if kind == "as_string_to_argument":
        return Group("dict", tuple(map(read_argument, content.values())), tuple(map(repr, content)))
    if isinstance(content, list):
        inner = kind.removesuffix("s").replace("nested_", "").removesuffix("_list")
        if content and isinstance(content[0], list):
            inner += "s"
        return Group("list", tuple(read_argument({inner: item}) for item in content))
    return _constant(kind, content)


def _constant(kind: str, content: Any) -> Value:
    if kind == "as_device":
        return repr(device_text(content))
    if kind == "as_complex":
        return repr(complex(float(content["real"]), float(content["imag"])))
    if kind == "as_float":
        return repr(float(content))  # infinities are stored as words
    if isinstance(content, dict):
        return _of_unknown_kind(kind, content)
    return (
        "None" if kind == "as_none" else text(content) if kind == "as_operator" else repr(content)
    )


def _of_unknown_kind(kind: str, content: dict[str, Any]) -> Value:
    """Read an argument from a newer torch, keeping any references to nodes."""
    if isinstance(content.get("name"), str):
        return Ref(content["name"])
    items = (read_argument({key: item}) for key, item in content.items())
    return Group(kind.removeprefix("as_"), tuple(items), tuple(content))


def device_text(device: dict[str, Any]) -> str:
    index = device.get("index")
    return text(device["type"]) + ("" if index is None else f":{index}")


def read_tensor(properties: dict[str, Any]) -> Tensor:
    layout = _LAYOUTS.get(properties["layout"], "strided")
    return Tensor(
        dtype=_DTYPES.get(properties["dtype"]),
        shape=tuple(map(read_size, properties["sizes"])),
        stride=tuple(map(read_size, properties["strides"])),
        device=device_text(properties["device"]),
        layout=None if layout == "strided" else layout,
        requires_grad=bool(properties["requires_grad"]),
    )


def read_size(size: dict[str, Any]) -> Size:
    ((kind, content),) = size.items()
    if kind != "as_expr":
        return content if type(content) is int and abs(content) < 2**64 else str(content)
    source = text(content["expr_str"])
    if len(source) > _MAX_EXPRESSION:
        return source[:100] + "…"
    try:
        spelled = _expression(ast.parse(source, mode="eval").body)  # parsed, never evaluated
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return source
    return int(spelled) if spelled.isdecimal() and len(spelled) < 19 else spelled


def _expression(node: ast.expr) -> str:
    """Print Mul(Integer(2), Symbol('s0')) and the like as SymPy would."""
    if isinstance(node, ast.Constant):
        return str(node.value)
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        return ast.unparse(node)
    name, args = node.func.id, [_expression(arg) for arg in node.args]
    tight = [f"({arg})" if _is_sum(node) else arg for arg, node in zip(args, node.args)]
    if name in ("Symbol", "Integer", "Float") and args:
        return args[0]
    if name == "Add":
        return " + ".join(args).replace("+ -", "- ")
    if name == "Mul":
        product = "*".join(tight)
        return "-" + product[3:] if product.startswith("-1*") else product
    if name == "FloorDiv":
        return f"({'//'.join(a if a.isalnum() else f'({a})' for a in args)})"
    if name in ("Pow", "Rational"):
        return ("**" if name == "Pow" else "/").join(tight)
    if name in _INFIX:
        return f" {_INFIX[name]} ".join(args)
    return f"{_RELATIONS.get(name, name)}({', '.join(args)})"


def _is_sum(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Add"


def leaf_paths(spec: str, named_tuples: Mapping[str, Any]) -> list[str]:
    """List the leaves' paths in a serialized pytree. `named_tuples` has each class's fields."""

    def walk(tree: dict[str, Any], path: str) -> Iterator[str]:
        if tree["type"] is None:
            yield path
        for step, child in zip(_steps_to_children(tree, named_tuples), tree["children_spec"]):
            yield from walk(child, path + step)

    return list(walk(json.loads(spec)[1], ""))


def _steps_to_children(tree: dict[str, Any], named_tuples: Mapping[str, Any]) -> list[str]:
    """List steps such as "[0]", "['logits']" or ".loss"."""
    context, count = tree["context"], len(tree["children_spec"])
    keys = json.loads(context) if isinstance(context, str) and context.startswith("[") else []
    steps = [f"[{key!r}]" for key in keys]
    if isinstance(context, str) and context in named_tuples:
        steps = [f".{text(name)}" for name in named_tuples[context]["field_names"]]
    elif keys and isinstance(keys[0], list):  # a dataclass lists its fields, then those with None
        steps = [f".{name}" for name in keys[0]]
    return steps if len(steps) == count else [f"[{index}]" for index in range(count)]


def read_bounds(ranges: Mapping[str, Any]) -> tuple[Bound, ...]:
    limits = ((name, each["min_val"], each["max_val"]) for name, each in ranges.items())
    return tuple(
        Bound(name, low if _is_size(low) else 0, high if _is_size(high) else None)
        for name, low, high in limits
        if name.isidentifier()
    )


def _is_size(limit: object) -> bool:
    return type(limit) is int and 0 <= limit < 2**63 - 2
