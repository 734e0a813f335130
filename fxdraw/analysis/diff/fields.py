"""What differs between two nodes that are the same node. What only one side knows does not."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from fxdraw.graph.model import Graph, Node, Tensor
from fxdraw.graph.ops import short_class
from fxdraw.graph.values import Value, spell, unwired
from fxdraw.graph.words import dtype_text, shape_text, tensor_text

_SYMBOL = re.compile(r"\b[su]\d+\b")


_HAS_MODES = re.compile(r"BatchNorm|InstanceNorm|Dropout")


class Change(NamedTuple):
    field: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.field}: {self.old} -> {self.new}"


def symbol_speller(graph: Graph) -> Callable[[str], str]:
    """Each capture numbers its size symbols anew, so they are compared by order of appearance."""
    order: dict[str, int] = {}
    for node in graph.nodes:
        for result in node.results:
            sizes = result.value.shape if isinstance(result.value, Tensor) else ()
            for symbol in (
                s for size in sizes or () if isinstance(size, str) for s in _SYMBOL.findall(size)
            ):
                order.setdefault(symbol, len(order))
    return lambda text: _SYMBOL.sub(lambda match: f"s{order.get(match[0], match[0])}", text)


Spellers = tuple[Callable[[str], str], Callable[[str], str]]


def changed_fields(old: Node, new: Node, spellers: Spellers) -> Iterator[Change]:
    if old.op.startswith("call_") or old.op == "output":
        yield from _values(*_arguments(old, new))
    if old.holds and new.holds and old.holds.kind == "constant":
        numbers = str(old.holds.number), str(new.holds.number)
        if "None" not in numbers and numbers[0] != numbers[1]:
            yield Change("value", *numbers)
    if old.module and new.module:
        modes = str(old.module.training), str(new.module.training)
        if _HAS_MODES.search(new.module.class_name) and set(modes) == {"True", "False"}:
            yield Change("training", *modes)
        a, b = old.module.class_name, new.module.class_name
        if a != b and not (old.graphs and new.graphs):
            short = short_class(a) != short_class(b)
            yield Change("class", *((short_class(a), short_class(b)) if short else (a, b)))
        else:
            yield from _values(
                *({**dict(m.options), **dict(m.constants)} for m in (old.module, new.module))
            )
        olds, news = ({w.name: tensor_text(w.tensor) for w in node.weights} for node in (old, new))
        yield from _values(olds, news)
    if old.op != "output":
        results = {result.path: result.value for result in new.results}
        for result in old.results:
            if isinstance(result.value, Tensor) and isinstance(
                other := results.get(result.path), Tensor
            ):
                yield from _tensors(result.path, result.value, other, spellers)


def _arguments(old: Node, new: Node) -> list[dict[str, Value]]:
    """By name where both know the names, so that a spelled-out default is no change."""
    named = all(
        len(n.parameters) == len(n.args) + len(n.kwargs) and all(p.name for p in n.parameters)
        for n in (old, new)
    )
    found: list[dict[str, Value]] = []
    defaults = set()
    for node in old, new:
        names = [p.name if named else f"argument {at}" for at, p in enumerate(node.parameters)]
        names = names or [f"argument {at}" for at in range(len(node.args))]
        found.append(dict(zip(names, node.args)) | dict(node.kwargs))
        defaults |= {p.name for p in node.parameters if p.is_default and named}
    both = found[0].keys() & found[1].keys()
    return [{k: v for k, v in side.items() if k in both or k not in defaults} for side in found]


def _values(old: Mapping[str, Value], new: Mapping[str, Value]) -> Iterator[Change]:
    for name in {**old, **new}:
        a, b = old.get(name, "none"), new.get(name, "none")
        if unwired(a) != unwired(b):
            texts = [spell(value, lambda _: "x") for value in (a, b)]
            yield Change(
                name, texts[0], texts[1] + " (differs further on)" * (texts[0] == texts[1])
            )


def _tensors(path: str, old: Tensor, new: Tensor, spellers: Spellers) -> Iterator[Change]:
    if old.dtype and new.dtype and old.dtype != new.dtype:
        a, b = dtype_text(old.dtype), dtype_text(new.dtype)
        yield Change(f"dtype{path}", *((a, b) if a != b else (old.dtype, new.dtype)))
    if old.shape is not None and new.shape is not None:
        a, b = shape_text(old), shape_text(new)
        if spellers[0](a) != spellers[1](b):
            yield Change(f"shape{path}", a, b)
    if old.device and new.device and old.device != new.device:
        yield Change(f"device{path}", old.device, new.device)
    if old.quantization and new.quantization and old.quantization != new.quantization:
        yield Change(f"quantization{path}", tensor_text(old), tensor_text(new))
