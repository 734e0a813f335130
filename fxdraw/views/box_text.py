"""What the box of an item, or of a closed group, says."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from fxdraw.graph.model import BACKWARD, Result, Tensor, Weight
from fxdraw.views import formatting
from fxdraw.views.families import family_of, op_name, short_class
from fxdraw.views.items import Group, Item, Level, items_in
from fxdraw.views.picture import Box

_MAX_ROWS = 4
_TRACED_CONSTANT = re.compile(r"^(lifted_tensor_|_tensor_constant)\d+$")


def item_box(item: Item, within: str) -> Box:
    """`within` is the path of the module whose frame the box stands in."""
    node = item.nodes[0] if item.nodes else None
    weight = node.holds if node else next((weight for weight, _ in item.weights), None)
    # A quantized result states its scale and zero point itself.
    stated = any(isinstance(r.value, Tensor) and r.value.quantization for r in item.results)
    weights = [row for row in item.weights if row[0].number is None or not stated]
    details = formatting.packed(item.arguments) + _weight_rows(weights)
    title, name, family = item.title, item.kind, "io"
    if item.kind == "weight" and weight:
        title, name, family, details = relative(weight.path, within), weight.kind, "weight", []
    elif item.kind == "break":
        name, family = "", "control"
    elif item.kind in ("op", "outside") and node:
        ops = list(map(op_name, item.nodes))
        title = title or (
            ", ".join(ops) if len(ops) <= 3 else f"{ops[0]} … {ops[-1]} ({len(ops)} ops)"
        )
        name, family = node.name * (node.name != title), family_of(ops[0])
        if item.module:
            title, name = (
                short_class(item.module.title) or title,
                relative(item.module.path, within),
            )
            backward = Level("pass", title=BACKWARD.class_name) in item.place
            if not node.module and (family_of(title) != family or backward):
                details.insert(0, ops[0])
        if item.kind == "outside":
            details, name = [], node.name
    elif node:
        title = title or (node.labels[0] if len(node.labels) == 1 else node.name)
        name *= name != title
    results = formatting.result_lines(item.results)
    results += [f"→ {item.quantized}"] * bool(item.quantized)
    dtype, device = _dtype_and_device(item.results)
    dtype = _effective_dtype(item) or dtype
    lines = [("detail", line) for line in details] + [("note", n) for n in _note_rows(item.notes)]
    lines += [("result", line) for line in results]
    return Box(item.kind, title, name, lines, family, dtype, device, node, weight)


def closed_box(group: Group, within: str, users: Mapping[Item, list[Item]]) -> Box:
    inside = dict.fromkeys(items_in(group.children))
    results = [
        r for i in reversed(inside) if any(u not in inside for u in users[i]) for r in i.results
    ]
    ops, weights = _contents(group.children)
    details = [formatting.counted(ops, "op")]
    parameters = sum(formatting.element_count(w.tensor) for w, _ in weights if w.kind != "buffer")
    if len(weights) <= 2 and is_leaf(group):
        details += _weight_rows(weights)
    elif parameters:
        details[0] += f", {formatting.amount(parameters)} parameters"
    details[0] += " each" * bool(group.copies)
    notes = [note for item in inside for note in item.notes if note.endswith(".grad")]
    details += _capped(notes)
    name, title, repeat = group_words(group, within)
    family = family_of(title) if is_leaf(group) and group.level.kind == "module" else "other"
    lines = [
        *(("detail", d) for d in details),
        *(("result", r) for r in formatting.result_lines(results, 2)),
    ]
    dtypes = {_effective_dtype(i) or _dtype_and_device(i.results)[0] for i in inside} - {""}
    dtype = dtypes.pop() if len(dtypes) == 1 else "mixed" * bool(dtypes)
    device = _dtype_and_device(result for item in inside for result in item.results)[1]
    family = "module" if family == "other" else family
    return Box(
        "closed", title or name, name * bool(title), lines, family, dtype, device, repeat=repeat
    )


def is_leaf(group: Group) -> bool:
    """A module without submodules, such as a norm that is written out in ops."""
    return all(isinstance(child, Item) and not child.module for child in group.children)


def group_words(group: Group, within: str) -> tuple[str, str, str]:
    """Its name, what it is, and how often it repeats."""
    level = group.level
    name = relative(level.path, within) if level.kind == "module" else level.path
    title = short_class(level.title) if level.kind == "module" else level.title
    if not group.copies:
        return name, title, ""
    first = name or _name_of(group.children[0], within)
    last = _name_of(group.copies[-1][-1], within)
    name = (
        first if first == last else f"{first} … {last.removeprefix(first.rpartition('.')[0] + '.')}"
    )
    return name, title, f"×{len(group.copies) + 1}{' side by side' * group.parallel}"


def _name_of(child: Item | Group, within: str) -> str:
    if isinstance(child, Group):
        return relative(child.level.path, within)
    return relative(child.module.path, within) if child.module else child.name


def relative(path: str, within: str) -> str:
    """The path from the enclosing module. A bare index keeps the name of its list."""
    if not within or not path.startswith(within + "."):
        return path
    rest = path[len(within) + 1 :]
    steps = within.split(".")
    while rest[:1].isdigit() and steps:
        rest = f"{steps.pop()}.{rest}"
    return rest


def _contents(children: list[Item | Group]) -> tuple[int, list[tuple[Weight, str]]]:
    """The number of ops, and the distinct weights, in all copies of inner repeats too."""
    weights: dict[str, tuple[Weight, str]] = {}
    ops, pending = 0, children[::-1]
    while pending:
        child = pending.pop()
        if isinstance(child, Group):
            # The copies of a repeat are whole: their own inner repeats are not folded.
            pending += [c for unit in (child.children, *child.copies) for c in unit][::-1]
        else:
            ops += len(child.nodes) * (child.kind == "op")
            held = [(node.holds, "") for node in child.nodes if node.holds]
            weights |= {weight.key: (weight, note) for weight, note in child.weights + held}
    return ops, list(weights.values())


def _weight_rows(weights: list[tuple[Weight, str]]) -> list[str]:
    """Weights of one shape share a row."""
    names: dict[str, list[str]] = defaultdict(list)
    for weight, note in dict.fromkeys(weights):
        tensor = weight.tensor
        text = (
            formatting.tensor_text(tensor)
            if weight.kind == "packed" or tensor.subclass
            else formatting.shape_text(tensor)
        )
        text = text if weight.number is None else f"= {weight.number:.3g}"
        text = "(empty)" if 0 in (tensor.shape or ()) else text.removeprefix("f32 ")
        names[f"{text} {note}".strip()].append(_TRACED_CONSTANT.sub("constant", weight.name))
    pairs = (
        (same[at : at + 2], text) for text, same in names.items() for at in range(0, len(same), 2)
    )
    return _capped([f"{', '.join(pair)} {text}" for pair, text in pairs])


def _note_rows(notes: list[str]) -> list[str]:
    rows = [row for note in notes for row in textwrap.wrap(note, 60, max_lines=3, placeholder="…")]
    return _capped(rows, 2 * _MAX_ROWS)


def _capped(rows: list[str], most: int = _MAX_ROWS) -> list[str]:
    return rows if len(rows) <= most + 1 else [*rows[:most], f"… {len(rows) - most} more"]


def _dtype_and_device(results: Iterable[Result]) -> tuple[str, str]:
    tensors = [result.value for result in results if isinstance(result.value, Tensor)]
    devices = Counter(tensor.device for tensor in tensors if tensor.device)
    dtype = formatting.dtype_text(tensors[0].dtype or "") if tensors else ""
    return dtype, "mixed" if len(devices) > 1 else next(iter(devices), "")


def _effective_dtype(item: Item) -> str:
    """In a graph of quantize and dequantize pairs, the type that the op will really run in."""
    if item.kind != "op":
        return ""
    if item.title:
        return item.quantized.partition(" ")[0]
    fed = [source.quantized or _fused(source) for _, source in item.sources]
    if not fed or not all(fed) or _has_float_matrix(item):
        return ""
    return (item.quantized or _fused(item)).partition(" ")[0]


def _fused(item: Item) -> str:
    """The input type of a quantized layer, whose result may reach its activation unquantized."""
    has_matrix = any(len(weight.tensor.shape or ()) > 1 for weight, _ in item.weights)
    if has_matrix and item.sources and not _has_float_matrix(item):
        return item.sources[0][1].quantized
    return ""


def _has_float_matrix(item: Item) -> bool:
    if any(weight.name.endswith("weight_scale") for weight, _ in item.weights):
        return False  # a reference layer, which quantizes its own weight
    return any(len(w.tensor.shape or ()) > 1 and not note for w, note in item.weights)
