"""The author's edits, in figures and in the compact picture."""

import pickle
import re

import networkx
import pytest
import torch
import torchvision
from PIL import Image

import fxdraw
from fxdraw.cli import main
from tests.support.figures import hub
from tests.support.pictures import words


@pytest.fixture(scope="module")
def captured():
    return fxdraw.draw(torchvision.models.resnet18().eval(), torch.zeros(1, 3, 64, 64))


@pytest.fixture(params=["figure", "compact"])
def resnet(request, captured):
    return captured.view(detail=request.param)


def modules_of(drawing, boxes):
    nodes = {node.name: node for node in drawing.graphs["ResNet"].nodes}
    return {nodes[key].module for box in boxes for key in box.members}


def test_labels_rename_by_path_class_and_function(resnet):
    renamed = resnet.view(
        labels={"fc": "Head <1>", "MaxPool2d": "Pool", "layer3": "Stage 3", "x": "Image"}
    )
    assert all(word in words(renamed) for word in ("Head <1>", "Pool", "Stage 3", "Image"))
    assert "MaxPool2d" not in words(renamed)
    assert "Sum" in words(resnet.view(labels={"add_": "Sum"}, depth=None))


def test_a_highlight_marks_just_its_part_and_keeps_all_fills(resnet):
    marked = resnet.view(highlight=["maxpool", "layer4.1"])
    boxes, frames = marked._picture.boxes, marked._picture.frames
    shown = modules_of(marked, (box for box in boxes if box.highlighted))
    assert "maxpool" in shown and all(path.startswith(("maxpool", "layer4.1")) for path in shown)
    assert len(shown) > 1 or any(frame.highlighted for frame in frames)
    fills = [set(re.findall(rb'fill="(#\w+)"', each.render("svg"))) for each in (resnet, marked)]
    assert fills[1] <= fills[0] and b'stroke="#e0147a"' in marked.render("svg")


def test_a_group_frames_its_modules_and_what_lies_between(resnet):
    grouped = resnet.view(groups={"Stem": ["conv1", "maxpool"], "Backbone": "layer?"})
    picture = grouped._picture
    parents = {frame.id: frame.parent for frame in picture.frames}

    def members(title):
        inside = {frame.id for frame in picture.frames if title in (frame.name, frame.title)}
        for _ in parents:
            inside |= {name for name, parent in parents.items() if parent in inside}
        return modules_of(grouped, (box for box in picture.boxes if box.frame in inside))

    assert members("Stem") == {"conv1", "bn1", "relu", "maxpool"}
    assert {path[:6] for path in members("Backbone")} == {"layer1", "layer2", "layer3", "layer4"}


def test_edges_pass_through_what_is_hidden(resnet):
    hidden = resnet.view(hide=["BatchNorm2d", "layer2"])
    picture = hidden._picture
    assert not any("bn" in path or "layer2" in path for path in modules_of(hidden, picture.boxes))
    ends = {box.kind: box.id for box in picture.boxes}
    graph = networkx.DiGraph((link.tail, link.head) for link in picture.links)
    assert networkx.has_path(graph, ends["input"], ends["output"])
    assert re.search("BatchNorm2d; layer2|hidden on request", " ".join(picture.caption))


def test_a_hidden_layer_changes_no_sizes_of_its_neighbour(captured):
    assert "64 → 128" in words(captured.view(detail="figure", hide="layer1"))
    assert "512 → 1000" in words(captured.view(detail="figure", hide=["layer4", "avgpool"]))


def test_a_class_is_named_as_the_figure_shows_it():
    drawing = fxdraw.figure(
        hub("llama", num_hidden_layers=2), {"input_ids": torch.ones(1, 4).long()}
    )
    assert drawing.view(collapse="MLP").render() == drawing.view(collapse="LlamaMLP").render()
    assert b"gate_proj" not in drawing.view(collapse="MLP", detail="compact").render("txt")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"highlight": "BasicBlok"}, "matches no module. Nearest: 'BasicBlock'"),
        ({"labels": {"fcc": "Head"}}, "labels='fcc' matches no module. Nearest: 'fc'"),
        ({"groups": {"All": "nothing"}}, "groups='nothing' matches no module"),
        ({"labels": ["fc"]}, "labels takes a dict"),
        ({"labels": {"fc": 3}}, "takes a text"),
        ({"width": "3.3 furlongs"}, 'as in "3.3in"'),
        ({"width": 3.3}, "A bare number counts points"),
        ({"font": 'a"b'}, "name of a typeface"),
    ],
)
def test_bad_options(options, message, captured):
    with pytest.raises(fxdraw.InputError, match=re.escape(message)):
        captured.view(**options)


