"""FLOPs against formulas, and memory against torch's profiler."""

import copy

import pytest
import torch
import torchvision
import transformers
from torch import fx, nn
from torch.nn import functional as F

import fxdraw
from tests.support import llama_passes, models, workloads
from tests.support.pictures import all_text, texts


def flops(model, *inputs, **options):
    found = fxdraw.profile(model, inputs, **options)
    assert (found.failed, "at least" in str(found)) == (None, False), str(found)
    return sum(found.values["flops"].values())


@pytest.mark.parametrize("capture", ["symbolic", "export", "make_fx", "run"])
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_transformer_and_an_lstm(device, capture):
    batch, tokens, width, inner, hidden = 2, 24, 16, 40, 12
    with torch.device(device):
        layer = nn.TransformerEncoderLayer(width, 2, inner, batch_first=True)
        lstm = nn.LSTM(width, hidden, num_layers=2, bidirectional=True, batch_first=True)
        x = torch.ones(batch, tokens, width)
    projections, feed_forward = 4 * width * width, 2 * width * inner
    attention = 2 * tokens * width
    expected = 2 * batch * tokens * (projections + feed_forward + attention)
    assert flops(nn.Sequential(layer).eval(), x, capture=capture) == expected
    weights = sum(4 * hidden * (inputs + hidden) for inputs in (width, 2 * hidden))
    assert flops(nn.Sequential(lstm), x, capture=capture) == 2 * batch * tokens * 2 * weights


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_attention_with_its_backward_pass(device):
    q, k = torch.ones(1, 4, 8, 16, device=device), torch.ones(1, 2, 32, 16, device=device)

    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    forward = 2 * 2 * 4 * 8 * 32 * 16
    assert (flops(attend, q, k, k), flops(attend, q, k, k, backward=True)) == (forward, 3 * forward)


@pytest.mark.parametrize(
    "layer",
    [nn.Linear(8, 6), nn.LSTM(8, 6, 2, bidirectional=True), nn.GRU(8, 6, 2), nn.LSTMCell(8, 6)],
    ids=lambda layer: type(layer).__name__,
)
def test_a_dynamically_quantized_layer_costs_the_same(layer):
    model, x = nn.Sequential(layer), torch.ones((5, 8) if "Cell" in str(layer) else (5, 3, 8))
    quantized = torch.ao.quantization.quantize_dynamic(model, {type(layer)})
    assert "quantized" in type(quantized[0]).__module__
    assert flops(quantized, x) == flops(model, x) > 0


def test_a_statically_quantized_model_costs_the_same():
    from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx

    layers = nn.Conv2d(4, 8, 3, groups=2), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 36, 5)
    model, x = nn.Sequential(*layers).eval(), torch.randn(2, 4, 8, 8)
    prepared = quantize_fx.prepare_fx(copy.deepcopy(model), get_default_qconfig_mapping(), (x,))
    prepared(x)
    assert flops(quantize_fx.convert_fx(prepared), x) == 2 * 2 * (8 * 36 * 2 * 9 + 8 * 36 * 5)


def test_products_of_vectors_and_inference_mode():
    assert flops(lambda m, v: (m @ v) @ v, torch.ones(6, 6), torch.ones(6)) == 2 * 36 + 2 * 6
    with torch.inference_mode():
        assert flops(nn.Sequential(nn.Linear(4, 3)), torch.ones(2, 4)) == 48


def test_a_total_that_lacks_an_op_says_so():
    class Normed(nn.Linear):
        def forward(self, x):
            return llama_passes.rms_norm(super().forward(x), self.bias, 1e-6)

    found = fxdraw.profile(nn.Sequential(Normed(4, 4), nn.Linear(4, 4)), torch.ones(2, 4))
    assert "FLOPs are at least 128: there is no formula for llama_passes::rms_norm." in str(found)
    assert "at least 128" in str(found).splitlines()[-1]
    boxes = texts(found.view(depth=0).render())
    assert (boxes["0"][-1], boxes["_1"][-1]) == ("flops: at least 64", "flops: 64")
    assert "at least 128" in found.render("txt").decode()


def peak_by_profiler(model, x):
    """After each outermost op, so without what a kernel needs for itself."""
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.no_grad(), torch.profiler.profile(activities=activities, profile_memory=True) as run:
        model(x)
    outermost = [event for event in run.events() if event.cpu_parent is None]
    alive = peak = 0
    for event in sorted(outermost, key=lambda event: event.time_range.start):
        alive += event.cpu_memory_usage
        peak = max(peak, alive)
    return peak


def small_llama():
    config = transformers.LlamaConfig(
        vocab_size=200, hidden_size=64, intermediate_size=172, num_hidden_layers=2,
        num_attention_heads=4, use_cache=False,
    )  # fmt: skip
    return transformers.LlamaForCausalLM(config).eval(), torch.zeros(2, 64, dtype=torch.long)


