"""Turns a BoxTree into the static Picture of its open blocks."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fxdraw.analysis.metrics import metric_of
from fxdraw.views.annotations import frame_line
from fxdraw.views.arrows import Arrow, label_of
from fxdraw.views.blocks import Block, holds_a_loop, nodes_in
from fxdraw.views.box_tree import BoxTree, Ids
from fxdraw.views.hidden import Hidden, hidden_sentence
from fxdraw.views.picture import Box, Frame, Link, Picture
from fxdraw.views.view_graph import ViewNode

_CAPTION_WIDTH = 88


def compose(tree: BoxTree) -> Picture:
    boxes: list[Box] = []
    frames: list[Frame] = []
    box_of: dict[ViewNode, Box] = {}
    ids = Ids()
    hiding_loops: set[str] = set()

    def add_children(block: Block, frame: str, within: str) -> None:
        for child in tree.children(block.children):
            own_id = ids.claim(child)
            if isinstance(child, Block) and tree.is_open(child):
                enclosure = child.enclosure
                heading, is_marked = tree.heading(child, within), tree.edits.is_highlighted(child)
                own = Frame(own_id, frame, enclosure.kind, *heading, note=tree.frame_line(child))
                frames.append(replace(own, highlighted=is_marked))
                add_children(
                    child, own_id, enclosure.path if enclosure.kind == "module" else within
                )
            else:
                box = tree.box(child, within, for_all_copies=True)
                boxes.append(replace(box, id=own_id, frame=frame))
                if holds_a_loop(child):
                    hiding_loops.add(own_id)
                box_of.update(dict.fromkeys(nodes_in([child]), boxes[-1]))

    add_children(tree.root, "", "")
    shown = {key for box in boxes for key in box.members}
    hidden = {key: reason for key, reason in tree.hidden if key not in shown}
    whole = frame_line(tree.program, tree.view.color, [""])
    not_shown = hidden_sentence(_all_that_is_hidden(tree, box_of), tree.hidden_edges)
    sentences = [whole, *tree.program.notes, not_shown]
    caption = [line for sentence in sentences for line in textwrap.wrap(sentence, _CAPTION_WIDTH)]
    metric = metric_of(tree.program, tree.view.color)
    links = _links(tree, box_of, hiding_loops)
    return Picture(tree.name, boxes, frames, links, hidden, caption, metric, tree.summary)


def _links(tree: BoxTree, box_of: Mapping[ViewNode, Box], hiding_loops: set[str]) -> list[Link]:
    """Return the links of first copies. The repeat's count implies those from copy to copy."""
    between: dict[tuple[str, str], list[Arrow]] = defaultdict(list)
    for node, head in box_of.items():
        if any(box_of[tree.drawn_for(source)] is not head for source in node.sources):
            for arrow in tree.arrows_into(node):
                arrow = replace(arrow, at_first=False) if head.id in hiding_loops else arrow
                between[box_of[tree.drawn_for(arrow.source)].id, head.id].append(arrow)
    closed = {box.id for box in box_of.values() if box.kind == "closed"}
    links = []
    for (tail_id, head_id), arrows in between.items():
        if tail_id != head_id:
            numbers = (a.operand for a in arrows if a.operand is not None and head_id not in closed)
            label = label_of(arrows, from_closed=tail_id in closed, to_closed=head_id in closed)
            is_dashed = all(arrow.dashed for arrow in arrows)
            links.append(Link(tail_id, head_id, tuple(dict.fromkeys(numbers)), is_dashed, label))
    return links


def _all_that_is_hidden(tree: BoxTree, box_of: Mapping[ViewNode, Box]) -> Iterator[Hidden]:
    """Yield a reason for each FX node and weight that the picture does not show."""
    yield from (reason for _, reason in tree.hidden)
    weights: dict[str, Hidden] = {}
    for node in tree.nodes:
        if node not in box_of:
            yield from (Hidden.IN_FOLDED_COPY for _ in node.members)
        elif box_of[node].kind == "closed":
            yield from (Hidden.IN_CLOSED_BOX for _ in node.members)
        else:
            yield from (Hidden.QUANTIZATION for _ in range(node.quantize_nodes))
            weights |= node.hidden_weights if node.kind == "op" else {}
    yield from weights.values()
