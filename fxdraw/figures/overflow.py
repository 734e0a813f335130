"""An overview that is taller than a page goes on in a second panel, through numbered ports."""

from __future__ import annotations

from dataclasses import replace

from fxdraw.views.picture import Box, Link, Picture


def split(panel: Picture) -> list[Picture]:
    """Cut a panel near its middle where the fewest values pass, if it can be cut."""
    own, boxes = panel.frames[0], _with_inputs_at_first_use(panel)
    position = {box.id: at for at, box in enumerate(boxes)}

    def passing(cut: int) -> list[str]:
        links = (link for link in panel.links if position[link.tail] < cut <= position[link.head])
        return list(dict.fromkeys(link.tail for link in links))

    middle = range(len(boxes) * 2 // 5, len(boxes) * 3 // 5 + 1)
    cuts = [at for at in middle if 0 < at < len(boxes) and not _cuts_a_frame(boxes, at, own.id)]
    if not cuts or any(position[link.tail] > position[link.head] for link in panel.links):
        return [panel]
    cut = min(cuts, key=lambda at: (len(passing(at)), abs(2 * at - len(boxes))))
    rest = f"{own.id}+"
    first, second = _half(panel, boxes[:cut], own.id), _half(panel, boxes[cut:], rest)
    second.frames[0] = replace(second.frames[0], title="Overview, continued")
    for number, tail in enumerate(passing(cut), 1):
        end = Box("port", f"({number})", "", (), "io", id=f"{tail}.on", frame=own.id)
        start = replace(end, id=f"{end.id}+", frame=rest)
        first.boxes.append(end)
        first.links.append(Link(tail, end.id))
        second.boxes.insert(number - 1, start)
        later = (link for link in panel.links if link.tail == tail and position[link.head] >= cut)
        second.links.extend(replace(link, tail=start.id) for link in later)
    return [first, second]


def _cuts_a_frame(boxes: list[Box], cut: int, own_id: str) -> bool:
    before, after = ({box.frame for box in side} - {own_id} for side in (boxes[:cut], boxes[cut:]))
    is_between_frames = own_id not in (boxes[cut - 1].frame, boxes[cut].frame)
    return is_between_frames or not before.isdisjoint(after)


def _with_inputs_at_first_use(panel: Picture) -> list[Box]:
    inputs = {box.id: box for box in panel.boxes if box.kind == "input"}
    boxes = []
    for box in panel.boxes:
        if box.kind != "input":
            boxes += [
                inputs.pop(k.tail) for k in panel.links if k.head == box.id and k.tail in inputs
            ]
            boxes.append(box)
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
