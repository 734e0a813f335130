"""An operand that also arrives through a write or a nested graph needs no edge of its own."""

from __future__ import annotations

from fxdraw.views.options import View
from fxdraw.views.view_graph import ViewGraph


def drop_implied_edges(graph: ViewGraph, view: View) -> None:
    graph.drop_edges("implied")
