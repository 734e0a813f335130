"""Finds the values that feed most blocks of a panel, such as a timestep, and so become tags."""

from __future__ import annotations

from collections import Counter, defaultdict

from fxdraw.figures.sketches import Part, Sketch

_MIN_HEADS = 3


def conditions_of(sketch: Sketch) -> dict[Part, list[Part]]:
    """Map each such part to those that get a tag for it. Each of them keeps a wire of its own."""
    heads: dict[Part, list[Part]] = defaultdict(list)
    for tail, head in sketch.wires:
        heads[tail].append(head)
    arrivals = Counter(head for _, head in sketch.wires)
    blocks = sum(part.kind == "block" for part in sketch.parts)
    found = {}
    for tail in sorted(heads, key=lambda tail: -len(heads[tail])):
        fed = [h for h in heads[tail] if h.kind in ("block", "layers") and arrivals[h] > 1]
        fed_blocks = [head for head in fed if head.kind == "block"]
        stacks = sum(head.count > 1 for head in fed_blocks)
        is_many = len(fed_blocks) >= _MIN_HEADS or stacks > 1
        # A skip or a dense connection starts at a stage of the same flow, and stays a line.
        is_beside = len(fed) == len(heads[tail]) or tail.kind in ("in", "other")
        if (
            is_many
            and is_beside
            and 3 * len(fed_blocks) >= blocks
            and not _share_one_other_input(sketch, tail, fed)
        ):
            found[tail] = fed
            arrivals.subtract(fed)
    return found


def _share_one_other_input(sketch: Sketch, tail: Part, heads: list[Part]) -> bool:
    """Say whether a part's heads all have the same other input, as parallel branches do."""
    others = {other for other, head in sketch.wires if head in heads and other is not tail}
    return len(others) == 1
