"""The short forms in which compact boxes state their facts."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from fxdraw.graph.model import Node, Parameter, Result, Tensor
from fxdraw.graph.values import Group, Ref, Value, refs, spell
from fxdraw.views.families import op_name

_DTYPE = re.compile(r"^(q?)(b?f)loat|^(q?)(u)int|^(q?)(i)nt|^()(c)omplex")
_OPERATORS = {
    **dict(add="+", sub="-", mul="*", truediv="/", div="/", floordiv="//", pow="**", mod="%"),  # noqa: C408
    **dict(eq="==", ne="!=", lt="<", le="<=", gt=">", ge=">="),  # noqa: C408
}
#: Options of a module that the shapes of its weights already tell.
_TOLD_BY_WEIGHTS = re.compile(r"(in|out|num)_(features|channels|embeddings)|embedding_dim|.*_shape")
#: Arguments that change nothing in what is computed.
_PLUMBING = frozenset({"cudnn_enabled", "cudnn_enable", "pin_memory", "_stacklevel", "device"})
_TO_THE_END = str(2**63 - 1)


def dtype_text(dtype: str) -> str:
    """float32 is f32, and quint8 is u8."""
    return _DTYPE.sub(lambda match: "".join(filter(None, match.groups()[1::2])), dtype)


def shape_text(tensor: Tensor) -> str:
    if tensor.shape is None:
        return "?"
    sizes = (re.sub(r"\((\([^()]*\))\)", r"\1", str(size)) for size in tensor.shape)
    return "×".join(f"({size})" if re.search(r"[ *]", size) else size for size in sizes) or "scalar"


def quantization_text(scale: object, zero_point: object) -> str:
    return f"s={scale:.3g} zp={zero_point:g}"


def tensor_text(tensor: Tensor) -> str:
    parts = [dtype_text(tensor.dtype or ""), shape_text(tensor), tensor.layout, tensor.subclass]
    if (known := tensor.quantization) and known.axis is not None:
        parts.append("per channel")
    elif known and known.scales and known.zero_points:
        parts.append(quantization_text(known.scales[0], known.zero_points[0]))
    return " ".join(filter(None, parts))


def result_lines(results: Iterable[Result], limit: int = 3) -> list[str]:
    texts = [tensor_text(r.value) if isinstance(r.value, Tensor) else r.value for r in results]
    runs = [(text, len(list(same))) for text, same in itertools.groupby(texts)]
    lines = [text if count == 1 else f"{count} × {text}" for text, count in runs[:limit]]
    rest = sum(count for _, count in runs[limit:])
    return lines + [f"… {rest} more"] * bool(rest)


def argument_texts(node: Node, sizes: Mapping[str, str]) -> list[str]:
    """The constants that differ from their defaults. `sizes` has the values of size operands."""

    def operand(ref: Ref) -> str:
        return sizes.get(ref.node, "x")

    def constant(value: Value) -> str:
        text = spell(value, operand).replace("torch.", "").replace(_TO_THE_END, "end")
        return re.sub(r"(?<![\w'])\d+\.\d{6,}(e-?\d+)?", lambda m: f"{float(m[0]):.4g}", text)

    name, values = op_name(node).rstrip("_"), [*node.args, *(value for _, value in node.kwargs)]
    texts = []
    if node.module:
        told = _TOLD_BY_WEIGHTS.fullmatch if node.weights else lambda _: None
        texts = [f"{k}={constant(v)}" for k, v in node.module.options if not told(k)]
    elif len(values) == 2 and name in (*_OPERATORS, "rsub", "getitem"):
        left, right = map(constant, values[::-1] if name == "rsub" else values)
        if name == "getitem":
            is_tuple = isinstance(values[1], Group) and values[1].kind == "tuple"
            return [f"[{right[1:-1].removesuffix(',') if is_tuple else right}]"]
        plain = left == right == "x" and values[0] != values[1]
        return [] if plain else [f"{left} {_OPERATORS.get(name, '-')} {right}"]

    keywords = [Parameter("")] * len(node.args) + [Parameter(key) for key, _ in node.kwargs]
    for value, parameter in zip(values, node.parameters or keywords):
        unset = bool(parameter.name) and value in ("None", _TO_THE_END)
        if not (
            parameter.is_default or unset or parameter.name in _PLUMBING or _wired(value, sizes)
        ):
            texts.append(f"{parameter.name}={constant(value)}".removeprefix("="))
    return texts


def _wired(value: Value, sizes: Mapping[str, str]) -> bool:
    """Whether edges alone tell all of it."""
    if isinstance(value, Group):
        return any(refs(value)) and all(_wired(item, sizes) for item in value.items)
    return isinstance(value, Ref) and value.node not in sizes


def packed(texts: Sequence[str], width: int = 40, limit: int = 4) -> list[str]:
    """Short texts joined into a few lines."""
    lines: list[str] = []
    for index, text in enumerate(texts):
        text = clipped(text, width + 12)
        if lines and len(lines[-1]) + len(text) < width:
            lines[-1] += f"  {text}"
        elif len(lines) == limit:
            return [*lines, f"… {len(texts) - index} more"]
        else:
            lines.append(text)
    return lines


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def element_count(tensor: Tensor) -> int:
    return math.prod(size for size in tensor.shape or () if isinstance(size, int))


def amount(number: float) -> str:
    """1234567 is 1.23M."""
    for limit, suffix in (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if limit * 0.9995 <= abs(number) < 1e15:
            return f"{number / limit:.3g}{suffix}"
    return f"{number:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
