"""What the page lists as findings, the gravest first, and what it shows as the report."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fxdraw.analysis.diff.merge import COLORING, ODD
from fxdraw.analysis.profile.budget import PARTS
from fxdraw.graph.findings import Findings, ProfileFindings
from fxdraw.graph.formatting import bytes_text
from fxdraw.graph.model import FAILED, REFUSED, Program
from fxdraw.graph.training import NO_GRADIENT
from fxdraw.viewer.entries import Entries

#: data.js has its type.
Finding = dict[str, Any]
_UNREAD = "No op reads "
_FAULTS = ("fault", FAILED, REFUSED)


def findings_of(
    program: Program, scene: Entries, numbers: Mapping[str, int], stated: Findings | None
) -> list[Finding]:
    by_node: dict[str, Finding] = {}
    for kind, key, text in (*_marks(program), *_dead_ends(program, stated), *_peak(stated)):
        if key in by_node:  # the page knows a finding by its node
            by_node[key]["text"] += f". {kind}: {text}"
        elif key in numbers:
            by_node[key] = {"kind": kind, "node": numbers[key], "text": text}
            if text.startswith(_UNREAD):  # it is shown at the output, for want of a node
                by_node[key]["name"] = text.removeprefix(_UNREAD).partition(",")[0]
    found = [*by_node.values(), *_cards(scene)]
    for finding in found:
        finding["isFault"] = finding["kind"] in _FAULTS
    return sorted(found, key=lambda finding: finding["kind"] not in (*_FAULTS, ODD))


def budget_of(stated: Findings | None) -> list[tuple[str, int, str]]:
    """List each part of the memory at its peak: its name, its bytes, and those as text."""
    sizes = stated.memory if isinstance(stated, ProfileFindings) else {}
    return [(name, size, bytes_text(size)) for k, name in PARTS.items() if (size := sizes.get(k))]


def _values(program: Program, name: str) -> Mapping[str, float | str]:
    return next((each.values for each in program.annotations if each.name == name), {})


def _marks(program: Program) -> Iterator[tuple[str, str, str]]:
    if program.marks is None:
        return
    colors = _values(program, COLORING)
    for key in (program.key(g.name, node.name) for g in program.graphs for node in g.nodes):
        mark = program.marks.get(key)
        if mark and mark.kind == "noted":
            yield mark.changes[0], key, "; ".join(mark.changes[1:])
        elif mark and mark.kind:
            yield ODD if colors.get(key) == ODD else mark.kind, key, "; ".join(mark.changes[:3])
        elif colors.get(key) == "moved":
            yield "moved", key, ""


def _dead_ends(program: Program, stated: Findings | None) -> Iterator[tuple[str, str, str]]:
    labels = _values(program, NO_GRADIENT)
    unplaced = dict.fromkeys(stated.no_gradient if isinstance(stated, ProfileFindings) else ())
    for graph in program.graphs if labels else ():
        for node in graph.nodes:
            if label := labels.get(key := program.key(graph.name, node.name)):
                paths = [each.path for each in node.all_weights]
                yield str(label), key, _said_of(paths, stated) or ", ".join(paths)
                for weight in node.all_weights:
                    unplaced.pop(weight.key, None)
    if unplaced:
        root = program.graphs[0]
        output = program.key(root.name, root.nodes[-1].name)
        yield "no gradient", output, _UNREAD + ", ".join(unplaced)


def _said_of(paths: list[str], stated: Findings | None) -> str:
    """Return the report's sentence on the gradient of one of these weights, which has the cause."""
    for line in stated.lines if stated else ():
        patterns = re.findall(r"[\w.*]*[\w*]", line.partition(": ")[0])
        if line.startswith("No gradient") and any(fnmatch.filter(paths, p) for p in patterns):
            return line
    return ""


def _peak(stated: Findings | None) -> Iterator[tuple[str, str, str]]:
    """Yield where a training step needs most memory."""
    if isinstance(stated, ProfileFindings) and "grad" in stated.values:
        alive = stated.values.get("memory", {})
        parts = ", ".join(f"{name} {text}" for name, _, text in budget_of(stated))
        if alive:
            yield "memory peak", max(alive, key=alive.__getitem__), parts


def _cards(scene: Entries) -> list[Finding]:
    """List the cards, less those that only say that Python goes on, and each break once."""
    cards: dict[object, Finding] = {}
    for index, entry in enumerate(scene.entries):
        if entry.get("notes"):
            source = scene.break_sources.get(index) if "break" in entry["title"] else None
            text = " ".join(entry["notes"][: 1 + (entry["title"] == "recompiled")])
            card = {"kind": entry["title"].removeprefix("! "), "box": entry["id"], "text": text}
            cards.setdefault(source or index, card)
    return list(cards.values())
