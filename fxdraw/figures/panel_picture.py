"""Turns one panel into a Picture, whose first frame is the panel itself."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from fxdraw.analysis.diff.merge import COLORING as DIFF_COLORING
from fxdraw.figures.changes import change_notes
from fxdraw.figures.conditioning import conditions_of
from fxdraw.figures.hierarchy import Hierarchy
from fxdraw.figures.labels import Labels, short_path
from fxdraw.figures.panels import Instance, Panel
from fxdraw.figures.scales import Rows, Scales
from fxdraw.figures.sketches import Part, copy_count, tensors_of
from fxdraw.figures.wire_labels import WireLabels
from fxdraw.graph.model import Tensor
from fxdraw.views import box_dtypes
from fxdraw.views.annotations import Counted, value_line, value_of
from fxdraw.views.arrows import UNSURE
from fxdraw.views.blocks import Block, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.importance import is_container
from fxdraw.views.picture import Box, Frame, Link, Picture
from fxdraw.views.training import notes_of_copies
from fxdraw.views.view_graph import ViewNode

#: The letters of a path below a panel's title.
MAX_PATH = 24


class PanelPictures:
    def __init__(self, tree: BoxTree, hierarchy: Hierarchy, scales: Scales) -> None:
        self._tree, self._hierarchy, self._labels = tree, hierarchy, Labels(tree, hierarchy)
        self._scales = scales
        # Each panel is made once more, to be measured.
        self._box, self._links = functools.cache(self._new_box), functools.cache(self._new_links)
        self._rows = functools.cache(self._new_rows)

    def _new_rows(self, panel: Panel) -> Rows | None:
        sketch = panel.sketch
        tags = {(tail, head) for tail, heads in conditions_of(sketch).items() for head in heads}
        lines = {ends: wire for ends, wire in sketch.wires.items() if ends not in tags}
        return self._scales.rows(replace(sketch, wires=lines))

    def picture(
        self, panel: Panel, letter: str, letter_of: Callable[[Panel], str | None]
    ) -> Picture:
        """Return the panel's picture. A panel without a letter is the overview."""
        own_id, sketch = letter or "overview", panel.sketch
        (links, tags), rows = self._links(panel), self._rows(panel)
        own = self._own_frame(panel, own_id, letter)
        frames = {sketch.block: replace(own, rows=tuple(rows.labels.items())) if rows else own}
        ids = {part: f"{own_id}.{number}" for number, part in enumerate(sketch.parts)}
        boxes = {}
        for part in sketch.parts:
            parent = own_id
            for block in part.frames:
                if block not in frames:
                    frames[block] = self._frame(block, f"{own_id}.frame{len(frames)}", parent)
                parent = frames[block].id
            inner = letter_of(part.token) if isinstance(part.token, Panel) else ""
            level = rows.of_part[part] if rows else None
            boxes[ids[part]] = replace(
                self._box(panel, part, inner), id=ids[part], frame=parent, level=level
            )

        def with_ids(found: Mapping[tuple[Part, Part], Link]) -> list[Link]:
            return [replace(link, tail=ids[t], head=ids[h]) for (t, h), link in found.items()]

        picture = Picture(own_id, [], list(frames.values()), with_ids(links), {}, [])
        return _with_tags(picture, boxes, with_ids(tags))

    def _new_links(
        self, panel: Panel
    ) -> tuple[dict[tuple[Part, Part], Link], dict[tuple[Part, Part], Link]]:
        """Return the wires that are lines, and those that are tags. Neither has its ids yet."""
        sketch, links, tags = panel.sketch, {}, {}
        labels = WireLabels(sketch, self._hierarchy, has_rows=bool(self._rows(panel)))
        for tail, heads in conditions_of(sketch).items():
            name = labels.name_of_value(tail, heads)
            for head in heads:
                share = self._share_of_wire(panel, tail, head)
                tags[tail, head] = Link(
                    "", "", label=", ".join(filter(None, [*labels.tag(name, tail, head), share]))
                )
        for (tail, head), wire in sketch.wires.items():
            if (tail, head) not in tags:
                share = self._share_of_wire(panel, tail, head)
                is_carried = tail.kind == "sign" and self._is_carried(tail)
                doubt = UNSURE if wire.is_unsure else ""
                words = [labels.label(tail, head), doubt, share, "carried" if is_carried else ""]
                text = ", ".join(dict.fromkeys(filter(None, words)))
                shape = "" if text else labels.new_shape(tail, head)
                dashed = bool(share or doubt) or wire.is_gone
                links[tail, head] = Link("", "", (), dashed, text or shape, is_minor=bool(shape))
        return links, tags

    def _frame(self, block: Block, own_id: str, parent: str) -> Frame:
        frame, label = self._labels.stage(block, own_id, parent), self._tree.edits.label_of(block)
        if block.copies:
            count = f"×{copy_count(block)}{' side by side' if block.parallel else ''}"
            title = self._hierarchy.title_of(block) if label or not is_container(block) else ""
            name = frame.name if block.is_loop and block.enclosure.kind == "module" else ""
            frame = Frame(own_id, parent, "repeat", name, "loop" if block.is_loop else title, count)
        if line := self._tree.frame_line(block):
            frame = replace(frame, note=line, is_note_minor=False)
        return replace(frame, highlighted=self._tree.edits.is_highlighted(block))

    def _count(self, instances: list[Instance]) -> int:
        """Count the modules. One that is called twice counts once."""
        copies: dict[str, int] = {}
        for block in (instance.sketch.block for instance in instances):
            path = block.enclosure.path
            copies[path] = max(copies.get(path, 0), self._hierarchy.module_counts.get(block, 1))
        return sum(copies.values())

    def _share(self, panel: Panel, having: list[Instance]) -> str:
        if len(having) == len(panel.instances):
            return ""
        some, all_ = self._count(having), self._count(panel.instances)
        return f"in {some} of {all_}" if some < all_ else "in some calls"

    def _share_of_wire(self, panel: Panel, tail: Part, head: Part) -> str:
        """Return "in 2 of 3" or similar for a wire that some blocks lack, unless an end shows that.

        Where a block lacks a part, one input passes on in its place. The others end there.
        """
        if len(panel.instances) == 1:
            return ""
        having = [instance for instance in panel.instances if instance.has_wire(tail, head)]
        with_tail = [each for each in panel.instances if tail in each.parts]
        if any(head in each.parts and each not in having for each in with_tail):
            return self._share(panel, having)
        lacking = [each for each in with_tail if head not in each.parts]
        is_a_join = sum(end is head for _, end in panel.sketch.wires) > 1
        is_cut = is_a_join and any(not each.passes(tail, head, panel.sketch) for each in lacking)
        return self._share(panel, having) if is_cut else ""

    def _own_frame(self, panel: Panel, own_id: str, letter: str) -> Frame:
        block = panel.sketch.block
        if not letter:
            return Frame(own_id, "", "panel", "", "Overview", "")
        count = self._count(panel.instances)
        blocks = [instance.sketch.block for instance in panel.instances]
        results = (self._hierarchy.wiring.results_of(each, [each]) for each in blocks)
        differ = len({_sizes(*pair) for pair in zip(blocks, results)}) > 1
        return Frame(
            own_id,
            "",
            "panel",
            letter,
            self._hierarchy.title_of(block),
            f"×{count}" * (count > 1),
            note=f"sizes of {short_path(block.enclosure.path, MAX_PATH)}" * differ,
            highlighted=all(
                self._tree.edits.is_highlighted(i.sketch.block) for i in panel.instances
            ),
        )

    def _new_box(self, panel: Panel, part: Part, letter: str | None) -> Box:
        having = [instance for instance in panel.instances if part in instance.parts]
        peers = [instance.parts[part] for instance in having]
        box = self._labels.box(part, peers, panel.sketch, letter)
        notes = [self._share(panel, having)]
        if part.kind not in ("in", "out"):
            box = self._with_members(box, part, peers)
            copies = [list(nodes_in(peer.children)) for peer in peers]
            notes += notes_of_copies(copies, marks_frozen=self._tree.marks_frozen)
            notes += self._notes(box, part, [] if letter else [n for own in copies for n in own])
            edits = self._tree.edits  # a block's own panel shows a highlight within it
            is_marked = edits.is_highlighted if letter else edits.holds_a_highlight
            box = replace(box, highlighted=any(map(is_marked, [*part.repeats, *part.children])))
        lines = (*box.lines, *(("note", note) for note in notes if note and part.kind != "sign"))
        return replace(
            box,
            lines=lines,
            dashed=box.dashed or bool(notes[0]) or box.value == "removed",
            has_variants=box.has_variants or bool(notes[0]),
        )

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

    def _notes(self, box: Box, part: Part, closed: list[ViewNode]) -> list[str]:
        """Return a box's notes. `closed` has its nodes, unless a panel shows those."""
        program, color = self._tree.program, self._tree.view.color
        if color == DIFF_COLORING and program.marks is not None:
            notes = change_notes(box.value, closed)
        else:
            notes = [value_line(program, color, box.counted._replace(is_group=False))]
        if self._is_carried(part):
            notes.append("carried to the next turn")
        return notes

    def _is_carried(self, part: Part) -> bool:
        carried = self._tree.folding.carried
        repeats = {repeat for node in nodes_in(part.children) for repeat in carried.get(node, ())}
        return not repeats.isdisjoint(part.frames)


