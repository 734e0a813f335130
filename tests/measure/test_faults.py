"""Whose fault a NaN or an error is: a node's, and never that of fxdraw's own probes."""

import pytest
import torch
from torch import fx, nn

import fxdraw
from fxdraw.cli import main
from fxdraw.measure import flops, ranges
from tests.support import random_models
from tests.support.pictures import texts

X = torch.ones(2, 4)


def module(forward, **members):
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def masked_through_a_view(x):
    mask = x * 0
    mask[:, 2:].fill_(-torch.inf)
    return (x + mask).softmax(-1)


def written_without_a_result(x):
    y = x.clone()
    random_models.add_into(y, x * 3e38)
    random_models.add_into(y, x * 3e38)
    return y.tanh()


def two_masks(x):
    mask = x * torch.finfo(x.dtype).min
    return (mask + mask).exp()


@pytest.mark.parametrize("capture", ["auto", "run"])
@pytest.mark.parametrize(
    ("model", "x", "fault"),
    [
        (lambda x: x.masked_fill(x > 0, torch.nan).tanh(), X, "masked_fill"),
        (lambda x: (x + torch.tensor(torch.nan)).tanh(), X, ("add", "tensor")),
        (lambda x: x + x, (X * -40000).half(), "add"),
        (lambda x: (x * 2) * 3e38, X, "mul_1"),
        (written_without_a_result, X, ("add_into_1", "add_into_default_1")),
        (module(lambda self, x: (x + 1, self.bad), bad=nn.Buffer(X * torch.nan)), X, "output"),
        (masked_through_a_view, X, None),
        (two_masks, X.half(), None),
        (lambda x: -x.masked_fill(x > 0, -torch.inf), X, None),
        (lambda x: x.new_empty(1000)[:8].copy_(x.flatten()), X, None),
    ],
)
def test_the_first_nonfinite(model, x, fault, capture):
    faults = fault if isinstance(fault, tuple) else (fault,)
    assert fxdraw.profile(model, x, capture=capture).first_nonfinite in faults


def test_a_nan_in_a_gradient_has_its_forward_line():
    def forward(self, x):
        hidden = self.dense(x) * 0
        return hidden.sqrt().sum()

    model = module(forward, dense=nn.Linear(4, 4))
    assert fxdraw.profile(model, X).first_nonfinite is None
    found = fxdraw.profile(model, X, backward=True)
    infinity, nan = str(found).splitlines()[:2]
    assert infinity.startswith("The first infinity is in the backward pass (div)")
    assert infinity.endswith("return hidden.sqrt().sum().")
    assert nan.endswith("hidden = self.dense(x) * 0.")
    assert "return hidden.sqrt().sum()" in texts(found.render())[found.first_nonfinite]
    assert model.dense.weight.grad is None


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.norm(dim=1),
        lambda x: torch.where(x > 0, x.abs().sqrt(), 0),
        lambda x: x.pow(x.abs() + 1),
        lambda x: (x * x).sum(1).sqrt(),
        lambda x: torch.where(x > 0, x, 1).log(),
    ],
)
def test_a_gradient_has_a_fault_exactly_if_autograd_gives_a_bad_one(function):
    x = torch.zeros(2, 4, requires_grad=True)
    (gradient,) = torch.autograd.grad(function(x).sum(), x)
    found = fxdraw.profile(function, x, backward=True)
    assert (found.first_nonfinite is None) == bool(gradient.isfinite().all())


def test_the_line_of_a_custom_function_is_that_of_its_call():
    class Root(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, gradient: (-gradient).sqrt())

    def function(x):
        y = Root.apply(x.sin())
        return y.exp()

    assert "y = Root.apply(x.sin())" in str(fxdraw.profile(function, X, backward=True))


def higher_order_models():
    from torch._higher_order_ops import map as map_rows
    from torch._higher_order_ops.scan import scan
    from torch.nn.attention.flex_attention import flex_attention

    def scanned(self, x):
        return scan(lambda state, row: ((state @ self.w + row).tanh(), row * 2), x[0] * 0, x)[0]

    def checkpointed(self, x):
        return torch.utils.checkpoint.checkpoint(lambda h: h @ self.w, x, use_reentrant=False)

    w = nn.Parameter(torch.ones(4, 4))
    if torch.__version__ >= "2.8":  # before, scan ran only under Dynamo, and map had another name
        yield module(scanned, w=w), torch.ones(3, 2, 4), 3 * 64
        mapped = module(lambda self, x: map_rows(lambda row: row @ self.w, x), w=w)
        yield mapped, torch.ones(3, 2, 4), 192
    yield module(checkpointed, w=w), X, 64
    yield (
        module(lambda self, q: flex_attention(q, q, q)),
        torch.rand(1, 2, 128, 16),
        4 * 2 * 128**2 * 16,
    )


