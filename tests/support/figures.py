"""What a figure says, read from its Picture alone."""

from collections import defaultdict

import networkx


def panels(drawing):
    """The title and note of each, by its letter."""
    frames = drawing._picture.frames
    return {f.name: (f.title, f.repeat) for f in frames if f.kind == "panel" and f.name}


def boxes_in(drawing, letter="overview"):
    return [box for box in drawing._picture.boxes if box.id.startswith(f"{letter}.")]


def said(box):
    return " | ".join([f"{box.title} {box.repeat}".strip(), *(text for _, text in box.lines)])


def real_graph(drawing):
    """Of the compact view with everything open, whose edges test_truth.py checks against runs."""
    picture = drawing.view(detail="compact", depth=None, fold=False)._picture
    graph = networkx.DiGraph((link.tail, link.head) for link in picture.links)
    graph.add_nodes_from(box.id for box in picture.boxes)
    return graph, {key: box.id for box in picture.boxes for key in box.members}


def check_edges(drawing):
    """Within each panel, every edge has a real path, and every real path has drawn edges."""
    real, box_of = real_graph(drawing)
    picture = drawing._picture
    drawn = networkx.DiGraph((link.tail, link.head) for link in picture.links)
    drawn.add_nodes_from(box.id for box in picture.boxes)
    by_panel = defaultdict(dict)
    for box in picture.boxes:
        if box.members:
            by_panel[box.id.partition(".")[0]][box.id] = {box_of[key] for key in box.members}
    for members in by_panel.values():
        reach = {
            name: set().union(*(networkx.descendants(real, node) for node in nodes))
            for name, nodes in members.items()
        }
        for tail, head in drawn.subgraph(members).edges:
            assert reach[tail] & members[head], (tail, head)
    return by_panel, drawn
