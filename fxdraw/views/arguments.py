"""Formats the arguments of an op for its compact box."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence

from fxdraw.graph.formatting import clipped
from fxdraw.graph.model import MAYBE_THROUGH_PYTHON, THROUGH_PYTHON, Module, Node, Parameter
from fxdraw.graph.ops import op_name, op_of
from fxdraw.graph.values import Group, Ref, Value, refs, spell

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "div": "/", "floordiv": "//", "pow": "**",
    "mod": "%", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
#: The arguments of torch's transformer layers that end up in the layers within them. For each
#: setting, the argument and its default.
_INNER_OPTIONS = {
    "self_attn.num_heads": ("nhead", ""),
    "activation": ("activation", "torch.nn.functional.relu"),
    "norm1.eps": ("layer_norm_eps", "1e-05"),
    "dropout.p": ("dropout", "0.1"),
    "self_attn.batch_first": ("batch_first", "False"),
}
#: Options of a module that the shapes of its weights already tell.
_TOLD_BY_WEIGHTS = re.compile(r"(in|out|num)_(features|channels|embeddings)|embedding_dim|.*_shape")
#: Arguments that change nothing in what is computed.
_IRRELEVANT = frozenset(
    {"cudnn_enabled", "cudnn_enable", "pin_memory", "_stacklevel", "device", "kernel_options"}
)
#: As in `x.view(-1, 8)`, whose sizes have no names.
_TAKE_LOOSE_SIZES = ("view", "reshape", "expand", "permute", "repeat")
UNEVEN = "in uneven steps"
_TO_THE_END = str(2**63 - 1)
_UNSET = ("None", _TO_THE_END, Group("tuple", ()))


def argument_texts(node: Node, sizes: Mapping[str, str]) -> list[str]:
    """Format the constants that differ from their defaults. `sizes` has the size operands."""
    name, values = op_name(node).rstrip("_"), [*node.args, *(value for _, value in node.kwargs)]
    sources = sum(key in (THROUGH_PYTHON, MAYBE_THROUGH_PYTHON) for key, _ in node.kwargs)
    own = values[: len(values) - sources]
    if len(own) == 2 and name in (*_OPERATORS, "rsub", "getitem") and op_of(node).name:
        return _operator_texts(name, own, sizes)
    if len(own) > 2 and not node.kwargs and name in _TAKE_LOOSE_SIZES and _are_numbers(own[1:]):
        return [_constant(Group("tuple", tuple(own[1:])), sizes)]
    texts = _option_texts(node.layer, has_weights=bool(node.weights)) if node.layer else []
    for value, parameter in zip(values, _parameters(node)):
        is_unset = parameter.is_default or (parameter.name and value in _UNSET)
        if not (is_unset or parameter.name in _IRRELEVANT or _is_all_edges(value, sizes)):
            texts.append(f"{parameter.name}={_constant(value, sizes)}".removeprefix("="))
    return texts


def _are_numbers(values: list[Value]) -> bool:
    return all(isinstance(value, str) and value.lstrip("-").isdecimal() for value in values)


def steps_evenly(texts: Sequence[str]) -> bool:
    """Say whether each number changes by the same amount from one text to the next.

    An outer repeat runs through the same texts again, which does not count.
    """
    numbers = [list(map(int, re.findall(r"-?\d+", text))) for text in dict.fromkeys(texts)]
    steps = {tuple(b - a for a, b in zip(*pair)) for pair in itertools.pairwise(numbers)}
    return len(steps) <= 1


def differing_texts(first: Sequence[str], last: Sequence[str]) -> list[str]:
    """Format a range, such as "index=0 … 29", for each text that differs."""
    if len(first) != len(last):  # an index of 0 may be the default, and so be left out
        return [f"{'  '.join(first)} … {'  '.join(last)}".strip()]
    return [a if a == b else f"{a} … {b.rpartition('=')[2]}" for a, b in zip(first, last)]


def _parameters(node: Node) -> list[Parameter]:
    """Return the op's parameters. Those of higher-order ops come from the table of ops."""
    found = list(node.parameters) or [Parameter("")] * len(node.args) + [
        Parameter(key) for key, _ in node.kwargs
    ]
    for position, name in enumerate(op_of(node).arguments[: len(node.args)] if node.graphs else ()):
        found[position] = Parameter(name)
    return found


def _operator_texts(name: str, values: list[Value], sizes: Mapping[str, str]) -> list[str]:
    """Format an operator as "1 - x" or "[:, 0]", unless the edges say it all."""
    left, right = (_constant(value, sizes) for value in values)
    if name == "getitem":
        is_tuple = isinstance(values[1], Group) and values[1].kind == "tuple"
        return [f"[{right[1:-1].removesuffix(',') if is_tuple else right}]"]
    if left == right == "x" and values[0] != values[1]:
        return []
    return [f"{right} - {left}" if name == "rsub" else f"{left} {_OPERATORS[name]} {right}"]


def _option_texts(module: Module, *, has_weights: bool) -> list[str]:
    options = [o for o in module.options if not (has_weights and _TOLD_BY_WEIGHTS.fullmatch(o[0]))]
    settings = dict(module.settings)
    if "self_attn.num_heads" in settings:
        for setting, (name, default) in _INNER_OPTIONS.items():
            if (value := settings.get(setting, default)) != default:
                options.append((name, str(value).rpartition(".")[2] if name == setting else value))
    return [f"{name}={_constant(value, {})}" for name, value in options]


def _constant(value: Value, sizes: Mapping[str, str]) -> str:
    """Format a value. An operand reads as `x`, or as its value if it is a size."""
    text = spell(value, lambda ref: sizes.get(ref.node, "x"))
    text = text.replace("torch.", "").replace(_TO_THE_END, "end")
    return re.sub(r"(?<![\w'])\d+\.\d{6,}(e-?\d+)?", lambda m: f"{float(m[0]):.4g}", text)


def _is_all_edges(value: Value, sizes: Mapping[str, str]) -> bool:
    if isinstance(value, Group):
        return any(refs(value)) and all(_is_all_edges(item, sizes) for item in value.items)
    return isinstance(value, Ref) and value.node not in sizes


def packed(texts: Sequence[str], width: int = 40, limit: int = 4) -> list[str]:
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
