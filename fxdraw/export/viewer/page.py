"""Putting the data, the script and the style into one file."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import html
import json
import re
from collections.abc import Hashable, Mapping, Sequence
from importlib import resources
from typing import Any

from fxdraw.dot.escape import visible
from fxdraw.export.viewer.facts import node_facts
from fxdraw.export.viewer.tree import Tree
from fxdraw.graph.model import Mark, Program
from fxdraw.style.palette import Palette
from fxdraw.style.themes import THEMES
from fxdraw.views.compose import Scene, hidden_sentence
from fxdraw.views.options import COLORINGS, View

#: Each after those that it imports. They become one script, so top-level names must differ.
_SCRIPTS = (
    "model",
    "dom",
    "scene",
    "order",
    "skyline",
    "layout",
    "paint",
    "camera",
    "clip",
    "search",
    "panel",
    "main",
)


#: The blocks of JSON that the page needs for one drawing.
Document = dict[str, Any]


class _Table:
    """Gives equal values one number."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


def to_html(documents: Sequence[Document]) -> bytes:
    """With several, the page lists them and shows one at a time."""
    names = [document["data"]["name"] for document in documents]
    blocks = {
        f"{at}-{key}": block for at, each in enumerate(documents) for key, block in each.items()
    }
    return _page(names[0], {"pages": names, **blocks}).encode()


def to_document(
    program: Program, view: View, only: str | None, places: Mapping[str, float]
) -> Document:
    """`places` has the position across the static picture of each of its boxes, if known."""
    strings, paints = _Table(), _Table()
    keyed = [(program.key(g.name, n.name), g, n) for g in program.graphs for n in g.nodes]
    numbers = {key: index for index, (key, _, _) in enumerate(keyed)}
    held = {key: node.holds for key, _, node in keyed if node.holds}
    gradients = {
        program.key(graph.name, operand): [("node", "gradient", label)]
        for _, graph, node in keyed
        for operand, label in zip(node.operands, node.labels)
        if label.endswith(".grad")
    }
    marks, nodes = program.marks or {}, []
    for key, graph, node in keyed:
        inputs = [program.key(graph.name, operand) for operand in dict.fromkeys(node.operands)]
        weights = [*node.weights, *(held[each] for each in (key, *inputs) if each in held)]
        facts = list(node_facts(key, node, weights, program.annotations))
        facts = [*(("found", "", line) for line in marks.get(key, Mark("")).changes), *facts]
        facts += gradients.get(key, [])
        numbered = [strings("\t".join(fact)) for fact in facts]
        nodes.append({"key": key, "facts": numbered, "inputs": [numbers[k] for k in inputs]})
    # The second scene has every FX node, for those that the first tucks away or leaves out.
    unselected: dict[str, Any] = {"focus": (), "around": None, "expand": (), "collapse": ()}
    whole = dataclasses.replace(view, detail="full", weights="inline", **unselected)
    scenes = [Scene(program, view, only)]
    captions = [hidden_sentence(scenes[0].flow.hidden.values())]
    if scenes[0].flow.hidden or any(len(item.nodes) > 1 for item in scenes[0].flow.items):
        scenes.append(Scene(program, whole, only))
        captions.append(hidden_sentence(scenes[1].flow.hidden.values()))
    trees = [Tree(s, numbers, strings, records=s is scenes[0] and not view.compact) for s in scenes]

    colorings = []
    for name in (*COLORINGS, *(annotation.name for annotation in program.annotations)):
        every = [box for tree in trees for box in tree.boxes]
        for box in every:
            scenes[0].evaluate(box, name, say=False)
        palettes = [
            Palette(theme, name, every, explain_families=True, low_is_hot=program.takes_least(name))
            for theme in THEMES.values()
        ]
        for tree in trees:
            for entry, box in zip(tree.entries, tree.boxes):
                entry.setdefault("paints", []).append(paints(tuple(p.paint(box) for p in palettes)))
        legend = [
            (text, paints(tuple(p.legend[text] for p in palettes))) for text in palettes[0].legend
        ]
        colorings.append({"name": name, "legend": legend})
    for entry in trees[0].entries:
        entry |= {"place": places[entry["id"]]} if entry["id"] in places else {}

    shared = {
        "name": only or program.name,
        "notes": program.notes,
        "captions": captions,
        "sideways": view.direction == "LR",
        "theme": view.theme,
        "coloring": view.color,
        "themes": {name: dataclasses.asdict(theme) for name, theme in THEMES.items()},
        "colorings": colorings,
        "paints": [dict(zip(THEMES, map(dataclasses.asdict, pair))) for pair in paints.numbers],
        "strings": list(strings.numbers),
        "nodes": nodes,
        "changes": [
            numbers[key] for key in numbers if key in marks and marks[key].kind not in ("", "fault")
        ],
    }
    return {"data": shared} | {f"scene-{at}": tree.entries for at, tree in enumerate(trees)}


def _page(title: str, blocks: Mapping[str, Any]) -> str:
    def read(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text("utf-8")

    source = "".join(read(f"{name}.js") for name in _SCRIPTS)
    script = '"use strict";{' + re.sub(r"^(import [^;]*;|export )", "", source, flags=re.M) + "}"
    style = read("style.css")
    parts = {
        "title": html.escape(visible(title)),
        "policy": f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
        f"script-src {_digest(script)}; style-src {_digest(style)}",
        "style": style,
        "script": script,
        "data": "\n".join(
            f'<script type="application/json" id="{name}">{_inert(value)}</script>'
            for name, value in blocks.items()
        ),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], read("page.html"))


def _inert(value: Any) -> str:
    """JSON without a <, so that no text in it can end its element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
