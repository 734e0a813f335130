"""The ops beside a module's layers that depend on no weight and no float input share a box."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.graph.model import Tensor
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode

_MIN_PRELUDE = 6
_PRELUDE = Enclosure("prelude", title="masks and indices")


def group_preludes(graph: ViewGraph, view: View) -> None:
    depths = {node: _depth_without_utilities(node.place) for node in graph.nodes}
    places = {node: node.place[:depth] for node, depth in depths.items()}
    with_layers = {place[:end] for place in set(places.values()) for end in range(len(place))}
    with_layers |= {places[node] for node in graph.nodes if node.module}

    def unit(node: ViewNode) -> ViewNode | Place:
        """Return what joins as a whole or not at all: the node, or the helper around it."""
        return node if places[node] == node.place else node.place[: depths[node] + 1]

    preludes: dict[Place, list[list[ViewNode]]] = defaultdict(list)
    members: set[ViewNode] = set()
    in_loops = _repeated_between_layers(graph.nodes)
    for _, group in itertools.groupby(graph.nodes, unit):
        nodes = list(group)
        is_free = places[nodes[0]] in with_layers and in_loops.isdisjoint(nodes)
        if is_free and _all_may_join(nodes, members):
            preludes[places[nodes[0]]].append(nodes)
    for place, units in preludes.items():
        prelude = [node for nodes in units for node in nodes]
        is_mostly_integers = sum(map(_holds_integers, prelude)) * 2 > len(prelude)
        if len(units) > 1 and len(prelude) >= _MIN_PRELUDE and is_mostly_integers:
            for node in prelude:
                node.place = (*place, _PRELUDE, *node.place[len(place) :])


def _repeated_between_layers(nodes: Iterable[ViewNode]) -> set[ViewNode]:
    """Return the ops of loops over layers. They stay there, or the turns would not be alike."""
    runs: dict[Hashable, dict[ViewNode, int]] = defaultdict(dict)
    layers = 0
    for node in nodes:
        if node.has_learned_weights:
            layers += 1
        elif node.kind == "op" and (op := node.fx_nodes[0]).stack:
            runs[node.place, op.stack, op.target][node] = layers
    return {node for run in runs.values() if len(set(run.values())) > 1 for node in run}


def _depth_without_utilities(place: Place) -> int:
    return next((at for at, each in enumerate(place) if each.kind == "utility"), len(place))


def _all_may_join(nodes: list[ViewNode], members: set[ViewNode]) -> bool:
    """Say whether all the nodes may join a prelude, and if so add them to `members`."""
    for node in nodes:
        if not _may_join(node, members):
            members.difference_update(nodes)
            return False
        members.add(node)
    return True


def _may_join(node: ViewNode, members: set[ViewNode]) -> bool:
    if node.kind != "op" or node.module or node.weights or not node.results:
        return False
    if not node.inputs:
        return _holds_integers(node)
    return all(s in members or (s.kind == "input" and _holds_integers(s)) for s in node.sources)


def _holds_integers(node: ViewNode) -> bool:
    """Say whether all of the node's tensors are integers or booleans."""
    dtypes = [r.value.dtype or "" for r in node.results if isinstance(r.value, Tensor)]
    return bool(dtypes) and all(dtype.startswith(("int", "uint", "bool")) for dtype in dtypes)
