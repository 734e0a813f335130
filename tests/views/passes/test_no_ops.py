import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import titles, words

X = torch.ones(2, 4)


@pytest.mark.parametrize("capture", ["symbolic", "export"])
def test_a_cast_without_effect_is_counted_and_a_copy_is_drawn(capture):
    drawing = fxdraw.draw(lambda x: x.to(torch.float32).sin(), X, capture=capture)
    assert titles(drawing) == ["x", "sin", "output"]
    assert "1 cast or slice without effect" in " ".join(words(drawing).split())
    copying = fxdraw.draw(lambda x: x.to(torch.float32, copy=True).sin(), X, capture=capture)
    assert titles(copying) == ["x", "to", "sin", "output"]


def test_globs_can_name_a_module_that_is_tucked_away():
    drawing = fxdraw.draw(nn.Sequential(module(lambda self, x: x.float()), nn.ReLU()), X)
    assert titles(drawing.view(collapse="0")) == ["input", "ReLU", "output"]
    with pytest.raises(fxdraw.InputError, match="hides all of focus=0"):
        drawing.view(focus="0")
