import pytest
import torch
from torch import nn

import fxdraw
from tests.support import models
from tests.support.models import module
from tests.support.pictures import edges, titles
from tests.support.truth import drawn_dependencies

X = torch.rand(4, 4)
newer = pytest.mark.skipif(torch.__version__ < "2.8", reason="older ones need Dynamo to run it")


def run(model, args):
    return fxdraw.draw(model, args, capture="run", name="g", depth=None)


def frames(drawing):
    return [frame.title for frame in drawing._picture.frames]


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_cond_has_both_branches(device):
    drawing = run(models.Gate().to(device), X)
    assert frames(drawing) == ["if true", "if false"]
    assert {("dense", "g_true_graph_0/sin"), ("g_false_graph_0/sub", "cond")} <= edges(drawing)


def test_a_branch_may_use_layers_and_tensors_from_outside():
    def forward(self, a, b, c, d):
        doubled = b * 2
        branches = lambda v: self.dense(v) + doubled, lambda v: v * c
        return torch.cond(a.sum() > 0, *branches, (a,)), d.sin()

    drawing = run(module(forward, dense=nn.Linear(4, 4)), (X, X, X, X))
    assert drawn_dependencies(drawing) == {("a", 0), ("b", 0), ("c", 0), ("d", 1)}
    assert {("mul", "g_true_graph_0/add"), ("c", "g_false_graph_0/mul")} <= edges(drawing)
    assert "Linear" in titles(drawing)


@newer
def test_loops_are_drawn_once():
    from torch._higher_order_ops import scan

    def scanning(self, h, xs):
        return scan(lambda carry, x: (self.cell(x, carry), carry.cos()), h, xs)

    drawing = run(module(scanning, cell=nn.RNNCell(4, 4)), (X[0], X))
    assert frames(drawing) == ["combine_fn"]
    assert [titles(drawing).count(each) for each in ("carry", "x", "RNNCell", "scan")] == [1] * 4

    def looping(x):
        return torch.while_loop(
            lambda i, v: i < 3, lambda i, v: (i + 1, v * x), (torch.tensor(0), x)
        )

    drawing = run(looping, X)
    assert frames(drawing) == ["condition", "body"]
    assert ("x", "g_while_loop_body_graph_0/mul") in edges(drawing)


@newer
def test_flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    def forward(self, q):
        return flex_attention(q, q, q, lambda score, b, h, i, j: score + self.slopes[h] * (j - i))

    drawing = run(module(forward, slopes=nn.Buffer(torch.ones(2))), torch.rand(1, 2, 128, 16))
    assert "score_mod" in frames(drawing)
    assert {"score", "head", "q_idx", "kv_idx", "flex_attention"} <= set(titles(drawing))
