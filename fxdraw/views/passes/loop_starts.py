"""What only a loop's first iteration does to begin its state goes before the loop.

That iteration then folds with the others. It makes the state from nothing, as with `zeros`, or
hands a layer None in its place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from fxdraw.analysis.nesting import Place
from fxdraw.graph.model import Node, Result
from fxdraw.graph.values import Value, refs, unwired
from fxdraw.views.options import View
from fxdraw.views.view_graph import Edge, ViewGraph, ViewNode, shared_place

_MIN_ITERATIONS = 3


def hoist_loop_starts(graph: ViewGraph, view: View) -> None:
    by_site: dict[Hashable, list[ViewNode]] = defaultdict(list)
    for node in graph.nodes:
        if node.kind == "op" and node.fx_nodes[0].stack and not node.is_marked:
            by_site[_site(node)].append(node)
    starts: dict[ViewNode, Place] = {}
    for calls in by_site.values():
        if len(calls) < _MIN_ITERATIONS:
            continue
        first, second = calls[:2]
        made = [s for s in first.sources if _is_made_once(s, by_site) and s not in second.sources]
        place = shared_place([call.place for call in calls])
        starts |= {node: place for node in made + _nones(first, second) if node not in starts}
    graph.move_to_front({n: place for n, place in starts.items() if n.place[: len(place)] == place})


def _site(node: ViewNode) -> Hashable:
    """Return a key that is equal for all iterations of one op in a loop's body."""
    op = node.fx_nodes[0]
    return (
        op.target,
        *[(site.source.file, site.source.line) for site in op.stack],
        op.scopes[-1].path if op.scopes else "",
    )


def _is_made_once(node: ViewNode, by_site: dict[Hashable, list[ViewNode]]) -> bool:
    is_from_nothing = node.kind == "op" and not node.inputs and not node.module
    return is_from_nothing and 0 < len(by_site.get(_site(node), ())) < _MIN_ITERATIONS


def _nones(first: ViewNode, second: ViewNode) -> list[ViewNode]:
    """Return a node for the None that a layer's first call gets in place of tensors, if any."""
    early, late = first.fx_nodes[0], second.fx_nodes[0]
    missing = _missing_operands(early, late) if early.layer and first.step else []
    if not missing or second.step is None:
        return []
    later = [edge for edge in second.inputs if edge.operand in missing]
    if len(later) != len(missing):
        return []
    given = [at for at in range(len(second.step.operands)) if at not in missing]
    edges = [
        e._replace(operand=None if e.operand is None else given[e.operand]) for e in first.inputs
    ]
    none = ViewNode("start", f"{first.name}.None", first.place, title="None")
    # It stands for what later iterations get, so that the first is like them.
    for edge in later:
        taken = [result for result in edge.source.results if result.path == edge.part]
        none.results += tuple(Result(f"[{edge.operand}]", result.value) for result in taken)
        edges.append(Edge(none, edge.operand, part=f"[{edge.operand}]"))
    first.inputs = tuple(sorted(edges, key=lambda edge: edge.operand or 0))
    first.later_call = late
    return [none]


def _missing_operands(early: Node, late: Node) -> list[int]:
    """Return the positions of the later call's operands for which the earlier has None."""
    before: dict[int | str, Value] = {**dict(enumerate(early.args)), **dict(early.kwargs)}
    after: list[tuple[int | str, Value]] = [*enumerate(late.args), *late.kwargs]
    missing: list[int] = []
    position = 0
    for key, value in after:
        count, old = len(list(refs(value))), before.pop(key, "None")
        if count and old == "None":
            missing += range(position, position + count)
        elif unwired(old) != unwired(value):
            return []
        position += count
    return [] if before else missing
