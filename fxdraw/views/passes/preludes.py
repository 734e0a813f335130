"""The ops beside a module's layers that depend on no weight and no float input share a box."""

from __future__ import annotations

from collections import defaultdict

from fxdraw.graph.model import Tensor
from fxdraw.views.options import View
from fxdraw.views.view_graph import (
    Enclosure,
    Place,
    ViewGraph,
    ViewNode,
)

_MIN_PRELUDE = 6
_PRELUDE = Enclosure("prelude", title="masks and indices")


def group_preludes(graph: ViewGraph, view: View) -> None:
    places = {node.place for node in graph.nodes}
    with_layers = {place[:end] for place in places for end in range(len(place))}
    with_layers |= {node.place for node in graph.nodes if node.module}
    preludes: dict[Place, list[ViewNode]] = defaultdict(list)
    members: set[ViewNode] = set()
    for node in graph.nodes:
        if node.place in with_layers and _may_join(node, members):
            members.add(node)
            preludes[node.place].append(node)
    for prelude in preludes.values():
        if len(prelude) >= _MIN_PRELUDE and sum(map(_holds_integers, prelude)) * 2 > len(prelude):
            for node in prelude:
                node.place += (_PRELUDE,)


def _may_join(node: ViewNode, members: set[ViewNode]) -> bool:
    if node.kind != "op" or node.module or node.weights or not node.results:
        return False
    if not node.inputs:
        return _holds_integers(node)
    return all(s in members or (s.kind == "input" and _holds_integers(s)) for s in node.sources)


def _holds_integers(node: ViewNode) -> bool:
    """Booleans count too."""
    dtypes = [r.value.dtype or "float" for r in node.results if isinstance(r.value, Tensor)]
    return bool(dtypes) and not any("float" in dtype for dtype in dtypes)
