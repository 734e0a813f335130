"""The calls with which torch.vmap enters and leaves its mode are hidden."""

from __future__ import annotations

from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph


def hide_bookkeeping(graph: ViewGraph, view: View) -> None:
    calls = [node for node in graph.nodes if node.has(Trait.BOOKKEEPING) and not node.is_marked]
    graph.hide(calls, Hidden.BOOKKEEPING)
