"""Which of its operands one node writes to, and which its result shares memory with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fxdraw.graph.model import Alias, Effects, Node, Tensor
from fxdraw.graph.ops import Argument, Op, Trait, argument, op_of
from fxdraw.graph.values import Group, Ref, Value, refs

NO_EFFECTS = Effects()
#: What torch's Python functions call the argument that schemas call `self`.
_FIRST_ARGUMENT = ("self", "input", "tensor")
VIEW_ATTRIBUTES = ("'T'", "'mT'", "'H'", "'mH'", "'data'", "'real'", "'imag'")
_STATISTICS = ("running_mean", "running_var")


def effects_of(node: Node, operands: Sequence[Node]) -> Effects:
    """Return the effects that capture saw, or else those in the table of ops."""
    return effects_by_table(node, operands, op_of(node)) if node.effects is None else node.effects


def effects_by_table(node: Node, operands: Sequence[Node], op: Op) -> Effects:
    """Look up a node's effects. A result that may be a view counts as one."""
    if not operands:
        return NO_EFFECTS
    outs, in_place = _out_operands(node, op), _is_in_place(node)
    writes = _written_operands(node, op, in_place)
    if outs:
        paths = [f"[{index}]" for index in range(len(outs))] if len(outs) > 1 else [""]
        aliases = list(map(Alias, paths, outs))
    else:
        aliased = _aliased(node, operands, op, in_place)
        aliases = [Alias("", at) for each in aliased for at in _operands_in(node, each)]
    if not (writes or aliases):
        return NO_EFFECTS
    return Effects(tuple(dict.fromkeys(writes + outs)), tuple(dict.fromkeys(aliases)))


def writes_anything(node: Node) -> bool:
    # Quicker than `effects_of`, for the many graphs without writes.
    if written_weights(node):
        return True
    if node.effects is not None:
        return bool(node.effects.writes)
    op = op_of(node)
    return bool(_out_operands(node, op) or _written_operands(node, op, _is_in_place(node)))


def _written_operands(node: Node, op: Op, in_place: bool) -> list[int]:
    """List the operands that a node changes, other than its `out` arguments."""
    written = [each for each in op.writes if each.position is not None]
    if in_place or Trait.WRITES_FIRST in op.traits:
        written.append(_FIRST)
    if Trait.STATISTICS in op.traits and "False" not in _training_flags(node):
        written += [_named(node, name) for name in _STATISTICS]
    return [position for each in written for position in _operands_in(node, each)]


def written_weights(node: Node) -> list[str]:
    """List the keys of the buffers that a call of one of torch's layers updates."""
    if node.layer and node.layer.training and Trait.STATISTICS in op_of(node).traits:
        return [weight.key for weight in node.weights if weight.name in _STATISTICS]
    return []


def only_tensor(node: Node) -> Tensor | None:
    if len(node.results) == 1 and not node.results[0].path:
        value = node.results[0].value
        return value if isinstance(value, Tensor) else None
    return None


def is_tuple(node: Node) -> bool:
    """Say whether a node's result is known to be a container."""
    return bool(node.results and node.results[0].path) or (not node.results and bool(node.graphs))


_FIRST = Argument("self", 0)


def _aliased(node: Node, operands: Sequence[Node], op: Op, in_place: bool) -> Sequence[Argument]:
    if not op.traits and not in_place:
        return op.aliases
    before, after = only_tensor(operands[0]), only_tensor(node)
    if Trait.INDEX in op.traits:
        is_view = Trait.WRITES_FIRST not in op.traits and is_basic_index(node, operands)
    elif in_place or op.traits & {Trait.VIEW, Trait.WRITES_FIRST}:
        is_view = True
    elif Trait.ATTRIBUTE in op.traits:
        is_view = is_tuple(operands[0]) or any(a in VIEW_ATTRIBUTES for a in node.args[1:2])
    elif Trait.VIEW_IF_STRIDES in op.traits:
        # A copy is contiguous, and a contiguous view can only be of a contiguous tensor.
        is_view = _is_contiguous(before) is not False or _is_contiguous(after) is not True
    elif Trait.VIEW_IF_UNCHANGED in op.traits:
        is_view = argument(node, "copy") != "True" and _may_be_the_same(before, after)
    elif Trait.VIEW_IF_INACTIVE in op.traits:
        is_view = is_inactive(node) or (node.layer is not None and node.layer.training is None)
    else:
        return op.aliases
    return [_FIRST] if is_view else []


