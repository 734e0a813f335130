import pytest
import torch
from torch import nn

import fxdraw
from tests.support import models
from tests.support.models import Block, Stack
from tests.support.pictures import all_text, repeats, texts
from tests.support.svg_geometry import measure

X = torch.ones(2, 4)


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


def test_annotations_add_up_and_are_saved(nested, tmp_path):
    ones = {node.name: 1 for node in nested.graphs["net"].nodes if node.op == "call_module"}
    drawing = nested.annotate("cost", ones | {"x": float("nan")}).view(color="cost", depth=0)
    assert "cost: 16 in all" in texts(drawing.render())["layers.0"]
    assert fxdraw.load(drawing.save(tmp_path / "g.json")).render() == drawing.render()
    assert "kind: first" in all_text(
        nested.annotate("kind", {"x": "first"}).view(color="kind").render()
    )
    with pytest.raises(fxdraw.InputError, match="no node or module 'y'"):
        nested.annotate("cost", {"y": 1})


def test_a_modules_number_stands_in_for_those_within_it(nested, tmp_path):
    inner = next(node for node in nested.graphs["net"].nodes if node.module.startswith("layers.0."))
    drawing = nested.annotate("cost", {inner: 1, "layers.0": 5}).view(color="cost", fold=False)
    assert "cost: 5" in texts(drawing.view(depth=0).render())["layers.0"]
    assert "cost: 1" in all_text(drawing.view(expand="layers.0*").render())
    assert "cost: 6" not in all_text(drawing.view(depth=0).render())
    assert fxdraw.load(drawing.save(tmp_path / "g.json")).render() == drawing.render()


@pytest.mark.parametrize("format", ["svg", "txt", "html"])
def test_a_modules_number_or_label_shows_by_default(nested, format):
    for value in 731, "frozen":
        drawing = nested.annotate("mine", {"layers.1": value}).view(color="mine")
        assert str(value) in drawing.render(format).decode()
