"""Turns one panel into a Picture, whose first frame is the panel itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.labels import Labels, short_path
from fxdraw.figures.panels import Instance, Panel
from fxdraw.figures.sketches import Part, copy_count
from fxdraw.figures.wires import tensors_of
from fxdraw.graph.ops import short_class
from fxdraw.views import box_dtypes
from fxdraw.views.annotations import Counted, value_line, value_of
from fxdraw.views.arrows import UNSURE
from fxdraw.views.blocks import Block, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.picture import Box, Frame, Link, Picture

_MAX_PATH = 44


class PanelPictures:
    def __init__(self, tree: BoxTree, hierarchy: Hierarchy) -> None:
        self._tree, self._hierarchy, self._labels = tree, hierarchy, Labels(tree, hierarchy)
        #: A cache by part and letter, since each panel is made once more to be measured.
        self._boxes: dict[tuple[Part, str], Box] = {}

    def picture(self, panel: Panel, letters: Mapping[Panel, str]) -> Picture:
        """Return the panel's picture. A panel without a letter is the overview."""
        letter = letters.get(panel, "")
        own_id, sketch = letter or "overview", panel.sketch
        frames = {sketch.block: self._own_frame(panel, own_id, letter)}
        ids = {part: f"{own_id}.{number}" for number, part in enumerate(sketch.parts)}
        boxes = []
        for part in sketch.parts:
            parent = own_id
            for repeat in part.frames:
                if repeat not in frames:
                    frames[repeat] = _repeat_frame(repeat, f"{own_id}.repeat{len(frames)}", parent)
                parent = frames[repeat].id
            key = part, letters.get(part.token, "") if isinstance(part.token, Panel) else ""
            if key not in self._boxes:
                self._boxes[key] = self._box(panel, *key)
            boxes.append(replace(self._boxes[key], id=ids[part], frame=parent))
        links = []
        for (tail, head), label in self._labels.edge_labels(sketch).items():
            share = self._share_of_wire(panel, tail, head)
            is_carried = tail.kind == "sign" and self._is_carried(tail)
            doubt = UNSURE if sketch.wires[tail, head].is_unsure else ""
            words = [label, doubt, share, "carried" if is_carried else ""]
            text = ", ".join(dict.fromkeys(filter(None, words)))
            links.append(Link(ids[tail], ids[head], dashed=bool(share or doubt), label=text))
        return Picture(own_id, boxes, list(frames.values()), links, {}, [])

    def _count(self, instances: list[Instance]) -> int:
        """Count the modules. One that is called twice counts once."""
        copies: dict[str, int] = {}
        for block in (instance.sketch.block for instance in instances):
            path = block.enclosure.path
            copies[path] = max(copies.get(path, 0), self._hierarchy.copies.get(block, 1))
        return sum(copies.values())

    def _share(self, panel: Panel, having: list[Instance]) -> str:
        if len(having) == len(panel.instances):
            return ""
        some, all_ = self._count(having), self._count(panel.instances)
        return f"in {some} of {all_}" if some < all_ else "in some calls"

    def _share_of_wire(self, panel: Panel, tail: Part, head: Part) -> str:
        """Return "in 2 of 3" or similar for a wire. It may speak for a sign, which has no room."""
        having = [instance for instance in panel.instances if instance.has_wire(tail, head)]
        with_ends = [each for each in panel.instances if tail in each.parts and head in each.parts]
        tails = [part for part in panel.sketch.parts if (part, head) in panel.sketch.wires]
        speaks_for_sign = head.kind == "sign" and tail is tails[0]
        is_rarer = len(having) < len(with_ends)
        lacks_head = any(head not in instance.parts for instance in panel.instances)
        return self._share(panel, having) if is_rarer or (speaks_for_sign and lacks_head) else ""

    def _own_frame(self, panel: Panel, own_id: str, letter: str) -> Frame:
        block = panel.sketch.block
        if not letter:
            return Frame(own_id, "", "panel", "", "Overview", "")
        count = self._count(panel.instances)
        notes = [f"×{count}"] if count > 1 else []
        if len({_sizes(instance.sketch.block) for instance in panel.instances}) > 1:
            notes.append(f"sizes are those of {short_path(block.enclosure.path, _MAX_PATH)}")
        title = short_class(block.enclosure.title)
        return Frame(own_id, "", "panel", letter, title, "; ".join(notes))

    def _box(self, panel: Panel, part: Part, letter: str) -> Box:
        having = [instance for instance in panel.instances if part in instance.parts]
        peers = [instance.parts[part] for instance in having]
        box = self._labels.box(part, peers, panel.sketch, letter)
        notes = [self._share(panel, having)]
        if part.kind not in ("in", "out"):
            box = self._with_members(box, part, peers)
            notes += self._notes(box, part)
        lines = (*box.lines, *(("note", note) for note in notes if note and part.kind != "sign"))
        return replace(box, lines=lines, dashed=box.dashed or bool(notes[0]))

    def _with_members(self, box: Box, part: Part, peers: list[Part]) -> Box:
        """Add the box's members and colour values, from all blocks that the panel stands for."""
        nodes = [node for peer in peers for node in nodes_in(peer.children)]
        members = tuple(key for node in nodes for key in self._tree.members_of(node))
        inner = [self._tree.counted_in(child) for peer in peers for child in peer.children]
        hidden = tuple(key for each in inner for key in each.keys)
        modules = tuple(path for each in inner for path in each.modules)
        counted = Counted(members + hidden, modules, is_group=len(nodes) > 1)
        marks = {node.mark for node in nodes}
        return replace(
            box,
            members=members,
            hidden_members=hidden,
            modules=modules,
            value=value_of(self._tree.program, self._tree.view.color, counted),
            dtype=box_dtypes.one_of(map(box_dtypes.dtype_of, nodes_in(part.children))),
            device=box_dtypes.device_of(nodes_in(part.children)),
            emphasized=bool(marks - {""}),
            fault="fault" in marks,
        )

    def _notes(self, box: Box, part: Part) -> list[str]:
        program, color = self._tree.program, self._tree.view.color
        notes = [value_line(program, color, box.counted._replace(is_group=box.value == "changed"))]
        if self._is_carried(part):
            notes.append("carried to the next turn")
        return notes

    def _is_carried(self, part: Part) -> bool:
        is_in_a_loop = any(frame.is_loop for frame in part.frames)
        return is_in_a_loop and any(map(self._tree.is_carried, nodes_in(part.children)))


def _repeat_frame(repeat: Block, own_id: str, parent: str) -> Frame:
    count = f"×{copy_count(repeat)}{' side by side' if repeat.parallel else ''}"
    title = "loop" if repeat.is_loop else short_class(repeat.enclosure.title)
    return Frame(own_id, parent, "repeat", "", title.replace("Sequential", ""), count)


def _sizes(block: Block) -> frozenset[object]:
    layers = [node for node in nodes_in(block.children) if node.weights and node.is_heavy]
    shapes = (row.weight.tensor.shape for node in layers for row in node.weights)
    return frozenset((*shapes, *(t.shape for node in layers for t in tensors_of(node))))
