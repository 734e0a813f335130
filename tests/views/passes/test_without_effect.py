import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fxdraw
from tests.support.pictures import titles, words
from tests.support.truth import assert_true_edges

X = torch.ones(2, 4)
every_method = pytest.mark.parametrize("capture", ["symbolic", "export", "run"])


@every_method
def test_only_a_dropout_that_drops_has_a_box(capture):
    model = nn.Sequential(nn.Dropout(0.0), nn.Tanh(), nn.Dropout(0.5))
    assert titles(fxdraw.draw(model, X, capture=capture))[1:-1] == ["Tanh", "Dropout"]
    evaluating = fxdraw.draw(model.eval(), X, capture=capture)
    assert titles(evaluating)[1:-1] == ["Tanh"]
    assert "2 dropouts or identities without effect" in " ".join(words(evaluating).split())


@every_method
def test_a_function_drops_by_default(capture):
    assert "dropout" in titles(fxdraw.draw(lambda x: F.dropout(x), X, capture=capture))


@pytest.mark.parametrize("capture", ["export", "run"])
def test_a_cat_with_an_empty_constant_is_counted(capture):
    def join(x):
        return torch.cat([torch.tensor([]), x.sin()], -2).cos()

    drawing = fxdraw.draw(join, X, capture=capture)
    assert titles(drawing) == ["x", "sin", "cos", "output"]
    assert "2 empty tensors and cats without effect" in " ".join(words(drawing).split())
    assert_true_edges(lambda: join, (X,), capture=capture)


def test_a_cat_that_casts_or_reads_an_input_stays():
    wide = torch.zeros(0, 4, dtype=torch.float64)
    assert "cat" in titles(fxdraw.draw(lambda x: torch.cat([wide, x]), X, capture="run"))
    assert "cat" in titles(fxdraw.draw(lambda past, x: torch.cat([past, x]), (X[:0], X)))
