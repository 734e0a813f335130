"""A backward pass in a recorded run."""

import concurrent.futures
import copy

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import fxdraw
from fxdraw.graph.training import is_backward, is_derivative, region_of

X = torch.ones(2, 4)


def nodes_of(drawing):
    return next(iter(drawing.graphs.values())).nodes


def products(drawing):
    return [n.module for n in nodes_of(drawing) if is_backward(n) and ".mm." in n.target]


def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Dropout(), nn.Linear(4, 1))


def test_each_backward_op_lies_in_its_forward_module():
    drawing = fxdraw.draw(mlp(), X, backward=True)
    assert products(drawing) == ["3", "3", "0"]
    nodes = {node.name: node for node in nodes_of(drawing)}
    assert nodes["tanh_backward"].module == "1" and "_1" in nodes["tanh_backward"].operands
    assert set(nodes["output"].labels) == {"output"} | {
        f"{path}.grad" for path, _ in mlp().named_parameters()
    }
    assert not [name for name in nodes if "constant" in name or "detach" in name]


@pytest.mark.parametrize("rows", [2, 2**21], ids=["small", "past the budget"])
def test_a_backward_call_of_the_users_is_recorded(rows):
    model = mlp()
    drawing = fxdraw.draw(lambda x: model(x).sum().backward(), torch.ones(rows, 4))
    assert products(drawing) == ["model.3", "model.3", "model.0"]
    assert all(weight.grad is None for weight in model.parameters())


def test_a_step_on_the_meta_device_has_its_true_derivatives():
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(4))).to("meta")
    assert len(products(fxdraw.draw(lambda x: model(x).sum().backward(), X.to("meta")))) == 7


def test_the_passes_may_run_in_different_threads():
    model = mlp()

    def step(x):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            loss = pool.submit(model, x).result().sum()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(loss.backward).result()

    assert products(fxdraw.draw(step, X)) == ["model.3", "model.3", "model.0"]


@pytest.mark.parametrize("reentrant", [False, True])
def test_what_a_checkpoint_runs_again_is_marked(reentrant):
    model = mlp()

    def loss(x):
        return checkpoint(model, x, use_reentrant=reentrant).sum()

    nodes = nodes_of(fxdraw.draw(loss, X.clone().requires_grad_(), backward=True))
    again = [node for node in nodes if region_of(node.scopes, "recomputed")]
    assert [node.module for node in again] == [f"model.{at}" for at in range(4)]
    assert not any(region_of(node.scopes, "no_grad") for node in nodes)
    (mask,) = (node for node in nodes if is_derivative(node) and node.module == "model.2")
    assert again[2].name in mask.operands


def test_a_gradient_penalty_is_differentiated_again():
    model = mlp().eval()

    def penalty(x):
        (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        return slope.square().sum()

    x = X.clone().requires_grad_()
    modules = products(fxdraw.draw(penalty, x, backward=True))
    assert set(modules) == {"model.0", "model.3"} and len(modules) > 4


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return gradient.neg()


def test_a_custom_backward_has_the_line_of_its_apply_and_its_own():
    drawing = fxdraw.draw(lambda x: Reverse.apply(x.sin()).sum(), X, backward=True)
    (neg,) = (node for node in nodes_of(drawing) if node.target == "neg")
    assert "Reverse.apply" in neg.source.code
    assert neg.stack[-1].source.code == "return gradient.neg()"


GLOBAL = nn.Linear(4, 1)
OPTIMIZER = torch.optim.Adam(GLOBAL.parameters())


class Trainer(nn.Module):
    def forward(self, x):
        OPTIMIZER.zero_grad()
        GLOBAL(x).sum().backward()
        OPTIMIZER.step()


@pytest.mark.parametrize("look", [fxdraw.draw, fxdraw.profile])
def test_an_optimizer_that_no_copy_reaches_stays_untouched(look):
    GLOBAL(X * 3).sum().backward()
    before = copy.deepcopy((GLOBAL.weight.data, GLOBAL.weight.grad))
    assert "Adam.step()" in [node.target for node in nodes_of(look(Trainer(), X))]
    torch.testing.assert_close((GLOBAL.weight.data, GLOBAL.weight.grad), before, rtol=0, atol=0)
    assert not OPTIMIZER.state and "__getattribute__" not in vars(torch.optim.Optimizer)


def test_a_step_is_one_node_under_a_scheduler_too():
    model = mlp()
    optimizer = torch.optim.AdamW(model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)

    def step(x):
        model(x).sum().backward()
        optimizer.step()
        scheduler.step()

    last = nodes_of(fxdraw.draw(step, X))[-2]
    assert (last.target, len(last.operands), scheduler.last_epoch) == ("AdamW.step()", 8, 0)


def test_the_closure_of_a_step_is_recorded():
    model = mlp().eval()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=1)

    def step(x):
        def closure():
            loss = model(x).square().sum()
            loss.backward()
            return loss

        optimizer.step(closure)

    assert products(fxdraw.draw(step, X)) == ["model.3", "model.3", "model.0"]


def test_named_sizes_reach_the_backward_pass():
    drawing = fxdraw.draw(mlp(), X, backward=True, dynamic_shapes={"input": {0: "batch"}})
    (node,) = (node for node in nodes_of(drawing) if node.name == "tanh_backward")
    assert node.shapes == (("batch", 4),)


def test_backward_works_under_inference_mode_and_with_make_fx():
    model = mlp()
    with torch.inference_mode():
        assert products(fxdraw.draw(model, X, backward=True)) == ["3", "3", "0"]
    assert products(fxdraw.draw(model, X, backward=True, capture="make_fx")) == ["3", "3", "0"]
    with pytest.raises(fxdraw.InputError, match="has no backward pass"):
        fxdraw.draw(model, X, backward=True, capture="export")
    with pytest.raises(fxdraw.InputError, match="Is every parameter frozen"):
        fxdraw.draw(model.requires_grad_(False), X, backward=True)