def is_basic_index(node: Node, operands: Sequence[Node]) -> bool:
    """Say whether an index gives a view, as numbers and slices do, but no list or mask."""
    index = node.args[1] if len(node.args) > 1 else "..."
    items = index.items if isinstance(index, Group) and index.kind == "tuple" else (index,)
    tensors = {operand.name: only_tensor(operand) for operand in operands}
    for item in items:
        if item in ("True", "False") or (isinstance(item, Group) and item.kind != "slice"):
            return False
        tensor = tensors.get(item.node) if isinstance(item, Ref) else None
        if tensor and (tensor.shape != () or tensor.dtype == "bool"):
            return False
    return True


def _is_contiguous(tensor: Tensor | None) -> bool | None:
    if tensor is None or tensor.shape is None or tensor.stride is None:
        return None
    expected = 1
    for size, stride in reversed(_sizes_and_strides(tensor)):
        if isinstance(size, str) or isinstance(stride, str):
            return None
        if stride != expected:
            return False
        expected *= size
    return True


def _sizes_and_strides(tensor: Tensor) -> list[tuple[int | str, int | str]]:
    # The stride of a dimension with one element means nothing.
    return [step for step in zip(tensor.shape or (), tensor.stride or ()) if step[0] != 1]


def _may_be_the_same(before: Tensor | None, after: Tensor | None) -> bool:
    if before is None or after is None:
        return True
    properties = (
        (before.dtype, after.dtype),
        (before.device, after.device),
        (_sizes_and_strides(before), _sizes_and_strides(after)),
    )
    return all(old == new for old, new in properties if old and new)


def is_inactive(node: Node) -> bool:
    """Say whether a dropout surely drops nothing."""
    if node.layer:
        is_evaluating = node.layer.training is False
        return is_evaluating or dict(node.layer.constants).get("p") in ("0", "0.0")
    return "False" in _training_flags(node) or argument(node, "p") in ("0", "0.0")


def _training_flags(node: Node) -> list[Value | None]:
    return [argument(node, name) for name in ("train", "training", "use_input_stats")]


def _is_torchs(node: Node) -> bool:
    return node.op == "call_method" or node.target.startswith("torch.")


def _is_in_place(node: Node) -> bool:
    # torch's layers and functions that can work in place all take `inplace`.
    if node.layer:
        is_torchs = node.layer.class_name.startswith("torch.")
        return is_torchs and ("inplace", "True") in (*node.layer.options, *node.layer.constants)
    may_be = "True" in node.args or ("inplace", "True") in node.kwargs
    return may_be and _is_torchs(node) and argument(node, "inplace") == "True"


def _out_operands(node: Node, op: Op) -> list[int]:
    """List the operands that receive the results. In Python their keyword is always `out`."""
    if not node.kwargs:
        return []
    keywords = {each.name for each in op.writes if each.position is None}
    if _is_torchs(node):
        keywords.add("out")
    given = [Argument(name) for name, _ in node.kwargs if name in keywords]
    return [position for each in given for position in _operands_in(node, each)]


def _named(node: Node, name: str) -> Argument:
    names = [parameter.name for parameter in node.parameters[: len(node.args)]]
    return Argument(name, names.index(name) if name in names else None)


def _operands_in(node: Node, wanted: Argument) -> Iterator[int]:
    """Yield the positions, among a node's operands, of those in one argument."""
    names = _FIRST_ARGUMENT if wanted.name == "self" else (wanted.name,)
    position = 0
    for key, value in (*enumerate(node.args), *node.kwargs):
        count = sum(1 for _ in refs(value))
        if key == wanted.position or key in names:
            yield from range(position, position + count)
            return
        position += count
