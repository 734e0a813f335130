"""Writes the text in the box of a view node or of a closed block.

`within` is always the path of the module in whose frame the box stands.
"""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fxdraw.graph.formatting import counted, parameters_text, result_lines, shape_text, tensor_text
from fxdraw.graph.model import OUTSIDE, Node, Program, Tensor
from fxdraw.graph.ops import Trait, op_name, op_of, short_class
from fxdraw.graph.parameters import count_parameters, parameters_of
from fxdraw.graph.training import is_frozen, is_trainable
from fxdraw.views import arguments, box_dtypes
from fxdraw.views.blocks import (
    Block,
    Child,
    enclosure_of,
    is_leaf,
    nodes_in,
    nodes_in_all_copies,
    place_around,
)
from fxdraw.views.families import family_of, family_of_class
from fxdraw.views.picture import Box, Line
from fxdraw.views.training import pass_of, with_pass
from fxdraw.views.view_graph import ViewNode, WeightRow

SIGNS = {"added": "+ ", "removed": "\N{MINUS SIGN} ", "changed": "~ ", "fault": "! "}
_MAX_ROWS = 4
_LONG_LABEL = 30
_KEYED = re.compile(r"(.+)\['(\w+)'\]")
_TRACED_CONSTANT = re.compile(r"^(lifted_tensor_|_tensor_constant)\d+$")


@dataclass(frozen=True)
class _Head:
    """The top of a box, and the small lines under it."""

    title: str
    name: str
    family: str
    details: Sequence[str] = ()


def node_box(node: ViewNode, within: str, copies: Sequence[ViewNode] = ()) -> Box:
    """Return a node's box. `copies` are all that it stands for in repeats, itself first."""
    head = _HEADS[node.kind](node, within)
    if ends := index_range(copies):
        head = replace(head, details=[*arguments.packed(ends), *_weight_rows(node.weights)])
    results = result_lines(node.results) if node.kind != "start" else []
    if node.quantized:
        results.append(f"→ {node.quantized}")
    return Box(
        node.kind,
        SIGNS.get(node.mark, "") + head.title,
        head.name,
        _lines(head.details, _note_rows(node.notes), results),
        head.family,
        box_dtypes.dtype_of(node),
        box_dtypes.device_of([node]),
        node=node.fx_nodes[0] if node.fx_nodes else None,
        weight=node.weights[0].weight if node.kind == "weight" else None,
        emphasized=node.mark in ("added", "changed", "fault", "noted"),
        dashed=_is_dashed(node),
        fault=node.mark == "fault",
    )


def index_range(copies: Sequence[ViewNode]) -> list[str]:
    """Format the arguments of an op if its index differs between its copies."""
    if len(copies) < 2 or not (copies[0].has(Trait.INDEX) or copies[0].has(Trait.PICKS)):
        return []
    first, *others = (copy.fx_nodes[0] for copy in copies)
    if not any(copy.sizes for copy in copies) and all(
        _has_same_constants(first, each) for each in others
    ):
        return []
    texts = list(map(arguments_of, copies))
    if all(each == texts[0] for each in texts):
        return []
    is_even = arguments.steps_evenly([" ".join(each) for each in texts])
    return [
        *arguments.differing_texts(texts[0], texts[-1]),
        *([] if is_even else [arguments.UNEVEN]),
    ]


def _has_same_constants(first: Node, second: Node) -> bool:
    return first.kwargs == second.kwargs and first.args[1:] == second.args[1:]


def _is_dashed(node: ViewNode) -> bool:
    is_outside_torch = any(OUTSIDE in each.flags for each in node.fx_nodes)
    return is_outside_torch or node.kind in ("outside", "break") or node.mark == "removed"


def _op_head(node: ViewNode, within: str) -> _Head:
    first = node.fx_nodes[0]
    details = arguments.packed(arguments_of(node)) + _weight_rows(_unstated_weights(node))
    if first.layer and first.layer.observed:
        details.append("range {:.3g} … {:.3g}".format(*first.layer.observed))
    title = node.title or _op_names(node.fx_nodes)
    if node.module is None:
        return _Head(title, "" if first.name == title else first.name, family_of(first), details)
    # A module that is one op names the op too, unless its own name says as much.
    is_other_op = family_of_class(node.module.title) != family_of(first)
    if not first.layer and (is_other_op or pass_of(node.place)):
        details.insert(0, op_name(first))
    title = with_pass(short_class(node.module.title) or title, node.place)
    return _Head(title, relative(node.module.path, within), family_of(first), details)


