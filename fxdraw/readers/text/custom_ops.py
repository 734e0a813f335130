"""What a printed graph leaves unsaid of the ops of other projects, such as vLLM and ExecuTorch."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from fxdraw.graph.effects import effects_of
from fxdraw.graph.model import Effects, Node
from fxdraw.graph.ops import op_name, table

_EDGE_OP = re.compile(r"executorch[._]exir[._]dialects[._](?:edge|backend)[._]_ops[._](.+)")
#: Their own names have an underscore, which FX's code also puts for each dot.
_NAMESPACES = ("quantized_decomposed", "dim_order_ops", "executorch_prim", "et_vk", "cortex_m")
_FRESH = ("empty", "empty_like", "new_empty", "empty_strided", "zeros", "zeros_like", "new_zeros")
_OUTPUT = re.compile(r"(out|output|result)(_\d+)?")
_MAX_VIEWS = 16


def with_plain_target(node: Node) -> Node:
    """Spell an op of ExecuTorch's edge dialect as the torch op that it stands for."""
    found = _EDGE_OP.fullmatch(node.target) if node.target.startswith("executorch") else None
    if found is None:
        return node
    if "." in found[1]:
        return replace(node, target=f"torch.ops.{found[1]}")
    space = next(
        (each for each in _NAMESPACES if found[1].startswith(each)), found[1].split("_")[0]
    )
    words = found[1][len(space) + 1 :].split("_")
    # The overload's name may have underscores too, as in `sum_dim_IntList`.
    known = (at for at in reversed(range(1, len(words))) if "_".join(words[:at]) in table())
    is_default = words[-1] == "default"
    at = len(words) - 1 if is_default else next(known, len(words) - 1)
    name, overload = "_".join(words[:at]), "_".join(words[at:])
    return replace(node, target=f"torch.ops.{space}.{name}.{overload}") if name else node


def with_likely_writes(node: Node, earlier: Mapping[str, Node], *, is_read: bool) -> Node:
    """Say that a custom op whose result nobody reads fills the fresh buffers that it is given.

    Its schema is not in the text. But it must do something, and such a buffer holds nothing else.
    """
    if is_read or not node.target.startswith("torch.ops.") or "::" not in op_name(node):
        return node
    operands = [earlier[name] for name in node.operands]
    written = tuple(at for at, each in enumerate(operands) if _is_fresh(each, earlier))
    has_known_effects = effects_of(node, operands).writes
    return replace(node, effects=Effects(written)) if written and not has_known_effects else node


def _is_fresh(node: Node, nodes: Mapping[str, Node]) -> bool:
    for _ in range(_MAX_VIEWS):
        if op_name(node) in _FRESH or (node.op == "placeholder" and _OUTPUT.fullmatch(node.name)):
            return True
        operands = [nodes[name] for name in node.operands]
        aliases = effects_of(node, operands).aliases
        if not aliases:
            break
        node = operands[aliases[0].operand]
    return False
