"""The forms in which a panel may be drawn to save room: with fewer lines, or with shorter ones."""

from __future__ import annotations

import enum
import itertools
import re
from collections import Counter
from dataclasses import replace

from fxdraw.graph.formatting import clipped
from fxdraw.views.edits import one_line
from fxdraw.views.picture import Box, Line, Picture


class Brevity(enum.IntEnum):
    """How many of its secondary lines a figure drops."""

    FULL = 0
    #: Without paths, counts of parameters and most shapes.
    BRIEF = 1
    #: Also without the layers' sizes.
    BARE = 2


#: The letters in a line of a title, of a box and of a label: usually, and in the narrow form.
_WIDE, _NARROW = (44, 48, 24), (20, 24, 13)
_MAX_LINES = 6
#: The boxes whose title is a variable's name.
_NAMED = ("port", "tag", "input", "output")
#: Where a line may break, the best places first.
_BREAKS = (
    r"(?<=[,;]) | (?=· [A-Z])",
    r" (?![×→]|of |each|first)(?<![→←] )(?<!of )(?<!into )(?<!after )",
    r"(?<=\w_)|(?<=[a-z]{3})(?=[A-Z][a-z])",
)


def in_form(panel: Picture, brevity: Brevity, *, is_narrow: bool) -> Picture:
    dropped = (set(), {"minor", "aside"}, {"minor", "aside", "detail"})[brevity]
    widths = _NARROW if is_narrow else _WIDE
    boxes = [_box(box, dropped, widths) for box in panel.boxes]
    links = [
        replace(link, label="", wrapped=())
        if brevity and link.is_minor
        else replace(link, wrapped=tuple(_wrapped(link.label, widths[2])))
        for link in panel.links
    ]
    frames = [replace(f, note="") if brevity and f.is_note_minor else f for f in panel.frames]
    frames = [replace(f, name=one_line(f.name), title=one_line(f.title)) for f in frames]
    form = replace(panel, boxes=boxes, links=links, frames=frames)
    return _with_stacked_ends(form) if is_narrow and frames[0].rows else form


def _box(box: Box, dropped: set[str], widths: tuple[int, int, int]) -> Box:
    lines: list[Line] = []
    width = widths[2 if box.kind in _NAMED else 0]
    first, *more = [p for line in box.title.splitlines() for p in _wrapped(line, width)] or [""]
    lines += (("title", text) for text in more)
    kept: list[Line] = []
    for style, text in (line for line in box.lines if line[0] not in dropped):
        if style == "aside":  # it goes on the line before
            before_style, before = kept.pop()
            kept.append((before_style, f"{before}, {text}"))
        else:
            kept.append((style, text))
    tags = [text.removeprefix("← ") for style, text in kept if style == "tag"]
    if len(tags) > 1 and "," not in "".join(tags):
        kept = [*(line for line in kept if line[0] != "tag"), ("tag", f"← {', '.join(tags)}")]
    lines += ((style, piece) for style, text in kept for piece in _wrapped(text, widths[1]))
    return replace(box, title=first, lines=tuple(lines))


def _wrapped(text: str, width: int, depth: int = 0) -> list[str]:
    """Break a text into lines at its best places, and within a name only if it is far too long."""
    limit = width + 4 if depth == len(_BREAKS) - 1 else width
    if len(text) <= limit or depth == len(_BREAKS):
        return [clipped(text, 3 * width)] if text else []
    places = [found.span() for found in re.finditer(_BREAKS[depth], text)]
    lines, start = [], 0
    for (end, after), (following, _) in itertools.pairwise([*places, (len(text), len(text))]):
        if following - start > width and end - start > 3:
            lines.append(text[start:end])
            start = after
    pieces = [p for line in [*lines, text[start:]] for p in _wrapped(line, width, depth + 1)]
    return pieces if len(pieces) <= _MAX_LINES else [*pieces[: _MAX_LINES - 1], "…"]


def _with_stacked_ends(panel: Picture) -> Picture:
    """Move the plain chains that begin and end the top row of a U above that row."""
    boxes, top = {box.id: box for box in panel.boxes}, panel.frames[0].rows[0][0]
    ends = [(link.tail, link.head) for link in panel.links]
    lifts: dict[str, int] = {}
    for pairs in ends, [pair[::-1] for pair in ends]:
        outs, ins = Counter(tail for tail, _ in pairs), Counter(head for _, head in pairs)
        before = {head: tail for tail, head in pairs}
        last = [b for b in boxes.values() if b.level == top and not outs[b.id] and ins[b.id] == 1]
        chain: list[str] = []
        box = last[0] if len(last) == 1 else None
        while box and box.level == top and ins[box.id] == 1 and outs[box.id] <= 1:
            if box.frame != panel.frames[0].id or boxes[before[box.id]].level != top:
                break
            chain.append(box.id)
            box = boxes[before[box.id]]
        lifts |= {name: max(top - height, 0) for height, name in enumerate(reversed(chain), 1)}
    return replace(panel, boxes=[replace(b, level=lifts.get(b.id, b.level)) for b in panel.boxes])
