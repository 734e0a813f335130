import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import Stack, module
from tests.support.pictures import repeats, titles, words
from tests.support.truth import assert_true_edges

STEPS = torch.rand(2, 12, 4)
every_method = pytest.mark.parametrize("capture", ["export", "run"])


def tagger(self, x):
    state, tags = None, []
    for step in range(x.shape[1]):
        state = self.cell(x[:, step], state)
        tags.append(self.head(state[0]))
    return torch.stack(tags, 1)


def lines(drawing, title):
    (box,) = (box for box in drawing._picture.boxes if box.title == title)
    return [text for _, text in box.lines]


def labels(drawing):
    return {link.label for link in drawing._picture.links}


@every_method
@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell])
def test_a_loop_says_what_differs_and_what_it_carries_and_collects(capture, cell):
    model = module(tagger, cell=cell(4, 3), head=nn.Linear(3, 2))
    drawing = fxdraw.draw(model, STEPS, capture=capture)
    assert repeats(drawing) == [" ×12"]
    assert "0] … [:, 11]" in words(drawing) or "index=0 … 11" in words(drawing)
    assert "carried to the next turn" in lines(drawing, cell.__name__)
    assert "carried to the next turn" not in lines(drawing, "Linear")
    assert {"all 12", "hx at first"} <= labels(drawing)
    assert titles(drawing.view(fold=False)).count(cell.__name__) == 12


@every_method
def test_a_loop_over_the_rows_of_a_tensor(capture):
    def total(x):
        state = torch.zeros(12, 4)
        for row in x.expand(3, 2, 12, 4).flatten(0, 1).unbind():
            state = (state + row).tanh()
        return state

    drawing = fxdraw.draw(total, STEPS, capture=capture)
    assert repeats(drawing) == [" ×6"]
    assert "[0] … [5]" in labels(drawing)


@every_method
@pytest.mark.parametrize(
    "turn",
    [
        lambda x, state, step: (state + x[:, step]).sin() * (step + 2),
        lambda x, state, step: (state + x[:, : step + 1].sum(1)).sin(),
    ],
)
def test_turns_that_differ_in_more_than_an_index_stay_apart(capture, turn):
    def loop(x):
        state = x.sum(1)
        for step in range(6):
            state = turn(x, state, step)
        return state

    assert repeats(fxdraw.draw(loop, STEPS, capture=capture)) == []


@every_method
def test_modules_that_differ_in_an_index_stay_apart(capture):
    def layer(index):
        return module(lambda self, x: (x + x[:, index, None]).sin().cos())

    assert repeats(fxdraw.draw(Stack(map(layer, range(5))), STEPS, capture=capture)) == []


@every_method
def test_a_closed_box_says_that_its_index_differs(capture):
    def window(x, step):
        return x[:, step].abs().sqrt()

    def loop(x):
        state = x.sum(1)
        for step in range(8):
            state = state * window(x, step)
        return state

    drawing = fxdraw.draw(loop, STEPS, capture=capture)
    assert "an index differs between turns" in lines(drawing, "window")


def two_states(a, b, c):
    total, last = torch.zeros(4), b[0]
    for step in range(4):
        total = total + a[step].sin()
        last = last.cos() * 2
    return total, last + c[0]


def filling(a, b, c):
    out = b.clone()
    for step in range(1, 4):
        out[step] = out[step - 1].sin() + a[step]
    return out, c * 2


def delayed(a, b, c):
    for _ in range(5):
        a, b, c = b.sin(), c.cos(), a.tanh()
    return a, b


@every_method
@pytest.mark.parametrize("loop", [two_states, filling, delayed])
def test_the_edges_of_a_loop_are_those_of_a_real_run(capture, loop):
    assert_true_edges(lambda: loop, tuple(torch.rand(4, 4) for _ in "abc"), capture=capture)


def test_a_constant_for_each_layer_does_not_keep_them_apart():
    def forward(self, x):
        counters = [torch.zeros(()) for _ in self.layers]
        for layer, counter in zip(self.layers, counters):
            x = layer(x, counter)
        return x

    layers = nn.ModuleList(module(lambda self, x, n: x.sin() + n) for _ in range(5))
    drawing = fxdraw.draw(module(forward, layers=layers), STEPS, capture="run")
    assert repeats(drawing) == ["layers.0 … 4 ×5"]
    assert "made outside, for this layer" in lines(drawing, "zeros")


def test_collected_results_keep_their_part_and_their_order():
    def collect(self, x, step=1):
        state, cells = None, []
        for at in range(6):
            state = self.cell(x[:, at], state)
            cells.append(state[1])
        return torch.stack(cells[::step])

    model = module(collect, cell=nn.LSTMCell(4, 3))
    assert "all 6 of [1]" in labels(fxdraw.draw(model, STEPS, capture="run"))
    assert "all 6 of [1] reversed" in labels(fxdraw.draw(model, (STEPS, -1), capture="run"))


def test_an_irregular_index_is_no_range():
    def total(x, order):
        state = x.sum(1)
        for at in order:
            state = (state + x[:, at]).tanh()
        return state

    assert "uneven" in words(fxdraw.draw(total, (STEPS, [0, 3, 1, 4, 5]), capture="run"))
    assert "uneven" not in words(fxdraw.draw(total, (STEPS, [9, 7, 5, 3, 1]), capture="run"))


def test_a_closed_box_keeps_its_loop_to_itself():
    inner = module(tagger, cell=nn.LSTMCell(4, 3), head=nn.Linear(3, 2))
    drawing = fxdraw.draw(nn.Sequential(inner, nn.Tanh()), STEPS, capture="run", collapse="0")
    assert lines(drawing, "Net")[1:] == ["f32 2×12×2"]
    assert labels(drawing) == {""}
