"""All the data that the page needs for one drawing. data.js has its types."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fxdraw.graph.model import CallSite, Program
from fxdraw.render.request import Settings
from fxdraw.style.themes import SCREEN_THEMES
from fxdraw.viewer.colorings import add_colorings
from fxdraw.viewer.entries import Entries
from fxdraw.viewer.figure import figure_block
from fxdraw.viewer.listings import Listings
from fxdraw.viewer.modules import Modules
from fxdraw.viewer.nodes import fx_nodes
from fxdraw.viewer.numbering import Numbering
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.hidden import hidden_sentence
from fxdraw.views.options import NAMING_MODULES
from fxdraw.views.passes.single_op_modules import name_after_modules


@dataclass(frozen=True)
class Page:
    """One of the drawings in a file."""

    tree: BoxTree
    #: The name of the one graph that it shows, if it does not show all.
    only: str | None = None
    #: In a recording: for each graph, the name of the one of Dynamo's that it is a stage of.
    compilations: Mapping[str, str] = field(default_factory=dict)


def to_document(page: Page, listings: Listings, settings: Settings | None) -> dict[str, Any]:
    """Return blocks of JSON by name, and add the code to `listings`. `settings` adds a figure."""
    tree, program = page.tree, page.tree.program
    graphs = [graph for graph in program.graphs if page.only in (None, graph.name)]
    keys = [program.key(graph.name, node.name) for graph in graphs for node in graph.nodes]
    numbers = {key: index for index, key in enumerate(keys)}
    strings, paints, stacks = Numbering(), Numbering(), Numbering()
    modules = Modules(program, page.only, numbers)
    nodes = fx_nodes(program, graphs, numbers, strings, stacks)
    for key, module in modules.homes.items():
        nodes[numbers[key]]["module"] = module

    trees = [tree, *_tree_of_all_nodes(page)]
    scenes = []
    for each in trees:
        as_records = each is tree and not tree.view.compact
        scenes.append(Entries(each, numbers, modules.numbers, strings, as_records=as_records))
        _add_stacks_of_breaks(scenes[-1], stacks)
    colorings = add_colorings(program, scenes, strings, paints)
    figure = settings and figure_block(tree, scenes[0], numbers, settings)
    line_of = functools.cache(functools.partial(listings.line_of, functions=program.functions))
    data = {
        **_opening_state(tree),
        "captions": [
            hidden_sentence((why for _, why in each.hidden), each.hidden_edges) for each in trees
        ],
        "hasFigure": bool(figure),
        "themes": {name: dataclasses.asdict(theme) for name, theme in SCREEN_THEMES.items()},
        "colorings": colorings,
        "paints": [
            dict(zip(SCREEN_THEMES, map(dataclasses.asdict, pair))) for pair in paints.values()
        ],
        "strings": strings.values(),
        "nodes": nodes,
        "graphs": [[len(graph.nodes), page.compilations.get(graph.name, "")] for graph in graphs],
        "modules": modules.rows(),
        "stacks": [list(map(line_of, stack)) for stack in stacks.values()],
        "findings": _marked_nodes(program, numbers) + _cards(scenes[0]),
    }
    blocks = {f"scene-{at}": scene.entries for at, scene in enumerate(scenes)}
    return {"data": data, **blocks, "figure": figure}


def _opening_state(tree: BoxTree) -> dict[str, Any]:
    view, notes = tree.view, tree.program.notes
    return {
        "name": tree.name,
        "notes": [f"{tree.summary}.", *notes] if tree.summary else notes,
        "sideways": view.direction == "LR",
        "theme": view.theme if view.theme in SCREEN_THEMES else "light",
        "coloring": view.color,
        "isPartial": bool(view.focus or view.around),
        "isFigure": view.detail == "figure",
    }


def _add_stacks_of_breaks(scene: Entries, stacks: Numbering) -> None:
    for index, source in scene.break_sources.items():
        scene.entries[index]["stack"] = stacks((CallSite(source, ""),))


def _tree_of_all_nodes(page: Page) -> list[BoxTree]:
    """Return a second tree, if the first hides or merges some FX nodes."""
    tree = page.tree
    if not tree.hidden and all(len(node.fx_nodes) <= 1 for node in tree.nodes):
        return []
    unselected: dict[str, Any] = {**dict.fromkeys(NAMING_MODULES, ()), "around": None}
    view = dataclasses.replace(tree.view, detail="full", weights="inline", **unselected)
    return [BoxTree(tree.program, view, page.only, [name_after_modules])]


def _marked_nodes(program: Program, numbers: Mapping[str, int]) -> list[dict[str, Any]]:
    marks = program.marks or {}
    keys = [key for key in numbers if key in marks and marks[key].kind]
    keys.sort(key=lambda key: marks[key].kind != "fault")
    return [
        {"kind": marks[key].kind, "node": numbers[key], "text": "".join(marks[key].changes[:1])}
        for key in keys
    ]


def _cards(scene: Entries) -> list[dict[str, Any]]:
    """List the cards, less those that only say that Python goes on, and each break once."""
    cards: dict[object, dict[str, Any]] = {}
    for index, entry in enumerate(scene.entries):
        if entry.get("notes"):
            source = scene.break_sources.get(index) if "break" in entry["title"] else None
            text = " ".join(entry["notes"][: 1 + (entry["title"] == "recompiled")])
            card = {"kind": entry["title"], "box": entry["id"], "text": text}
            cards.setdefault(source or index, card)
    return list(cards.values())