def test_edits_are_saved_and_have_flags(resnet, tmp_path):
    edits = {"labels": {"fc": "Head"}, "groups": {"Early": ["layer1", "layer2"]}, "hide": "relu"}
    edited = resnet.view(**edits, highlight="fc", width="5in", font="Times", caption=False)
    for again in fxdraw.loads(edited.render("json")), pickle.loads(pickle.dumps(edited)):
        assert again.render() == edited.render()
    flags = "--labels fc=Head --groups Early=layer1,layer2 --hide relu --highlight fc --width 5in"
    source, output = resnet.save(tmp_path / "plain.json"), tmp_path / "out.svg"
    assert (
        main(
            ["draw", str(source), "-o", str(output), *flags.split(), "--font=Times", "--no-caption"]
        )
        == 0
    )
    assert output.read_bytes() == edited.render()
    assert b"Head" in edited.render("html") and b"Times" in edited.render()
    assert "Not shown" not in words(edited) and "11.7M" not in words(edited)


def test_gray_has_no_colour(resnet):
    for color in "family", "dtype", "op":
        svg = resnet.view(theme="gray", highlight="fc", color=color).render("svg")
        assert all(
            color[:2] == color[2:4] == color[4:] for color in re.findall(rb'"#(\w{6})"', svg)
        )


def test_dpi_and_eps(captured, tmp_path):
    figure = captured.view(detail="figure", width="3in")
    assert Image.open(figure.save(tmp_path / "a.png", dpi=300)).width == pytest.approx(900, abs=2)
    eps = figure.render("eps")
    assert eps.startswith(b"%!PS-Adobe") and re.search(rb"%%BoundingBox: 0 0 21[67] ", eps)


def test_a_class_or_a_function_is_a_selector(resnet):
    given = resnet.view(hide=torch.nn.BatchNorm2d, labels={torch.add: "Sum"})
    assert given.render() == resnet.view(hide="BatchNorm2d", labels={"add_": "Sum"}).render()


def test_a_label_on_one_layer_shows_and_may_have_two_lines(resnet):
    text = words(resnet.view(labels={"layer1.1.conv2": "Low\nrank"}))
    assert re.search(r"Low\s+rank", text)


def test_a_renamed_sum_is_still_a_sum(captured):
    boxes = captured.view(detail="figure", labels={"add": "Residual"})._picture.boxes
    assert [box.lines for box in boxes if box.title == "Residual"] == [(("detail", "+"),)]


def test_hidden_layers_still_count_as_parameters(resnet):
    layer = torchvision.models.resnet18().layer1
    assert sum(weight.numel() for weight in layer.parameters()) == 147_968
    edited = resnet.view(hide="layer1.*.conv1", groups={"Early": "layer1"}, collapse="layer1")
    assert "148k" in words(edited) and "74.2k" not in words(edited)


def test_a_layer_that_is_hidden_in_one_block_is_not_said_to_be_absent(captured):
    text = words(captured.view(detail="figure", hide=["layer2.1.conv2", "layer2.1.bn2"]))
    assert set(re.findall(r"in (\d+) of \d+", text)) == {"3"}  # those with a downsample


class ToyBlock(torch.nn.Linear):
    def forward(self, x, t):
        return torch.relu(super().forward(x).tanh() * t + x)


class ToyHead(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).softmax(-1)


class ToyModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList(ToyBlock(4, 4, bias=at % 2) for at in range(4))
        self.between = torch.nn.ModuleList(
            [torch.nn.GELU(), torch.nn.Tanh(), torch.nn.SiLU(), torch.nn.ELU()]
        )
        self.head = ToyHead(4, 2)

    def forward(self, x, t):
        for block, between in zip(self.blocks, self.between):
            x = between(block(x, t))
        return self.head(x)


def test_a_shortened_class_is_a_selector_and_tags_follow_a_label():
    figure = fxdraw.figure(ToyModel(), (torch.ones(1, 4), torch.ones(1, 4)))
    assert figure.view(highlight="Head").render() == figure.view(highlight="ToyHead").render()
    assert "← t" in words(figure)
    renamed = words(figure.view(labels={"t": "Step"}))
    assert "← Step" in renamed and "← t" not in renamed
