"""A figure or a large picture shows only the flow of gradients through a backward pass.

Each backward op also reads what its forward op saved. Those edges would bury the picture, and keep
equal layers from folding.
"""

from __future__ import annotations

import itertools

from fxdraw.graph.model import BACKWARD
from fxdraw.graph.ops import Trait
from fxdraw.views.hidden import Hidden
from fxdraw.views.options import View
from fxdraw.views.training import SEED, pass_of
from fxdraw.views.view_graph import ViewGraph, ViewNode

_MAX_SAVED_EDGES = 64


def hide_saved_values(graph: ViewGraph, view: View) -> None:
    passes = {node: name for node in graph.nodes if (name := pass_of(node.place))}
    saved = sum(passes.get(s) != name for node, name in passes.items() for s in node.sources)
    is_large = view.detail == "figure" or saved > _MAX_SAVED_EDGES
    if not passes or not is_large or view.around is not None:
        return
    starts = set(_starts(graph.nodes, passes))
    flow: set[ViewNode] = set()
    for node, name in passes.items():
        is_reached = node in starts or not flow.isdisjoint(node.sources)
        if node.is_marked or (is_reached and name == BACKWARD.class_name):
            flow.add(node)
    recomputed = {node: None for node, name in passes.items() if name != BACKWARD.class_name}
    if view.detail == "figure":
        graph.hide([node for node in recomputed if node not in flow], Hidden.RECOMPUTED)
    graph.hide([n for n in passes if n not in flow and n not in recomputed], Hidden.SAVED_VALUE)
    graph.cut_edges(
        lambda user, s: user in passes and user not in starts and passes.get(s) != passes[user],
        "edges from the forward pass into the backward pass",
    )
    for node in starts:
        node.title = SEED if node.has(Trait.SHAPE_OF_FIRST) else node.title
    for node in flow:
        node.weights = []
        node.notes = [_without_module(note) for note in node.notes]


def _starts(nodes: list[ViewNode], passes: dict[ViewNode, str]) -> list[ViewNode]:
    """List the ops that begin a pass: its first, and each that makes the ones at a loss."""
    starts: list[ViewNode] = []
    for before, node in itertools.pairwise(node for node in nodes if node.kind != "weight"):
        is_seed = node.has(Trait.SHAPE_OF_FIRST) and before in starts[-1:]
        if node in passes and (is_seed or before not in passes):
            starts.append(node)
    return starts


def _without_module(note: str) -> str:
    return ".".join(note.split(".")[-2:]) if note.endswith(".grad") else note
