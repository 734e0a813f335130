"""What the boxes of small figures say."""

from collections import OrderedDict

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fxdraw
from tests.support.figures import boxes_in, check_edges, panels, said
from tests.support.models import module

IMAGE = torch.ones(1, 8, 8, 8)


def boxes(model, x=IMAGE, capture="run"):
    return [said(box) for box in boxes_in(fxdraw.figure(model, x, capture=capture))[1:-1]]


@pytest.mark.parametrize("capture", ["run", "symbolic", "export"])
@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.ConvTranspose2d(8, 1, 4, 2), "ConvTranspose2d | 4×4, stride 2, 8 → 1"),
        (nn.Conv2d(8, 8, 3, groups=8), "Conv2d | depthwise, 3×3, 8 → 8"),
        (
            nn.Conv2d(8, 4, (1, 3), dilation=2, groups=2),
            "Conv2d | 2 groups, 1×3, dilation 2, 8 → 4",
        ),
        (nn.MaxPool2d(3, stride=1), "MaxPool2d | 3×3"),
        (nn.Upsample(scale_factor=2), "Upsample"),
        (nn.ZeroPad2d(1), "ZeroPad2d"),
    ],
)
def test_one_layer(capture, layer, expected):
    assert boxes(nn.Sequential(layer, nn.Flatten()), capture=capture) == [expected]


def test_a_poolings_stride_is_its_kernel_by_default():
    assert boxes(lambda x: F.max_pool2d(x, 3)) == ["max_pool2d | 3×3, stride 3"]


def test_a_run_of_layers_has_the_same_words():
    convs = [nn.Conv2d(8, 4, 1), nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 1, groups=2)]
    assert boxes(nn.Sequential(*convs)) == [
        "Conv2d ×2 | 1×1, 8 → 4 → 4",
        "Conv2d | 2 groups, 1×1, 4 → 4",
    ]


def test_a_dropout_is_no_norm():
    model = nn.Sequential(nn.Linear(8, 4), nn.Dropout(), nn.ReLU())
    assert boxes(model) == ["Linear | 8 → 4", "Dropout", "ReLU"]
    assert boxes(model.eval()) == ["Linear · ReLU | 8 → 4"]


def test_thresholds_and_noise_are_neither_masks_nor_constants():
    def forward(self, x):
        spikes = (self.dense(x) > 0).float()
        return (spikes + torch.randn_like(spikes)).roll(1, -1)

    titles = [text.partition(" |")[0] for text in boxes(module(forward, dense=nn.Linear(8, 4)))]
    assert titles == ["dense", "(a > 0) + randn_like()", "roll"]


def test_weight_norm_keeps_the_true_sizes():
    normed = nn.utils.parametrizations.weight_norm
    assert boxes(nn.Sequential(normed(nn.Conv2d(8, 4, 3))))[-1].endswith("3×3, 8 → 4")
    assert boxes(nn.Sequential(normed(nn.Linear(8, 7))))[-1].endswith("8 → 7")


def test_a_tied_layer_says_so():
    model = nn.Sequential(OrderedDict(embed=nn.Embedding(9, 4), head=nn.Linear(4, 9)))
    model.head.weight = model.embed.weight
    assert boxes(model, torch.ones(2, dtype=torch.long))[-1] == "head | 4 → 9 | tied to embed"


class Gated(nn.Module):
    def __init__(self, dilation=1, is_causal=False):
        super().__init__()
        self.conv = nn.Conv2d(8, 8, 3, padding="same", dilation=dilation)
        self.is_causal = is_causal

    def forward(self, x):
        h = self.conv(x)
        return x + h * F.scaled_dot_product_attention(h, h, h, is_causal=self.is_causal)


def test_settings_that_differ_between_blocks_are_not_stated_for_all():
    dilated = fxdraw.figure(nn.Sequential(Gated(1), Gated(2), Gated(4)), IMAGE)
    assert said(boxes_in(dilated, "A")[1]).endswith("elsewhere 3×3, dilation 2 and more")
    masked = fxdraw.figure(nn.Sequential(Gated(is_causal=True), Gated(), Gated()), IMAGE)
    assert panels(masked) == {"A": ("Gated", ""), "B": ("Gated", "×2")}


def test_two_parts_of_one_tuple_are_two_inputs():
    def mix(self, scores, order):
        return self.first(scores) * self.second(scores).gather(-1, order) + scores

    inner = module(mix, first=nn.Linear(8, 8), second=nn.Linear(8, 8))
    model = module(lambda self, x: self.inner(*x.sort()), inner=inner)
    drawing = fxdraw.figure(model, IMAGE, expand="inner")
    assert [box.title for box in boxes_in(drawing, "A")[:2]] == ["scores", "order"]


def test_picking_by_a_computed_index_has_a_box():
    assert "index" in boxes(lambda x: x.sin()[x.cos().argmax(0)] * x.tan())


def stack_with_heads(order):
    def forward(self, x):
        states = []
        for block in self.blocks:
            x = block(x)
            states.append(x)
        scores = [head(states[at]) for head, at in zip(self.heads, order)]
        return torch.stack([score.exp() for score in scores]).sum()

    blocks = (nn.TransformerEncoderLayer(8, 2, 8) for _ in order)
    heads = (nn.Linear(8, 3) for _ in order)
    return module(forward, blocks=nn.ModuleList(blocks), heads=nn.ModuleList(heads)).eval()


def test_a_formula_takes_one_operand_from_each_layer_of_a_fan():
    def forward(self, x):
        a, b, c, d, e, f = (self.heads[at](x) for at in range(6))
        return (a * b - c) / d + e * f

    heads = nn.ModuleList(nn.Linear(8, 8) for _ in range(6))
    drawing = fxdraw.figure(module(forward, heads=heads), torch.ones(2, 8))
    assert "a, b, c, d, e, f: one from each" in [link.label for link in drawing._picture.links]
    check_edges(drawing)


def test_a_head_on_each_block_is_one_box():
    drawing = fxdraw.figure(stack_with_heads(range(6)), torch.ones(2, 8))
    assert [said(box) for box in boxes_in(drawing)[2:4]] == [
        "Linear ×6 | heads, 8 → 3 | side by side",
        "exp ×6 | side by side",
    ]
    assert "from each" in [link.label for link in drawing._picture.links]
    check_edges(drawing)


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 5, 4], [0, 1, 1, 3, 4, 5]])
def test_heads_that_read_otherwise_stay_apart(order):
    found = boxes(stack_with_heads(order), torch.ones(2, 8))
    assert found.count("Linear | 8 → 3") == found.count("exp") == 6


def test_unused_items_of_a_list_are_left_to_the_caption():
    model = module(lambda self, states, spare: states[2] + states[7])
    drawing = fxdraw.figure(model, ([torch.ones(2) for _ in range(9)], torch.ones(2)))
    inputs = {box.title for box in boxes_in(drawing) if box.kind == "input"}
    assert inputs == {"states[2]", "states[7]", "spare"}
    assert "unused items of an input" in " ".join(drawing._picture.caption)


def test_a_method_that_holds_the_whole_model_opens_in_the_overview():
    model = pytest.importorskip("torchvision").models.quantization.mobilenet_v2().eval()
    drawing = fxdraw.figure(model, torch.ones(1, 3, 32, 32))
    assert [title for title, _ in panels(drawing).values()] == ["QuantizableInvertedResidual"]
