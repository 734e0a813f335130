"""profile with a reference that shares no name or structure with the model."""

import copy

import pytest
import torch
import torchvision
from torch import nn

import fxdraw
from fxdraw.analysis.comparison import rounds
from fxdraw.cli import main
from tests.support import ports, training

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


def module_at_fault(found):
    (graph,) = found.graphs.values()
    return next(node.module for node in graph.nodes if node.name == found.first_divergent)


def net():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.GELU(), nn.Linear(16, 4))


@pytest.mark.parametrize("seed", range(16))
def test_a_right_port_agrees_and_a_bug_is_found_in_its_stage(seed):
    original, port, x, _ = ports.case_of(seed, has_a_bug=False)
    torch.testing.assert_close(port(x)["hidden"], original(x), atol=2e-5, rtol=0)
    assert fxdraw.profile(port, x, reference=original).first_divergent is None

    original, port, x, stage = ports.case_of(seed, has_a_bug=True)
    assert not torch.allclose(port(x)["hidden"], original(x), atol=2e-5)
    found = fxdraw.profile(port, x, reference=original)
    assert f"{module_at_fault(found)}.".startswith(f"{stage}.")
    assert "differ too" not in str(found)


def test_rounding_is_no_divergence_at_any_depth():
    original, port, x, _ = ports.case_of(1, has_a_bug=False, depth=60)
    assert not torch.equal(port(x)["hidden"], original(x))
    assert fxdraw.profile(port, x, reference=original).first_divergent is None


def test_the_verdict_has_both_sides_and_the_real_error():
    original, port, x, _ = ports.case_of(31, has_a_bug=True)
    lines = str(fxdraw.profile(port, x, reference=original)).splitlines()
    assert lines[0].startswith(
        "It first differs from the reference at stages.0.merge (Linear), and"
    )
    assert lines[3].startswith("  reference: scaled_dot_product_attention in 0, at ports.py:")
    assert lines[6].startswith("  reference: 0.o (Linear), at ports.py:")
    error = float((port(x)["hidden"] - original(x)).detach().abs().max())
    assert lines[7].startswith(f"The output differs: largest error {error:.3g}, SQNR")


def test_gradients_under_other_names():
    original, port, x, _ = ports.case_of(2, has_a_bug=False)
    assert fxdraw.profile(port, x, reference=original, backward=True).first_divergent is None
    port.stages[0].narrow.weight.register_hook(lambda gradient: gradient * 2)
    assert fxdraw.profile(port, x, reference=original, backward=True).first_divergent

    original, port, x, stage = ports.case_of(2, has_a_bug=True)
    assert module_at_fault(fxdraw.profile(port, x, reference=original, backward=True)) == stage


def test_two_towers_in_another_order_take_two_rounds(monkeypatch):
    monkeypatch.setattr(rounds, "_MIN_BUDGET", 0)
    towers = [nn.Sequential(*(nn.Linear(16, 16) for _ in range(12))) for _ in range(2)]
    a, b = copy.deepcopy(towers)
    a[9].bias.data.add_(0.1)

    def swapped(x):
        second = b(x)
        return a(x) * second

    found = fxdraw.profile(swapped, X, reference=lambda x: towers[0](x) * towers[1](x))
    assert found.first_divergent == "a_9"


def test_a_bug_behind_a_tiny_scale():
    block = torchvision.models.convnext.CNBlock(8, layer_scale=1e-7, stochastic_depth_prob=0)
    wrong, x = copy.deepcopy(block), torch.randn(1, 8, 4, 4)
    wrong.block[4] = nn.ReLU()
    assert torch.allclose(wrong(x), block(x), atol=1e-6)
    assert module_at_fault(fxdraw.profile(wrong, x, reference=block)) == "block.4"


def test_a_second_fault_is_named():
    reference, model = net().eval(), net().eval()
    model[0].bias.data.add_(1)
    model[3].bias.data.add_(1)
    assert "the reference's operands: 3." in str(fxdraw.profile(model, X, reference=reference))


def test_a_reference_whose_inside_cannot_be_seen():
    layer = nn.Linear(16, 4)
    weight, bias = (each.detach().numpy() for each in layer.parameters())
    right = fxdraw.profile(layer, X, reference=lambda x: x.numpy() @ weight.T + bias)
    wrong = fxdraw.profile(layer, X, reference=lambda x: 3 * x.numpy() @ weight.T)
    assert (right.first_divergent, wrong.first_divergent) == (None, "output")
    assert "too few results pair to say where" in str(wrong)


def test_an_output_that_only_one_side_names():
    found = fxdraw.profile(torch.sin, X, reference=lambda x: {"cache": x[:1], "logits": x.sin()})
    assert found.first_divergent is None
    assert "Only one side returns cache" in str(found)


