"""profile with a reference that has the same source, as before and after a pass."""

import copy
import threading

import pytest
import torch
import torchvision
from torch import fx, nn
from torch.fx.experimental.optimization import fuse

import fxdraw
from tests.support import llama_passes, models
from tests.support.pictures import all_text, texts

X = torch.randn(8, 4, generator=torch.Generator().manual_seed(0))


def first(model, reference, *inputs, **options):
    return fxdraw.profile(model, inputs or X, reference=reference, **options).first_divergent


def test_bugs_in_one_layer_of_a_llama():
    program, inputs = llama_passes.exported_llama(3)
    right = llama_passes.replace_norms(llama_passes.fuse_qkv(program.module(), 3))
    assert fxdraw.profile(right, inputs, reference=program).first_divergent is None

    found = fxdraw.profile(llama_passes.fuse_qkv(program.module(), 3, 1), inputs, reference=program)
    assert found.first_divergent == "getitem_4"
    assert "reference: linear_8 in model.layers.1.self_attn.k_proj" in str(found)
    assert "first to differ from the reference" in texts(found.render())["getitem_4"]

    fused = llama_passes.fuse_qkv(program.module(), 3)  # so the norm feeds only new nodes
    wrong = llama_passes.replace_norms(fused, "model.layers.2.input_layernorm")
    assert fxdraw.profile(wrong, inputs, reference=program).first_divergent == "rms_norm_default_4"


def test_a_layer_that_took_over_the_next():
    torch.manual_seed(0)
    model, x = torchvision.models.resnet18().eval(), torch.randn(1, 3, 32, 32)
    model.layer2[0].bn2.bias.data.add_(0.1)
    fused = fuse(model)
    assert first(fused, model, x) is None
    fused.get_submodule("layer2.0.conv2").bias.data.zero_()
    assert first(fused, model, x) == "layer2_0_conv2"


def test_a_rewrite_that_is_right_has_no_divergence():
    def reference(x):
        return ((x @ x.t()) * 0.5).softmax(-1).mul(2).mul(4).tanh()

    def scaled_first(x):
        return ((x * 0.5) @ x.t()).softmax(-1).mul(4).mul(2).tanh()

    found = fxdraw.profile(scaled_first, X, reference=reference)
    assert (found.first_divergent, min(found.values["sqnr"].values())) == (None, 150)


def test_a_difference_that_an_unchanged_op_hides_still_counts():
    assert first(lambda x: (x.abs() * -2).relu(), lambda x: (x.abs() * -1).relu()) == "mul"


def test_other_shapes_and_other_outputs():
    assert first(lambda x: x.sum(0).sin(), lambda x: x.sum(1).sin()) == "sum"
    swapped = fx.symbolic_trace(lambda x: {"b": x.sin(), "a": x.cos()})
    assert first(swapped, lambda x: {"a": x.sin(), "b": x.cos()}) == "output"
    assert first(swapped, lambda x: {"a": x.cos(), "b": x.sin()}) is None


def test_an_op_that_makes_a_tuple_is_blamed_for_its_items():
    def fused(x):
        return torch.std_mean(x, 0, correction=0)[0].tanh()

    assert first(fused, lambda x: x.var(0).sqrt().tanh()) == "std_mean"


def test_a_write_that_a_pass_added():
    def model(x):
        y = x.sin()
        y[0].zero_()
        return y.cos()

    assert first(model, lambda x: x.sin().cos()) == "zero_"


def test_in_a_loop_and_in_a_branch():
    def looped(scale):
        def model(x):
            def body(turn, h):
                return turn + 1, torch.where(turn > 1, h * scale, h).sin()

            return torch.while_loop(lambda turn, h: turn < 4, body, (torch.tensor(0), x))[1]

        torch.compiler.reset()
        return torch.export.export(
            type("Net", (nn.Module,), {"forward": lambda _, x: model(x)})(), (X,)
        )

    assert first(looped(2), looped(2)) is None
    assert first(looped(3), looped(2)).endswith("/mul")

    def gate(limit):
        return lambda x: torch.cond(x.sum() > limit, torch.sin, torch.cos, (x,))

    torch.compiler.reset()
    assert first(gate(1000), gate(-1000)) == "gt"


