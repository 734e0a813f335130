import itertools
import re
from xml.etree import ElementTree

import pydot
import pytest
import torch
import torchvision
from torch import nn

import fxdraw
from tests.support import workloads
from tests.support.figures import boxes_in, check_edges, hub, panels, printed_size, said
from tests.support.layout_quality import lines, quality, shapes, text_boxes, touches_text
from tests.support.models import OLD_TRANSFORMERS, module
from tests.support.pictures import all_text, words
from tests.support.svg_geometry import groups, measure, overlap

TEXT = {"input_ids": torch.ones(1, 8, dtype=torch.long)}
IMAGE = torch.zeros(1, 3, 224, 224)


@pytest.fixture(scope="module")
def llama():
    return fxdraw.figure(hub("llama"), TEXT)


@pytest.fixture(scope="module")
def resnet():
    return fxdraw.figure(torchvision.models.resnet50().eval(), IMAGE)


def assert_fit_to_print(drawing, width=6.9):
    svg = drawing.render("svg")
    root, geometry, tidiness = ElementTree.fromstring(svg), measure(svg), quality(svg)
    assert (geometry.overlaps, geometry.pierced) == (0, 0)
    assert (tidiness.trespasses, tidiness.through_titles) == (0, 0)
    assert printed_size(svg, width) >= 6
    labels = [box for _, group in groups(root, "edge") for box in text_boxes(group)]
    assert not any(touches_text(line, label) for line in lines(svg).values() for label in labels)
    frames = shapes(svg, "cluster")
    outermost = [frames[f"cluster_{f.id}"] for f in drawing._picture.frames if not f.parent]
    assert not any(itertools.starmap(overlap, itertools.combinations(outermost, 2)))
    check_edges(drawing)


def test_llama(llama):
    assert_fit_to_print(llama)
    assert panels(llama) == {
        "A": ("DecoderLayer", "×32"),
        "B": ("Attention", "×32"),
        "C": ("MLP", "×32"),
    }
    assert "A DecoderLayer ×32 | layers, 202M each | → 1×8×4096" in map(said, boxes_in(llama))
    assert list(map(said, boxes_in(llama, "C"))) == [
        "x",
        "gate_proj · SiLU | 4096 → 11008",
        "up_proj | 4096 → 11008",
        "×",
        "down_proj | 11008 → 4096",
        "1×8×4096",
    ]
    assert [box.title for box in boxes_in(llama, "B")[:2]] == [
        "hidden_states",
        "position_embeddings",
    ]
    caption = " ".join(llama._picture.caption)
    assert "reshapes" in caption and re.search("the output (cache|past_key_values)", caption)


def test_resnet(resnet):
    assert_fit_to_print(resnet)
    assert panels(resnet) == {"A": ("Bottleneck", "×16; sizes of layer1.0")}
    assert [box.repeat for box in boxes_in(resnet) if box.repeat] == ["×3", "×4", "×6", "×3"]
    (dashed,) = (box for box in boxes_in(resnet, "A") if box.dashed)
    assert (
        said(dashed)
        == "Conv2d · BatchNorm | downsample, 1×1, 64 → 256 | elsewhere 1×1, stride 2 | in 4 of 16"
    )
    assert "7×7, stride 2, 3 → 64" in words(resnet)


@pytest.mark.parametrize(
    ("make", "inputs", "expected"),
    [
        (lambda: hub("gpt2"), TEXT, ["×12", "c_attn", "c_fc"]),
        (lambda: hub("bert", "AutoModel"), TEXT, ["×12", "query", "GELU"]),
        # In transformers 4, the cache sets the first and the last layer apart.
        (
            lambda: hub("gemma2", use_cache=not OLD_TRANSFORMERS),
            TEXT,
            ["×26", "2 variants in turn, ×13"],
        ),
        (
            lambda: torchvision.models.densenet121().eval(),
            IMAGE,
            ["×24", "each reads all before it"],
        ),
        (
            lambda: nn.Transformer(16, 2, 3, 4, 8).eval(),
            (torch.ones(5, 1, 16),) * 2,
            ["×3", "×4", "memory"],
        ),
    ],
)
def test_well_known_models(make, inputs, expected):
    drawing = fxdraw.figure(make(), inputs)
    assert_fit_to_print(drawing)
    assert all(word in words(drawing) for word in expected)


def test_blocks_that_differ_more_have_panels_of_their_own():
    drawing = fxdraw.figure(hub("deepseek_v3", num_hidden_layers=7), TEXT)
    layers = [note for title, note in panels(drawing).values() if title.endswith("DecoderLayer")]
    assert layers == ["×3", "×4"]
    assert_fit_to_print(drawing)


def test_a_loop_keeps_what_it_carries_even_from_a_constant():
    def refine(self, x):
        guess = torch.zeros(2, 4)
        for _ in range(6):
            guess = guess + self.update(self.mix(guess) * x).tanh()
        return guess

    drawing = fxdraw.figure(
        module(refine, update=nn.Linear(4, 4), mix=nn.Linear(4, 4)), torch.ones(2, 4)
    )
    assert all(word in words(drawing) for word in ("loop", "×6", "zeros", "at first", "carried"))


def test_a_tall_overview_is_continued():
    model = nn.Sequential(*(nn.Linear(size, size + 1) for size in range(2, 40)))
    drawing = fxdraw.figure(model, torch.ones(2))
    assert "Overview, continued" in words(drawing) and words(drawing).count("(1)") == 2
    assert_fit_to_print(drawing)


@pytest.mark.parametrize("name", ["llama", "resnet"])
def test_one_column(name, request):
    drawing = request.getfixturevalue(name).view(width="3.3in")
    assert_fit_to_print(drawing, 3.3)
    assert "A" in panels(drawing)
    assert re.search(rb"/MediaBox \[ 0 0 23[78] ", drawing.render("pdf"))


