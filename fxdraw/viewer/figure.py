"""The viewer's figure: Graphviz's picture of it, and where each of its boxes leads."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from fxdraw.dot.figure_graph import figure_to_dot
from fxdraw.errors import FxDrawError
from fxdraw.figures.compose import compose_figure
from fxdraw.graph.model import Program
from fxdraw.render.engines import render_text
from fxdraw.render.request import Settings
from fxdraw.viewer.entries import Entries
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.options import View

#: Past this many FX nodes, a figure that no one asked for would make saving slow.
_MAX_NODES = 20_000


def figure_block(
    tree: BoxTree, scene: Entries, node_numbers: Mapping[str, int], settings: Settings
) -> dict[str, Any] | None:
    """Return the `Figure` of data.js, or None if none was asked for and none can be made."""
    if tree.view.detail == "figure":
        return _block(tree, scene, node_numbers, settings)
    if not _suits_a_figure(tree.program):
        return None
    view = View(detail="figure", direction=tree.view.direction, color=tree.view.color)
    if view.color == "op":
        view = dataclasses.replace(view, color="family")
    try:
        return _block(BoxTree(tree.program, view), scene, node_numbers, settings)
    except FxDrawError:  # the rest of the page needs no Graphviz
        return None


def _suits_a_figure(program: Program) -> bool:
    nodes = [node for graph in program.graphs for node in graph.nodes]
    return len(nodes) <= _MAX_NODES and any(node.module for node in nodes)


def _block(
    tree: BoxTree, scene: Entries, node_numbers: Mapping[str, int], settings: Settings
) -> dict[str, Any]:
    picture = compose_figure(tree)
    pictures = {}
    for theme in ("light", "dark"):
        dot = figure_to_dot(
            picture, dataclasses.replace(tree.view, theme=theme, width=None, height=None)
        )
        svg = render_text(dot.to_string().encode(), "svg", settings).decode()
        pictures[theme] = svg[svg.index("<svg") :]
    targets = {}
    for box in picture.boxes:
        if members := [node_numbers[key] for key in box.members if key in node_numbers]:
            targets[box.id] = {"node": members[0], "group": scene.group_of(box.members)}
    return {"pictures": pictures, "targets": targets}
