"""Edges as they are drawn: their dashes, and the words beside their arrowheads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fxdraw.graph.model import MAYBE_THROUGH_PYTHON, THROUGH_PYTHON, Node
from fxdraw.graph.ops import Trait, argument, op_of
from fxdraw.graph.values import Group, refs
from fxdraw.views.arguments import UNEVEN, steps_evenly
from fxdraw.views.folding import Folding
from fxdraw.views.view_graph import Edge, ViewNode

#: Names that say no more than a number does.
_UNINFORMATIVE_NAMES = frozenset(
    "self input other tensor tensors tensor1 tensor2 mat1 mat2 batch1 batch2 vec a b x y x1 x2 "
    "input1 input2 args operands exponent".split()
) | {""}
#: If more edges than this enter a box, only some are numbered.
_MAX_NUMBERED = 24
_MAX_WORDS = 4
UNSURE = "maybe via Python"
_THROUGH_PYTHON = {THROUGH_PYTHON: "via Python", MAYBE_THROUGH_PYTHON: UNSURE}


@dataclass(frozen=True)
class Arrow:
    source: ViewNode
    #: The operand's position, where the order matters.
    operand: int | None
    dashed: bool
    #: The operand's name, or else its position. It is shown at a box that is the op itself.
    argument: str = ""
    #: The item that it takes of the source's tuple. It is shown from a box that is the op itself.
    part: str = ""
    #: These three hold only while the repeats are folded. The first is the item that the last copy
    #: takes, if that is another.
    last_part: str = ""
    #: How many copies of the source the user reads, if several.
    collects: int = 0
    #: Such as "reversed", if it does not read them once each and in their order.
    order: str = ""
    #: Whether only the first iteration of a loop reads it.
    at_first: bool = False


def arrows_into(node: ViewNode, folding: Folding, *, compact: bool) -> list[Arrow]:
    if not compact:
        return [_raw_arrow(edge, node) for edge in node.inputs]
    arguments = _argument_labels(node) if _order_matters(node) else {}
    read: dict[tuple[ViewNode, str], list[ViewNode]] = defaultdict(list)
    for edge in node.inputs:
        read[folding.drawn_for(edge.source), edge.part].append(edge.source)
    counts = {key: len(set(sources)) for key, sources in read.items()}
    orders = {key: _order(read[key], folding.copies_of(key[0])) for key in read if counts[key] > 1}
    arrows = []
    for slot, edge in enumerate(node.inputs):
        key = folding.drawn_for(edge.source), edge.part
        arrow = Arrow(
            edge.source,
            edge.operand if arguments else None,
            _is_dashed(edge, node),
            argument=UNSURE if edge.is_unsure else arguments.get(edge.operand, ""),
            part=_part(edge),
            last_part=_last_part(folding.copies_of(node), slot) if edge.part else "",
            collects=counts[key] if key in orders else 0,
            order=orders.get(key, "") if arguments and node.kind == "op" else "",
            at_first=(node, slot) in folding.initial_inputs,
        )
        arrows.append(arrow)
    return arrows


def _order(sources: list[ViewNode], copies: list[ViewNode]) -> str:
    wanted = set(sources)
    in_order = [copy for copy in copies if copy in wanted]
    if sources == in_order:
        return ""
    return "reversed" if sources == in_order[::-1] else "in another order"


def _last_part(copies: list[ViewNode], slot: int) -> str:
    edges = [copy.inputs[slot] for copy in copies]
    parts = [_part(edge) for edge in edges if edge.source is edges[0].source]
    if len(set(parts)) == 1:
        return ""
    return parts[-1] if steps_evenly(parts) else f"{parts[-1]} {UNEVEN}"


def label_of(arrows: Sequence[Arrow], *, from_closed: bool, to_closed: bool) -> str:
    """Return one label for all arrows between two boxes, as the viewer's labels.js does."""
    if collected := [arrow for arrow in arrows if arrow.collects]:
        return _label_of_collected(collected, from_closed=from_closed)
    texts = _texts_of(arrows, from_closed=from_closed, to_closed=to_closed)
    unique = [text for text in dict.fromkeys(texts) if text]
    label = ", ".join(unique[:_MAX_WORDS]) + ("…" if len(unique) > _MAX_WORDS else "")
    return f"{label} at first".strip() if all(arrow.at_first for arrow in arrows) else label


