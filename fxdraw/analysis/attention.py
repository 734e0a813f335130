"""Reads the heads and the window of attention from its ops and shapes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Node, Size
from fxdraw.graph.ops import Trait, has_trait, op_name, op_of
from fxdraw.graph.steps import Step
from fxdraw.graph.values import Group

#: How many ops may lie between a product of queries and keys and its softmax.
_MAX_STEPS = 10
_MAX_MASK_OPS = 200


def attention_facts(step: Step) -> str:
    """Describe a step that attends, as in "32 heads of 128, 8 key-value heads". Else return "".

    Such a step is an attention layer, a fused op, or the softmax of attention that is written out.
    """
    node, name = step.node, op_name(step.node).lower()
    if node.layer and name != "softmax":
        settings = dict((*node.layer.settings, *node.layer.options))
        prefix = "" if "num_heads" in settings else "self_attn."
        heads, width = (settings.get(prefix + each) for each in ("num_heads", "head_dim"))
        return _heads(str(heads), str(width)) if heads and width else ""
    if "scaled_dot_product" in name or name == "flex_attention":
        product, masks = step, step.operands[3:]
    elif name in ("softmax", "_softmax") and (found := _scores_behind(step)):
        product, masks = found
    else:
        return ""
    shapes = [_shape(operand) for operand in product.operands[:2]]
    if list(map(len, shapes)) != [4, 4]:
        return ""
    (_, query_heads, _, size), key_heads = shapes[0], _key_heads(product.operands[1])
    facts = [_heads(query_heads, size if _is_a_part_of_features(product, size) else "")]
    if key_heads != query_heads:
        facts.append(f"{key_heads} key-value head{'s' * (key_heads != 1)}")
    return ", ".join([*facts, *sorted(set(_windows(masks)))])


def _heads(count: Size, size: Size) -> str:
    return f"{count} head{'s' * (str(count) != '1')} of {size}".removesuffix(" of ")


def _is_a_part_of_features(product: Step, size: Size) -> bool:
    """Say whether a size is a head's width. In attention over channels, it is a count of tokens."""
    step = product.operands[0]
    while step.operands and op_of(step.node).family != "linear":
        step = step.operands[0]
    shape = _shape(step)
    if not (step.operands and shape):
        return True
    width = shape[1 if "conv" in op_name(step.node).lower() else -1]
    return isinstance(width, int) and isinstance(size, int) and width % size == 0


def _shape(step: Step) -> tuple[Size, ...]:
    tensor = only_tensor(step.node)
    return (tensor and tensor.shape) or ()


def _scores_behind(softmax: Step) -> tuple[Step, list[Step]] | None:
    """Return the product that a softmax weighs, and the other operands on the way from it."""
    paths = [(softmax, list[Step]())]
    for _ in range(_MAX_STEPS):
        paths = [
            (operand, [*others, *(each for each in step.operands if each is not operand)])
            for step, others in paths
            if op_of(step.node).family != "linear"
            for operand in step.operands[:2]
            if _shape(operand)[-2:-1] == _shape(softmax)[-2:-1]
        ]
        for step, others in paths:
            if op_name(step.node) == "matmul" or _is_einsum_of_heads(step.node):
                return step, others
    return None


def _is_einsum_of_heads(node: Node) -> bool:
    equation = re.sub(r"[ '\"]", "", str(node.args[0])) if op_name(node) == "einsum" else ""
    return bool(re.fullmatch(r"(\w)(\w)(\w)(\w),\1\2(\w)\4->\1\2\3\5", equation))


def _key_heads(keys: Step) -> Size:
    """Count the keys' heads, before they were repeated to match those of the queries."""
    heads, step = _shape(keys)[1], keys
    while step.operands and op_of(step.node).family == "shape":
        before, after = _shape(step.operands[0]), _shape(step)
        name = op_name(step.node)
        if name == "expand" and len(before) == len(after) == 5 and before[2] == 1 != after[2]:
            return before[1] if _is_product(heads, before[1], after[2]) else heads
        if name in ("expand", "repeat", "repeat_interleave") and len(before) == 4:
            return before[1] if after[1] == heads and before[2:] == after[2:] else heads
        if not (has_trait(step.node, Trait.LOSSLESS) or has_trait(step.node, Trait.MAYBE_NO_OP)):
            break
        step = step.operands[0]
    return heads


def _is_product(whole: Size, first: Size, second: Size) -> bool:
    return isinstance(first, int) and isinstance(second, int) and whole == first * second


def _windows(masks: list[Step]) -> Iterator[str]:
    """Find the comparisons of positions, such as `key > query - 512`, from which masks are made."""
    seen = list(dict.fromkeys(masks))
    for step in seen:
        if window := _window(step):
            yield window
        if len(seen) < _MAX_MASK_OPS and op_of(step.node).family not in ("linear", "attention"):
            seen += [operand for operand in step.operands if operand not in seen]


def _window(step: Step) -> str:
    name = op_name(step.node)
    if name not in ("gt", "ge", "lt", "le") or not step.operands or not _is_positions(step):
        return ""
    last, extra = step.operands[-1], int(name in ("ge", "le"))
    inner = op_name(last.node)
    if inner == "sub" and len(step.operands) == 2:
        size = _whole_number(last.node)  # with <= or <, it marks the keys outside the window
        return f"window {size + (name in ('ge', 'lt'))}" if size else ""
    size = _whole_number(step.node) if name in ("lt", "le") else 0
    if size and inner == "abs":
        return f"window ±{size + extra - 1}"
    return f"window {size + extra}" if size and inner == "sub" and len(last.operands) == 2 else ""


def _is_positions(comparison: Step) -> bool:
    """Say whether it compares integers for each pair of two sequences' places."""
    tensors = (only_tensor(operand.node) for operand in comparison.operands)
    are_integers = all(tensor and "int" in (tensor.dtype or "") for tensor in tensors)
    return are_integers and len(_shape(comparison)) > 1


def _whole_number(node: Node) -> int:
    last = node.args[-1] if node.args else Group("tuple", ())
    return int(last) if isinstance(last, str) and last.isdecimal() else 0