def _with_tags(picture: Picture, boxes: dict[str, Box], tags: list[Link]) -> Picture:
    """Add the boxes, with a line for each tag, and the tag itself where its value comes from."""
    names = {tag.tail: tag.label.partition(", ")[0] for tag in tags}
    labels = defaultdict(list)
    for tag in tags:
        labels[tag.head].append(("tag", f"← {tag.label}"))
    has_lines = {link.tail for link in picture.links}
    for box in boxes.values():
        is_a_tag = box.title == names.get(box.id) and box.id not in has_lines
        is_a_tag = is_a_tag and box.kind in ("port", "input")
        kind = "tag" if is_a_tag else box.kind
        picture.boxes.append(replace(box, kind=kind, lines=(*box.lines, *labels[box.id])))  # type: ignore[arg-type]
        if box.id in names and not is_a_tag:
            own = Box("tag", names[box.id], "", (), "io", id=f"{box.id}.tag", frame=box.frame)
            picture.boxes.append(replace(own, level=box.level))
            picture.links.append(Link(box.id, own.id))
    return replace(picture, tags=tuple(tags))


def _sizes(block: Block, results: list[Tensor]) -> frozenset[object]:
    layers = [node for node in nodes_in(block.children) if node.weights and node.is_heavy]
    shapes = (row.weight.tensor.shape for node in layers for row in node.weights)
    tensors = (*results, *(tensor for node in layers for tensor in tensors_of(node)))
    return frozenset((*shapes, *(tensor.shape for tensor in tensors)))
