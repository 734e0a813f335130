"""Which nodes of a graph are plumbing that a compact picture tucks away."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict

from fxdraw.graph.model import VIEW_OPS, Graph, Node, Tensor
from fxdraw.graph.values import Ref
from fxdraw.views.families import op_name
from fxdraw.views.formatting import dtype_text, quantization_text

ASSERTION = "runtime assertion"
SIZE = "size computation"
NO_OP = "cast or slice without effect"

_ASSERTS = re.compile(
    r"_?(functional_)?assert.*|_check.*|sym_constrain.*|_log_api_usage_once|GuardsFn"
)
_ASKS_SIZE = re.compile(r"(sym_)?(size|numel|stride|storage_offset)|dim|getattr|len")
_AUGMENTED = ("setitem", "iadd", "isub", "imul", "itruediv")
_CASTS = ("to", "type_as", "alias", "slice", "float")


class Roles:
    def __init__(self, graph: Graph) -> None:
        self.nodes = {node.name: node for node in graph.nodes}
        self.tucked: dict[str, str] = {}
        #: The users that are not assertions or size computations.
        self.users: dict[str, list[Node]] = defaultdict(list)
        every_user: dict[str, list[Node]] = defaultdict(list)
        operands = {node.name: dict.fromkeys(node.operands) for node in graph.nodes}
        for node in graph.nodes:
            for operand in operands[node.name]:
                every_user[operand].append(node)
        calls = [node for node in graph.nodes if node.op.startswith("call_")]
        for node in calls:
            returned = any(user.op == "output" for user in every_user[node.name])
            if self._is_size(node) and not returned:
                self.tucked[node.name] = SIZE
            elif self._has_no_effect(node):
                self.tucked[node.name] = NO_OP
        for node in reversed(calls):
            served = {self.tucked.get(user.name) for user in every_user[node.name]}
            checks = not node.results or not isinstance(node.results[0].value, Tensor)
            if _ASSERTS.fullmatch(op_name(node)) or (served == {ASSERTION} and checks):
                self.tucked[node.name] = ASSERTION
        for name, users in every_user.items():
            self.users[name] = [u for u in users if self.tucked.get(u.name, NO_OP) == NO_OP]

    def _is_size(self, node: Node) -> bool:
        """A number that follows from shapes alone."""
        if any(isinstance(result.value, Tensor) for result in node.results) or node.module:
            return False
        if _ASKS_SIZE.fullmatch(op_name(node)):
            return bool(node.results)
        operands = node.operands
        return bool(node.results and operands) and all(self.tucked.get(o) == SIZE for o in operands)

    def _has_no_effect(self, node: Node) -> bool:
        if not node.args or not isinstance(node.args[0], Ref):
            return False
        name, source = op_name(node), self.nodes[node.args[0].node]
        is_constant = source.holds or op_name(source) == "lift_fresh_copy"
        if name == "lift_fresh_copy" or (name == "detach_" and is_constant):
            return True  # how tracers spell torch.tensor(...)
        return name in _CASTS and bool(node.results) and node.results == source.results

    def changed_in_place(self, node: Node) -> list[str]:
        """The node whose tensor this one writes to, then those that that is a view of."""
        name = op_name(node)
        writes = (name.endswith("_") and not name.endswith("__")) or name in _AUGMENTED
        writes = writes or ("inplace", "True") in (
            *node.kwargs,
            *(node.module.options if node.module else ()),
        )
        changed: list[str] = []
        while writes and node.args and isinstance(node.args[0], Ref):
            node = self.nodes[node.args[0].node]
            changed.append(node.name)
            writes = op_name(node) in VIEW_OPS
        return changed

    def unpacks(self, node: Node) -> int | None:
        """The index, if the node takes one item from a tuple of results."""
        if (
            node.target != "operator.getitem"
            or len(node.args) != 2
            or not isinstance(node.args[0], Ref)
        ):
            return None
        index, source = node.args[1], self.nodes[node.args[0].node]
        is_tuple = source.graphs or any(result.path for result in source.results)
        if isinstance(index, str) and index.isdecimal() and is_tuple and source.op != "placeholder":
            return int(index)
        return None

    def quantization_note(self, node: Node) -> str | None:
        """Such as "u8 s=0.0231 zp=127", for a quantize or dequantize with fixed parameters."""
        values = [*node.args, *(value for _, value in node.kwargs)][1:]
        held = {v: self.nodes[v.node].holds for v in values if isinstance(v, Ref)}
        dtype = next((v for v in values if isinstance(v, str) and v.startswith("torch.")), None)
        if "quantize_per_" not in op_name(node) or dtype is None or not all(held.values()):
            return None
        dtype = dtype_text(dtype.removeprefix("torch."))
        if "channel" in op_name(node):
            return f"{dtype} per channel"
        with contextlib.suppress(TypeError, ValueError):
            numbers = (
                getattr(held[v], "number", None) if isinstance(v, Ref) else v for v in values[:2]
            )
            return f"{dtype} {quantization_text(*map(float, numbers))}"  # type: ignore[arg-type]
        return dtype

    def starts_a_pair(self, node: Node) -> bool:
        """A quantize that is only ever dequantized again."""
        users = self.users[node.name]
        undone = bool(users) and all(op_name(user).startswith("dequantize") for user in users)
        return undone and op_name(node).startswith("quantize_per_")
