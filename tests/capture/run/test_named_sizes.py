"""The rules of named sizes, against runs at sizes that the capture did not try."""

import pytest
import torch
from torch import nn

import fxdraw


def last_shape(drawing):
    (graph,) = drawing.graphs.values()
    return graph.nodes[-2].shapes[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.sin(), ("batch", 4, "seq")),
        (lambda x: x.flatten(1), ("batch", "4*seq")),
        (lambda x: x.transpose(0, 1).flatten(1), (4, "batch*seq")),
        (lambda x: x[..., 1:], ("batch", 4, "seq - 1")),
        (lambda x: (x.mT @ x).flatten(1), ("batch", "seq**2")),
        (lambda x: torch.cat([x[0, 0], x[:, 0, 0]]), ("batch + seq",)),
        (nn.Conv1d(4, 4, 3, 2, 1), ("batch", 4, "(seq + 1)//2")),
    ],
)
def test_a_rule_holds_elsewhere_though_the_examples_sizes_are_equal(function, expected):
    drawing = fxdraw.draw(function, torch.ones(4, 4, 4), dynamic_shapes=[{0: "batch", 2: "seq"}])
    assert last_shape(drawing) == expected and "(run)" in repr(drawing)
    for sizes in {"batch": 7, "seq": 19}, {"batch": 1, "seq": 50}:
        real = function(torch.ones(sizes["batch"], 4, sizes["seq"])).shape
        assert tuple(eval(str(size), sizes) for size in expected) == real


def test_a_size_without_a_simple_rule_varies():
    drawing = fxdraw.draw(
        lambda x: x[: int(len(x) ** 0.5)], torch.ones(30), dynamic_shapes=[{0: "n"}]
    )
    assert last_shape(drawing) == ("varying",)


def test_a_size_that_the_model_fixes_stays_a_number():
    drawing = fxdraw.draw(nn.Linear(4, 2), torch.ones(3, 4), dynamic_shapes=[{0: "n", 1: "width"}])
    assert last_shape(drawing) == ("n", 2)
    assert b"other values of width" in drawing.render("txt")


def test_a_loop_over_the_named_size():
    def forward(x):
        return torch.stack([row.sin() for row in x])

    assert last_shape(fxdraw.draw(forward, torch.ones(3, 5), dynamic_shapes=[{0: "t"}])) == ("t", 5)


def test_one_name_for_two_sizes_is_refused():
    with pytest.raises(fxdraw.InputError, match="n is both 3 and, in input, 4"):
        fxdraw.draw(nn.Tanh(), torch.ones(3, 4), dynamic_shapes=[{0: "n", 1: "n"}])
