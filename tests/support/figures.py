"""What a figure says, read from its Picture alone."""

import re
from collections import defaultdict

import networkx
import torch
import transformers


def panels(drawing):
    """The title and note of each, by its letter."""
    frames = drawing._picture.frames
    return {
        f.name: (f.title, "; ".join(filter(None, [f.repeat, f.note])))
        for f in frames
        if f.kind == "panel" and f.name
    }


def boxes_in(drawing, letter="overview"):
    return [box for box in drawing._picture.boxes if box.id.startswith(f"{letter}.")]


def said(box):
    lines = (text for style, text in box.lines if style != "title")
    return " | ".join([" ".join(" ".join(box.heading).split()), *lines])


def labels(drawing):
    """The words on the edges."""
    return [link.label for link in drawing._picture.links if link.label]


def printed_size(svg, width=6.9, height=9):
    """The points of the smallest text, once the picture is scaled to fit so many inches."""
    across, down = map(float, re.search(rb'viewBox="\S+ \S+ (\S+) (\S+)"', svg).groups())
    scale = float(re.search(rb'transform="scale\(([\d.]+)', svg)[1])
    smallest = min(map(float, re.findall(rb'font-size="([\d.]+)', svg))) * scale
    return smallest * min(72 * width / across, 72 * height / down)


def hub(kind, auto="AutoModelForCausalLM", **sizes):
    config = transformers.AutoConfig.for_model(kind, **sizes)
    with torch.device("meta"):
        return getattr(transformers, auto).from_config(config).eval()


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
    drawn = networkx.DiGraph((link.tail, link.head) for link in (*picture.links, *picture.tags))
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