def test_higher_order_ops_run_and_count():
    for model, x, expected in higher_order_models():
        found = fxdraw.profile(model, x)
        assert (found.failed, sum(found.values["flops"].values())) == (None, expected), str(found)
        if torch.__version__ >= "2.8":  # before, flex_attention too ran only under Dynamo
            assert fxdraw.profile(model, x, capture="run").failed is None


def test_a_functionalized_custom_op():
    program = torch.export.export(module(lambda self, x: written_without_a_result(x)), (X,))
    found = fxdraw.profile(program.run_decompositions(), X * 0)
    assert (found.failed, "no formula for random_models::add_into" in str(found)) == (None, True)


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
def test_packed_weights(capture):
    quantization = pytest.importorskip("torchao.quantization")
    reference, model = (nn.Sequential(nn.Linear(32, 32)) for _ in range(2))
    model.load_state_dict(reference.state_dict())
    quantization.quantize_(model, quantization.Int8DynamicActivationInt8WeightConfig())
    reference = None if capture == "run" else reference
    found = fxdraw.profile(model, torch.randn(20, 32), capture=capture, reference=reference)
    assert (found.failed, sum(found.values["flops"].values())) == (None, 2 * 20 * 32 * 32)
    assert "could not measure" not in str(found)
    assert reference is None or 30 < min(found.values["sqnr"].values()) < 60


@pytest.mark.parametrize(("where", "name"), [(flops, "_name"), (ranges, "range_of")])
def test_a_probe_that_fails_is_not_the_models_fault(monkeypatch, where, name):
    monkeypatch.setattr(where, name, lambda *_: 1 / 0)
    found = fxdraw.profile(nn.Sequential(*(nn.Linear(4, 4) for _ in range(6))), X)
    assert (found.failed, len(found.values["time"])) == (None, 6)
    assert "fxdraw could not measure all of them" in str(found)


def test_a_model_that_runs_never_fails_for_its_graph():
    def forward(self, x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad((x @ self.w).sum(), x)[0]

    found = fxdraw.profile(module(forward, w=nn.Parameter(torch.ones(4, 4))), X)
    assert found.failed is None


@pytest.mark.parametrize("options", [{}, {"backward": True}, {"reference": torch.sin}])
def test_an_error_that_stops_every_tracer_gives_the_marked_picture(options):
    def forward(self, x):
        return self.second(self.first(x) if x.sum() > 0 else x)

    found = fxdraw.profile(
        module(forward, first=nn.Linear(4, 3), second=nn.Linear(5, 2)), X, **options
    )
    assert (found.failed, found.values["flops"]) == ("second", {"first": 48})
    assert "given f32 2×3" in texts(found.render())["second"]


def test_an_error_in_python():
    def function(x):
        y = x.sin()
        raise ValueError(f"too small: {y.numel()}")

    found = fxdraw.profile(function, X)
    assert str(found).startswith("It fails in the model, at test_faults.py:")
    assert "ValueError: too small: 8" in str(found)


def test_the_command_never_passes_a_nan(in_tmp):
    (in_tmp / "m.py").write_text(
        "import torch\n"
        "def constant(x): return torch.full((2,), torch.nan)\n"
        "def number(x): return x.sum().item() * float('nan')\n"
        "def gradient(x): return (x * 0).sqrt()\n"
    )
    lines = "m.py:constant", "m.py:number", "m.py:gradient --backward", "m.py:gradient"
    assert [main(["profile", *line.split(), "-i", "4"]) for line in lines] == [1, 1, 1, 0]


def test_the_workings_of_a_loss_are_no_fault():
    def forward(self, x):
        scores = self.dense(x)[:, None].log_softmax(-1)
        return nn.functional.ctc_loss(scores, torch.tensor([[1, 2]]), [4], [2])

    found = fxdraw.profile(module(forward, dense=nn.Linear(4, 4)), torch.randn(4, 4), backward=True)
    assert (found.first_nonfinite, found.failed) == (None, None)


def test_what_a_graph_does_outside_its_nodes():
    from torch.fx.experimental.const_fold import split_const_subgraphs

    model = module(lambda self, x: x @ (self.w * 2), w=nn.Parameter(torch.ones(4, 4)))
    assert fxdraw.profile(split_const_subgraphs(fx.symbolic_trace(model)), X).failed is None
    hooked = fx.symbolic_trace(model)
    hooked.register_forward_hook(lambda module, inputs, output: output / 0)
    assert fxdraw.profile(hooked, X).first_nonfinite == "div"
