"""What pictures and figures say of frozen weights, no_grad and gradients."""

import pytest
import torch
from torch import nn

import fxdraw
from tests.support import models, training
from tests.support.pictures import all_text, texts

X = torch.ones(2, 4)


def stack(frozen=2):
    model = models.Stack([models.Block() for _ in range(6)])
    model.layers[:frozen].requires_grad_(False)
    return model


def words(drawing):
    return [" ".join(lines) for lines in texts(drawing.render()).values()]


@pytest.mark.parametrize("view", [{"depth": 0}, {"detail": "figure"}])
def test_frozen_and_trainable_blocks_do_not_fold_together(view):
    boxes = [box for box in words(fxdraw.draw(stack(), X, **view)) if "Block" in box]
    boxes = [box.replace("\N{NO-BREAK SPACE}", " ") for box in boxes]
    assert [(" ×2" in box, " ×4" in box, "frozen" in box) for box in boxes] == [
        (True, False, True),
        (False, True, False),
    ]


def test_a_model_that_is_all_frozen_says_so_once():
    drawing = fxdraw.draw(stack(6), X)
    assert all_text(drawing.render()).count("frozen") == 1
    assert "frozen" not in all_text(fxdraw.draw(stack(0), X).render())


def test_adapters_are_told_from_their_base():
    model, inputs = training.lora()
    figure = fxdraw.figure(model, inputs, color="trainable")
    assert "2.69k trainable" in all_text(figure.render())
    values = {box.title: box.value for box in figure._picture.boxes}
    assert (values["base"], values["down"], values["lm_head"]) == ("frozen", "trainable", "frozen")


def test_a_diff_sees_freezing():
    changes = fxdraw.diff(fxdraw.draw(stack(0), X), fxdraw.draw(stack(1), X))
    assert changes.changed and "trainable -> frozen" in str(changes)


class Distilled(nn.Module):
    def __init__(self):
        super().__init__()
        self.student, self.teacher = stack(0), stack(6)

    def forward(self, x):
        with torch.no_grad():
            positions = torch.arange(4.0)
        y = self.student(x + positions)
        with torch.no_grad():
            target = self.teacher(x)
        return (y - target).square().mean()


def test_only_a_no_grad_around_weights_is_drawn():
    drawing = fxdraw.draw(Distilled(), X)
    nodes = drawing.graphs["Distilled"].nodes
    within = {n.module.partition(".")[0] for n in nodes if "no_grad" in str(n.scopes)}
    assert within == {"teacher"} and "no_grad" in all_text(drawing.render())
    marked = [box for box in words(drawing.view(detail="figure")) if "no_grad" in box]
    assert marked and not any("student" in box for box in marked)


def test_a_no_grad_around_everything_is_a_sentence():
    model = stack(0)
    drawing = fxdraw.draw(torch.no_grad()(lambda x: model(x)), X)
    assert all_text(drawing.render()).count("no_grad") == 1


def test_norms_go_on_the_forward_picture_layer_by_layer():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(4, 4), nn.Sigmoid()) for _ in range(8)))
    found = fxdraw.profile(model, X, backward=True, color="grad", depth=0)
    model(X).sum().backward()
    boxes = texts(found.render())
    for at, block in enumerate(model):
        norm = torch.cat([weight.grad.flatten() for weight in block.parameters()]).norm()
        assert f"grad: {norm:.3g}" in boxes[str(at)]
    assert "nodes of the backward pass" in all_text(found.render())
    assert "least" in all_text(found.view(fold=True).render())
    with pytest.raises(fxdraw.InputError, match=r"fxdraw\.profile with backward=True"):
        fxdraw.draw(model, X, backward=True, color="grad")


@pytest.mark.parametrize("detail", ["compact", "figure"])
def test_no_backward_box_has_the_title_of_a_forward_one(detail):
    model, inputs = training.cnn()
    drawing = fxdraw.draw(model, inputs, backward=True, detail=detail)
    nodes = {node.name: node for node in drawing.graphs["Classifier"].nodes}
    later = [
        box.title
        for box in drawing._picture.boxes
        if any("backward" in str(nodes[key].scopes) for key in box.members)
    ]
    named = [
        title for title in later if any(c in title for c in ("Conv", "Linear", "Block", "Norm"))
    ]
    assert named and all("backward" in title for title in named)