def _outside_head(node: ViewNode, within: str) -> _Head:
    return replace(_op_head(node, within), name=node.fx_nodes[0].name, details=())


def _end_head(node: ViewNode, within: str) -> _Head:
    first = node.fx_nodes[0]
    title = node.title or (first.labels[0] if len(first.labels) == 1 else first.name)
    name = "" if title == node.kind else node.kind
    details = _weight_rows(_unstated_weights(node))
    if len(title) > _LONG_LABEL and (found := _KEYED.fullmatch(title)):
        title, details = found[2], [f"in {found[1]}", *details]  # or a few would fill the page
    return _Head(title, name, "io", details)


def _weight_head(node: ViewNode, within: str) -> _Head:
    weight = node.weights[0].weight
    return _Head(relative(weight.path, within), weight.kind, "weight")


def _break_head(node: ViewNode, within: str) -> _Head:
    return _Head(node.title, "", "control")


def _start_head(node: ViewNode, within: str) -> _Head:
    return _Head(node.title, "initial state", "shape")


_HEADS = {
    "op": _op_head,
    "outside": _outside_head,
    "input": _end_head,
    "output": _end_head,
    "weight": _weight_head,
    "break": _break_head,
    "start": _start_head,
}


def _op_names(nodes: Sequence[Node]) -> str:
    names = list(map(op_name, nodes))
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} … {names[-1]} ({len(names)} ops)"


def arguments_of(node: ViewNode) -> list[str]:
    is_one_op = len(node.fx_nodes) == 1 and not node.title
    return arguments.argument_texts(node.fx_nodes[0], node.sizes) if is_one_op else []


def _unstated_weights(node: ViewNode) -> list[WeightRow]:
    """Return the node's weights, less the scale and zero point that its result states."""
    if any(isinstance(r.value, Tensor) and r.value.quantization for r in node.results):
        return [row for row in node.weights if row.weight.number is None]
    return node.weights


def closed_box(
    block: Block, within: str, users: Mapping[ViewNode, list[ViewNode]], hidden: list[ViewNode]
) -> Box:
    inside = dict.fromkeys(nodes_in(block.children))
    every = dict.fromkeys(nodes_in_all_copies(block.children))
    leaving = [node for node in every if any(user not in every for user in users[node])]
    if block.enclosure.kind == "module":  # its main result is made last, and a cache before that
        leaving.reverse()
    results = result_lines([result for node in leaving for result in node.results], 2)
    gradients = [note for node in inside for note in node.notes if note.endswith(".grad")]
    if len(set(gradients)) < len(gradients):  # they have lost their modules' paths
        gradients = [counted(len(gradients), "gradient")]
    name, title, repeat = block_heading(block, within)
    if title and block.enclosure.is_call:
        title = with_pass(title, place_around(block))

    family, dtype = "module", box_dtypes.one_of(map(box_dtypes.dtype_of, inside))
    if is_leaf(block) and block.enclosure.kind == "module":
        family = family_of_class(block.enclosure.title).replace("other", "module")
        dtype = box_dtypes.stored_dtype(row for node in inside for row in node.weights) or dtype
    lines = _lines([*_contents(block, hidden), *_capped(gradients)], (), results)
    device = box_dtypes.device_of(inside)
    return Box(
        "closed", title or name, name if title else "", lines, family, dtype, device, repeat=repeat
    )


def _contents(block: Block, hidden: list[ViewNode]) -> list[str]:
    nodes = [*nodes_in_all_copies(block.children), *hidden]
    ops = [op for node in nodes if node.kind == "op" for op in node.fx_nodes]
    rows = {row.weight.key: replace(row, part="") for node in nodes for row in node.weights}
    parameters = count_parameters(row.weight for row in rows.values())

    lines = [counted(len(ops), "op")]
    if parameters:
        lines[0] += f", {parameters_text(parameters)}"
    if block.copies:
        lines[0] += " in each turn" if block.is_loop else " each"
    if len(rows) <= 2 and is_leaf(block):
        lines += _weight_rows(rows.values())
    collectives = dict.fromkeys(op_name(op) for op in ops if op_of(op).family == "collective")
    collectives.pop("wait_tensor", None)
    return [*lines, f"holds {', '.join(collectives)}"] if collectives else lines


