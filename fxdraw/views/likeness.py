"""When two nodes or blocks are alike: equal in all but their wiring and their numbering."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable

from fxdraw.graph.model import Node, Result, Tensor, Weight
from fxdraw.graph.values import unwired
from fxdraw.views.blocks import Block, Child, enclosure_of
from fxdraw.views.view_graph import ViewNode


class Likeness:
    """Gives children that are alike the same number.

    Args:
        distinction: Tells apart the children that the view treats differently.
    """

    def __init__(self, distinction: Callable[[Child], Hashable]) -> None:
        self._distinction = distinction
        self._numbers: dict[Hashable, int] = {}
        self._of_children: dict[Child, int] = {}
        self._of_results: dict[ViewNode, int] = {}

    def __call__(self, child: Child) -> int:
        if child not in self._of_children:
            facts = self._block(child) if isinstance(child, Block) else self._node(child)
            name = re.sub(r"\d+", "", _own_name(child))
            self._of_children[child] = self._number((facts, name, self._distinction(child)))
        return self._of_children[child]

    def _number(self, facts: Hashable) -> int:
        return self._numbers.setdefault(facts, len(self._numbers))

    def _block(self, block: Block) -> Hashable:
        inner = tuple((self(child), _own_name(child)) for child in block.children)
        return block.enclosure.kind, block.enclosure.title, inner

    def _node(self, node: ViewNode) -> Hashable:
        if node.kind not in ("op", "weight") and not (node.step and node.step.label):
            return node  # an input, output or break equals only itself
        return (
            tuple(map(_fx_facts, node.fx_nodes)),
            node.module and node.module.title,
            tuple((edge.operand, self._results(edge.source)) for edge in node.inputs),
            tuple(
                (_name(r.weight), _shown(r.weight.tensor), r.quantized, r.part)
                for r in node.weights
            ),
            self._results(node),
            (node.title, node.quantized, node.mark, *node.sizes.values(), *node.notes),
        )

    def _results(self, node: ViewNode) -> int:
        """A number, since a node with many results may have as many users."""
        if node not in self._of_results:
            self._of_results[node] = self._number(_shown_results(node.results))
        return self._of_results[node]


def _own_name(child: Child) -> str:
    enclosure = enclosure_of(child)
    return enclosure.path.rpartition(".")[2] if enclosure and enclosure.kind == "module" else ""


def _fx_facts(node: Node) -> Hashable:
    target = _name(node.holds) if node.holds else node.module or node.target
    arguments = tuple(map(unwired, node.args)), tuple((k, unwired(v)) for k, v in node.kwargs)
    return node.op, target, arguments, node.effects, _shown_results(node.results)


def _shown_results(results: tuple[Result, ...]) -> Hashable:
    return tuple(_shown(r.value) if isinstance(r.value, Tensor) else r.value for r in results)


def _shown(tensor: Tensor) -> Hashable:
    """Without what no compact box shows, such as whether it needs a gradient."""
    subclass = tensor.subclass, tensor.stored_dtype, tensor.subclass_facts
    return tensor.dtype, tensor.shape, tensor.device, tensor.layout, tensor.quantization, subclass


def _name(weight: Weight) -> Hashable:
    """Tracers number the constants that they find, so those go by their values alone."""
    return weight.name if weight.kind != "constant" else "", str(weight.number), weight.checksum