@pytest.mark.parametrize(
    "make", [lambda: (torchvision.models.resnet50().eval(), torch.ones(1, 3, 64, 64)), small_llama]
)
def test_peak_memory(make):
    model, x = make()
    graph = torch.export.export(model, (x,)).module()
    for runnable in graph, model:
        memory = fxdraw.profile(runnable, x).values["memory"]
        assert max(memory.values()) == pytest.approx(peak_by_profiler(runnable, x), rel=0.02)
    on_meta = fxdraw.profile(model.to("meta"), x).values["memory"]
    assert max(on_meta.values()) == pytest.approx(max(memory.values()), rel=0.02)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_views_count_once_and_keep_their_base_alive(device):
    def function(x):
        corner = x.repeat(2, 1).t()[:1].relu_()
        return corner.sin().cos()

    found = fxdraw.profile(fx.symbolic_trace(function), torch.ones(10, 10, device=device))
    views = dict.fromkeys(("repeat", "t", "getitem", "relu_"), 800)
    assert found.values["memory"] == views | {"sin": 880, "cos": 160}
    assert "peaks at 880 B, in sin" in str(found)
    assert "Alive there: repeat 800 B, sin 80 B." in str(found)
    # In Python, the variable `corner` lives to the end.
    assert (
        fxdraw.profile(function, torch.ones(10, 10, device=device)).values["memory"]["cos"] == 960
    )


@pytest.mark.parametrize("metric", ["time", "bytes"])
def test_the_sum_of_a_module_has_the_nodes_that_are_tucked_away(metric):
    found = fxdraw.profile(workloads.llama_model(3), workloads.TOKENS)
    (graph, *_) = found.graphs.values()

    def total(*paths):
        inside = (n for n in graph.nodes if any(scope.path in paths for scope in n.scopes))
        return pytest.approx(sum(found.values[metric].get(node.name, 0) for node in inside))

    layers = [f"model.layers.{index}" for index in range(3)]
    for options, name, paths in (
        ({"depth": 1}, "layers.0 … 2", layers),
        ({"depth": 2, "fold": False}, "input_layernorm", [f"{layers[0]}.input_layernorm"]),
        ({"depth": 2}, "self_attn", [f"{layer}.self_attn" for layer in layers]),
    ):
        boxes = found.view(color=metric, **options)._picture.boxes
        assert next(box.value for box in boxes if box.name == name) == total(*paths)


def test_numbers_have_units():
    found = fxdraw.profile(models.Stack([models.Block(), models.Block()]), torch.ones(2, 4))
    timed = found.view(color="time")
    for text in all_text(timed.render()), timed.render("txt").decode(), str(found):
        assert " µs" in text
        assert "e-0" not in text
    assert "memory: 96 B at most" in all_text(found.view(color="memory", depth=0).render())
    own = found.annotate("time", {"relu": 3}).view(color="time")
    assert (type(own), "time: 3\n" in all_text(own.render())) == (fxdraw.Profile, True)


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
def test_the_backward_pass_of_a_grouped_convolution(kind):
    model, x = kind(8, 8, 3, padding=1, groups=4), torch.ones(1, 8, 5, 5)
    forward = 2 * 8 * 25 * 2 * 9
    assert (flops(model, x), flops(model, x, backward=True)) == (forward, 2 * forward)


def test_the_backward_pass_of_a_fused_lstm():
    model, x = nn.LSTM(8, 16), torch.ones(5, 2, 8)
    assert flops(model, x, backward=True) == 3 * flops(model, x)


def test_a_bilinear_layer_and_its_gradient():
    model, x, y = nn.Bilinear(3, 4, 5), torch.ones(7, 3), torch.ones(7, 4)
    forward = 2 * 7 * 3 * 4 * 5
    assert (flops(model, x, y), flops(model, x, y, backward=True)) == (forward, 2 * forward)


def test_a_formula_for_a_custom_op_that_writes():
    @torch.library.custom_op("test_costs::multiply_into", mutates_args=("out",))
    def multiply_into(a: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(a @ a)

    op = torch.ops.test_costs.multiply_into
    torch.utils.flop_counter.register_flop_formula(op)(lambda a, out, **_: 2 * a[0] ** 3)

    class Net(nn.Module):
        def forward(self, x):
            out = torch.empty_like(x)
            multiply_into(x, out)
            return out

    program = torch.export.export(Net(), (torch.ones(3, 3),))
    assert (
        flops(program, torch.ones(3, 3))
        == flops(program.run_decompositions(), torch.ones(3, 3))
        == 54
    )


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("capture", ["auto", "run"])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_a_sparse_result_takes_the_memory_of_its_indices_and_values(layout, capture):
    x = torch.eye(10)
    sparse = x.to_sparse(layout=layout)
    pickled_parts = sparse.__reduce_ex__(2)[1][1]
    storages = {
        part.untyped_storage().data_ptr(): part.untyped_storage().nbytes()
        for part in pickled_parts
        if torch.is_tensor(part)
    }
    found = fxdraw.profile(lambda x: x.to_sparse(layout=layout), x, capture=capture)
    assert max(found.values["memory"].values()) == sum(storages.values()) > 0
