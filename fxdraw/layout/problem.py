"""The layout's input and output. Nodes, edges and clusters are indices into lists."""

from __future__ import annotations

from dataclasses import dataclass, field

Point = tuple[float, float]
ROOT = 0


@dataclass
class Cluster:
    parent: int
    depth: int
    #: The room between its border and its contents, with that of its title.
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0
    min_width: float = 0
    min_height: float = 0
    #: The width of a title that stands in a top corner, clear of the edges that enter.
    corner: float = 0


@dataclass
class Problem:
    """A graph whose nodes are numbered in source order, which parallel branches keep."""

    #: By node: the innermost cluster that holds it.
    home: list[int]
    #: The first is the root graph, and a parent comes before its children. None is empty.
    clusters: list[Cluster]
    #: By edge. There is no cycle.
    tail: list[int] = field(default_factory=list)
    head: list[int] = field(default_factory=list)
    #: By edge. Of two paths that are equally long, the heavier is kept straight.
    weight: list[int] = field(default_factory=list)
    #: By edge. Those from one tail that have the same style share their way as far as they can.
    style: list[int] = field(default_factory=list)
    #: By edge: the width and height of the label beside its arrowhead, or 0.
    label_width: list[float] = field(default_factory=list)
    label_height: list[float] = field(default_factory=list)
    #: By node.
    width: list[float] = field(default_factory=list)
    height: list[float] = field(default_factory=list)
    #: By node: "box", "ellipse", or "other", which edges meet only in the middle.
    outline: list[str] = field(default_factory=list)
    #: By node, in a figure: its row in a panel with one for each resolution, or else -1.
    level: list[int] = field(default_factory=list)
    node_gap: float = 18
    row_gap: float = 36
    #: Whether edges have only square corners and take little room, as in a figure.
    is_square: bool = False
    #: The edges that will enter their head from the side, and so need no room above it.
    from_the_side: frozenset[int] = frozenset()

    def common_cluster(self, a: int, b: int) -> int:
        while a != b:
            if self.clusters[a].depth < self.clusters[b].depth:
                a, b = b, a
            a = self.clusters[a].parent
        return a


@dataclass
class Layout:
    #: By node. A box is wider than it asked to be if the labels of its edges need the room.
    centers: list[Point]
    widths: list[float]
    #: By edge: its corners from the tail's border to the head's. A slanted step is drawn as an S.
    routes: list[list[Point]]
    #: By edge that has a label: the label's centre.
    labels: dict[int, Point]
    #: By cluster: left, top, right, bottom. The root's holds everything and starts at 0, 0.
    boxes: list[tuple[float, float, float, float]]
    #: By cluster: whether its title goes in the right corner, where the left one has no room.
    title_at_right: list[bool]
    #: By node, in a figure. A box in a panel that runs sideways may be higher than it asked to be.
    heights: list[float] = field(default_factory=list)
