import pytest
import torch
from torch.nn import functional as F

import fxdraw
from tests.support.pictures import titles, words

X = torch.rand(1, 4, 4)


@pytest.mark.parametrize("capture", ["symbolic", "export"])
def test_a_run_of_views_is_one_box(capture):
    drawing = fxdraw.draw(lambda x: x.view(2, 8).t().contiguous(), X, capture=capture)
    assert titles(drawing) == ["x", "view, t, contiguous", "output"]


@pytest.mark.parametrize("capture", ["symbolic", "export", "make_fx"])
@pytest.mark.parametrize(
    ("lossy", "said"),
    [
        (lambda x: x.to(torch.int8).to(torch.float32), "i8"),
        (lambda x: x.view(torch.int32), "i32"),
        (lambda x: x.tril(-2), "-2"),
        (lambda x: x[:, 1:3], "3"),
        (lambda x: x.roll(7, 1), "7"),
        (lambda x: F.interpolate(x, size=9), "9"),
        (lambda x: F.pad(x, (0, -3)), "-3"),
    ],
)
def test_what_loses_information_keeps_its_box_and_arguments(lossy, said, capture):
    drawing = fxdraw.draw(lambda x: lossy(x.transpose(1, 2)).transpose(0, 1), X, capture=capture)
    assert titles(drawing)[1] == "transpose"
    assert titles(drawing)[-2].replace("detach, ", "") == "transpose"
    assert said in words(drawing)