def model_summary(program: Program) -> str:
    """Return "25.6M parameters" or similar, but nothing for a diff, which holds two models."""
    parameters = parameters_of(program)
    count = count_parameters(parameters.weights)
    kinds = {mark.kind for mark in (program.marks or {}).values()}
    if not count or kinds & {"added", "removed", "changed"}:
        return ""
    text = parameters_text(count) + ("" if parameters.is_complete else " in the graph")
    trainable = count_parameters(filter(is_trainable, parameters.weights))
    if trainable and any(map(is_frozen, parameters.weights)):
        return f"{text}, {parameters_text(trainable).partition(' ')[0]} trainable"
    is_all_frozen = parameters.is_complete and all(map(is_frozen, parameters.weights))
    return f"{text}, all frozen" if is_all_frozen else text


def block_heading(block: Block, within: str) -> tuple[str, str, str]:
    """Return a block's name, its class or function, and its count of copies."""
    name, title = block.enclosure.path, block.enclosure.title
    if block.enclosure.kind == "module":
        name, title = relative(name, within), short_class(title)
    elif block.enclosure.is_call:
        name = ""
    if not block.copies:
        return name, title, ""
    first = name or _name_of(block.children[0], within)
    last = _name_of(block.copies[-1][-1], within)
    if block.is_loop or block.enclosure.kind in ("function", "utility"):
        first = last = name
    if first != last:
        first += f" … {last.removeprefix(first.rpartition('.')[0] + '.')}"
    count = f"×{len(block.copies) + 1}"
    return first, title, f"{count} side by side" if block.parallel else count


def _name_of(child: Child, within: str) -> str:
    enclosure = enclosure_of(child)
    if enclosure is None and isinstance(child, ViewNode):
        return child.name
    return relative(enclosure.path if enclosure else "", within)


def relative(path: str, within: str) -> str:
    """Return the path from the enclosing module. A bare index keeps the name of its list."""
    if not within or not path.startswith(within + "."):
        return path
    rest = path[len(within) + 1 :]
    steps = within.split(".")
    while rest[:1].isdigit() and steps:
        rest = f"{steps.pop()}.{rest}"
    return rest


def _lines(
    details: Iterable[str], notes: Iterable[str], results: Iterable[str]
) -> tuple[Line, ...]:
    lines: list[Line] = [("detail", text) for text in details]
    lines += [("note", text) for text in notes]
    lines += [("result", text) for text in results]
    return tuple(lines)


def _weight_rows(rows: Iterable[WeightRow]) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for row in dict.fromkeys(rows):
        names[_weight_text(row)].append(_TRACED_CONSTANT.sub("constant", row.weight.name))
    lines = [
        f"{', '.join(alike[at : at + 2])} {properties}"
        for properties, alike in names.items()
        for at in range(0, len(alike), 2)
    ]
    return [part for line in _capped(lines) for part in line.split("\n")]


def _weight_text(row: WeightRow) -> str:
    weight, tensor = row.weight, row.weight.tensor
    if 0 in (tensor.shape or ()):
        text = "(empty)"
    elif weight.number is not None:
        text = f"= {weight.number:.3g}"
    elif weight.kind == "packed" or tensor.subclass:
        text = tensor_text(tensor).removeprefix("f32 ")
    else:
        text = shape_text(tensor)
    part = f"(its {row.part.strip('.')})" if row.part else ""
    text = " ".join(filter(None, [text, row.quantized, part]))
    activations = dict(tensor.subclass_properties).get("activations")
    return f"{text}\nactivations {activations}" if activations else text


def _note_rows(notes: list[str]) -> list[str]:
    rows = [row for note in notes for row in textwrap.wrap(note, 60, max_lines=3, placeholder="…")]
    return _capped(rows, 2 * _MAX_ROWS)


def _capped(rows: list[str], most: int = _MAX_ROWS) -> list[str]:
    return rows if len(rows) <= most + 1 else [*rows[:most], f"… {len(rows) - most} more"]