def test_the_users_tolerances_overrule():
    def first(**tolerances):
        return fxdraw.profile(nn.GELU("tanh"), X, reference=nn.GELU(), **tolerances).first_divergent

    assert (first(), first(atol=1e-3), first(atol=1e-4)) == ("gelu", None, "gelu")
    with pytest.raises(fxdraw.InputError, match="rtol must be a number of 0 or more"):
        first(rtol=-1)
    with pytest.raises(fxdraw.InputError, match="Give a reference"):
        fxdraw.profile(nn.GELU(), X, atol=1)


def test_the_module_that_adds_most_noise():
    quantization = pytest.importorskip("torchao.quantization")
    torch.manual_seed(0)
    model, inputs = training.transformer()
    mlp = model.eval().model.layers[1].mlp
    mlp.up_proj.weight.data[7] *= 300
    mlp.down_proj.weight.data[:, 7] /= 300
    quantized = copy.deepcopy(model)
    quantization.quantize_(quantized, quantization.Int8WeightOnlyConfig())
    found = fxdraw.profile(quantized, inputs["input_ids"], reference=model)

    operands = []
    mlp.down_proj.register_forward_pre_hook(lambda _, args: operands.append(args[0]))
    model(inputs["input_ids"])
    with torch.no_grad():
        exact, rough = (m.model.layers[1].mlp.down_proj(operands[0]) for m in (model, quantized))
    noise = float((rough - exact).norm() / exact.norm())
    rows = {row["module"]: row["noise"] for row in found.table("module")}
    assert rows["model.layers.1.mlp.down_proj"] == pytest.approx(noise, rel=1e-3)
    assert str(found).startswith("Most noise is added by model.layers.1.mlp.down_proj (")


def test_bfloat16_is_rounding_and_a_bug_in_it_is_not():
    def found(has_a_bug):
        original, port, x, _ = ports.case_of(2, has_a_bug=has_a_bug)
        port.bfloat16()
        return fxdraw.profile(lambda x: port(x.bfloat16()), x, reference=original)

    assert found(False).first_divergent is None
    assert module_at_fault(found(True)) == "port.stages.0"


def miscompile(gm, _):
    return lambda *inputs: [result * 1.01 for result in gm(*inputs)]


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


def compiled_in_place(model, backend):
    model.compile(backend=backend)
    return model


def compiled_function(model, backend):
    function = torch.compile(lambda x: model(x), backend=backend)
    return lambda x: function(x)


@pytest.mark.parametrize(
    "compile_with",
    [
        lambda model, backend: torch.compile(model, backend=backend),
        lambda model, backend: Wrapper(torch.compile(model, backend=backend)),
        compiled_in_place,
        compiled_function,
    ],
)
def test_compiled_code_really_runs(compile_with):
    for backend, first in ("aot_eager", None), (miscompile, "output"):
        torch.compiler.reset()
        model = Wrapper(net())
        found = fxdraw.profile(compile_with(model, backend), X, reference=net())
        assert found.first_divergent == first
        assert "whose inside cannot be seen" in str(found)
        assert int(model.inner[1].num_batches_tracked) == 0


def test_what_cannot_be_compared_is_refused():
    with torch.device("meta"):
        empty = nn.Linear(16, 4)
    with pytest.raises(fxdraw.InputError, match="the meta device has none"):
        fxdraw.profile(empty, X, reference=nn.Linear(16, 4))
    batches = (X for _ in range(9))
    with pytest.raises(fxdraw.InputError, match="can reach an iterator"):
        fxdraw.profile(torch.sin, X, reference=lambda x: next(batches).sin())


def test_a_divergence_fails_the_command():
    words = ["profile", "torch.nn:GELU('tanh')", "--reference", "torch.nn:GELU", "-i", "8x8"]
    assert (main(words), main([*words, "--atol", "0.001"])) == (1, 0)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (lambda x: -x * x * 1.5, lambda x: -x * x),  # as large as a mask's numbers
        (lambda x: (x.sin(), 3), lambda x: (x.sin(), 4)),
    ],
)
def test_outputs_that_are_easy_to_overlook(model, reference):
    assert fxdraw.profile(model, torch.tensor([0.0, 150]), reference=reference).first_divergent


def test_a_lost_gradient_of_an_input():
    layer, x = nn.Linear(16, 4), X.clone().requires_grad_()
    found = fxdraw.profile(
        lambda x: layer(x.detach()), x, reference=lambda x: layer(x), backward=True
    )
    assert "only the reference returns x.grad" in str(found)


def test_a_port_that_fails_does_not_agree():
    found = fxdraw.profile(nn.Sequential(nn.Linear(9, 4)), X, reference=nn.Linear(16, 4))
    assert found.first_divergent == found.failed == "_0"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_inputs_are_cast_for_the_side_that_needs_it(dtype):
    found = fxdraw.profile(net().eval().bfloat16(), X.to(dtype), reference=net().eval())
    assert (found.first_divergent, str(found)[:22]) == (None, "Most noise is added by")
