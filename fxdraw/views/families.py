"""The short name of an operation, and the family that gives it its colour."""

from __future__ import annotations

import functools
import re

from fxdraw.graph.model import Node

#: The first family with a match wins. Names are in lower case and have no underscores.
_PATTERNS = {
    "quantize": r".*(quantize|observer|chooseqparams|quantstub).*",
    "attention": r".*(attention|attn).*",
    "control": r"cond|whileloop|map(impl)?|scan|associativescan|wrap.*|.*checkpoint|invoke.*",
    "norm": r".*norm.*|.*dropout.*|stochasticdepth|droppath",
    "linear": r".*(conv|linear(?!\dd)|(?<!rotary)embed|lstm|gru|rnn).*"
    r"|(add|badd)?b?m[mv]|matmul|einsum|dot",
    "activation": r".*(elu|softmax|sigmoid|tanh|swish|activation).*|silu.*|mish|glu|softplus"
    r"|threshold.*",
    "reduce": r".*(pool|loss|entropy).*|a?(max|min)|arg(max|min|sort)|sum|mean|prod|var(mean)?|std"
    r"|topk|sort|cum.*|any|all|logsumexp|median",
    "arithmetic": r"[ir]?(add|sub|mul|div|truediv|floordiv|pow|mod|and|or|xor)|neg|abs|r?sqrt|exp"
    r"|log\d*p?|sin|cos|erf|eq|ne|[lg][te]|where|clamp.*|maskedfill|bitwise.*|logical.*|invert"
    r"|reciprocal|floor|ceil|round|maximum|minimum|addc.*|lerp|square|sign|diff",
    "shape": r"(unsafe)?view.*|reshape.*|t|transpose|permute|(un)?flatten|(un)?squeeze|expand.*"
    r"|repeat.*|slice.*|select.*|getitem|index.*|gather|scatter.*|(con)?cat|stack|split.*|chunk"
    r"|unbind|contiguous|clone|detach|alias|to(copy)?|typeas|float|half|narrow|roll|flip|.*pad.*"
    r"|identity|asstrided|size|getattr|dim|movedim|copy|(new)?(ones|zeros|full|empty)(like)?"
    r"|arange|upsample.*|interpolate|tri[ul]|liftfreshcopy",
}
_COMPILED = {family: re.compile(pattern) for family, pattern in _PATTERNS.items()}


def op_name(node: Node) -> str:
    """ "Conv2d" for a module, and "add" for torch.ops.aten.add.Tensor or operator.add."""
    return short_class(node.module.class_name) if node.module else _short_target(node.target)


def short_class(class_name: str) -> str:
    return class_name.rpartition(".")[2]


@functools.lru_cache(2048)
def _short_target(target: str) -> str:
    if "(" in target:
        return target
    steps = target.split(".")
    if steps[:2] == ["torch", "ops"] and len(steps) > 3:
        own = steps[2] in ("aten", "prims", "higher_order", "quantized_decomposed")
        return steps[3] if own else f"{steps[2]}::{steps[3]}"
    return steps[-1]


@functools.lru_cache(2048)
def family_of(name: str) -> str:
    plain = name.rpartition("::")[2].lower().replace("_", "")
    return next((family for family, known in _COMPILED.items() if known.fullmatch(plain)), "other")
