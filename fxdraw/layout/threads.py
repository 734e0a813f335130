"""Sorting edges into short ones, which thread between the nodes, and long ones, which get lanes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from fxdraw.layout.grid import LIGHT, MAIN_WEIGHT
from fxdraw.layout.problem import Problem
from fxdraw.layout.ranks import last_rows

_SHORT_SPAN = 9
#: In a wide part of the graph the nearest lane is far away, so longer edges count as short.
_SHORT_SPAN_WHERE_WIDE = 40
_WIDE_ROW = 12
#: An edge joins its tail's lane when its span times the edges already there passes this.
_JOINS_A_LANE = 6
_WAYPOINTS_PER_NODE = 2


@dataclass
class Lane:
    """One vertical line, shared by the long edges from one node within one cluster."""

    tail: int
    cluster: int
    edges: list[int] = field(default_factory=list)
    x: float = 0


@dataclass
class Threads:
    """A vertex is a node or, numbered after the nodes, a waypoint of an edge in a row."""

    #: By vertex.
    row: list[int]
    home: list[int]
    #: By cluster.
    first_row: list[int]
    last_row: list[int]
    #: By edge. Its vertices from tail to head, one in each row; None if it runs in a lane.
    chain: list[list[int] | None]
    weight: list[int]
    lanes: list[Lane]


def thread_edges(problem: Problem, row: list[int]) -> Threads:
    weight = [max(1, min(given, LIGHT)) for given in problem.weight]
    for edge in _main_path(problem, row):
        weight[edge] = MAIN_WEIGHT
    threads = Threads(
        row=row[:],
        home=problem.home[:],
        first_row=[-last for last in last_rows(problem, [-value for value in row])],
        last_row=last_rows(problem, row),
        chain=[],
        weight=weight,
        lanes=[],
    )
    long = _long_edges(problem, row, weight)
    lanes: dict[tuple[int, int], Lane] = {}
    for edge, (tail, head) in enumerate(zip(problem.tail, problem.head)):
        if row[head] - row[tail] == 1:
            threads.chain.append([tail, head])
            continue
        cluster = problem.common_cluster(problem.home[tail], problem.home[head])
        if edge in long:
            lanes.setdefault((tail, cluster), Lane(tail, cluster)).edges.append(edge)
            threads.chain.append(None)
        else:
            threads.chain.append([tail, *_waypoints(problem, threads, tail, head, cluster), head])
    threads.lanes = list(lanes.values())
    return threads


def _main_path(problem: Problem, row: list[int]) -> list[int]:
    """The edges of the longest path; the user's weights break ties."""
    best = [(0, 0)] * len(row)
    via: dict[int, int] = {}
    for edge in sorted(range(len(problem.tail)), key=[row[t] for t in problem.tail].__getitem__):
        (length, weight), head = best[problem.tail[edge]], problem.head[edge]
        if (score := (length + 1, weight + problem.weight[edge])) > best[head]:
            best[head], via[head] = score, edge
    path, node = [], max(via, key=best.__getitem__, default=-1)
    while node in via:
        path.append(via[node])
        node = problem.tail[via[node]]
    return path


def _long_edges(problem: Problem, row: list[int], weight: list[int]) -> set[int]:
    population = Counter(row)
    spans = sorted(
        (row[head] - row[tail], edge)
        for edge, (tail, head) in enumerate(zip(problem.tail, problem.head))
        if row[head] - row[tail] > 1 and weight[edge] != MAIN_WEIGHT
    )
    long, budget = set(), _WAYPOINTS_PER_NODE * len(row)
    for span, edge in spans:
        wide = population[row[problem.tail[edge]]] > _WIDE_ROW
        if span > (_SHORT_SPAN_WHERE_WIDE if wide else _SHORT_SPAN) or span - 1 > budget:
            long.add(edge)
        else:
            budget -= span - 1
    riders = Counter(problem.tail[edge] for edge in long)
    return long | {
        edge for span, edge in spans if span * riders[problem.tail[edge]] > _JOINS_A_LANE
    }


def _waypoints(problem: Problem, threads: Threads, tail: int, head: int, common: int) -> range:
    """Each lies in the innermost cluster that the edge has yet to leave, or has entered."""
    start = len(threads.row)
    for row in range(threads.row[tail] + 1, threads.row[head]):
        for end in tail, head:
            home = problem.home[end]
            while home != common and not threads.first_row[home] <= row <= threads.last_row[home]:
                home = problem.clusters[home].parent
            if home != common:
                break
        threads.row.append(row)
        threads.home.append(home)
    return range(start, len(threads.row))
