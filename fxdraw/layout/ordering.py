"""Orders a level's strands from left to right.

The main path stands in the middle. What hangs together beside it is a branch, and short branches
lie inside long ones. That alone draws most models without crossings, and sifting improves the rest.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter

from fxdraw.layout.levels import Item, Level
from fxdraw.layout.sifting import sift
from fxdraw.layout.strands import Strand

#: Branches within branches are arranged this deep. Past that, a mesh would take quadratic time.
_MAX_DEPTH = 6

Branch = list[Strand]


def order_strands(level: Level, strands: list[Strand]) -> list[Strand]:
    """Order the strands, given longest first, and set each item's `strand` to its place."""
    branches = _arrange([strand for strand in strands if not strand[0].is_lane], 0)
    if any(len(branch) > 1 for branch in branches):
        branches = sift(level, branches)
    singles = sift(level, [[strand] for branch in branches for strand in branch])
    ordered = [strand for (strand,) in singles]
    _number(ordered)
    lanes = [strand[0] for strand in strands if strand[0].is_lane]
    if lanes:
        left, right = _sides_of_lanes(lanes, strands[0][0].strand)
        ordered = [*([lane] for lane in reversed(left)), *ordered, *([lane] for lane in right)]
        _number(ordered)
    return ordered


def _number(strands: list[Strand]) -> None:
    for place, strand in enumerate(strands):
        for item in strand:
            item.strand = place


def _sides_of_lanes(lanes: list[Item], main: int) -> tuple[list[Item], list[Item]]:
    """Put each lane on the side of its ends, with short and busy ones innermost."""
    left: list[Item] = []
    right: list[Item] = []
    for lane in sorted(lanes, key=lambda lane: (lane.last - lane.first) / len(lane.downs)):
        ends = [link.upper for link in lane.ups] + [link.lower for link in lane.downs]
        pull = sum((end.strand > main) - (end.strand < main) for end in ends)
        goes_left = pull < 0 or (pull == 0 and len(left) < len(right))
        (left if goes_left else right).append(lane)
    return left, right


def _arrange(strands: list[Strand], depth: int) -> list[Branch]:
    """Return the first strand as a branch, in order among the branches of the others."""
    main, others = strands[0], strands[1:]
    solids = [item for item in main if item.is_solid]
    last_rows = [item.last for item in solids]
    left: list[tuple[int, int, Branch]] = []
    right: list[tuple[int, int, Branch]] = []
    leaves: Counter[int] = Counter()
    branches = _branches(others)
    for branch in sorted(branches, key=_first_in_source):
        items = [item for strand in branch for item in strand]
        first, span = min(items, key=_source_order), _span(items)
        if _is_leaf(items) and main[0].first < first.first:
            leaves[first.first] += 1
            is_left = leaves[first.first] % 2 == 1
        elif first.is_solid and solids:
            beside = solids[min(bisect_left(last_rows, first.first), len(solids) - 1)]
            is_left = first.order < beside.order
        else:
            is_left = _is_side_input(items, main[0].strand)
        if len(branch) > 1 and depth < _MAX_DEPTH:
            branch = [strand for inner in _arrange(branch, depth + 1) for strand in inner]
        if is_left:
            left.append((-span, first.order, branch))
        else:
            right.append((span, first.order, branch))
    left.sort(key=lambda entry: entry[:2])
    right.sort(key=lambda entry: entry[:2])
    return [*(branch for _, _, branch in left), [main], *(branch for _, _, branch in right)]


def _branches(strands: list[Strand]) -> list[Branch]:
    """Return the connected parts, each longest first. A trunk that forks connects none."""
    branch_of: dict[int, Branch | None] = dict.fromkeys(strand[0].strand for strand in strands)
    by_number = {strand[0].strand: strand for strand in strands}
    branches: list[Branch] = []
    for strand in strands:
        branch = branch_of[strand[0].strand]
        if branch is None:
            branch = branch_of[strand[0].strand] = []
            branches.append(branch)
            reached = [strand]
            for each in reached:
                for number in _neighbours(each):
                    if branch_of.get(number, branch) is None:
                        branch_of[number] = branch
                        reached.append(by_number[number])
        branch.append(strand)
    return branches


def _neighbours(strand: Strand) -> list[int]:
    numbers = []
    for item in strand:
        for link in item.ups + item.downs:
            upper, lower = link.upper, link.lower
            is_tap = upper.kind == "trunk" and len(upper.downs) > 1
            if not (link.is_straight or is_tap):
                numbers.append(lower.strand if upper is item else upper.strand)
    return numbers


def _source_order(item: Item) -> tuple[bool, bool, int, int]:
    """Sort nodes and frames first, then items that have inputs, then higher ones."""
    return not item.is_solid, not item.ups, item.first, item.order


def _first_in_source(branch: Branch) -> int:
    return branch[0][0].order


def _span(items: list[Item]) -> int:
    return max([item.last for item in items]) - min([item.first for item in items])


def _is_leaf(items: list[Item]) -> bool:
    """Say whether the items are one node without inputs, such as a weight."""
    return len(items) == 1 and items[0].kind == "node" and not items[0].ups


def _is_side_input(items: list[Item], main: int) -> bool:
    """Say whether the main path feeds no item. Such masks go left, clear of residuals."""
    return all(link.upper.strand != main for item in items for link in item.ups)
