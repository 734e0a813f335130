"""Joins equal layers that stand side by side, such as a head on each block of a stack."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace

from fxdraw.figures.layers import Layer
from fxdraw.figures.merging import family_name, label_of, shapes_of
from fxdraw.figures.sketches import Part, Sketch
from fxdraw.views.blocks import Child, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.view_graph import ViewNode

#: Fewer are clearer as boxes of their own, as the levels of a feature pyramid are.
_MIN_FAN = 6


def join_fans(sketch: Sketch, describe: Callable[[Child], Layer], tree: BoxTree) -> list[Part]:
    """Join equal layers that have the same neighbours, if those are joined likewise."""
    runs = itertools.groupby(sketch.inner_parts, lambda part: _likeness(part, describe))
    fans = [run for _, group in runs if len(run := list(group)) >= _MIN_FAN]
    # Where one fan stays apart, its neighbours no longer have the same wires.
    while fans and len(alike := _wired_alike(fans, sketch, tree)) < len(fans):
        fans = alike
    joined = {
        fan[0]: replace(fan[0], children=[c for p in fan for c in p.children], is_parallel=True)
        for fan in fans
    }
    others = {part for fan in fans for part in fan[1:]}
    return [joined.get(part, part) for part in sketch.inner_parts if part not in others]


def _likeness(part: Part, describe: Callable[[Child], Layer]) -> Hashable:
    """Return what is equal for the layers of one list, and for equal ops of one line."""
    if part.kind != "layers" or part.count > 1:
        return part  # which equals no other
    origin = family_name(part) or next(nodes_in(part.children)).fx_nodes[0].source
    layers = [describe(child) for child in part.children]
    words = [(label_of(layer), layer.features, layer.facts) for layer in layers]
    sizes = shapes_of(part)
    return origin or part, part.token, part.frames, part.edits, part.training, *words, *sizes


def _wired_alike(fans: list[list[Part]], sketch: Sketch, tree: BoxTree) -> list[list[Part]]:
    """Keep the fans whose parts have equal wires, and read one value or one each, in order."""
    first_of = {part: fan[0] for fan in fans for part in fan}
    heads: dict[Part, list[Part]] = defaultdict(list)
    tails: dict[Part, list[tuple[Part, str]]] = defaultdict(list)
    sources: dict[Part, list[ViewNode]] = defaultdict(list)
    for (tail, head), wire in sketch.wires.items():
        heads[tail].append(first_of.get(head, head))
        tails[head] += ((first_of.get(tail, tail), read.role) for read in wire.reads)
        sources[head] += (read.flow.source for read in wire.reads)

    def is_alike(fan: list[Part]) -> bool:
        first = fan[0]
        if any((heads[part], tails[part]) != (heads[first], tails[first]) for part in fan):
            return False
        operands = map(list, zip(*(sources[part] for part in fan)))
        return all(len(set(each)) == 1 or each == tree.in_order(set(each)) for each in operands)

    return list(filter(is_alike, fans))
