"""Builds each cluster's level: a graph of items, linked from one row to the next.

Edges are cut at each border that they cross. They enter a cluster through its title row and leave
it through its foot row. Those from one node share these places and their trunks, so a value enters
a frame once and forks inside.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from fxdraw.layout.problem import ROOT, Problem
from fxdraw.layout.rows import Rows

#: A trunk is the vertical part of edges that pass rows. A frame is an inner cluster.
Kind = Literal["node", "frame", "trunk", "entrance", "exit"]


@dataclass(eq=False, slots=True)
class Item:
    """Something that takes up room in the rows `first` to `last` of one cluster."""

    kind: Kind
    cluster: int
    first: int
    last: int
    #: Its node, a frame's first node, or the node that its edges come from.
    order: int
    width: float = 0
    #: Its centre. Until the end, it counts from the left of its cluster.
    x: float = 0
    ups: list[EdgePiece] = field(default_factory=list)
    downs: list[EdgePiece] = field(default_factory=list)
    #: The length of the longest path in its level that leads up to it, and that begins with it.
    before: float = 0
    length: float = 0
    #: How much shorter the longest path through it is than the main path.
    detour: float = 0
    #: The number of its strand. Once those are ordered, they are numbered from the left.
    strand: int = -1
    #: Whether it is a trunk that runs outside all else, and takes no part in the ordering.
    is_lane: bool = False
    #: Whether it is on its level's longest strand.
    is_on_main_path: bool = False

    @property
    def is_solid(self) -> bool:
        return self.kind == "node" or self.kind == "frame"


@dataclass(eq=False, slots=True)
class EdgePiece:
    """A piece of some edges, in the channel below `row`."""

    row: int
    upper: Item
    lower: Item
    #: Where it really ends: the same two items or, for a frame, an item within.
    start: Item
    end: Item
    weight: int
    #: How far those ends lie to the right of the centres of `upper` and `lower`.
    start_offset: float = 0
    end_offset: float = 0
    #: Whether it joins two items of a strand.
    is_straight: bool = False


@dataclass
class Level:
    """The contents of one cluster: a level of nesting, not a row."""

    items: list[Item] = field(default_factory=list)
    links: list[EdgePiece] = field(default_factory=list)


class Levels:
    """The levels of all clusters.

    Attributes:
        levels: By cluster.
        nodes: The item of each node.
        frames: The item of each cluster, which lies in its parent's level.
        paths: The links of each edge, from its tail to its head.
    """

    def __init__(self, problem: Problem, rows: Rows, widths: list[float]) -> None:
        self._problem, self._rows = problem, rows
        self.levels = [Level() for _ in problem.clusters]
        self.nodes = [
            Item("node", home, row, row, node, width)
            for node, (home, row, width) in enumerate(zip(problem.home, rows.of_node, widths))
        ]
        self.frames = [
            Item("frame", cluster.parent, rows.title[index], rows.foot[index], -1)
            for index, cluster in enumerate(problem.clusters)
        ]
        for item in self.nodes:
            self._add_node(item)

        self._shared: dict[tuple[Kind, int, Item, int], Item] = {}
        self._links: dict[tuple[Item, Item], EdgePiece] = {}
        self.paths: list[list[EdgePiece]] = [[] for _ in problem.tail]
        # In a fixed order, so that the order in which edges are listed changes nothing.
        for _, _, edge in sorted(zip(problem.tail, problem.head, range(len(problem.tail)))):
            self._route(edge)

    def _add_node(self, item: Item) -> None:
        """Add a node, and each frame that it is the first node of."""
        self.levels[item.cluster].items.append(item)
        cluster = item.cluster
        while cluster != ROOT and self.frames[cluster].order < 0:
            frame = self.frames[cluster]
            frame.order, cluster = item.order, frame.cluster
            self.levels[cluster].items.append(frame)

    def _route(self, edge: int) -> None:
        """Link an edge's ends. A path that leaves a cluster and comes back uses its sides."""
        problem, rows = self._problem, self._rows
        tail, head = self.nodes[problem.tail[edge]], self.nodes[problem.head[edge]]
        if tail.cluster == head.cluster:
            self._connect(edge, tail, head)
            return
        common = problem.common_cluster(tail.cluster, head.cluster)
        at = tail
        for cluster in self._clusters_up_to(tail.cluster, common):
            if rows.foot[cluster] < head.first:
                door = self._share("exit", cluster, rows.foot[cluster], tail, edge)
                at = self._connect(edge, at, door)
        for cluster in reversed(self._clusters_up_to(head.cluster, common)):
            if rows.title[cluster] > at.last:
                door = self._share("entrance", cluster, rows.title[cluster], tail, edge)
                at = self._connect(edge, at, door)
        self._connect(edge, at, head)

    def _clusters_up_to(self, cluster: int, outer: int) -> list[int]:
        found = []
        while cluster != outer:
            found.append(cluster)
            cluster = self._problem.clusters[cluster].parent
        return found

    def _share(self, kind: Kind, cluster: int, row: int, source: Item, edge: int) -> Item:
        key = kind, cluster, source, self._problem.style[edge]
        item = self._shared.get(key)
        if item is None:
            item = self._shared[key] = Item(kind, cluster, row, row, source.order)
            self.levels[cluster].items.append(item)
        return item

    def _connect(self, edge: int, start: Item, end: Item) -> Item:
        """Link two items, through a trunk if rows lie between them. Return `end`."""
        cluster = start.cluster
        if cluster != end.cluster:
            cluster = self._problem.common_cluster(cluster, end.cluster)
        if end.first - start.last > 1:
            trunk = self._share("trunk", cluster, start.last + 1, start, edge)
            trunk.last = max(trunk.last, end.first - 1)
            self._link(edge, cluster, start, trunk)
            start = trunk
        self._link(edge, cluster, start, end)
        return end

    def _link(self, edge: int, cluster: int, start: Item, end: Item) -> None:
        """Add a link. Each edge has its own into a node, and all others are shared."""
        link = None if end.kind == "node" else self._links.get((start, end))
        if link is None:
            upper = start if start.cluster == cluster else self._frame_around(start, cluster)
            lower = end if end.cluster == cluster else self._frame_around(end, cluster)
            link = EdgePiece(end.first - 1, upper, lower, start, end, self._problem.weight[edge])
            upper.downs.append(link)
            lower.ups.append(link)
            self.levels[cluster].links.append(link)
            if end.kind != "node":
                self._links[start, end] = link
        self.paths[edge].append(link)

    def _frame_around(self, item: Item, cluster: int) -> Item:
        while item.cluster != cluster:
            item = self.frames[item.cluster]
        return item

    def offset_in(self, frame: Item, item: Item) -> float:
        """Return how far an item lies to the right of the centre of a frame that is laid out."""
        offset = 0.0
        while item is not frame:
            offset += item.x - self.frames[item.cluster].width / 2
            item = self.frames[item.cluster]
        return offset
