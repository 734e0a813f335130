"""Weights without a gradient, and faults in a backward pass."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import fxdraw

X = torch.ones(2, 4)


class Net(nn.Module):
    def __init__(self, through):
        super().__init__()
        self.cut, self.head, self.through = nn.Linear(4, 4), nn.Linear(4, 1), through

    def forward(self, x):
        return self.head(self.through(self.cut, x)).sum()


class Stop(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return None


def under_no_grad(cut, x):
    with torch.no_grad():
        y = cut(x)
        z = y * 2
    return z


def unused(cut, x):
    cut(x).relu()
    return x


def written_into_a_buffer(cut, x):
    buffer = torch.zeros(2, 4)
    buffer[:] = cut(x)
    return buffer.detach()


CAUSES = {
    "never called.": lambda cut, x: x,
    "cut off by detach": lambda cut, x: cut(x).detach(),
    "cut off by detach, at": lambda cut, x: cut(x).tanh().data,
    "return buffer.detach()": written_into_a_buffer,
    "under no_grad, at test_dead_gradients.py:34: y = cut(x)": under_no_grad,
    "no path to the loss from cut (Linear)": unused,
    "no path to the loss": lambda cut, x: torch.ones_like(cut(x)),
    "none passes through argmax": lambda cut, x: x * cut(x).argmax(),
    "none passes through item": lambda cut, x: x * cut(x).sum().item(),
    "through autograd function Stop": lambda cut, x: Stop.apply(cut(x)),
    "no input of a reentrant checkpoint": lambda cut, x: checkpoint(cut, x, use_reentrant=True),
}


@pytest.mark.filterwarnings("ignore:None of the inputs")
@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_is_named(cause, device):
    model = Net(CAUSES[cause])
    model(X).backward()
    real = [path for path, weight in model.named_parameters() if weight.grad is None]
    found = fxdraw.profile(model.to(device), X, backward=True)
    assert found.no_gradient == real == ["cut.weight", "cut.bias"]
    verdict = str(found).splitlines()[0]
    assert verdict.startswith("No gradient for cut.weight, cut.bias: ") and cause in verdict


def test_a_frozen_weight_is_not_missed_and_zeros_are_listed():
    model = Net(lambda cut, x: cut(x))
    model.cut.bias.requires_grad_(False)
    nn.init.zeros_(model.head.weight)
    found = fxdraw.profile(model, X, backward=True)
    assert found.no_gradient == []
    assert str(found).startswith("The gradient is all zeros for cut.weight.")


def test_a_loss_that_is_cut_off_altogether():
    model = nn.Linear(4, 1)

    def step(x):
        model(x).detach().sum().backward()

    found = fxdraw.profile(step, X)
    assert found.failed and found.no_gradient == ["model.weight", "model.bias"]
    assert "cut off by detach" in str(found)
    found = fxdraw.profile(lambda x: model(x).detach(), X, backward=True)
    assert not found.failed and found.no_gradient == ["model.weight", "model.bias"]


def test_only_the_gradients_that_were_asked_for_are_missed():
    model = Net(lambda cut, x: cut(x))
    found = fxdraw.profile(lambda x: torch.autograd.grad(model(x), [model.head.weight]), X)
    assert found.no_gradient == [] and list(found.values["grad"]) == ["model_head"]


def test_the_users_hooks_run_on_the_copy():
    model, seen = Net(lambda cut, x: cut(x)), []
    model.cut.weight.register_hook(lambda gradient: seen.append(1) or gradient * 0)
    model.head.weight.register_post_accumulate_grad_hook(lambda w: setattr(w, "grad", None))
    found = fxdraw.profile(model, X, backward=True)
    assert "all zeros for cut.weight" in str(found) and found.no_gradient == [] and not seen


class Norm(nn.Module):
    def forward(self, x):
        return (x - x).square().sum().sqrt()


def test_a_nan_in_a_gradient_names_the_forward_module_and_line():
    model = nn.Sequential(nn.Linear(4, 4), Norm())
    for found in (
        fxdraw.profile(model, X, backward=True),
        fxdraw.profile(lambda x: model(x).backward(), X),
        fxdraw.profile(lambda x: checkpoint(model, x, use_reentrant=False).backward(), X),
    ):
        verdict = str(found).splitlines()[0]
        assert verdict.startswith("The first infinity is in the backward pass of ")
        assert "1 (div)" in verdict and verdict.endswith("return (x - x).square().sum().sqrt().")


def test_a_nan_that_the_optimizer_makes():
    model = nn.Linear(4, 1)
    optimizer = torch.optim.Adam(model.parameters(), eps=0)

    def step(x):
        model(x * 0).sum().backward()
        optimizer.step()

    assert str(fxdraw.profile(step, X)).startswith("The first NaN is in Adam.step(), at ")
    assert model.weight.isfinite().all()


class Overwrites(nn.Module):
    def forward(self, x):
        y = x.exp()
        y += 1
        return y


def test_a_write_that_breaks_the_backward_pass_is_found_at_the_op_that_saved():
    model = nn.Sequential(nn.Linear(4, 4), Overwrites(), nn.Linear(4, 1))
    verdict = str(fxdraw.profile(model, X, backward=True)).splitlines()[0]
    assert "the backward pass of 1" in verdict and "y = x.exp()" in verdict
    assert "modified by an inplace operation" in verdict


def two_layers():
    torch.manual_seed(0)
    return nn.Linear(4, 4), nn.Linear(4, 1)


def norm_of(layer):
    return float(torch.cat([each.grad.flatten() for each in layer.parameters()]).norm())


def test_norms_stay_on_their_layers_once_training_has_begun():
    a, b = two_layers()
    optimizer = torch.optim.SGD([*a.parameters(), *b.parameters()], 0.1)

    def step(x):
        optimizer.zero_grad()
        b(a(x)).sum().backward()
        optimizer.step()

    step(X)
    found = fxdraw.profile(step, X)
    step(X)
    assert found.values["grad"] == pytest.approx({"a": norm_of(a), "b": norm_of(b)})


def test_the_norm_is_the_one_that_a_step_used():
    maker, critic = two_layers()
    optimizers = [torch.optim.SGD(each.parameters(), 0.1) for each in (maker, critic)]

    def train_critic(x):
        critic(maker(x).detach()).sum().backward()
        optimizers[1].step()

    def step(x):
        train_critic(x)
        (5 * critic(maker(x))).sum().backward()
        optimizers[0].step()

    found = fxdraw.profile(step, X)
    train_critic(X)
    assert found.values["grad"]["critic"] == pytest.approx(norm_of(critic))
    assert "optimizer's step" not in str(found)


def test_gradients_that_no_step_uses():
    a, b = two_layers()
    optimizer = torch.optim.SGD(a.parameters(), 0.1)

    def step(x):
        b(a(x)).sum().backward()
        optimizer.zero_grad()
        optimizer.step()

    assert str(fxdraw.profile(step, X)).splitlines()[:2] == [
        "Gradients are dropped before the optimizer's step: a.weight, a.bias.",
        "No optimizer that made a step holds b.weight, b.bias.",
    ]


def test_a_penalty_without_a_graph():
    a, b = two_layers()

    def step(x):
        x = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(a(x).tanh().sum(), x)
        (b(x).sum() + slope.norm()).backward()

    assert "without create_graph=True" in str(fxdraw.profile(step, X)).splitlines()[0]


def test_weights_that_a_pass_leaves_out():
    a, b = two_layers()
    found = fxdraw.profile(lambda x: b(a(x)).sum().backward(inputs=[b.bias]), X)
    assert "the gradients of 3 other weights" in str(found)


def test_a_step_that_a_scaler_skips():
    a, _ = two_layers()
    optimizer, scaler = torch.optim.Adam(a.parameters()), torch.amp.GradScaler("cpu")

    def step(x):
        scaler.scale(a(x).sum() * 1e36).backward()
        scaler.step(optimizer)

    assert "GradScaler skips the optimizer's step" in str(fxdraw.profile(step, X))


def test_a_step_takes_no_more_batches_than_a_call():
    a, _ = two_layers()
    batches = iter(torch.utils.data.DataLoader(torch.arange(9.0)[:, None].expand(9, 4)))
    found = fxdraw.profile(lambda: a(next(batches)).sum().backward())
    assert (float(next(batches)[0, 0]), found.values["time"]) == (1, {})


def test_a_step_with_a_closure():
    a, _ = two_layers()
    optimizer = torch.optim.SGD(a.parameters(), 0.1)

    def step(x):
        for _ in range(2):
            optimizer.zero_grad()
            optimizer.step(lambda: a(x).sum().backward())

    assert "optimizer" not in str(fxdraw.profile(step, X))
