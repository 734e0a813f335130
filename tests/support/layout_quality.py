"""How tidy a drawing is, measured from its SVG alone."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree

from tests.support.svg_geometry import SVG, crosses, groups, outline, trace

CELL = 120
#: Edges that share a trunk touch all along it. Two pieces cross only at a clear angle.
LEAST_SINE = 0.05


@dataclass
class Quality:
    #: Places where lines cross. Edges that run together count as one line.
    crossings: int
    #: Of all edges, in points.
    length: float
    #: Edges that enter a frame which holds neither of their ends.
    trespasses: int
    #: Edges that run through a frame's title.
    through_titles: int


def contains(outer, inner):
    return all(outer[k] <= inner[k] and inner[k + 2] <= outer[k + 2] for k in (0, 1))


def shapes(svg, kind):
    return {name: outline(group) for name, group in groups(ElementTree.fromstring(svg), kind)}


def lines(svg):
    """The points of each edge, by its tail and head."""
    edges = groups(ElementTree.fromstring(svg), "edge")
    return {tuple(t.split("->")): trace(g.find(SVG + "path").get("d")) for t, g in edges}


def text_boxes(group):
    """About where each line of text lies, on the small side."""
    for text in group.iter(SVG + "text"):
        size, x, y = (float(text.get(name)) for name in ("font-size", "x", "y"))
        width = 0.45 * size * len("".join(text.itertext()))
        left = x - {"start": 0, "middle": width / 2, "end": width}[text.get("text-anchor")]
        yield left, y - 0.7 * size, left + width, y


def touches_text(line, box):
    grown = box[0] - 4, box[1] - 4, box[2] + 4, box[3] + 4  # `crosses` shrinks it by as much
    return any(crosses(a, b, grown) for a, b in itertools.pairwise(line))


def quality(svg):
    nodes, frames, edges = shapes(svg, "node"), shapes(svg, "cluster"), lines(svg)
    titles = [b for _, g in groups(ElementTree.fromstring(svg), "cluster") for b in text_boxes(g)]
    trespasses = sum(
        any(crosses(a, b, frame) for a, b in itertools.pairwise(line))
        for ends, line in edges.items()
        for frame in frames.values()
        if not any(contains(frame, nodes[end]) for end in ends)
    )
    return Quality(
        count_crossings(edges),
        sum(math.dist(a, b) for line in edges.values() for a, b in itertools.pairwise(line)),
        trespasses,
        sum(any(touches_text(line, title) for title in titles) for line in edges.values()),
    )


def count_crossings(edges):
    cells = defaultdict(set)
    for (tail, _), line in edges.items():
        for a, b in itertools.pairwise(line):
            spans = (sorted((int(a[k] // CELL), int(b[k] // CELL))) for k in (0, 1))
            for cell in itertools.product(*(range(low, high + 1) for low, high in spans)):
                cells[cell].add((tail, a, b))
    places = set()
    for pieces in cells.values():
        for one, other in itertools.combinations(pieces, 2):
            if one[0] != other[0] and (place := _intersection(*one[1:], *other[1:])):
                places.add(
                    (frozenset((one[0], other[0])), round(place[0] / 4), round(place[1] / 4))
                )
    return len(places)


def _intersection(a, b, c, d):
    ab, cd, ac = ((q[0] - p[0], q[1] - p[1]) for p, q in ((a, b), (c, d), (a, c)))
    area = ab[0] * cd[1] - ab[1] * cd[0]
    if abs(area) <= LEAST_SINE * math.hypot(*ab) * math.hypot(*cd):
        return None
    t, u = ((ac[0] * v[1] - ac[1] * v[0]) / area for v in (cd, ab))
    return (a[0] + t * ab[0], a[1] + t * ab[1]) if 0 <= t < 1 and 0 <= u < 1 else None
