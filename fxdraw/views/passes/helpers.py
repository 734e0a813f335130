"""Each call of a user's helper function becomes an enclosure, as a module's call is.

A helper without layers, weights or matrix products is a "utility", and opens only on request.
"""

from __future__ import annotations

import itertools
from collections import defaultdict

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.graph.formatting import clipped
from fxdraw.graph.model import Node, Source
from fxdraw.graph.ops import Trait
from fxdraw.graph.parameters import is_learned
from fxdraw.views.helper_calls import HelperCall, helper_calls
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph, ViewNode, count_by_place

#: So many ops from one line are taken for a helper that the stack does not show.
_LONG_LINE = 8
_MAX_CODE = 48
_NEARLY_ALL = 0.75


def enclose_helpers(graph: ViewGraph, view: View) -> None:
    ops = [node for node in graph.nodes if node.kind == "op"]
    calls = helper_calls(ops)
    if graph.is_given and not calls:
        calls = _long_lines(ops)
    sizes = count_by_place(ops) if calls else {}
    around: dict[ViewNode, list[tuple[int, Enclosure]]] = defaultdict(list)
    for number, (call, following) in enumerate(itertools.zip_longest(calls, calls[1:])):
        only_passes_on = following is not None and following.nodes == call.nodes
        scope = None if only_passes_on else _scope(call, number)
        if scope and not _is_the_body(call, scope, sizes[call.place]):
            for node in call.nodes:
                around[node].append((len(call.place), scope))
    for node, scopes in around.items():
        for depth, scope in reversed(scopes):
            node.place = (*node.place[:depth], scope, *node.place[depth:])
    if around and view.weights == "nodes":
        graph.move_weights_to_users()


def _scope(call: HelperCall, number: int) -> Enclosure | None:
    """Return the call's enclosure, or None if it would hold just one thing besides reshapes."""
    path = f"{_module_path(call.place)}.{call.function}".removeprefix(".")
    depth = len(call.place)
    if all(_is_utility_op(node, depth) for node in call.nodes):
        return Enclosure("utility", path, call.function, number) if len(call.nodes) > 1 else None
    things = {
        node.place[depth] if len(node.place) > depth else node
        for node in call.nodes
        if not node.has(Trait.LOSSLESS)
    }
    return Enclosure("function", path, call.function, number) if len(things) > 1 else None


def _is_the_body(call: HelperCall, scope: Enclosure, ops_in_its_place: int) -> bool:
    """Say whether the call is nearly all of its module, whose frame is then enough."""
    has_layers = scope.kind == "function" and bool(call.place)
    return len(call.nodes) >= ops_in_its_place * (_NEARLY_ALL if has_layers else 1)


def _module_path(place: Place) -> str:
    return next((each.path for each in reversed(place) if each.kind == "module"), "")


def _is_utility_op(node: ViewNode, depth: int) -> bool:
    rows = node.weights + [row for s in node.sources if s.kind == "weight" for row in s.weights]
    is_in_a_layer = node.module or any(each.kind == "module" for each in node.place[depth:])
    return not (is_in_a_layer or node.is_heavy or any(is_learned(row.weight) for row in rows))


def _long_lines(ops: list[ViewNode]) -> list[HelperCall]:
    """Guess calls from many ops on one line, since torch.export keeps only `forward` frames."""

    def line(node: ViewNode) -> tuple[Place, str]:
        source = _line_of(node.fx_nodes[0])
        is_wanted = source is not None and _is_utility_op(node, len(node.place))
        return node.place, (source.code or source.position) if source and is_wanted else ""

    runs = ((key, list(run)) for key, run in itertools.groupby(ops, line))
    return [
        HelperCall(
            clipped(code.rpartition(" = ")[2].removeprefix("return "), _MAX_CODE), place, nodes
        )
        for (place, code), nodes in runs
        if code and len(nodes) >= _LONG_LINE
    ]


def _line_of(op: Node) -> Source | None:
    """Return the op's innermost line that does more than hand its arguments on."""
    lines = [site.source for site in op.stack if "*args" not in site.source.code]
    return lines[-1] if lines else op.source
