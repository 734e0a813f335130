"""Under any options, a picture accounts for each node, and draws no edge that the graph lacks."""

import random

import torch
from hypothesis import given, settings, strategies as st
from torch import nn

import fxdraw

X = torch.ones(2, 4)


class Random(nn.Module):
    """Children and ops, each reading earlier values. The same seed makes the same block."""

    def __init__(self, seed, depth):
        super().__init__()
        rng = random.Random(seed)
        self.steps, self.parts = [], nn.ModuleList()
        self.gain = nn.Parameter(torch.ones(4))
        for _ in range(rng.randint(1, 4)):
            kind, inner = (
                rng.choice(["child", "child", "add", "view", "max", "gain", "cast"]),
                rng.random(),
            )
            for _ in range(rng.choice([1, 1, 3]) if kind == "child" else 1):
                self.parts.append(Random(inner, depth - 1) if depth else nn.Linear(4, 4))
                self.steps.append((kind, rng.choice([1, 1, 1, 1, 2]), rng.randint(1, 5)))

    def forward(self, x):
        values = [x]
        for (kind, *backs), part in zip(self.steps, self.parts):
            a, b = (values[-min(back, len(values))] for back in backs)
            ops = {
                "child": part,
                "add": lambda a, b=b: a - b,
                "view": lambda a: a.view(a.size(0), 2, 2).flatten(1),
                "max": lambda a: a.sort(1)[0],
                "gain": lambda a: a * self.gain,
                "cast": lambda a: a.to(torch.float32),
            }
            values.append(ops[kind](a))
        return values[-1]


VIEWS = st.fixed_dictionaries(
    {},
    optional={
        "detail": st.just("full"),
        "scopes": st.booleans(),
        "fold": st.booleans(),
        "depth": st.sampled_from(["auto", None, 0, 1, 2]),
        "weights": st.sampled_from(["inline", "nodes", "none"]),
        "focus": st.just("parts.0"),
        "collapse": st.just("*.parts.0"),
    },
)


@settings(max_examples=60)
@given(
    st.integers(),
    st.lists(VIEWS | st.just({"around": "output", "hops": 4}), min_size=4, max_size=4),
)
def test_views_account_for_every_node_and_dependency(seed, views):
    model = Random(seed, depth=2)
    model.steps[0], model.parts[0] = ("child", 1, 1), nn.Sequential(model.parts[0], nn.ReLU())
    drawing = fxdraw.draw(model, X, name="g")
    nodes = {node.name: node for node in drawing.graphs["g"].nodes}
    for options in views:
        picture = drawing.view(**options)._picture
        members = [key for box in picture.boxes for key in box.members]
        assert sorted([*members, *picture.hidden]) == sorted(nodes)

        box_of = {key: box for box in picture.boxes for key in box.members}
        reads = {}  # the shown nodes that each one reads, also through tucked ones
        for name, node in nodes.items():
            passes_on = {"tuple unpacking", "cast or slice without effect"}
            reads[name] = {o for o in node.operands if o in box_of}.union(
                *(reads[o] for o in node.operands if picture.hidden.get(o) in passes_on)
            )
        is_row = {k for k, box in box_of.items() if nodes[k].holds and box.kind != "weight"}
        true = {(box_of[a].id, box_of[b].id) for b in box_of for a in reads[b]}
        needed = {(box_of[a].id, box_of[b].id) for b in box_of for a in reads[b] - is_row}
        boxes = {box.id: box for box in picture.boxes}
        drawn = {(link.tail, link.head) for link in picture.links if boxes[link.tail].members}
        assert drawn <= true
        for tail, head in needed - drawn:
            # Only an edge from one copy to the next may go undrawn, inside a marked repeat.
            assert tail == head or repeats_around(picture, boxes[tail]) & repeats_around(
                picture, boxes[head]
            )


def repeats_around(picture, box):
    frames, found, at = {frame.id: frame for frame in picture.frames}, set(), box.frame
    while at:
        found |= {at} if frames[at].repeat else set()
        at = frames[at].parent
    return found
