"""A scene's whole tree, with what every box says when it is closed. model.js has the types."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from fxdraw.dot.picture_graph import record_fields
from fxdraw.views import box_text
from fxdraw.views.compose import Ids, Scene, is_dashed, needs_numbers
from fxdraw.views.items import Group, Item, items_in
from fxdraw.views.picture import Box

Entry = dict[str, Any]
Child = Item | Group


class Tree:
    """`entries[0]` is the root, and `boxes` runs beside `entries`. It uses up the scene."""

    def __init__(
        self, scene: Scene, numbers: Mapping[str, int], intern: Callable[[str], int], records: bool
    ) -> None:
        self._scene, self._numbers, self._intern, self._records = scene, numbers, intern, records
        self.entries: list[Entry] = [{"id": "", "kind": "root", "title": scene.name, "open": True}]
        self.boxes = [Box("root", "", "", [], "module")]
        self._index: dict[Child, int] = {}
        self._ids = Ids()
        #: For each item that the static picture draws, the members of all of its copies.
        self._in_all_copies: dict[Item, list[str]] = defaultdict(list)
        for item in scene.flow.items if scene.program.annotations else ():
            self._in_all_copies[scene.resolve(item)] += item.members
        self.entries[0]["children"] = self._children(scene.root.children, "")
        for child, index in self._index.items():
            if isinstance(child, Item) and child.sources:
                self.entries[index]["sources"] = self._sources(child)

    def _children(self, children: list[Child], within: str) -> list[int]:
        found = []
        for child in children:
            if (
                isinstance(child, Group)
                and child in self._scene.opened
                and not self._scene.framed(child)
            ):
                found += self._children(child.children, within)
            else:
                found.append(self._add(child, within))
        graphs = [c for c in children if isinstance(c, Group) and c.level.kind == "graph"]
        for caller in (c for c in children if graphs and isinstance(c, Item) and c.nodes):
            if opens := [self._index[g] for g in graphs if g.level.call == caller.nodes[0].name]:
                self.entries[self._index[caller]]["opens"] = opens
        return found

    def _add(self, child: Child, within: str) -> int:
        if child in self._index:
            return self._index[child]
        index = self._index[child] = len(self.entries)
        box = self._scene.box(child, within)
        box.id, box.members = self._ids.claim(child), _members(child)
        self._scene.evaluate(box)
        title, lines = "  ".join(filter(None, [box.title, box.repeat])), box.lines
        if self._records and (fields := record_fields(box)):
            title, *rest = (line for field in fields for line in field)
            box.name, lines = "", [("detail", line) for line in rest]
        entry: Entry = {"id": box.id, "kind": box.kind, "title": title, "name": box.name}
        entry["lines"] = self._lines(lines)
        self.entries.append(entry)
        self.boxes.append(box)
        self._add_sum(child, within, entry, len(box.members))
        if isinstance(child, Item):
            entry["members"] = [self._numbers[key] for key in child.members]
            entry |= {"joined": True} if len(child.nodes) > 1 else {}
            entry |= {"emphasized": True} if box.emphasized else {}
            entry |= {"dashed": True} if box.dashed else {}
            return index

        name, kind, repeat = box_text.group_words(child, within)
        is_module = child.level.kind == "module"
        entry["frame"] = [name, kind, repeat] if is_module else [kind, name, repeat]
        entry["open"], entry["dashed"] = child in self._scene.opened, child.level.kind == "graph"
        entry["children"] = self._children(
            child.children, child.level.path if is_module else within
        )
        if child.copies:
            first: list[Child] = (
                child.children
                if child.level.kind == "repeat"
                else [Group(child.level, child.children)]
            )
            for copy in (c for unit in child.copies for c in unit if isinstance(c, Group)):
                self._scene.folder.fold(copy)
            entry["copies"] = [
                [self._add(c, within) for c in unit] for unit in (first, *child.copies)
            ]
        return index

    def _add_sum(self, child: Child, within: str, entry: Entry, own: int) -> None:
        """In a folded repeat a box stands for every copy, and has the value of them all."""
        members = [key for item in items_in([child]) for key in self._in_all_copies.get(item, ())]
        if len(members) > own and not self._records:
            box = self._scene.box(child, within)
            box.members = members
            self._scene.evaluate(box)
            entry["summed"] = len(self.entries)
            self.entries.append({"id": "", "lines": self._lines(box.lines)})
            self.boxes.append(box)

    def _lines(self, lines: list[tuple[str, str]]) -> list[int]:
        return [self._intern(role[0] + text) for role, text in lines]

    def _sources(self, item: Item) -> list[tuple[int, str, bool]]:
        view = self._scene.view
        numbered = needs_numbers(item, view)
        return [
            (
                self._index[source],
                str(at) * (numbered and at >= 0),
                is_dashed(source, item, at, view),
            )
            for at, source in item.sources
        ]


def _members(child: Child) -> list[str]:
    if isinstance(child, Item):
        return child.members
    inside = (c for unit in (child.children, *child.copies) for c in unit)
    return [key for each in inside for key in _members(each)]
