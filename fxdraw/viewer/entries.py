"""A tree of boxes as the page's list of entries. data.js has their types."""

from __future__ import annotations

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fxdraw.analysis.module_calls import without_call_numbers
from fxdraw.dot.picture_graph import record_fields
from fxdraw.graph.model import Source
from fxdraw.views.arrows import Arrow
from fxdraw.views.blocks import Block, Child, blocks_in, enclosure_of, holds_a_loop, nodes_in
from fxdraw.views.box_tree import BoxTree, Ids, states_its_value
from fxdraw.views.picture import Box, Line
from fxdraw.views.view_graph import ViewNode

Entry = dict[str, Any]


class Entries:
    """An entry for every node and block of a tree, in every copy of a repeat.

    Args:
        node_numbers: The number of each FX node in the page's data, by key.
        module_numbers: The same for each module, by path.
        intern: Gives the number of a string in the page's data.
        as_records: Whether boxes have the drawer's labels.

    Attributes:
        entries: The root comes first.
        break_sources: The line of each graph break, by the number of its entry.
        boxes: The box of each entry, from which its paints are worked out.
    """

    def __init__(
        self,
        tree: BoxTree,
        node_numbers: Mapping[str, int],
        module_numbers: Mapping[str, int],
        intern: Callable[[str], int],
        *,
        as_records: bool,
    ) -> None:
        self._tree, self._node_numbers = tree, node_numbers
        self._module_numbers = module_numbers
        self._intern, self._as_records = intern, as_records
        self.entries: list[Entry] = [
            {"id": "", "kind": "root", "title": tree.name, "lines": [], "open": True}
        ]
        self.boxes = [Box("closed", "", "", (), "module")]
        self.break_sources: dict[int, Source] = {}
        self._indices: dict[Child, int] = {}
        self._ids = Ids()
        #: Claimed first, so that these ids are the same as in the static picture.
        self._shown_ids = {child: self._ids.claim(child) for child in _shown(tree, tree.root)}
        self._near_repeats = _near_repeats(tree.root)
        self.entries[0]["numbered"] = not tree.view.compact
        self.entries[0]["children"] = self._add_all(tree.root.children, "")
        for child, index in self._indices.items():
            if isinstance(child, ViewNode) and child.source:
                self.break_sources[index] = child.source
            if isinstance(child, ViewNode) and child.inputs:
                self.entries[index]["sources"] = [
                    self._source(arrow) for arrow in tree.arrows_into(child)
                ]

    def group_of(self, keys: Sequence[str]) -> int | None:
        """Find the largest group that holds the first of these FX nodes, and none but these."""
        wanted = set(keys)
        found = None
        for index in self._groups_around.get(keys[0], ()):
            if not wanted.issuperset(self.boxes[index].members):
                break
            found = index
        return found

    @functools.cached_property
    def _groups_around(self) -> Mapping[str, list[int]]:
        """Each FX node's groups, innermost first."""
        groups = defaultdict(list)
        for index in reversed(range(len(self.entries))):
            if "children" in self.entries[index]:
                for key in self.boxes[index].members:
                    groups[key].append(index)
        for indices in groups.values():
            indices.sort(key=lambda index: len(self.boxes[index].members))
        return groups

    def _source(self, arrow: Arrow) -> list[Any]:
        # labels.js has the type. Most arrows say nothing, and take no room.
        fields = {
            "dashed": arrow.dashed,
            "argument": arrow.argument,
            "part": arrow.part,
            "lastPart": arrow.last_part,
            "collects": arrow.collects,
            "order": arrow.order,
            "atFirst": arrow.at_first,
        }
        said = {name: value for name, value in fields.items() if value}
        index = self._indices[arrow.source]
        return [index, said] if said else [index]

    def _add_all(self, children: Iterable[Child], within: str) -> list[int]:
        shown = list(self._tree.children(children))
        indices = [self._add(child, within) for child in shown]
        graphs: dict[int | str, list[int]] = {}
        for child, index in zip(shown, indices):
            if isinstance(child, Block) and child.enclosure.kind == "graph":
                graphs.setdefault(child.enclosure.call, []).append(index)
            elif (
                isinstance(child, ViewNode) and child.fx_nodes and child.fx_nodes[0].name in graphs
            ):
                self.entries[index]["opens"] = graphs[child.fx_nodes[0].name]
        return indices

    def _add(self, child: Child, within: str) -> int:
        # A repeat's first copy is reached twice, and gets its entries once.
        if child not in self._indices:
            box = self._tree.box_without_value(child, within, for_all_copies=False)
            box = dataclasses.replace(box, id=self._shown_ids.get(child) or self._ids.claim(child))
            entry = {"id": box.id, "kind": box.kind, **self._texts(box)}
            self._indices[child] = self._append(entry, box)
            if (module := enclosure_of(child)) and module.kind == "module" and module.path:
                entry["module"] = self._module_numbers[without_call_numbers(module.path)]
            if child in self._near_repeats:
                entry |= self._sum_of_all_copies(child, within, box)
            if isinstance(child, Block):
                entry |= self._block(child, within)
            else:
                entry |= self._node(child, box)
        return self._indices[child]

    def _append(self, entry: Entry, box: Box) -> int:
        self.entries.append(entry)
        self.boxes.append(box)
        return len(self.entries) - 1

    def _texts(self, box: Box) -> Entry:
        if self._as_records and (fields := record_fields(box)):
            title, *rest = (line for field in fields for line in field)
            return {"title": title, "name": "", "lines": self._lines(("detail", t) for t in rest)}
        title = f"{box.title}  {box.repeat}" if box.repeat else box.title
        return {"title": title, "name": box.name, "lines": self._lines(box.lines)}

    def _lines(self, lines: Iterable[Line]) -> list[int]:
        return [self._intern(style[0] + text) for style, text in lines]

    def _sum_of_all_copies(self, child: Child, within: str, own: Box) -> Entry:
        # In a folded repeat a box stands for every copy, and says what holds for them all.
        box = self._tree.box_without_value(child, within, for_all_copies=True)
        has_other_values = self._tree.program.annotations and len(box.members) != len(own.members)
        if box.lines == own.lines and not has_other_values:
            return {}
        return {"summed": self._append({"id": "", "lines": self._texts(box)["lines"]}, box)}

    def _node(self, node: ViewNode, box: Box) -> Entry:
        flags = {
            "joined": len(node.fx_nodes) > 1,
            "emphasized": box.emphasized or box.highlighted,
            "dashed": box.dashed,
            "fault": box.fault,
            "omitsValue": not states_its_value(node),
        }
        entry: Entry = {"members": [self._node_numbers[key] for key in node.members]}
        if node.kind == "break":  # its card may have no room for them all
            entry["notes"] = [note for note in node.notes if note]
        return entry | {flag: True for flag, is_set in flags.items() if is_set}

    def _block(self, block: Block, within: str) -> Entry:
        name, title, repeat = self._tree.heading(block, within)
        is_module = block.enclosure.kind == "module"
        first, second = (name, title) if is_module else (title, name)
        entry = {
            "frame": [first, second, repeat] if first else [second, "", repeat],
            "open": self._tree.is_open(block),
            "dashed": block.enclosure.kind == "graph",
            "children": self._add_all(
                block.children, block.enclosure.path if is_module else within
            ),
        }
        if self._tree.edits.holds_a_highlight(block):
            entry["emphasized"] = True
        if block.enclosure.kind == "graph" and title == "graph":
            entry["crumb"] = name
        if holds_a_loop(block):
            entry["holdsLoop"] = True
        if block.copies:
            copies = self._tree.copies(block)
            entry["copies"] = [[self._add(child, within) for child in copy] for copy in copies]
        return entry


def _shown(tree: BoxTree, block: Block) -> Iterator[Child]:
    """Yield the boxes and frames of the static picture, in its order."""
    for child in tree.children(block.children):
        yield child
        if isinstance(child, Block) and tree.is_open(child):
            yield from _shown(tree, child)


def _near_repeats(root: Block) -> set[Child]:
    """Find the children that may say more while repeats are folded. Later copies never do."""
    blocks = list(blocks_in(root))
    repeats = [block for block in blocks if block.copies]
    return {*blocks, *nodes_in(repeats)} if repeats else set()