def test_random_numbers_and_autocast_are_the_same_on_both_sides():
    model = nn.Sequential(nn.Dropout(), nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 4))
    state, threads = torch.get_rng_state(), threading.active_count()
    with torch.autocast("cpu"):
        found = fxdraw.profile(fx.symbolic_trace(model), X, reference=fx.symbolic_trace(model))
    assert set(found.values["error"].values()) == {0}
    assert torch.equal(state, torch.get_rng_state())
    assert threading.active_count() <= threads + 1  # tqdm's monitor


def test_the_reference_and_global_hooks_are_left_alone():
    reference, calls = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)), []
    handle = nn.modules.module.register_module_forward_hook(lambda *_: calls.append(0))
    try:
        assert first(copy.deepcopy(reference), reference) is None
    finally:
        handle.remove()
    assert (calls, int(reference[1].num_batches_tracked)) == ([], 0)


def test_the_copy_that_differs_is_not_folded():
    reference = models.Stack([models.Block() for _ in range(12)])
    model = copy.deepcopy(reference)
    model.layers[7].down.weight.data.add_(0.01)
    found = fxdraw.profile(model, X, reference=reference)
    assert found.first_divergent == "layers_7_down"
    whole = found.view(around=None).render()
    assert texts(whole)["layers_7_down"][0] == "! Linear"
    assert {"×7", "×4"} <= set(all_text(whole).split())


def test_a_model_of_less_precision_is_shown_whole():
    reference = models.Stack([models.Block() for _ in range(3)])
    model = copy.deepcopy(reference).half()
    found = fxdraw.profile(lambda x: model(x.half()), X, reference=lambda x: reference(x))
    assert {"x", "output"} <= set(texts(found.render()))


def test_gradients_are_compared_too():
    class Halved(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, gradient: gradient * 0.5)

    def reference(x):
        return x.sin().clone().exp()

    def model(x):
        return Halved.apply(x.sin()).exp()

    assert first(model, reference) is None
    found = fxdraw.profile(model, X, reference=reference, backward=True)
    (node,) = (n for n in found.graphs["model"].nodes if n.name == found.first_divergent)
    assert node.args[1] == "0.5"


def test_a_reference_that_fails():
    with pytest.raises(
        fxdraw.InputError, match=r"The reference fails in 0 \(Linear\).*cannot be multiplied"
    ):
        first(nn.Sequential(nn.Linear(4, 4)), nn.Sequential(nn.Linear(5, 4)))


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (lambda x: (x.sin(),), lambda x: (x.sin(), x.cos())),
        (lambda x: (x.cos(), x.sin()), lambda x: x.sin()),
        (lambda x: x.max(1)[1], lambda x: x.max(1)),
        (lambda x: x.sum().item() + 1, lambda x: x.sum().item()),
        (lambda x: x.long() + (2**55 + 1), lambda x: x.long() + 2**55),
    ],
)
def test_other_outputs_never_agree(model, reference):
    assert first(fx.symbolic_trace(model), fx.symbolic_trace(reference)) is not None


def test_a_lost_gradient():
    a, b = nn.Linear(4, 4), nn.Linear(4, 4)
    assert first(lambda x: b(a(x).detach()), lambda x: b(a(x)), backward=True) == "output"


def test_within_an_unflattened_program():
    model = models.Stack([models.Block() for _ in range(3)])
    unflattened = torch.export.unflatten(torch.export.export(copy.deepcopy(model), (X,)))
    unflattened.get_parameter("layers.1.up.bias").data += 1
    assert "layers.1_up/linear" in first(unflattened, torch.export.export(model, (X,)))


def test_a_wrong_shape_beside_a_right_result_is_no_rounding():
    found = fxdraw.profile(
        lambda x: (x.sin(), x[:2].neg()), X, reference=lambda x: (x.sin(), x.cos())
    )
    assert (found.first_divergent, "another shape" in str(found)) == ("getitem", True)
