"""A profile of a training step, against a real step under torch's own counters."""

import copy
import math

import pytest
import torch
from torch import nn

import fxdraw
from fxdraw.measure import timing
from tests.support import training


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr(timing, "median_times", lambda run, devices: {})


def rows_of(found):
    return {row["module"]: row for row in found.table("module")}


@pytest.mark.parametrize("autocast", [False, True], ids=["f32", "autocast"])
@pytest.mark.parametrize("reentrant", [None, False, True], ids=["plain", "checkpoint", "reentrant"])
@pytest.mark.parametrize("make", [training.cnn, training.transformer, training.lora])
def test_a_step_equals_a_real_one(make, reentrant, autocast):
    torch.manual_seed(0)
    model, inputs = make(reentrant)
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
    step = training.step_of(model, optimizer, autocast=autocast)
    step(inputs)  # so that the optimizer has its state

    found = fxdraw.profile(step, (inputs,))
    rows, norms = rows_of(found), training.real_norms(model, inputs, autocast=autocast)
    # A cast without effect gives a view in a recorded run, so gradients add up in another order.
    rounding = torch.finfo(torch.bfloat16).eps if autocast else 1e-4
    for module in {path.rpartition(".")[0] for path in norms}:
        own = [norm for path, norm in norms.items() if path.startswith(f"{module}.")]
        assert rows[f"model.{module}"]["grad"] == pytest.approx(math.hypot(*own), rel=rounding)
    assert (found.no_gradient, found.first_nonfinite, found.failed) == ([], None, None)
    assert rows[""]["flops"] == training.real_flops(model, inputs, autocast=autocast)
    real = training.real_memory(model, inputs, optimizer, autocast=autocast)
    assert found.memory == pytest.approx(real, rel=0.01, abs=64)


@pytest.mark.parametrize("make", [training.cnn, training.transformer])
def test_backward_true_is_the_same_step(make):
    model, inputs = make()
    for weight in model.parameters():
        weight.grad = torch.full_like(weight, 7)
    found = fxdraw.profile(model, inputs, backward=True)
    assert all((weight.grad == 7).all() for weight in model.parameters())
    model.zero_grad()
    total = math.hypot(*training.real_norms(model, inputs).values())
    assert rows_of(found)[""]["grad"] == pytest.approx(total, rel=1e-5)
    assert rows_of(found)[""]["flops"] == training.real_flops(model, inputs)
    assert f"Their norm is {total:.3g} in all" in str(found)


def test_the_peak_may_lie_in_the_first_step_of_the_optimizer():
    net = training.Classifier(None)
    inputs = {"images": torch.randn(1, 3, 4, 4), "labels": torch.zeros(1, dtype=torch.long)}
    optimizer = torch.optim.Adam(net.parameters())
    found = fxdraw.profile(training.step_of(net, optimizer), (inputs,))
    expected = training.real_memory(net, inputs, optimizer)
    loss = 4 * (torch.__version__ < "2.7")  # there, torch's tracker differs by these bytes
    assert found.memory == pytest.approx(expected, rel=0.01, abs=loss)
    assert "in Adam.step()" in str(found) and not optimizer.state


def test_later_steps_hold_the_state_from_their_start():
    model, inputs = training.transformer()
    optimizer = torch.optim.Adam(model.parameters())
    step = training.step_of(model, optimizer)
    first = str(fxdraw.profile(step, (inputs,)))
    step(inputs)
    later = sum(training.real_memory(model, inputs, optimizer).values())
    assert f"later steps need {later / 1e6:.3g} MB" in first


def test_gradients_from_the_last_step_count_until_they_are_dropped():
    model, x = nn.Linear(512, 512, bias=False), torch.ones(2048, 512)
    model(x).sum().backward()
    size = model.weight.nbytes

    def drops_them_late(x):
        loss = model(x).exp().exp().detach().sum() + model(x[:1]).sum()
        model.zero_grad()
        loss.backward()

    def drops_them_first(x):
        model.zero_grad()
        drops_them_late(x)

    assert fxdraw.profile(drops_them_late, x).memory["gradients"] == size
    assert fxdraw.profile(drops_them_first, x).memory["gradients"] == 0
    assert model.weight.grad is not None


def test_accumulated_gradients_have_the_norm_of_their_sum():
    model, x = nn.Linear(4, 1, bias=False), torch.randn(2, 4)

    def step(x):
        for row in x:
            model(row).sum().backward()

    assert fxdraw.profile(step, x).values["grad"] == {"model": pytest.approx(x.sum(0).norm())}


@pytest.mark.parametrize("reentrant", [None, False])
def test_a_step_on_the_meta_device_equals_a_real_one_with_fused_attention(reentrant):
    model, inputs = training.transformer(reentrant, attention="sdpa")
    on_meta = copy.deepcopy(model).to("meta")
    found = fxdraw.profile(training.step_of(on_meta), (inputs,))
    assert found.memory == pytest.approx(training.real_memory(model, inputs), rel=0.05)
    assert "attention is taken to be fused" in str(found) and found.no_gradient == []
    real = fxdraw.profile(training.step_of(model), (inputs,))
    assert rows_of(found)[""]["flops"] == rows_of(real)[""]["flops"]


@pytest.mark.parametrize("kind", ["layer", "bias", "widths"])
def test_no_attention_on_the_meta_device_saves_its_softmax(kind):
    class Attention(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.MultiheadAttention(16, 2, batch_first=True)
            self.bias = nn.Parameter(torch.zeros(1, 1, 1, 4096))

        def forward(self, x):
            if kind == "layer":
                return self.layer(x, x, x, need_weights=False)[0]
            q = self.layer.out_proj(x)[None]
            attend = nn.functional.scaled_dot_product_attention
            return attend(q, q, q, self.bias) if kind == "bias" else attend(q, q, q[..., :8])

    found = fxdraw.profile(Attention().to("meta"), torch.ones(1, 4096, 16), backward=True)
    assert sum(found.values["saved"].values()) < 4096 * 4096
    assert ("bias" in found.no_gradient) == (kind != "bias")
    q = torch.ones(1, 1, 4, 8, device="meta", requires_grad=True)
    assert "Flash" not in type(nn.functional.scaled_dot_product_attention(q, q, q).grad_fn).__name__


def test_a_forward_profile_has_weights_and_temporaries():
    found = fxdraw.profile(nn.Sequential(nn.Linear(4, 8), nn.Tanh()), torch.ones(2, 4))
    parts = {"weights": 160, "gradients": 0, "optimizer": 0, "saved": 0, "temporary": 128}
    assert (found.memory, found.no_gradient) == (parts, [])


def test_the_modules_that_save_most_are_named():
    model, inputs = training.transformer(layers=4)
    found = fxdraw.profile(model, inputs, backward=True)
    (line,) = (
        line for line in str(found).splitlines() if line.startswith("The forward pass saves")
    )
    assert line.partition(": ")[2].startswith("model.layers.*.self_attn ×4 ")
