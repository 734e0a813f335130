"""Covers a level with strands: paths that are drawn as straight vertical lines."""

from __future__ import annotations

from collections import Counter

from fxdraw.layout.levels import EdgePiece, Item, Level

#: Its items from the top down, with no row left out.
Strand = list[Item]

#: What an item adds to the length of a path. A frame adds its rows. Entrances and exits count
#: most, so that the main path runs through the whole frame.
_LENGTHS = {"node": 1, "trunk": 0, "entrance": 3, "exit": 3}
_PER_WEIGHT, _TIE = 1 / 1024, 1 / 2
#: A level whose trunks pass more rows than this in all has lanes.
_TRUNK_ROWS = 2000
_SHORT_TRUNK = 12


def find_strands(level: Level) -> list[Strand]:
    """Return the strands, with the main path first, and set each item's `strand`."""
    _mark_lanes(level)
    items = sorted(level.items, key=lambda item: item.first)
    _measure_paths(items)
    longest = max(item.length for item in items)
    for item in items:
        item.detour = longest - item.before - item.length
    strands: list[Strand] = []
    for item in sorted(items, key=lambda item: item.detour):
        if item.strand < 0:
            strands.append(_follow(item, len(strands)))
    for item in strands[0]:
        item.is_on_main_path = True
    return strands


def _mark_lanes(level: Level) -> None:
    """Make long trunks lanes. Wide rows raise the limit, since their lanes are far away."""
    trunks = [item for item in level.items if item.kind == "trunk"]
    if sum(trunk.last - trunk.first for trunk in trunks) > _TRUNK_ROWS:
        population = Counter(item.first for item in level.items)
        for trunk in trunks:
            short = max(_SHORT_TRUNK, population[trunk.first - 1])
            trunk.is_lane = trunk.last - trunk.first > short


def _continues(link: EdgePiece) -> bool:
    """Say whether the link leads from the bottom of one item to the top of the next."""
    upper, lower = link.upper, link.lower
    return upper.last + 1 == lower.first and not (upper.is_lane or lower.is_lane)


def _own_length(item: Item) -> float:
    return (item.last - item.first) if item.kind == "frame" else _LENGTHS[item.kind]


def _gain(link: EdgePiece) -> float:
    """Return what a link adds to a path, less a penalty for leaving a frame's main path."""
    gain = link.weight * _PER_WEIGHT
    if link.end is not link.lower:
        gain -= link.end.detour + (0 if link.end.is_on_main_path else _TIE)
    if link.start is not link.upper:
        gain -= link.start.detour + (0 if link.start.is_on_main_path else _TIE)
    return gain


def _measure_paths(items: list[Item]) -> None:
    """Set `before` and `length` of items that are sorted from the top down."""
    steps: dict[Item, list[tuple[Item, float]]] = {}
    for item in items:
        own = _own_length(item)
        steps[item] = [(link.lower, own + _gain(link)) for link in item.downs if _continues(link)]
        item.length = own
        for lower, step in steps[item]:
            if item.before + step > lower.before:
                lower.before = item.before + step
    for item in reversed(items):
        for lower, step in steps[item]:
            if step + lower.length > item.length:
                item.length = step + lower.length


def _follow(item: Item, number: int) -> Strand:
    """Follow the longest free way down from an item, and the middle one of equals."""
    item.strand = number
    strand = [item]
    while free := [link for link in item.downs if link.lower.strand < 0 and _continues(link)]:
        if len(free) > 1:
            longest = max(link.lower.length + _gain(link) for link in free)
            free = [link for link in free if link.lower.length + _gain(link) == longest]
            free.sort(key=lambda link: link.lower.order)
        link = free[(len(free) - 1) // 2]
        link.is_straight = True
        item = link.lower
        item.strand = number
        strand.append(item)
    return strand
