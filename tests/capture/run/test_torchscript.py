import pytest
import torch
from torch import nn

import fxdraw
from tests.support import models
from tests.support.pictures import titles, words
from tests.support.truth import drawn_dependencies

X, IMAGE = torch.rand(4, 4), torch.rand(2, 3, 8, 8)
pytestmark = models.needs_torchscript


@pytest.mark.parametrize(
    "make", [lambda m: torch.jit.script(m), lambda m: torch.jit.trace(m, IMAGE)]
)
def test_a_whole_model(make):
    model = make(models.ConvNet().eval())
    for _ in range(3):  # by now TorchScript has optimized it
        model(IMAGE)
    drawing = fxdraw.draw(model, IMAGE, depth=None)
    assert titles(drawing) == [
        *("x", "Conv2d", "BatchNorm2d", "relu", "Conv2d", "erf", "flatten", "Linear", "output")
    ]
    assert [frame.name for frame in drawing._picture.frames] == ["block"]
    assert "weight 10×288" in words(drawing)


def test_a_scripted_layer_and_function():
    @torch.jit.script
    def mix(a, b, c):
        for _ in range(2):
            a = a.sin() + b
        return a, c.cos()

    model = nn.Sequential(nn.ReLU(), torch.jit.script(nn.Linear(4, 7)))
    assert titles(fxdraw.draw(model, X)) == ["input", "ReLU", "Linear", "output"]
    for function in mix, lambda a, b, c: mix(a, b * 2, c):
        drawing = fxdraw.draw(function, (X, X, X), capture="run")
        assert drawn_dependencies(drawing) == {("a", 0), ("b", 0), ("c", 1)}


def test_it_needs_inputs():
    with pytest.raises(fxdraw.InputError, match="TorchScript has to run"):
        fxdraw.draw(torch.jit.script(nn.Linear(4, 7)))


def test_a_frozen_model():
    model = torch.jit.freeze(torch.jit.script(nn.Sequential(nn.Linear(4, 7), nn.ReLU()).eval()))
    assert titles(fxdraw.draw(model, X)) == ["input", "linear", "relu", "output"]


def test_a_number_within_torchscript():
    @torch.jit.script
    def scaled(a, b):
        return a * float(b.sum())

    drawing = fxdraw.draw(lambda a, b: scaled(a, b), (X, X), capture="run")
    assert drawn_dependencies(drawing) == {("a", 0), ("b", 0)}
