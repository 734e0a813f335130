"""All the data that the page needs for one drawing. data.js has its types."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fxdraw.graph.findings import Findings
from fxdraw.graph.model import CallSite, Program
from fxdraw.render.request import Settings
from fxdraw.style.themes import SCREEN_THEMES
from fxdraw.viewer.colorings import add_colorings
from fxdraw.viewer.entries import Entries
from fxdraw.viewer.figure import figure_block
from fxdraw.viewer.findings import budget_of, findings_of
from fxdraw.viewer.listings import Listings
from fxdraw.viewer.modules import Modules
from fxdraw.viewer.nodes import fx_nodes
from fxdraw.viewer.numbering import Numbering, packed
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
    #: What a diff or a profile says.
    findings: Findings | None = None
    #: What a recording says.
    report: Sequence[str] = ()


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
        _add_stacks_of_breaks(program, scenes[-1], stacks)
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
        "nodes": packed(nodes),
        "graphs": [[len(graph.nodes), page.compilations.get(graph.name, "")] for graph in graphs],
        "modules": packed(modules.rows()),
        "stacks": [list(map(line_of, stack)) for stack in stacks.values()],
        "findings": findings_of(program, scenes[0], numbers, page.findings),
        "report": list(page.report or (page.findings.lines if page.findings else ())),
        "budget": budget_of(page.findings),
    }
    blocks = {f"scene-{at}": packed(scene.entries) for at, scene in enumerate(scenes)}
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


def _add_stacks_of_breaks(program: Program, scene: Entries, stacks: Numbering) -> None:
    """Give each card the calls that lead to its line, without those within a library."""
    known = {each.source: each.stack for each in program.breaks}
    for index, source in scene.break_sources.items():
        stack = known.get(source, ())
        ends = [at + 1 for at, site in enumerate(stack) if site.source == source]
        scene.entries[index]["stack"] = stacks(
            stack[: ends[-1]] if ends else (CallSite(source, ""),)
        )


def _tree_of_all_nodes(page: Page) -> list[BoxTree]:
    """Return a second tree, if the first hides or merges some FX nodes."""
    tree = page.tree
    if not tree.hidden and all(len(node.fx_nodes) <= 1 for node in tree.nodes):
        return []
    unselected: dict[str, Any] = {**dict.fromkeys(NAMING_MODULES, ()), "around": None}
    view = dataclasses.replace(tree.view, detail="full", weights="inline", **unselected)
    return [BoxTree(tree.program, view, page.only, [name_after_modules])]
