"""What is to be laid out, and the answer. Nodes, edges and clusters are numbers into lists."""

from __future__ import annotations

from dataclasses import dataclass, field

Point = tuple[float, float]
ROOT = 0


class Unsuited(Exception):
    """The graph has something that only plain dot can honour; the message says what."""


@dataclass
class Cluster:
    parent: int
    depth: int
    #: The room between its border and its contents, with that of its label.
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0
    min_width: float = 0
    min_height: float = 0
    #: The width of a title in the top left corner, which entering edges should pass on the right.
    corner: float = 0


@dataclass
class Problem:
    #: By node: the innermost cluster that holds it.
    home: list[int]
    #: By edge.
    tail: list[int]
    head: list[int]
    weight: list[int]
    #: The first is the root graph, and a parent comes before its children. None is empty.
    clusters: list[Cluster]
    #: By node.
    width: list[float] = field(default_factory=list)
    height: list[float] = field(default_factory=list)
    #: By node: "box", "ellipse", or "other", which edges meet only in the middle.
    outline: list[str] = field(default_factory=list)
    node_gap: float = 18
    row_gap: float = 36

    def common_cluster(self, a: int, b: int) -> int:
        while a != b:
            if self.clusters[a].depth < self.clusters[b].depth:
                a, b = b, a
            a = self.clusters[a].parent
        return a


@dataclass
class Layout:
    centers: list[Point]
    #: By edge: the points of a cubic spline, from the tail's border to the head's.
    splines: list[list[Point]]
    #: By cluster: left, top, right, bottom. The root's holds everything and starts at 0, 0.
    boxes: list[tuple[float, float, float, float]]
    #: By edge: its place from the left among the edges into its head, if they stand close, else 0.
    crowding: list[int]
