"""`focus` keeps what lies in some modules and, as outlines, the nodes that touch it."""

from __future__ import annotations

from fxdraw.errors import UnknownNameError
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.selectors import matching_paths, modules_of
from fxdraw.views.view_graph import ViewGraph


def keep_focus(graph: ViewGraph, view: View) -> None:
    if not view.focus:
        return
    try:
        paths = matching_paths("focus", view.focus, graph.nodes)
    except UnknownNameError:  # it did match before the other passes
        raise UnknownNameError(
            f'This view hides all of focus={", ".join(view.focus)}. Add detail="full" to see it.'
        ) from None
    inside = set()
    for node in graph.nodes:
        starts = [at for at, enclosure in enumerate(node.place) if enclosure.path in paths]
        if starts or (node.module and node.module.path in paths):
            inside.add(node)
            node.place = node.place[starts[0] :] if starts else ()

    border = {source for node in inside for source in node.sources}
    border |= {node for node in graph.nodes if not inside.isdisjoint(node.sources)}
    for node in border - inside:
        if node.kind == "op":
            node.kind = "outside"
            node.notes = [f"in {module.path}" for module in modules_of(node)[-1:]]
        node.place = ()
    kept = inside | border
    graph.hide([node for node in graph.nodes if node not in kept], Hidden.OUTSIDE_FOCUS)