def _label_of_collected(arrows: Sequence[Arrow], *, from_closed: bool) -> str:
    taken = ", ".join(dict.fromkeys(a.part for a in arrows if a.part and not from_closed))
    pieces = ["all", str(arrows[0].collects), taken and f"of {taken}", arrows[0].order]
    return " ".join(filter(None, pieces))


def _texts_of(arrows: Sequence[Arrow], *, from_closed: bool, to_closed: bool) -> list[str]:
    arguments = ["" if to_closed else arrow.argument for arrow in arrows]
    parts = [f"{a.part} … {a.last_part}" if a.last_part else a.part for a in arrows]
    stems = {argument.partition("[")[0] for argument in arguments}
    if len(set(arguments)) > 1 and len(stems) == 1:  # hx[0] and hx[1] are hx
        return list(stems)
    return [
        _part_as_argument("" if from_closed else part, argument)
        for part, argument in zip(parts, arguments)
    ]


def _part_as_argument(part: str, argument: str) -> str:
    return f"{part} as {argument}" if part and argument else part or argument


def _part(edge: Edge) -> str:
    return edge.part if edge.source.kind not in ("weight", "start") else ""


def _raw_arrow(edge: Edge, user: ViewNode) -> Arrow:
    """Return an arrow of the full picture, dashed unless it is an edge of the FX graph."""
    is_numbered = user.step is not None and len(user.step.operands) > 1
    operand = edge.operand if edge.kind != "write" else None
    is_in_fx = operand is not None or edge.source.kind == "weight"
    dashed = _is_dashed(edge, user) or not is_in_fx
    if operand is None or not is_numbered:
        return Arrow(edge.source, None, dashed)
    return Arrow(edge.source, operand, dashed, str(operand))


def _is_dashed(edge: Edge, user: ViewNode) -> bool:
    return edge.kind in ("order", "lost") or edge.is_unsure or user.mark == "removed"


def _order_matters(node: ViewNode) -> bool:
    if node.kind != "op" or len({edge.operand for edge in node.inputs} - {None}) < 2:
        return False
    is_scaled = argument(node.fx_nodes[0], "alpha") not in (None, "1")
    return is_scaled or not node.has(Trait.COMMUTES)


def _argument_labels(node: ViewNode) -> dict[int | None, str]:
    positions = sorted({edge.operand for edge in node.inputs if edge.operand is not None})
    names = _operand_names(node.later_call or node.fx_nodes[0])
    wired = {at: names[at] if at < len(names) else "" for at in positions}
    stems = {name.partition("[")[0] for name in wired.values()}
    if "" not in stems and stems - _UNINFORMATIVE_NAMES and len(stems) > 1:
        return {at: "input" if name == "self" else name for at, name in wired.items()}
    every = -(-len(positions) // _MAX_NUMBERED)
    return {at: str(at) for at in (*positions[:-every:every], positions[-1])}


def _operand_names(node: Node) -> list[str]:
    """Name each operand, such as "query", or "hx[0]" for an item of an argument."""
    known = op_of(node).arguments
    read = [parameter.name for parameter in node.parameters]
    names = []
    for position, (key, value) in enumerate((*enumerate(node.args), *node.kwargs)):
        name = key if isinstance(key, str) else "".join(known[position : position + 1])
        name = name or "".join(read[position : position + 1])
        count = len(list(refs(value)))
        if name in _THROUGH_PYTHON:
            names += [_THROUGH_PYTHON[name]] * count
        elif isinstance(value, Group) and count > 1 and name:
            names += [f"{name}[{index}]" for index in range(count)]
        else:
            names += [name] * count
    return names
