"""Finds where edges meet the borders of their nodes, and where their labels stand."""

from __future__ import annotations

from dataclasses import dataclass, field

from fxdraw.layout.levels import EdgePiece, Item, Levels
from fxdraw.layout.problem import Problem
from fxdraw.layout.skyline import spread

#: The rounded part of a box.
_CORNER = 12
_PORT_GAP, _MIN_PORT_GAP = 16, 7
#: From an edge to its label, and that with the room from there to the next edge.
LABEL_GAP, _LABEL_ROOM = 4, 13
_MAX_WIDENED, _MAX_JOIN = 600, 120
_STRAIGHT_WEIGHT = 1000


@dataclass
class Ports:
    #: The x at which each link begins and ends.
    start: dict[EdgePiece, float] = field(default_factory=dict)
    end: dict[EdgePiece, float] = field(default_factory=dict)
    #: For a link whose label has no room beside its neighbour's, how many lines higher it stands.
    label_line: dict[EdgePiece, int] = field(default_factory=dict)


def node_widths(problem: Problem) -> list[float]:
    """Widen each box until the edges into it fit side by side with their labels."""
    needs, widest = [0.0] * len(problem.home), [0.0] * len(problem.home)
    for head, label in zip(problem.head, problem.label_width):
        needs[head] += label + _LABEL_ROOM if label else _PORT_GAP
        widest[head] = max(widest[head], label)
    widths = list(problem.width)
    for node, (need, label) in enumerate(zip(needs, widest)):
        if problem.outline[node] != "box":
            continue
        if label and need > label + _LABEL_ROOM:
            widths[node] = max(widths[node], min(need + _CORNER, _MAX_WIDENED))
        elif problem.is_square and not label and need > 2 * _PORT_GAP:  # or the heads would touch
            widths[node] = max(widths[node], min(need / 2 + _CORNER, _MAX_JOIN))
    return widths


def node_rooms(problem: Problem, widths: list[float]) -> list[float]:
    """Return the width that each node keeps clear, since an edge's label may stick out."""
    rooms = widths[:]
    for head, label in zip(problem.head, problem.label_width):
        if label:
            rooms[head] = max(rooms[head], 2 * (label + LABEL_GAP) - problem.node_gap)
    return rooms


def choose_ports(problem: Problem, levels: Levels, widths: list[float]) -> Ports:
    """Lean each port towards its edge's other end, so that edges do not cross at a node."""
    ports = Ports()
    reaches = list(map(_reach, problem.outline, widths))
    leaving: dict[Item, list[EdgePiece]] = {}
    entering: dict[Item, list[EdgePiece]] = {}
    for level in levels.levels:
        for link in level.links:
            ports.start[link], ports.end[link] = link.start.x, link.end.x
            if link.start.kind == "node":
                leaving.setdefault(link.start, []).append(link)
            if link.end.kind == "node":
                entering.setdefault(link.end, []).append(link)
    labels = {path[-1]: width for path, width in zip(levels.paths, problem.label_width) if width}

    for node, links in leaving.items():
        _choose_starts(ports, node, reaches[node.order], links, is_square=problem.is_square)
    for node, links in entering.items():
        _choose_ends(ports, node, reaches[node.order], links, labels, is_square=problem.is_square)
    if problem.is_square:
        for node, links in leaving.items():
            _drop_straight(ports, node, reaches[node.order], links)
    return ports


def _choose_starts(
    ports: Ports, node: Item, reach: float, links: list[EdgePiece], *, is_square: bool
) -> None:
    if len(links) == 1 and links[0].is_straight and links[0].start is links[0].upper:
        return
    if is_square:  # they drop straight, or else fork from the middle
        for link in links:
            ports.start[link] = link.end.x if abs(link.end.x - node.x) <= reach else node.x
        return
    links.sort(key=lambda link: link.end.x)
    wishes = [_halfway(node, link.end) for link in links]
    places, _ = _fit(node, reach, links, wishes, {})
    ports.start.update(zip(links, places))


def _choose_ends(
    ports: Ports,
    node: Item,
    reach: float,
    links: list[EdgePiece],
    labels: dict[EdgePiece, float],
    *,
    is_square: bool,
) -> None:
    if len(links) == 1:
        offset = abs(ports.start[links[0]] - node.x)
        if offset == 0 or (is_square and offset > reach):  # it stays in the middle
            return
    links.sort(key=ports.start.__getitem__)
    wishes = [ports.start[link] for link in links]
    places, is_crowded = _fit(node, reach, links, wishes, labels)
    ports.end.update(zip(links, places))
    if is_crowded:
        ports.label_line.update((link, at % 3) for at, link in enumerate(links))


def _drop_straight(ports: Ports, node: Item, reach: float, links: list[EdgePiece]) -> None:
    """Start each link right above its end, if the node reaches about that far."""
    for link in links:
        if abs(ports.end[link] - node.x) <= reach * 1.2:
            ports.start[link] = ports.end[link]


def _halfway(node: Item, other: Item) -> float:
    """Return the x to aim for: halfway to a node, but all the way to a line."""
    return (node.x + other.x) / 2 if other.kind == "node" else other.x


def _reach(outline: str, width: float) -> float:
    if outline == "box":
        return max(width / 2 - _CORNER, width / 6)
    return width / 3 if outline == "ellipse" else 0


def _fit(
    node: Item,
    reach: float,
    links: list[EdgePiece],
    wishes: list[float],
    labels: dict[EdgePiece, float],
) -> tuple[list[float], bool]:
    """Return places near the wishes with room for labels, and whether they are crowded."""
    low, high = node.x - reach, node.x + reach
    if labels.get(links[-1]) and reach:  # the last label ends with the node's room
        high = max(node.x, min(high, node.x + node.width / 2 - labels[links[-1]]))
    wishes = [low if wish < low else high if wish > high else wish for wish in wishes]
    if len(links) == 1:
        return wishes, False
    gaps = [labels[link] + _LABEL_ROOM if link in labels else _PORT_GAP for link in links[:-1]]
    if not any(link in labels for link in links):
        gaps = _narrowed(gaps, links, reach)
    is_crowded = sum(gaps) > high - low + 1
    if is_crowded:
        high = node.x + reach
        scale = min(1, (high - low) / sum(gaps))
        gaps, is_crowded = [gap * scale for gap in gaps], scale < 0.8
    weights = [_STRAIGHT_WEIGHT if link.is_straight else 1 for link in links]
    return spread(wishes, gaps, weights, low, high), is_crowded


def _narrowed(gaps: list[float], links: list[EdgePiece], reach: float) -> list[float]:
    """Narrow the gaps, if that lets a straight link stay in the middle."""
    for place, link in enumerate(links):
        if link.is_straight:
            gap = reach / max(place, len(gaps) - place)
            return [min(gap, _PORT_GAP)] * len(gaps) if gap >= _MIN_PORT_GAP else gaps
    return gaps
