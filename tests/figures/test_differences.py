"""What tells the figures of small models apart, and what they must not get wrong."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fxdraw
from tests.support.figures import boxes_in, hub, labels, panels, said
from tests.support.models import OLD_TRANSFORMERS, module
from tests.support.pictures import words

X = torch.ones(2, 8)


class Cross(nn.Module):
    def __init__(self, is_residual=True):
        super().__init__()
        self.own, self.other, self.norm = nn.Linear(8, 8), nn.Linear(8, 8), nn.LayerNorm(8)
        self.is_residual = is_residual

    def forward(self, state, memory):
        mixed = self.norm(self.own(state) * self.other(memory))
        return mixed + state if self.is_residual else mixed


def stack(count):
    return nn.ModuleList(Cross() for _ in range(count))


def texts(model, *args, letter="overview"):
    return [said(box) for box in boxes_in(fxdraw.figure(model, args or X), letter)]


def decoder(reads):
    def forward(self, x, memory):
        for index, layer in enumerate(self.layers):
            x = layer(x, memory if reads(index) else x)
        return x

    return module(forward, layers=stack(5))


def test_an_edge_says_which_blocks_it_enters():
    everywhere = fxdraw.figure(decoder(lambda _: True), (X, X + 1))
    assert "to each" in labels(everywhere)
    assert "to each" not in labels(fxdraw.figure(decoder(lambda n: not n), (X, X + 1)))


def test_a_regular_pattern_of_taps_is_listed_by_its_ends():
    def forward(self, x, memory):
        states = [x := block(x, memory) for block in self.blocks]
        return self.head(torch.stack([each for at, each in enumerate(states) if at % 3 < 2]))

    drawing = fxdraw.figure(module(forward, blocks=stack(18), head=nn.Linear(8, 2)), (X, X + 1))
    assert "after 1-2, 4-5 … 16-17 of 18".replace("-", "\N{EN DASH}") in labels(drawing)


def test_the_caption_keeps_a_long_name_whole():
    name = "a_layer_with_a_title_that_is_of_fifty_letters_in_all"
    model = nn.Sequential(nn.Linear(8, 8))
    model.add_module(name, nn.Linear(8, 8))
    assert f"{name}." in words(fxdraw.figure(model, X, hide=name))


def test_the_compact_picture_marks_what_only_the_first_block_reads():
    pictures = (
        fxdraw.draw(decoder(reads), (X, X + 1)) for reads in (lambda _: True, lambda n: not n)
    )
    assert len({picture.render("dot") for picture in pictures}) == 2


@pytest.mark.parametrize(
    ("tap", "expected"), [(-1, []), (-2, ["after 5 of 6"]), (0, ["after 1 of 6"])]
)
def test_a_tap_says_which_block_it_leaves(tap, expected):
    def forward(self, x, memory):
        states = [x := block(x, memory) for block in self.blocks]
        return self.head(x), self.side(states[tap])

    model = module(forward, blocks=stack(6), head=nn.Linear(8, 2), side=nn.Linear(8, 3))
    drawing = fxdraw.figure(model, (X, X + 1))
    assert [label for label in labels(drawing) if "after" in label] == expected
    assert [box.repeat for box in boxes_in(drawing) if box.repeat] == ["×6"]


def test_a_stack_that_starts_from_zeros_keeps_its_input():
    def forward(self, memory):
        state = torch.zeros(2, 8)
        for layer in self.layers:
            state = layer(state, memory)
        return state

    model = module(forward, layers=stack(6))
    assert "zeros" in texts(model) and "state" in texts(model, letter="A")


def test_the_skip_is_what_some_blocks_lack():
    model = module(lambda self, x: self.b(self.a(x, x.sin()), x.cos()), a=Cross(), b=Cross(False))
    picture = fxdraw.figure(model, X)._picture
    titles = {box.id: box.title for box in picture.boxes}
    assert [(titles[k.tail], titles[k.head]) for k in picture.links if k.dashed] == [("state", "+")]


@pytest.mark.parametrize("is_shared", [True, False])
def test_towers_say_if_they_are_shared(is_shared):
    left, right = (nn.Sequential(nn.Linear(8, 4), nn.ReLU(), nn.Linear(4, 2)) for _ in "lr")
    model = module(
        lambda self, a, b: self.left(a) - self.right(b),
        left=left,
        right=left if is_shared else right,
    )
    drawing = fxdraw.figure(model, (X, X + 1))
    for format in "svg", "mermaid":
        assert drawing.render(format).count(b"shared weights") == 2 * is_shared


def test_a_detach_and_the_depth_of_an_lstm():
    def forward(self, x):
        return self.rnn(x)[0].detach() * self.scale(x)

    found = texts(module(forward, rnn=nn.LSTM(8, 4, 3, bidirectional=True), scale=nn.Linear(8, 8)))
    assert {"stop gradient", "LSTM | 3 layers, bidirectional, 8 → 8"} <= set(found)


def test_the_checks_of_a_distribution_are_no_layers():
    def forward(self, state):
        return torch.distributions.Normal(
            self.mean(state), self.spread(state).exp(), validate_args=True
        )

    drawing = fxdraw.figure(module(forward, mean=nn.Linear(8, 2), spread=nn.Linear(8, 2)), X)
    assert [box.title for box in boxes_in(drawing) if box.kind == "op"] == ["mean", "spread", "exp"]
    assert "checks of values" in " ".join(drawing._picture.caption)


def test_packed_weights_have_their_true_sizes():
    class Packed(nn.Parameter):
        pass

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = Packed(torch.zeros(64, 1, dtype=torch.uint8), requires_grad=False)
            self.weight.quant_state = type("State", (), {"shape": (16, 8), "quant_type": "nf4"})

        def forward(self, x):
            return F.linear(x, self.weight.repeat(1, 2).view(16, 8).float())

    drawing = fxdraw.figure(nn.Sequential(Layer(), nn.Tanh()), X)
    assert "8 → 16" in words(drawing) and drawing._picture.summary.startswith("128 parameters")


@pytest.mark.skipif(OLD_TRANSFORMERS, reason="it has no such model")
def test_a_hybrid_folds_at_its_period():
    ids = {"input_ids": torch.ones(1, 8, dtype=torch.long)}
    drawing = fxdraw.figure(hub("qwen3_next", num_hidden_layers=12), ids, depth=1)
    assert [box.repeat for box in boxes_in(drawing) if box.kind == "block"] == ["×3", ""]
    assert sorted(note for _, note in panels(drawing).values()) == ["×3", "×9"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda z: (z[:, None] - z[None]).pow(2).sum(-1), "sum((z[…] - z[…])², -1)"),
        (lambda z: (z - z.T).pow(2).mean(), "mean((z - z[…])²)"),
        (lambda z: -z.log_softmax(-1).diagonal().mean(), "-mean(log_softmax(z, -1)[…])"),
        (lambda z: z - (z + 1) * (2 - z), "z - (z + 1) · (2 - z)"),
        (lambda z: z / (z * z.exp()), "z / (z · exp(z))"),
        (lambda z: z.max(-1)[1].float().sin().exp(), "exp(sin(max(z, -1)[1]))"),
    ],
)
def test_a_formula_says_what_ran(function, expected):
    assert texts(function, torch.ones(4, 4))[1].replace("\N{MINUS SIGN}", "-") == expected
