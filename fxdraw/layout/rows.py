"""The row of each node, and of each cluster's title and foot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fxdraw.layout.digraph import Neighbours, neighbours, on_cycles, topological
from fxdraw.layout.problem import ROOT, Problem

#: Nodes declared this close together probably come from the same piece of the program.
_NEARBY = 24
#: A node with more users than this has a long trunk anyway, so one more long edge costs nothing.
_HUB = 4

Edges = list[tuple[int, int]]


@dataclass
class Rows:
    of_node: list[int]
    #: By cluster: its first and its last row. Those hold no node, except for the root's.
    title: list[int]
    foot: list[int]
    count: int


def assign_rows(problem: Problem) -> list[int] | None:
    """Return each node's row, so that every edge points down, or None for a cycle.

    A cluster lies wholly below what feeds it, where that can be.
    """
    count, edges = len(problem.home), list(zip(problem.tail, problem.head))
    before, after = neighbours(count, edges)
    order = topological(before, after)
    if len(order) < count:
        return None
    if len(problem.clusters) == 1:
        return _stack(before, after, order, [1] * count, set())
    row = [0] * count
    _rank_inside(problem, ROOT, list(range(count)), edges, set(), row)
    last = last_rows(problem, row)
    for node in range(count):  # or all the weights of a cluster would stand in one row above it
        if after[node] and not before[node]:
            lowest = min(min(row[user] for user in after[node]) - 1, last[problem.home[node]])
            if lowest > row[node] + 2:
                row[node] = lowest
    return row


def add_cluster_rows(problem: Problem, row: list[int]) -> Rows:
    """Insert a row above each cluster and one below it. Clusters side by side share theirs."""
    first = [-value for value in last_rows(problem, [-value for value in row])]
    last = last_rows(problem, row)
    above, below = _nesting(problem, first), _nesting(problem, last)
    before, after = [0] * (last[ROOT] + 1), [0] * (last[ROOT] + 1)
    for cluster in range(ROOT + 1, len(problem.clusters)):
        before[first[cluster]] = max(before[first[cluster]], above[cluster])
        after[last[cluster]] = max(after[last[cluster]], below[cluster])
    moved, count = [], 0
    for titles, feet in zip(before, after):
        moved.append(count + titles)
        count += titles + 1 + feet
    title = [moved[at] - rows for at, rows in zip(first, above)]
    foot = [moved[at] + rows for at, rows in zip(last, below)]
    title[ROOT], foot[ROOT] = 0, count - 1
    return Rows([moved[at] for at in row], title, foot, count)


def _nesting(problem: Problem, border: list[int]) -> list[int]:
    """Count, for each cluster, itself and the nested clusters that share its `border`."""
    depths = [1] * len(problem.clusters)
    for cluster in range(len(depths) - 1, ROOT, -1):
        parent = problem.clusters[cluster].parent
        if border[parent] == border[cluster]:
            depths[parent] = max(depths[parent], depths[cluster] + 1)
    return depths


def last_rows(problem: Problem, row: list[int]) -> list[int]:
    """Return the greatest `row` within each cluster."""
    last = [min(row, default=0)] * len(problem.clusters)
    for home, value in zip(problem.home, row):
        if value > last[home]:
            last[home] = value
    for cluster in range(len(last) - 1, ROOT, -1):
        parent = problem.clusters[cluster].parent
        last[parent] = max(last[parent], last[cluster])
    return last


def _rank_inside(
    problem: Problem, cluster: int, nodes: list[int], edges: Edges, fed: set[int], row: list[int]
) -> int:
    """Rank `nodes` from 0, with each child cluster as one tall unit. Return the row count.

    `fed` holds the nodes that read something from outside the cluster.
    """
    opened = {cluster}
    while True:
        units = _units(problem, nodes, opened)
        unit_of = {node: unit for unit, members in enumerate(units.values()) for node in members}
        between = ((unit_of[a], unit_of[b]) for a, b in edges if unit_of[a] != unit_of[b])
        before, after = neighbours(len(units), between)
        order = topological(before, after)
        if len(order) == len(units):
            break
        # A path leaves these clusters and comes back, so their contents are ranked one by one.
        keys = list(units)
        opened |= {~keys[unit] for unit in on_cycles(before, after) if keys[unit] < 0}

    inner: dict[int, Edges] = defaultdict(list)
    for a, b in edges:
        if unit_of[a] == unit_of[b]:
            inner[unit_of[a]].append((a, b))
    entered = fed | {b for a, b in edges if unit_of[a] != unit_of[b]}
    heights = [
        _rank_inside(problem, ~key, members, inner[unit], entered.intersection(members), row)
        if key < 0
        else 1
        for unit, (key, members) in enumerate(units.items())
    ]
    tops = _stack(before, after, order, heights, {unit_of[node] for node in fed})
    for node, unit in unit_of.items():
        row[node] += tops[unit]
    return max(top + height for top, height in zip(tops, heights))


def _units(problem: Problem, nodes: list[int], opened: set[int]) -> dict[int, list[int]]:
    """Group nodes into units, keyed by the node or by ~cluster for a closed cluster."""
    units: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        key, cluster = node, problem.home[node]
        while cluster not in opened:
            key, cluster = ~cluster, problem.clusters[cluster].parent
        units[key].append(node)
    return units


def _stack(
    before: Neighbours, after: Neighbours, order: list[int], heights: list[int], fed: set[int]
) -> list[int]:
    """Return each unit's top row: as late as can be, unless it belongs with its sources."""
    earliest, loose = _earliest(before, after, order, heights, fed)
    end = max((top + height for top, height in zip(earliest, heights)), default=0)
    top = _latest(after, order, heights, end)
    for node in order:
        sources, users = before[node], after[node]
        if top[node] == earliest[node] or (loose[node] and users):
            continue
        tied = [source for source in sources if not loose[source]]
        if _only_reads_nearby_forks(node, sources, after, loose) and node not in fed:
            top[node] = max(top[source] + heights[source] for source in sources)
        elif (node in fed and not tied) or _belongs_to_its_sources(node, tied, after):
            top[node] = max([earliest[node], *(top[source] + heights[source] for source in tied)])
    for node in reversed(order):
        if loose[node] and after[node]:
            top[node] = min([top[user] for user in after[node]]) - heights[node]
    return top