@pytest.mark.parametrize(("width", "points"), [("84mm", 238), (400, 400), ("30in", 2160)])
def test_a_picture_has_the_width_that_was_asked_for(width, points, llama):
    for detail in "figure", "compact":
        svg = llama.view(width=width, detail=detail).render("svg")
        assert int(re.search(rb'width="(\d+)pt"', svg)[1]) == pytest.approx(points, abs=1)


def test_lines_go_before_panels_and_the_caption_says_so(llama):
    low, lower = (llama.view(width="3.3in", height=height) for height in ("9in", "5in"))
    assert len(panels(low)) == 3 and "counts of parameters" in " ".join(low._picture.caption)
    assert len(panels(lower)) < 3 and "no panel for" in " ".join(lower._picture.caption)
    assert printed_size(lower.render("svg"), 3.3, 5) >= 6


def test_a_figure_that_cannot_fit_warns_with_its_size(llama):
    with pytest.warns(
        fxdraw.FxDrawWarning, match=r"smallest text is (\S+) pt.*larger width"
    ) as seen:
        svg = llama.view(width="1in", height="1in").render("svg")
    said = float(re.search(r"is (\S+) pt", str(seen[0].message))[1])
    assert said == pytest.approx(printed_size(svg, 1, 1), rel=0.15)


def test_edges_have_square_corners(llama):
    for line in lines(llama.render("svg")).values():
        slants = (min(abs(a - c), abs(b - d)) for (a, b), (c, d) in itertools.pairwise(line))
        assert max(slants) < 3


def test_options(llama):
    def titles(**options):
        return [title for title, _ in panels(llama.view(**options)).values()]

    assert titles(collapse="*.mlp") == ["DecoderLayer", "Attention"]
    assert "no panel" in words(llama.view(collapse="*.mlp"))
    assert titles(depth=1) == ["DecoderLayer"]
    assert "RMSNorm" in titles(expand="*.input_layernorm")
    assert "apply_rotary_pos_emb" in titles(expand="apply_rotary_pos_emb")
    assert titles(focus="*.self_attn") == ["Attention"]
    assert "Overview" not in words(llama.view(focus="*.self_attn"))
    assert "lm_head" in words(llama.view(focus="lm_head"))
    assert b"#0f1520" in llama.view(theme="dark").render("svg").lower()
    sideways = llama.view(direction="LR").render("svg")
    assert all(line[0][0] < line[-1][0] for line in lines(sideways).values())
    assert (measure(sideways).overlaps, measure(sideways).pierced) == (0, 0)


def test_a_box_has_the_sum_of_all_that_it_stands_for(resnet):
    convolutions = [n.name for n in resnet.graphs["ResNet"].nodes if "conv2" in n.target]
    colored = resnet.annotate("ones", dict.fromkeys(convolutions, 1)).view(color="ones")
    assert [box.value for box in boxes_in(colored) if box.repeat] == [3, 4, 6, 3]
    assert [box.value for box in boxes_in(colored, "A") if box.value] == [16]


def test_profiles_diffs_and_saved_graphs(tmp_path, resnet):
    model = torchvision.models.resnet18().eval()
    assert "flops" in words(fxdraw.profile(model, IMAGE, detail="figure"))
    traced = torch.fx.symbolic_trace(model)
    assert "BasicBlock" in words(fxdraw.figure(traced)) and "BasicBlock" in words(
        fxdraw.figure(model)
    )
    other = torchvision.models.resnet18(num_classes=5).eval()
    changed = fxdraw.diff(traced, torch.fx.symbolic_trace(other), detail="figure")
    assert [box.title for box in changed._picture.boxes if box.emphasized] == ["fc"]
    assert fxdraw.load(resnet.save(tmp_path / "figure.json")).render() == resnet.render()


def test_an_exported_graph_has_the_same_panels(llama):
    drawing = fxdraw.figure(workloads.llama_model(32), workloads.TOKENS, capture="export")
    assert panels(drawing) == panels(llama)
    assert "hidden_states" in words(drawing)


def test_the_pdf_is_cropped_and_has_its_fonts(llama):
    pdf, geometry = llama.render("pdf"), measure(llama.render("svg"))
    page = re.search(rb"/MediaBox \[ 0 0 (\d+) (\d+)", pdf).groups()
    assert list(map(int, page)) == pytest.approx([geometry.width, geometry.height], abs=2)
    assert b"/FontFile" in pdf and b"/ToUnicode" in pdf and b"/Image" not in pdf


def test_the_dot_graph_can_be_edited(llama):
    dot = llama.to_pydot()
    dot.get_node("C.1")[0].set("label", "my own words")
    assert "my own words" in all_text(dot.create_svg())
    dot.add_edge(pydot.Edge('"overview.0"', '"C.0"'))  # it is no longer separate panels
    assert measure(dot.create_svg()).sound


def test_a_notebook_shows_the_figure(llama):
    assert "MLP" in llama._repr_mimebundle_()["image/svg+xml"]
    assert "text/html" not in llama._repr_mimebundle_()


class Tree(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.left, self.right = (Tree(depth - 1) if depth else nn.Linear(4, 4) for _ in "lr")
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        return self.mix(self.left(x) * self.right(x.sin())) + x


def test_a_class_that_holds_itself():
    drawing = fxdraw.figure(Tree(2), torch.ones(2, 4), width="20in")
    shown = {key for box in boxes_in(drawing) for key in box.members}
    assert not panels(drawing) and shown == {node.name for node in drawing.graphs["Tree"].nodes}
    check_edges(drawing)
