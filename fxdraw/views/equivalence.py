"""Decides which nodes and blocks are equivalent: equal but for their wiring and numbering."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from fxdraw.graph.model import Module, Node, Result, Tensor, Weight
from fxdraw.graph.ops import Trait, op_of
from fxdraw.graph.training import is_frozen
from fxdraw.graph.values import Group, Value, unwired
from fxdraw.views.blocks import Block, Child, enclosure_of
from fxdraw.views.view_graph import ViewNode

_INDICES = ("index", "start", "end")


class Equivalence:
    """Gives equivalent children the same number.

    Args:
        distinction: Tells apart the children that the view treats differently.
    """

    def __init__(self, distinction: Callable[[Child], Hashable]) -> None:
        self._distinction = distinction
        self._numbers: dict[Hashable, int] = {}
        self._of_children: dict[Child, int] = {}
        self._in_loops: dict[Child, int] = {}
        self._of_parts: dict[ViewNode, dict[str, int]] = {}
        #: By the id of what a node holds, since equal ones are mostly one object. Each is kept too.
        self._of_shared: dict[tuple[int, object], tuple[object, int]] = {}

    def __call__(self, child: Child) -> int:
        if child not in self._of_children:
            if isinstance(child, Block):
                properties = self._block(child)
            else:
                properties = self._node(
                    child, [child.later_call] if child.later_call else child.fx_nodes
                )
            name = (own := _own_name(child)) and re.sub(r"\d+", "", own)
            self._of_children[child] = self._number((properties, name, self._distinction(child)))
        return self._of_children[child]

    def in_loop(self, child: Child) -> int:
        """Number a child of a loop's body, where an index may differ between iterations.

        Within a module it may not: modules that differ in an index are different modules.
        """
        if child not in self._in_loops:
            number = self(child)
            if isinstance(child, Block) and child.enclosure.kind != "module":
                inner = tuple((self.in_loop(each), _own_name(each)) for each in child.children)
                enclosure, distinction = child.enclosure, self._distinction(child)
                number = self._number((enclosure.kind, enclosure.title, inner, distinction))
            elif isinstance(child, ViewNode) and (unindexed := _without_index(child)):
                properties = self._node(child, [unindexed]), unindexed.source
                number = self._number((properties, self._distinction(child)))
            self._in_loops[child] = number
        return self._in_loops[child]

    def _number(self, properties: Hashable) -> int:
        return self._numbers.setdefault(properties, len(self._numbers))

    def _block(self, block: Block) -> Hashable:
        inner = tuple((self(child), _own_name(child)) for child in block.children)
        return block.enclosure.kind, block.enclosure.title, inner

    def _node(self, node: ViewNode, fx_nodes: list[Node]) -> Hashable:
        if node.kind not in ("op", "weight") and not (node.step and node.step.label):
            return node  # an input, output or break equals only itself
        return (
            *map(self._fx_signature, fx_nodes),
            node.module and node.module.title,
            tuple([(edge.operand, self._results(edge.source, edge.part)) for edge in node.inputs]),
            tuple(
                [
                    (
                        _name(r.weight),
                        self._shared(r.weight.tensor, _shown_properties),
                        r.quantized,
                        r.part,
                    )
                    for r in node.weights
                ]
            ),
            self._shared(node.results, _shown_results),
            (node.title, node.quantized, node.mark, *node.sizes.values(), *node.notes),
        )

    def _fx_signature(self, node: Node) -> Hashable:
        target: Hashable = _name(node.holds) if node.holds else node.target
        if node.layer:
            target = self._shared(node.layer, _settings)
        arguments = *map(unwired, node.args), *[(key, unwired(value)) for key, value in node.kwargs]
        return node.op, target, arguments, node.effects, self._shared(node.results, _shown_results)

    def _shared(self, value: Any, properties: Callable[[Any], Hashable]) -> int:
        """Number the properties of a value that many nodes have, and work them out only once."""
        key = id(value), properties
        if key not in self._of_shared:
            self._of_shared[key] = value, self._number(properties(value))
        return self._of_shared[key][1]

    def _results(self, node: ViewNode, part: str) -> int:
        """Number the sizes of a node's results, since one with many may have as many users."""
        if not part:
            return self._shared(node.results, _sizes)
        if node not in self._of_parts:
            self._of_parts[node] = {r.path: self._number(_sizes((r,))) for r in node.results}
        return self._of_parts[node].get(part, self._shared(node.results, _sizes))


def _without_index(node: ViewNode) -> Node | None:
    """Return the node's op with its index blanked, or None if it takes no index."""
    if len(node.fx_nodes) != 1 or node.module or not node.fx_nodes[0].source:
        return None
    op = node.fx_nodes[0]
    if node.has(Trait.INDEX):
        positions = [1]
    elif node.has(Trait.PICKS):
        positions = [at for at, name in enumerate(op_of(op).arguments) if name in _INDICES]
    else:
        return None
    args = (_blanked(value) if at in positions else value for at, value in enumerate(op.args))
    return replace(op, args=tuple(args))


def _blanked(index: Value) -> Value:
    if isinstance(index, Group) and index.kind == "slice":
        return replace(index, items=(*map(_blanked, index.items[:2]), *index.items[2:]))
    if isinstance(index, Group) and index.kind == "tuple":
        return replace(index, items=tuple(map(_blanked, index.items)))
    return "" if isinstance(index, str) and index.removeprefix("-").isdecimal() else index


def _own_name(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.path.rpartition(".")[2] if enclosure and enclosure.kind == "module" else ""


def _settings(module: Module) -> Hashable:
    if module.settings and not module.class_name.startswith("torch."):
        return replace(module, settings=())  # one such as its index would set each apart
    return module


def _sizes(results: tuple[Result, ...]) -> Hashable:
    values = (result.value for result in results)
    return tuple((v.dtype, v.shape) if isinstance(v, Tensor) else v for v in values)


def _shown_results(results: tuple[Result, ...]) -> Hashable:
    return tuple(
        _shown_properties(r.value) if isinstance(r.value, Tensor) else r.value for r in results
    )


def _shown_properties(tensor: Tensor) -> Hashable:
    subclass = tensor.subclass, tensor.stored_dtype, tensor.subclass_properties
    return tensor.dtype, tensor.shape, tensor.device, tensor.layout, tensor.quantization, subclass


def _name(weight: Weight) -> Hashable:
    """Identify a weight. Constants go by value alone, since tracers number their names."""
    identity = weight.checksum if weight.kind == "constant" else weight.name
    return identity, str(weight.number), is_frozen(weight)