def _latest(after: Neighbours, order: list[int], heights: list[int], end: int) -> list[int]:
    """Return the top rows if each node stands just above its first user, or else at the end."""
    top = [0] * len(order)
    for node in reversed(order):
        top[node] = min([top[user] for user in after[node]], default=end) - heights[node]
    return top


def _belongs_to_its_sources(node: int, sources: list[int], after: Neighbours) -> bool:
    """Say whether the node has no user, closely follows a source, or has more sources."""
    return (
        not after[node]
        or any(0 < node - source <= _NEARBY for source in sources)
        or sum(len(after[source]) <= _HUB for source in sources) > len(after[node])
    )


def _only_reads_nearby_forks(
    node: int, sources: Sequence[int], after: Neighbours, loose: list[bool]
) -> bool:
    """Say whether the node begins a branch of an input. Such branches begin in one row."""
    return bool(sources) and all(
        loose[source] and len(after[source]) > 1 and 0 < node - source <= _NEARBY
        for source in sources
    )


def _earliest(
    before: Neighbours, after: Neighbours, order: list[int], heights: list[int], fed: set[int]
) -> tuple[list[int], list[bool]]:
    """Return the first row that each unit could take, and whether it is loose.

    A loose unit is fed only by sources and by chains of its own, which can follow it anywhere.
    """
    earliest = [0] * len(order)
    loose = [node not in fed for node in range(len(order))]
    for node in order:
        for source in before[node]:
            if earliest[source] + heights[source] > earliest[node]:
                earliest[node] = earliest[source] + heights[source]
            if not loose[source] or len(after[source]) > 1:
                loose[node] = False
    return earliest, loose
