"""An overview that is taller than a page goes on in further panels, through numbered ports."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fxdraw.views.picture import Box, Link, Picture

_MAX_PASSING = 8


def cut(panel: Picture, pieces: int) -> list[Picture]:
    """Cut a panel into up to so many pieces, by halving. A U stays whole."""
    pictures, numbers = [panel], itertools.count(1)
    for step in range(0 if panel.frames[0].rows else pieces.bit_length() - 1):
        pictures = [half for each in pictures for half in _split(each, "+" * 2**step, numbers)]
    ends = [box.title for each in pictures for box in each.boxes if ".on" in box.id]
    titles = {old: f"({number})" for number, old in enumerate(dict.fromkeys(ends), 1)}
    return [_with_titles(each, titles) for each in pictures] if titles else pictures


def _with_titles(panel: Picture, titles: dict[str, str]) -> Picture:
    boxes = [replace(b, title=titles[b.title]) if ".on" in b.id else b for b in panel.boxes]
    return replace(panel, boxes=boxes)


def _split(panel: Picture, suffix: str, numbers: Iterator[int]) -> list[Picture]:
    """Cut a panel near its middle where the fewest values pass, if it can be cut."""
    own, boxes = panel.frames[0], _with_inputs_at_first_use(panel)
    position = {box.id: at for at, box in enumerate(boxes)}

    reach: dict[str, int] = {}
    for link in panel.links:
        reach[link.tail] = max(reach.get(link.tail, 0), position[link.head])
    changes = [0] * (len(boxes) + 1)
    for tail, last in reach.items():
        changes[position[tail] + 1] += 1
        changes[last + 1] -= 1
    passing = list(itertools.accumulate(changes))
    middle = range(len(boxes) * 2 // 5, len(boxes) * 3 // 5 + 1)
    framed = _within_frames(panel, boxes)
    cuts = [
        at
        for at in middle
        if 0 < at < len(boxes) and at not in framed and passing[at] <= _MAX_PASSING
    ]
    if not cuts or any(position[link.tail] > position[link.head] for link in panel.links):
        return [panel]
    cut = min(cuts, key=lambda at: (passing[at], abs(2 * at - len(boxes))))
    rest = own.id + suffix
    first, second = _half(panel, boxes[:cut], own.id), _half(panel, boxes[cut:], rest)
    second.frames[0] = replace(second.frames[0], title="Overview, continued")
    later = defaultdict(list)
    for link in panel.links:
        if position[link.tail] < cut <= position[link.head]:
            later[link.tail].append(link)
    for at, (tail, number) in enumerate(zip(later, numbers)):
        end = Box("port", f"({number})", "", (), "io", id=f"{tail}.on{number}", frame=own.id)
        start = replace(end, id=f"{end.id}+", frame=rest)
        first.boxes.append(end)
        first.links.append(Link(tail, end.id))
        second.boxes.insert(at, start)
        second.links.extend(replace(link, tail=start.id) for link in later[tail])
    return [first, second]


def _within_frames(panel: Picture, boxes: list[Box]) -> set[int]:
    """Return the places at which a cut would part the boxes of a frame."""
    parents, spans = {frame.id: frame.parent for frame in panel.frames}, defaultdict(list)
    for at, box in enumerate(boxes):
        frame = box.frame
        while parents[frame]:
            spans[frame].append(at)
            frame = parents[frame]
    return {at for span in spans.values() for at in range(span[0] + 1, span[-1] + 1)}


def _with_inputs_at_first_use(panel: Picture) -> list[Box]:
    inputs = {box.id: box for box in panel.boxes if box.kind == "input"}
    tails = defaultdict(list)
    for link in panel.links:
        tails[link.head].append(link.tail)
    boxes = []
    for box in panel.boxes:
        if box.kind != "input":
            boxes += [*(inputs.pop(tail) for tail in tails[box.id] if tail in inputs), box]
    return [*inputs.values(), *boxes]


def _half(panel: Picture, boxes: list[Box], own_id: str) -> Picture:
    old, parents = panel.frames[0].id, {frame.id: frame.parent for frame in panel.frames}
    used = {box.frame for box in boxes}
    for frame in reversed(panel.frames):
        used |= {parents[frame.id]} if frame.id in used else set()
    frames = [replace(panel.frames[0], id=own_id)]
    frames += [
        replace(f, parent=own_id) if f.parent == old else f
        for f in panel.frames[1:]
        if f.id in used
    ]
    ids = {box.id for box in boxes}
    return replace(
        panel,
        boxes=[replace(box, frame=own_id) if box.frame == old else box for box in boxes],
        frames=frames,
        links=[link for link in panel.links if link.tail in ids and link.head in ids],
    )
