"""Changes to invented inputs that may get a model past the point at which it failed."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Node, Program
from fxdraw.graph.ops import op_name
from fxdraw.hub.documented import LENGTH, documented_shapes
from fxdraw.hub.signature import UNKNOWN_WIDTH, Inputs, Signature, integers

_WANTS_A_DTYPE = {r"Long, Int|dtype int64|must be long": torch.long, r"to be bool": torch.bool}
_STATED_SIZES = (
    r"[Ee]xpected (?P<wanted>\d+) [a-z ]*(?:, |but )got (?P<got>\d+)",
    r"\((?P<got>\d+)\) doesn't match model \((?P<wanted>\d+)\)",
)
_MAX_UNNAMED = 6
#: No run without labels needs these.
_NEVER_NEEDED = re.compile(r"cache|labels$|past_|inputs_embeds|kwargs|^return_|^output_")


def repairs(model: Signature, inputs: Inputs, failed: Program, error: str) -> Iterator[Inputs]:
    """Yield other inputs, the likeliest first."""
    nodes = {node.name: node for node in failed.graphs[0].nodes}
    last = failed.graphs[0].nodes[-1]
    words = set(re.findall(r"\w+", " ".join([error, *_statements(last)])))
    if "None" in error or re.search("require[ds]|must be (provided|given|specified)", error):
        yield from _with_another_input(model, inputs, words)
    suspects = [name for name in _inputs_above(last, nodes) if name in inputs]
    suspects = list(dict.fromkeys([*(name for name in inputs if name in words), *suspects]))
    suspects = [name for name in suspects if torch.is_tensor(inputs[name])]
    stated = next(filter(None, (re.search(each, error) for each in _STATED_SIZES)), None)
    mismatch = _mismatch(last, nodes) or (stated and (int(stated["got"]), int(stated["wanted"])))
    if mismatch:
        for name in suspects:
            shapes = _resized(inputs[name], *mismatch)
            yield from (inputs | {name: model.floats(*shape)} for shape in shapes)
    for pattern, dtype in _WANTS_A_DTYPE.items():
        if re.search(pattern, error):
            yield from (inputs | {name: inputs[name].to(dtype)} for name in suspects[:2])
    for name in suspects[:3]:
        if UNKNOWN_WIDTH in inputs[name].shape or name in model.guessed:
            yield from (inputs | {name: form} for form in _forms(model, inputs, name))


def _statements(node: Node) -> Iterator[str]:
    """Yield the running lines, with the next one wherever a call goes on there."""
    for source in (site.source for site in node.stack):
        yield source.code
        if source.code.endswith("("):
            yield linecache.getline(source.file, source.line + 1)


def _inputs_above(node: Node, nodes: dict[str, Node]) -> Iterator[str]:
    """Yield the names of the inputs that lead to a node, the nearest first."""
    queue, seen = [node], {node.name}
    for each in queue:
        if each.op == "placeholder" and each.labels:
            yield each.labels[0]
        queue += [nodes[name] for name in each.operands if name not in seen]
        seen.update(each.operands)


def _with_another_input(model: Signature, inputs: Inputs, words: set[str]) -> Iterator[Inputs]:
    """Add an optional input that the error or its statement names, or else any."""
    shapes = documented_shapes(model, {})
    absent = [n for n in model.parameters if n not in inputs and not _NEVER_NEEDED.search(n)]
    tensors = [name for name in absent if "Tensor" in model.annotations[name]]
    for name in [name for name in absent if name in words] or tensors[:_MAX_UNNAMED]:
        model.guessed.add(name)
        if name in shapes:
            yield inputs | {name: model.tensor(name, shapes[name])}
        yield from (inputs | {name: form} for form in _forms(model, inputs, name))


def _forms(model: Signature, inputs: Inputs, name: str) -> Iterator[Any]:
    """Yield a sequence, a vector, a number, and tensors like the model's first input."""
    first = next((each for each in inputs.values() if torch.is_tensor(each)), integers(1))
    first = inputs.get(model.parameters[0], first)
    sizes = tuple(getattr(first, "shape", (1,)))
    masks = (each for key, each in inputs.items() if "encoder_h" in key or key == "input_ids")
    length = next((each.shape[1] for each in masks if getattr(each, "ndim", 0) > 1), LENGTH)
    shapes = [(1, length), (1,)] if model.is_of_integers(name) else []
    if not shapes:
        shapes = [(1, length, UNKNOWN_WIDTH), (1, UNKNOWN_WIDTH), (1,)]
        shapes += [sizes] * (not re.search("encoder|text|embed", name))
    if len(sizes) > 3 and "mask" in name:
        shapes += [(1, 1, *sizes[-2:]), (1, 1, *sizes[2:])]
    if len(sizes) > 3 and re.search("ids|id$|indices|pos$", name):
        shapes += [sizes[2:3], (1, sizes[-2] * sizes[-1] // 4)]
    now = tuple(getattr(inputs.get(name), "shape", ()))
    for shape in dict.fromkeys(shapes):
        if shape != now:
            is_a_map = len(shape) > 3
            yield model.floats(*shape) if is_a_map else model.tensor(name, shape)


def _resized(value: torch.Tensor, given: int, wanted: int) -> Iterator[list[int]]:
    """Yield its shape with another width. On its way, it may have been multiplied or extended."""
    if not value.is_floating_point():
        return
    if value.ndim > 3 and value.shape[-2:] == (given, given):  # a picture's side
        yield [*value.shape[:-2], wanted, wanted]
    axes = [at for at in range(1, value.ndim) if value.shape[at] in (given, UNKNOWN_WIDTH)]
    for axis in axes[-1:] or dict.fromkeys([1, value.ndim - 1] if value.ndim > 1 else []):
        size = value.shape[axis]
        scaled = size * wanted // given if size * wanted % given == 0 else 0
        for new in dict.fromkeys([scaled, size + wanted - given]):
            if new > 0:
                yield [new if at == axis else each for at, each in enumerate(value.shape)]


def _mismatch(last: Node, nodes: dict[str, Node]) -> tuple[int, int] | None:
    """Return the width that a layer was given and the one that it takes, if they differ."""
    operands = [nodes[name] for name in last.operands]
    weights = [*last.weights, *(operand.holds for operand in operands if operand.holds)]
    tensor = only_tensor(operands[0]) if operands else None
    if not (weights and weights[0].tensor.shape and tensor and tensor.shape):
        return None
    kind, weight = op_name(last).lower(), weights[0].tensor.shape
    if "conv" in kind and len(tensor.shape) == len(weight):
        given, wanted = tensor.shape[1], weight[0 if "transpose" in kind else 1]
    else:
        given, wanted = tensor.shape[-1], weight[-1]
    return (int(given), int(wanted)) if given and given != wanted else None
