"""Where edges meet the borders of their nodes."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from fxdraw.layout.problem import Problem
from fxdraw.layout.skyline import spread
from fxdraw.layout.threads import Threads

_CORNER = 12
_PORT_GAP = 18
_MIN_PORT_GAP = 9
_CROWDED = 15

#: The x that an edge comes from or goes to, the share of the way there that its port may move,
#: its weight, and the edges that use the port.
_End = tuple[float, float, int, list[int]]


@dataclass
class Ports:
    """By edge."""

    out_x: list[float]
    in_x: list[float]
    crowding: list[int]


def choose_ports(problem: Problem, threads: Threads, x: list[float]) -> Ports:
    """Ports lean towards the other end, in its order, so that edges do not cross at a node."""
    count, nodes = len(problem.tail), len(problem.home)
    leaving: dict[int, list[_End]] = defaultdict(list)
    entering: dict[int, list[_End]] = defaultdict(list)
    for edge, (chain, weight) in enumerate(zip(threads.chain, threads.weight)):
        if chain:
            share = 0.5 if chain[1] < nodes else 1.0  # two nodes meet halfway
            leaving[chain[0]].append((x[chain[1]], share, weight, [edge]))
            entering[chain[-1]].append((x[chain[-2]], share, weight, [edge]))
    for lane in threads.lanes:
        leaving[lane.tail].append((lane.x, 1.0, 1, lane.edges))
        for edge in lane.edges:
            entering[problem.head[edge]].append((lane.x, 1.0, 1, [edge]))

    ports = Ports([0.0] * count, [0.0] * count, [0] * count)
    for ends_of, result in (leaving, ports.out_x), (entering, ports.in_x):
        for node, ends in ends_of.items():
            reach = _reach(problem.outline[node], problem.width[node])
            if result is ports.in_x and len(ends) == 1 and _under_a_title(problem, threads, node):
                reach = 0
            ends.sort()
            offsets = _offsets(ends, x[node], reach)
            for place, (end, offset) in enumerate(zip(ends, offsets)):
                for edge in end[3]:
                    result[edge] = x[node] + offset
                    if result is ports.in_x and 2 * reach < _CROWDED * (len(ends) - 1):
                        ports.crowding[edge] = place
    return ports


def _under_a_title(problem: Problem, threads: Threads, node: int) -> bool:
    home = problem.home[node]
    return problem.clusters[home].corner > 0 and threads.first_row[home] == threads.row[node]


def _reach(outline: str, width: float) -> float:
    if outline == "box":
        return max(width / 2 - _CORNER, width / 6)
    return width / 4 if outline == "ellipse" else 0


def _offsets(ends: list[_End], centre: float, reach: float) -> list[float]:
    wishes = [max(-reach, min(reach, (x - centre) * share)) for x, share, _, _ in ends]
    if len(ends) == 1:
        return wishes
    # Each side of the heaviest edge has its own room, so that edge stays where it wants to be.
    pivot = max(range(len(ends)), key=lambda place: (ends[place][2], -abs(wishes[place])))
    middle, even = wishes[pivot], 2 * reach / (len(ends) - 1)
    before, after = wishes[:pivot], wishes[pivot + 1 :]
    gaps = [
        (reach + sign * middle) / len(side) for sign, side in ((1, before), (-1, after)) if side
    ]
    if min(gaps) < min(even, _MIN_PORT_GAP):
        return _fit(wishes, -reach, reach, min(even, _PORT_GAP))
    gap = min(*gaps, _PORT_GAP)
    return [
        *_fit(before, -reach, middle - gap, gap),
        middle,
        *_fit(after, middle + gap, reach, gap),
    ]


def _fit(wishes: list[float], low: float, high: float, gap: float) -> list[float]:
    count = len(wishes)
    places = spread(wishes, [gap] * count, [1] * count)
    return [
        max(low + index * gap, min(high - (count - 1 - index) * gap, place))
        for index, place in enumerate(places)
    ]
