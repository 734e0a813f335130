"""Autograd is as in an ordinary call, but a large model's activations are not kept."""

import queue
import weakref

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import titles

X = torch.rand(4, 4)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
@pytest.mark.parametrize("x", [X, X.clone().requires_grad_(), X.clone().requires_grad_() * 2])
def test_what_needs_a_gradient(x, mode, device):
    seen = queue.SimpleQueue()

    def forward(self, x):
        results = [x, *(layer(x) for layer in [self.frozen, self.dense] * 3), x.detach() * 2]
        seen.put([(each.requires_grad, each.grad_fn is None) for each in results[1:]])
        return results

    frozen = nn.Linear(4, 4).requires_grad_(False)
    model = module(forward, dense=nn.Linear(4, 4), frozen=frozen).to(device)
    given = x.to(device)
    with mode():
        model(given)
        fxdraw.draw(model, x)
    assert seen.get() == seen.get()


@pytest.mark.parametrize(("rows", "calls"), [(4, 1), (2**21, 2)])
def test_a_gradient_within_forward(rows, calls):
    seen = queue.SimpleQueue()

    def forward(self, x):
        seen.put(None)
        (slope,) = torch.autograd.grad(self.dense(x).tanh().sum(), x)
        return slope.sin() if slope.allclose(expected) else slope.cos()

    dense, x = nn.Linear(4, 4), torch.rand(rows, 4, requires_grad=True)
    (expected,) = torch.autograd.grad(dense(x).tanh().sum(), x)
    assert "sin" in titles(fxdraw.draw(module(forward, dense=dense), x))
    assert (seen.qsize(), x.grad, dense.weight.grad) == (calls, None, None)


def test_an_input_that_is_a_result_may_be_changed():
    x = X.clone().requires_grad_() * 2
    assert titles(fxdraw.draw(torch.relu_, x))[1] == "relu_"


def test_a_functional_gradient_takes_one_run():
    seen = queue.SimpleQueue()

    def function(x):
        seen.put(None)
        return torch.func.grad(lambda y: y.sin().sum())(x)

    assert ("sin" in titles(fxdraw.draw(function, X, depth=None)), seen.qsize()) == (True, 1)


@pytest.mark.parametrize("backward", [torch.Tensor.backward, torch.autograd.backward])
def test_a_global_module_gets_no_gradient(backward):
    teacher = nn.Linear(4, 4)

    def forward(self, x):
        backward(teacher(self.dense(x)).sum())
        return x

    fxdraw.draw(module(forward, dense=nn.Linear(4, 4)), X)
    assert (teacher.weight.grad, teacher.bias.grad) == (None, None)


@pytest.mark.parametrize("container", [nn.ModuleList, list])
def test_large_activations_are_not_kept(container):
    alive, counts = weakref.WeakSet(), queue.SimpleQueue()

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
            alive.add(x.untyped_storage())
        counts.put(len(alive))
        return x

    model = module(forward, layers=container(nn.Linear(4, 4) for _ in range(9)))
    fxdraw.draw(model, torch.rand(2**18, 4))
    assert counts.get() == 1


def test_a_model_that_works_only_under_no_grad():
    def forward(self, x):
        return torch.sin(self.dense(x), out=torch.empty(4, 4))

    drawing = fxdraw.draw(module(forward, dense=nn.Linear(4, 4)), X)
    assert "sin" in titles(drawing)
    assert b"It ran under no_grad" in drawing.render("txt")


@pytest.mark.parametrize("look", [fxdraw.draw, fxdraw.profile])
def test_the_gradients_of_an_earlier_step_are_there_and_stay(look):
    def forward(self, x):
        self.dense.weight.grad.mul_(2)
        return self.dense(x + x.grad.sign())

    model = module(forward, dense=nn.Linear(99, 99))
    model.dense(x := torch.rand(99, requires_grad=True)).sum().backward()
    before = model.dense.weight.grad.clone()
    assert "sign" in titles(look(model, x).view(depth=None))
    assert model.dense.weight.grad.equal(before)
