"""All the data that the page needs for one drawing. model.js has its types."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from fxdraw.analysis.metrics import metric_of
from fxdraw.export.viewer.entries import Entries
from fxdraw.export.viewer.facts import node_facts
from fxdraw.graph.model import Program
from fxdraw.style.palette import Palette
from fxdraw.style.themes import THEMES
from fxdraw.views.annotations import value_of
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.hidden import hidden_sentence
from fxdraw.views.options import COLORINGS
from fxdraw.views.picture import Box

#: Blocks of JSON, by name.
Document = dict[str, Any]


class _Numbering:
    """Gives equal values one number."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


def to_document(tree: BoxTree, only: str | None) -> Document:
    program, view = tree.program, tree.view
    strings, paints = _Numbering(), _Numbering()
    keys = [program.key(graph.name, node.name) for graph in program.graphs for node in graph.nodes]
    numbers = {key: index for index, key in enumerate(keys)}
    nodes = _fx_nodes(program, numbers, strings)

    trees = [tree, *_tree_of_all_nodes(tree, only)]
    scenes = [
        Entries(each, numbers, strings, as_records=each is tree and not view.compact)
        for each in trees
    ]
    names = [*COLORINGS, *(annotation.name for annotation in program.annotations)]
    colorings = [_add_coloring(program, name, scenes, paints) for name in names]

    marks = program.marks or {}
    data = {
        "name": tree.name,
        "notes": [f"{tree.summary}.", *program.notes] if tree.summary else program.notes,
        "captions": [hidden_sentence(reason for _, reason in each.hidden) for each in trees],
        "sideways": view.direction == "LR",
        "theme": view.theme,
        "coloring": view.color,
        "themes": {name: dataclasses.asdict(theme) for name, theme in THEMES.items()},
        "colorings": colorings,
        "paints": [dict(zip(THEMES, map(dataclasses.asdict, pair))) for pair in paints.numbers],
        "strings": list(strings.numbers),
        "nodes": nodes,
        "changes": [numbers[k] for k in keys if k in marks and marks[k].kind not in ("", "fault")],
    }
    return {"data": data} | {f"scene-{at}": scene.entries for at, scene in enumerate(scenes)}


def _tree_of_all_nodes(tree: BoxTree, only: str | None) -> list[BoxTree]:
    """A second tree, if the first tucks some FX nodes away or leaves them out."""
    if not tree.hidden and all(len(node.fx_nodes) <= 1 for node in tree.nodes):
        return []
    unselected: dict[str, Any] = {"focus": (), "around": None, "expand": (), "collapse": ()}
    view = dataclasses.replace(tree.view, detail="full", weights="inline", **unselected)
    return [BoxTree(tree.program, view, only)]


def _fx_nodes(
    program: Program, numbers: Mapping[str, int], intern: Callable[[str], int]
) -> list[dict[str, Any]]:
    """What the panel and the search know of each."""
    nodes = []
    kernels = defaultdict(list)
    for kernel in program.kernels:
        for key in kernel.nodes:
            kernels[key].append(kernel)
    for graph in program.graphs:
        held = {node.name: node.holds for node in graph.nodes if node.holds}
        outputs = [pair for node in graph.nodes for pair in zip(node.operands, node.labels)]
        gradients = {operand: label for operand, label in outputs if label.endswith(".grad")}
        for node in graph.nodes:
            key, operands = program.key(graph.name, node.name), dict.fromkeys(node.operands)
            weights = [*node.weights, *(held[n] for n in (node.name, *operands) if n in held)]
            mark = (program.marks or {}).get(key)
            facts = [("found", "", line) for line in mark.changes] if mark else []
            facts += node_facts(key, node, weights, program)
            if node.name in gradients:
                facts.append(("node", "gradient", gradients[node.name]))
            facts += [("kernel", each.name, each.code) for each in kernels[key]]
            inputs = [numbers[program.key(graph.name, operand)] for operand in operands]
            texts = [intern("\t".join(fact)) for fact in facts]
            nodes.append({"key": key, "facts": texts, "inputs": inputs})
    return nodes


def _add_coloring(
    program: Program, name: str, scenes: Sequence[Entries], number: _Numbering
) -> dict[str, Any]:
    """Give each entry its paints, one for each theme, under a colouring. Returns its legend."""

    def annotated(box: Box) -> float | str | None:
        return value_of(program, name, box.counted)

    boxes = [box for scene in scenes for box in scene.boxes]
    options: dict[str, Any] = {"explain_families": True, "metric": metric_of(program, name)}
    palettes = [Palette(theme, name, boxes, annotated, **options) for theme in THEMES.values()]
    for scene in scenes:
        for entry, box in zip(scene.entries, scene.boxes):
            entry.setdefault("paints", []).append(number(tuple(p.paint(box) for p in palettes)))
    legend = [
        (text, number(tuple(p.legend[text] for p in palettes))) for text in palettes[0].legend
    ]
    return {"name": name, "legend": legend}
