import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import fxdraw
from fxdraw.style.themes import FAMILY_HUES, HEAT, THEMES, tinted
from tests.support import models
from tests.support.models import Block, Stack
from tests.support.pictures import all_text, texts
from tests.support.svg_geometry import measure

X = torch.ones(2, 4)


def repeats(drawing):
    picture = drawing._picture
    return [f"{each.name} {each.repeat}" for each in picture.frames + picture.boxes if each.repeat]


@pytest.mark.parametrize("capture", ["symbolic", "export"])
@pytest.mark.parametrize("odd", [Block(width=5), Block(scale=3), Block(skip=False)])
def test_a_block_that_differs_stays_in_sight(odd, capture):
    model = Stack([Block(), Block(), Block(), odd, Block(), Block()])
    assert repeats(fxdraw.draw(model, X, capture=capture)) == ["layers.0 … 2 ×3", "layers.4 … 5 ×2"]


def test_a_block_whose_result_is_tapped_ends_a_run():
    model = Stack([Block() for _ in range(6)], tap=2)
    assert repeats(fxdraw.draw(model, X)) == ["layers.0 … 2 ×3", "layers.3 … 5 ×3"]


def test_alternating_and_parallel_blocks():
    assert repeats(fxdraw.draw(Stack([Block(scale=i % 2) for i in range(6)]), X)) == [
        "layers.0 … 5 ×3"
    ]
    experts = nn.ModuleList(Block() for _ in range(4))
    drawing = fxdraw.draw(lambda x: torch.stack([expert(x) for expert in experts]), X)
    assert repeats(drawing) == ["experts.0 … 3 ×4 side by side"]


@pytest.fixture(scope="module")
def nested():
    return fxdraw.draw(Stack([Stack([Block(), Block(5)]) for _ in range(4)]), X, name="net")


def frames(drawing):
    return [frame.id for frame in drawing._picture.frames]


def test_depth_collapse_and_expand(nested):
    assert frames(nested.view(depth=0)) == []
    assert frames(nested.view(depth=1)) == ["layers.0"]
    assert frames(nested.view(depth=None, collapse="*.layers.1")) != frames(nested.view(depth=None))
    opened = nested.view(depth=0, expand="layers.2.layers.1")
    assert frames(opened) == ["layers.2", "layers.2.layers.1"]
    assert repeats(opened) == ["layers.0 … 1 ×2"]
    assert frames(nested.view(scopes=False, fold=False)) == []


def test_the_caption_counts_what_is_hidden(nested):
    assert "Not shown: 30 nodes in folded copies, 10 nodes in closed boxes." in all_text(
        nested.view(depth=0).render()
    )
    assert "32 weights" in all_text(nested.view(weights="none", fold=False, depth=None).render())


def test_full_detail_is_the_drawers_picture():
    gm = torch.fx.symbolic_trace(models.ConvNet())
    ours = fxdraw.draw(gm, detail="full").render()
    drawers = fxdraw.FxGraphDrawer(gm, "g").get_dot_graph().create_svg()
    assert texts(ours) == texts(drawers)
    assert measure(ours).edges == measure(drawers).edges
    assert "Not shown" not in all_text(ours)


def test_around(nested):
    boxes = texts(nested.view(around="relu_2", hops=1).render())
    assert list(boxes) == ["layers_1_layers_0_up", "relu_2", "mul_2"]
    assert "… 1 more user" in boxes["mul_2"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"focus": "layer.1"}, "matches no module. Nearest: 'layers.1'"),
        ({"collapse": ["layers.0", "nope"]}, "collapse='nope' matches no module"),
        ({"around": "relu2"}, "matches no node. Nearest: 'relu_2'"),
        ({"colour": "op"}, "no option 'colour'. Nearest: 'color'"),
        ({"color": "dtpye"}, "Nearest: 'dtype'"),
        ({"theme": "black"}, "light, dark"),
        ({"depth": -1}, "depth must be"),
        ({"focus": 3}, "takes a glob"),
    ],
)
def test_what_matches_nothing_is_an_error(nested, options, said):
    with pytest.raises(fxdraw.InputError, match=said):
        nested.view(**options)


def test_odd_names_stay_text():
    keys = ["<b>&amp;", 'a "b" [c]', "\\N", "node"]
    heads = nn.ModuleDict({key: Block(4 + index) for index, key in enumerate(keys)})
    drawing = fxdraw.draw(lambda x: [head(x) for head in heads.values()], X, name="</td>")
    assert all(f"heads.{key}" in all_text(drawing.render()) for key in keys)


def test_saving(nested, tmp_path):
    assert nested.save(tmp_path / "a" / "net.PNG").read_bytes().startswith(b"\x89PNG")
    assert nested.save(tmp_path / "net.dot").read_text() == nested.to_graphviz().source
    folder = fxdraw.draw(models.Gate(), X, name="g").save(tmp_path / "parts")
    assert {file.stem for file in folder.iterdir()} == {"g", "g_true_graph_0", "g_false_graph_0"}
    assert "graph g_true_graph_0" in texts((folder / "g.svg").read_bytes())["cond"]
    wide = measure(nested.view(direction="LR").render())
    assert wide.width > wide.height


def luminance(color):
    channels = [value / 255 for value in bytes.fromhex(color[1:])]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


@pytest.mark.parametrize("theme", THEMES.values())
def test_text_is_readable_on_every_fill(theme):
    for paint in *(tinted(theme, hue, 1.3) for hue in FAMILY_HUES.values()), *HEAT:
        low, high = sorted(map(luminance, (paint.fill, paint.faint_text)))
        assert high / low >= 4.5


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


def test_annotations_add_up_and_are_saved(nested, tmp_path):
    ones = {node.name: 1 for node in nested.graphs["net"].nodes if node.op == "call_module"}
    drawing = nested.annotate("cost", ones | {"x": float("nan")}).view(color="cost", depth=0)
    assert "cost: 16 in all" in texts(drawing.render())["layers.0"]
    assert fxdraw.load(drawing.save(tmp_path / "g.json")).render() == drawing.render()
    assert "kind: first" in all_text(
        nested.annotate("kind", {"x": "first"}).view(color="kind").render()
    )
    with pytest.raises(fxdraw.InputError, match="no node 'y'"):
        nested.annotate("cost", {"y": 1})
