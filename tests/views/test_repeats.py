import copy

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import Block, Stack, module
from tests.support.pictures import repeats
from tests.support.truth import assert_true_edges

X = torch.ones(2, 4)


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


def test_blocks_that_take_other_parts_of_a_tuple_stay_apart():
    def gate(first):
        def forward(self, x):
            halves = self.dense(x).split(4, -1)
            return halves[first].sigmoid() * halves[1 - first].tanh()

        return module(forward, dense=nn.Linear(4, 8))

    model = Stack([gate(0), gate(0), gate(1), gate(1)])
    for capture in "symbolic", "export":
        found = repeats(fxdraw.draw(model, X, capture=capture))
        assert found == ["layers.0 … 1 ×2", "layers.2 … 3 ×2"]


@pytest.mark.parametrize(
    "change",
    [{"nhead": 2}, {"activation": "gelu"}, {"layer_norm_eps": 0.1}, {"norm_first": True}, None],
)
def test_settings_inside_torchs_layers_keep_them_apart(change):
    usual = {"d_model": 4, "nhead": 1, "dim_feedforward": 9}
    first = [nn.TransformerEncoderLayer(**usual) for _ in range(5)]
    second = [nn.TransformerEncoderLayer(**usual | (change or {})) for _ in range(5)]
    for layer in second if change is None else ():
        layer.dropout1.eval()
    found = repeats(fxdraw.draw(Stack(first + second), X))
    assert sorted(found) == ["layers.0 … 4 ×5", "layers.5 … 9 ×5"]


def two_streams(self, a, b):
    self.blocks[0](b)
    h = self.blocks[1](a)
    g = self.blocks[2](h)
    self.blocks[3](h)
    return self.blocks[4](g)


def streams_that_swap(self, a, b):
    for block in self.blocks[:4]:
        a, b = block(b), a.cos()
    return a


@pytest.mark.parametrize("forward", [two_streams, streams_that_swap])
def test_folding_keeps_streams_apart(forward):
    block = module(lambda self, x: (x.sin() + 1).tanh() * 2)
    blocks = nn.ModuleList(copy.deepcopy(block) for _ in range(5))
    assert_true_edges(lambda: module(forward, blocks=blocks), (X, X + 1))


@pytest.mark.parametrize("capture", ["symbolic", "export", "run", "make_fx"])
def test_blocks_with_other_constants_stay_apart(capture):
    def scaled(value):
        forward = lambda self, x: self.inner(x) * self.scale  # noqa: E731
        return module(forward, inner=Block(), scale=nn.Buffer(torch.tensor(value)))

    def masked(values):
        return module(lambda self, x: self.inner(x) * torch.tensor(values), inner=Block())

    for make, first, second in (scaled, 1.0, 2.0), (masked, [1.0, 0, 0, 0], [0, 1.0, 0, 0]):
        model = Stack(map(make, [first, first, second, second]))
        found = repeats(fxdraw.draw(model, X, capture=capture))
        assert found == ["layers.0 … 1 ×2", "layers.2 … 3 ×2"]


def test_a_mask_that_each_turn_prepares_stays_in_the_repeat():
    def forward(self, x, lengths):
        mask = torch.arange(3)[None] < lengths[:, None] + 1
        x = x * mask.unsqueeze(-1).to(x.dtype)
        for dense, norm in zip(self.dense, self.norms):
            x = norm(dense(x))
            x = x * mask.unsqueeze(-1).to(x.dtype)
        return x

    dense = nn.ModuleList(nn.Linear(4, 4) for _ in range(12))
    model = module(forward, dense=dense, norms=nn.ModuleList(nn.LayerNorm(4) for _ in dense))
    drawing = fxdraw.draw(model, (torch.ones(2, 3, 4), torch.tensor([1, 2])))
    assert [each.split()[-1] for each in repeats(drawing)] == ["×12"]
