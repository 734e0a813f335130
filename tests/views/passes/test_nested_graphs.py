import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import titles, words
from tests.support.truth import assert_true_edges

X = torch.rand(4, 4)
pytestmark = pytest.mark.skipif(torch.__version__ < "2.8", reason="export has these from 2.8 on")


def frames(drawing):
    return [frame.title for frame in drawing._picture.frames]


def test_scan_is_drawn_with_the_names_of_its_inputs():
    from torch._higher_order_ops import scan

    model = module(lambda self, h, xs: scan(lambda carry, x: (carry + x, carry.cos()), h, xs))
    drawing = fxdraw.draw(model, (X[0], X), depth=None)
    assert frames(drawing) == ["combine_fn"]
    assert {"carry", "x", "cos", "scan"} <= set(titles(drawing))
    assert "misses a higher-order op" in words(fxdraw.draw(model, (X[0], X), capture="symbolic"))


def test_flex_attention_names_its_score_function():
    from torch.nn.attention.flex_attention import flex_attention

    def forward(self, q):
        return flex_attention(q, q, q, lambda score, b, h, i, j: score + (j - i))

    drawing = fxdraw.draw(module(forward), torch.rand(1, 2, 128, 16), depth=None)
    assert "score_mod" in frames(drawing)
    assert {"score", "q_idx", "kv_idx", "flex_attention"} <= set(titles(drawing))


def test_edges_and_writes_pass_through_a_nested_graph():
    def forward(self, a, b, c):
        h = a * 2
        with torch.no_grad():
            self.cache.add_(b)
            first, second = h.sin(), c.cos()
        return first + self.cache, second

    def make():
        return module(forward, cache=nn.Buffer(torch.zeros(4, 4)))

    assert frames(fxdraw.draw(make(), (X, X, X), capture="export")) == ["no_grad"]
    assert_true_edges(make, (X, X + 1, X + 2), capture="export")


def test_what_a_while_loop_carries_is_not_shown_as_its_first_value():
    def function(x):
        return torch.while_loop(
            lambda i, v: i < 3, lambda i, v: (i + 1, v * i), (torch.tensor(0), x)
        )

    boxes = fxdraw.draw(function, X, depth=None)._picture.boxes
    assert {"carry[0]", "carry[1]"} <= {box.title for box in boxes}
    assert [box.lines for box in boxes if box.title == "mul"] == [(("result", "f32 4×4"),)]
