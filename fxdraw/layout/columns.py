"""Where everything lies across the flow. Inner clusters are solved first, then stay rigid."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field

from fxdraw.layout.bands import Engine, arrange
from fxdraw.layout.grid import BLOCK_WEIGHT, LIGHT, Grid, Link
from fxdraw.layout.problem import ROOT, Problem
from fxdraw.layout.skyline import Skyline
from fxdraw.layout.straighten import straighten
from fxdraw.layout.threads import Lane, Threads

_WAYPOINT_WIDTH = 2
_WAYPOINT_WEIGHT = 4
_LANE_GAP = 7


@dataclass
class _Level:
    """What one cluster holds directly."""

    vertices: list[int] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    #: Upper vertex, lower vertex, weight.
    links: list[tuple[int, int, int]] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    #: The vertices, at any depth, that an edge reaches through the cluster's top.
    entries: list[int] = field(default_factory=list)


class Columns:
    """`x` by vertex, `left` and `width` by cluster. Also sets the x of each lane."""

    def __init__(self, problem: Problem, threads: Threads, engine: Engine) -> None:
        self._problem, self._threads, self._engine = problem, threads, engine
        waypoints = len(threads.row) - len(problem.home)
        self._vertex_width = problem.width + [_WAYPOINT_WIDTH] * waypoints
        self._arrivals = Counter(problem.head)
        # Until the last step, each of these counts from the left of the enclosing cluster.
        self.x = [0.0] * len(threads.row)
        self.left = [0.0] * len(problem.clusters)
        self.width = [0.0] * len(problem.clusters)

        for cluster, level in reversed(list(enumerate(self._levels()))):
            self._wish(cluster, level)
            self._settle(cluster, level)
        for cluster in range(ROOT + 1, len(self.left)):
            self.left[cluster] += self.left[problem.clusters[cluster].parent]
        self.x = [x + self.left[home] for x, home in zip(self.x, threads.home)]
        for lane in threads.lanes:
            lane.x += self.left[lane.cluster]

    def _levels(self) -> list[_Level]:
        problem, threads, home = self._problem, self._threads, self._threads.home
        levels = [_Level() for _ in problem.clusters]
        for vertex, cluster in enumerate(home):
            levels[cluster].vertices.append(vertex)
        for cluster in range(ROOT + 1, len(levels)):
            levels[problem.clusters[cluster].parent].children.append(cluster)
        for lane in threads.lanes:
            levels[lane.cluster].lanes.append(lane)
        nodes = len(problem.home)
        for chain, weight in zip(threads.chain, threads.weight):
            for a, b in itertools.pairwise(chain or ()):
                stiff = a >= nodes and b >= nodes and weight <= LIGHT
                link = a, b, max(weight, _WAYPOINT_WEIGHT) if stiff else weight
                levels[problem.common_cluster(home[a], home[b])].links.append(link)
        for vertex in (*self._arrivals, *range(nodes, len(home))):
            cluster = home[vertex]
            while cluster != ROOT and threads.first_row[cluster] == threads.row[vertex]:
                levels[cluster].entries.append(vertex)
                cluster = problem.clusters[cluster].parent
        return levels

    def _position(self, vertex: int, cluster: int) -> float:
        child, x = self._owner(vertex, cluster)
        return x if child is None else x + self.left[child]

    def _owner(self, vertex: int, cluster: int) -> tuple[int | None, float]:
        """The child of `cluster` that holds the vertex, if any, and the vertex's x within it."""
        x, child, home = self.x[vertex], None, self._threads.home[vertex]
        while home != cluster:
            x += 0 if child is None else self.left[child]
            child, home = home, self._problem.clusters[home].parent
        return child, x

    def _wish(self, cluster: int, level: _Level) -> None:
        """Have the bands propose places. A child cluster is a stiff chain of slots, one a row."""
        threads, row = self._threads, self._threads.row
        touched = {c: {threads.first_row[c], threads.last_row[c]} for c in level.children}
        inside: dict[int, tuple[int, float]] = {}
        for vertex in (end for link in level.links for end in link[:2]) if touched else ():
            child, within = self._owner(vertex, cluster)
            if child is not None:
                inside[vertex] = child, within - self.width[child] / 2
                touched[child].add(row[vertex])
        rows = sorted({row[vertex] for vertex in level.vertices}.union(*touched.values()))
        index = {value: position for position, value in enumerate(rows)}
        grid = Grid([[] for _ in rows], [[] for _ in rows], gap=self._problem.node_gap)

        slots = {v: grid.add_slot(index[row[v]], self._vertex_width[v]) for v in level.vertices}
        spans = {
            child: range(bisect_left(rows, min(own)), bisect_right(rows, max(own)))
            for child, own in touched.items()
        }
        # Many tall clusters side by side would need a slot each in every row.
        affordable = sum(map(len, spans.values())) <= 4 * (len(rows) + len(level.links)) + 200
        blocks: dict[int, dict[int, int]] = {}
        for child, span in spans.items():
            own = span if affordable else sorted(index[value] for value in touched[child])
            block = blocks[child] = {at: grid.add_slot(at, self.width[child]) for at in own}
            for at in own:
                if at - 1 in block:
                    grid.links[at].append(Link(block[at - 1], block[at], BLOCK_WEIGHT))
        offsets = {vertex: offset for vertex, (_, offset) in inside.items()}
        slots |= {v: blocks[child][index[row[v]]] for v, (child, _) in inside.items()}
        for a, b, weight in level.links:
            skew = offsets.get(a, 0) - offsets.get(b, 0)
            grid.links[index[row[b]]].append(Link(slots[a], slots[b], weight, skew))

        x = arrange(grid, self._engine)
        straighten(grid, x, {slots[v] for v in level.vertices if v >= len(self._problem.home)})
        for vertex in level.vertices:
            self.x[vertex] = x[slots[vertex]]
        for child, block in blocks.items():
            self.left[child] = x[next(iter(block.values()))] - self.width[child] / 2

    def _settle(self, cluster: int, level: _Level) -> None:
        """Push apart what still overlaps, lay the lanes outside it all, and draw the border."""
        threads, gap = self._threads, self._problem.node_gap
        # Row r is the stretch from 2r to 2r + 1, and the gap below it follows.
        items = [
            (2 * threads.row[v], 2 * threads.row[v] + 1, self.x[v], self._vertex_width[v], v)
            for v in level.vertices
        ]
        for child in level.children:
            width = self.width[child]
            stretch = 2 * threads.first_row[child], 2 * threads.last_row[child] + 1
            items.append((*stretch, self.left[child] + width / 2, width, ~child))
        # Without blocks, rows cannot affect each other, and taking them in order is faster.
        items.sort(key=(lambda item: item[2]) if level.children else None)
        right, left = Skyline(), Skyline()  # the left one holds -x
        placed = []
        for start, end, centre, width, key in items:
            edge = max(centre - width / 2, right.highest(start, end) + gap - 1)
            right.cover(start, end, edge + width)
            placed.append((start, end, edge))
            if key < 0:
                self.left[~key] = edge
            else:
                self.x[key] = edge + width / 2
        if not level.children:
            placed.sort(key=lambda item: (-item[0], item[2]))
        for start, end, edge in reversed(placed):
            left.cover(start, end, -edge)
        self._lay_lanes(cluster, level.lanes, left, right)

        border = self._problem.clusters[cluster]
        low = -left.highest(0, math.inf) - border.left
        for vertex in level.entries if border.corner else ():
            fan = self._vertex_width[vertex] / 2 if self._arrivals[vertex] > 1 else 0
            low = min(low, self._position(vertex, cluster) - fan - border.corner)
        width = right.highest(0, math.inf) + border.right - low
        self.width[cluster] = max(width, border.min_width)
        low -= (self.width[cluster] - width) / 2
        for vertex in level.vertices:
            self.x[vertex] -= low
        for child in level.children:
            self.left[child] -= low
        for lane in level.lanes:
            lane.x -= low

    def _lay_lanes(self, cluster: int, lanes: list[Lane], left: Skyline, right: Skyline) -> None:
        """Short and busy lanes innermost, each on the side where its turns are shortest."""
        row, head = self._threads.row, self._problem.head

        def last_row(lane: Lane) -> int:
            return max(row[head[edge]] for edge in lane.edges)

        taken: set[float] = set()
        for lane in sorted(
            lanes, key=lambda lane: (last_row(lane) - row[lane.tail]) / len(lane.edges)
        ):
            start, end = 2 * row[lane.tail] + 1, 2 * last_row(lane)
            ends = [self._position(v, cluster) for v in (lane.tail, *(head[e] for e in lane.edges))]
            options = []
            for sign, skyline in (1, right), (-1, left):
                reach = skyline.highest(start, end)
                reach += _LANE_GAP if sign * reach in taken else self._problem.node_gap
                reach = max(reach, min(sign * x for x in ends))
                options.append((sum(abs(sign * reach - x) for x in ends), -sign, reach, skyline))
            _, side, reach, skyline = min(options)
            skyline.cover(start, end, reach)
            lane.x = -side * reach
            taken.add(lane.x)
            other = left if skyline is right else right
            if other.highest(start, end) < -reach:  # these rows hold nothing else
                other.cover(start, end, -reach)
