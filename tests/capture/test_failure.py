"""When the model itself fails."""

import pickle
import traceback

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import Block, Stack, module, needs_torchscript
from tests.support.pictures import repeats, texts, titles


def failure(model, args, **options):
    with pytest.raises(fxdraw.CaptureError) as caught:
        fxdraw.draw(model, args, **options)
    return caught.value


class Broken(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(3, 4, 3), nn.Linear(100, 2)

    def forward(self, x):
        return self.head(self.conv(x).flatten(1)).relu()


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("capture", ["auto", "run", "export"])
def test_the_error_says_it_once_and_has_a_drawing(capture, device):
    error = failure(Broken().to(device), torch.ones(1, 3, 8, 8), capture=capture)
    first, cause, line = str(error).split("\n")
    assert first == "Broken fails on these inputs, in head:"
    assert "144" in cause
    assert line.endswith("return self.head(self.conv(x).flatten(1)).relu()")
    assert "".join(traceback.format_exception(error)).count(cause.strip()) == 1

    assert titles(error.drawing) == ["x", "Conv2d", "flatten", "! Linear"]
    assert {"weight 2×100", "given f32 1×144"} <= set(texts(error.drawing.render())["head"])
    assert pickle.loads(pickle.dumps(error)).drawing.render() == error.drawing.render()


@pytest.mark.parametrize("format", ["png", "html", "json", "onnx", "netron"])
def test_the_drawing_takes_every_format(format):
    error = failure(Broken(), torch.ones(1, 3, 8, 8), capture="run", focus="nothing")
    assert b"PNG" in error.drawing.render(format)[:4] or b"head" in error.drawing.render(format)


def test_an_error_in_plain_python_deep_in_a_model():
    def check(self, x):
        assert x.shape[1] == 5, "five columns"

    error = failure(Stack([*(Block() for _ in range(9)), module(check)]), torch.ones(2, 4))
    assert "in layers.9:\n  AssertionError: five columns" in str(error)
    assert str(error).endswith('assert x.shape[1] == 5, "five columns"')
    assert repeats(error.drawing) == ["layers.0 … 8 ×9"]
    assert "given f32 2×4" in texts(error.drawing.render())["raise"]


@needs_torchscript
def test_in_torchscript():
    error = failure(torch.jit.script(Broken()), torch.ones(1, 3, 8, 8))
    assert "1x144 and 100x2" in str(error)
    assert error.drawing._picture.boxes[-1].fault


@pytest.mark.parametrize("shape", [[1, 3, 8, 8], (1, 3, 8, 8), (torch.Size([1, 3, 8, 8]),)])
def test_a_shape_in_place_of_a_tensor(shape):
    with pytest.raises(fxdraw.FxDrawError, match=r"torch\.zeros\(1, 3, 8, 8\)"):
        fxdraw.draw(Broken(), shape)


def test_an_error_of_a_method_has_no_drawing():
    error = failure(lambda x: x.sin() if x.sum() > 0 else x, torch.ones(2), capture="symbolic")
    assert "symbolic tracing: " in str(error)
    assert error.drawing is None


def test_endless_recursion():
    error = failure(module(lambda self, x: self(x + 1)), torch.ones(2), capture="run")
    assert "RecursionError" in str(error)


@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        (nn.Sequential(nn.Linear(4, 2)).half(), torch.float32),
        (nn.Sequential(nn.Linear(4, 2)), torch.int64),
        (nn.Sequential(nn.LayerNorm(4)).double(), torch.float32),
        (lambda x: x @ x.double(), torch.float32),
    ],
)
def test_dtypes_that_do_not_mix(model, dtype):
    x = torch.ones(4, 4, dtype=dtype)
    with pytest.raises(RuntimeError) as real:
        model(x)
    assert str(real.value) in str(failure(model, x))
