"""capture="run" takes whatever runs. Where edges are checked, a real run is the oracle."""

import pytest
import torch
import transformers
from torch import nn
from torch.utils.checkpoint import checkpoint

import fxdraw
from tests.support import models
from tests.support.models import Block, module
from tests.support.pictures import edges, titles, words
from tests.support.truth import assert_true_edges

X = torch.rand(4, 4)
INPUTS = X, X + 1


def run(model, args=X, **view):
    return fxdraw.draw(model, args, capture="run", name="g", depth=None, **view)


def nodes(drawing):
    return {node.name: node for node in drawing.graphs["g"].nodes}


def frames(drawing):
    return [frame.title for frame in drawing._picture.frames]


def test_it_gives_the_graph_that_symbolic_tracing_does():
    def facts(drawing):
        every = list(nodes(drawing).values())
        return [(n.name, n.op, n.operands, n.layer, n.weights, n.scopes) for n in every]

    model, x = models.ConvNet(), torch.ones(2, 3, 8, 8)
    traced = fxdraw.draw(model, x, capture="symbolic", name="g", depth=None)
    assert facts(run(model, x)) == facts(traced)
    assert words(run(model, x)).split("\n")[2:] == words(traced).split("\n")[2:]


def test_calls_are_as_the_user_wrote_them():
    drawing = run(lambda x: nn.functional.gelu(1 - x.T[:, 0] ** 2).split(2)[1])
    assert titles(drawing) == ["x", "getattr", "getitem", "pow", "sub", "gelu", "split", "output"]
    assert {"[:, 0]", "x ** 2", "1 - x"} <= set(words(drawing).split("\n"))


def test_auto_records_a_branch_on_a_value_as_one_graph():
    def function(a, b):
        h = a.sin()
        while not h.sum() > 99 and h.isfinite().all():
            h = h.abs() * 3 + b
        return h.cos()

    drawing = fxdraw.draw(function, INPUTS)
    assert (drawing._program.method, len(drawing.graphs)) == ("run", 1)
    assert_true_edges(lambda: function, INPUTS)


def test_a_call_that_returns_its_operand_does_not_take_over_its_readers():
    model = module(lambda self, x: x + self.dropout(x).sin(), dropout=nn.Dropout().eval())
    assert {("x", "add"), ("dropout", "sin")} <= edges(run(model).view(detail="full"))


def test_layers_that_the_model_never_registered():
    shared = nn.Linear(7, 2)

    def forward(self, x):
        return nn.Softmax(-1)(shared(self.steps[0](x) * self.table["gain"]))

    model = module(forward, steps=[nn.Linear(4, 7)], table={"gain": torch.ones(7)})
    found = nodes(run(model)).values()
    assert [node.target for node in found if node.layer] == ["steps.0", "Linear", "Softmax"]
    assert [node.target for node in found if node.holds] == ["table.gain"]
    assert all(weight.requires_grad for weight in (shared.weight, model.steps[0].weight))
    assert all(weight.tensor.requires_grad for node in found for weight in node.weights)


def test_what_hooks_do_is_drawn():
    model = nn.Sequential(nn.Linear(4, 4), Block())
    model[0].register_forward_pre_hook(lambda layer, args: args[0].sin())
    model[0].register_forward_hook(lambda layer, args, result: result.cos())
    model[1].register_forward_hook(lambda layer, args, result: result.tan())
    drawn = titles(run(model))
    assert (drawn[1:4], drawn[-2]) == (["sin", "Linear", "cos"], "tan")


def test_a_layer_whose_weight_is_computed_is_opened():
    def forward(self, a, b):
        return torch.func.functional_call(self.dense, {"weight": b * 2}, a)

    assert_true_edges(lambda: module(forward, dense=nn.Linear(4, 4)), INPUTS, capture="run")
    normed = nn.Sequential(nn.utils.spectral_norm(nn.Linear(4, 4)))
    assert ("div", "linear") in edges(run(normed))


def test_an_assignment_to_data():
    def forward(self, a, b):
        self.mean.data = self.mean * 0.9 + b
        return a - self.mean

    assert_true_edges(lambda: module(forward, mean=nn.Buffer(torch.zeros(4, 4))), INPUTS)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round().clamp(0, 1)

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


@pytest.mark.parametrize("reentrant", [False, True])
def test_regions_are_marked(reentrant):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            x = self.block(x)
            with torch.autocast("cpu", enabled=False):
                x = x.float().sin()
        x = Reversed.apply(Reversed.apply(x))
        return checkpoint(self.block, x, use_reentrant=reentrant)

    drawing = run(module(forward, block=Block()), fold=False)
    function = "autograd function Reversed"
    assert frames(drawing) == [
        "autocast bfloat16",
        "Block",
        function,
        function,
        "checkpoint",
        "Block",
    ]
    assert nodes(drawing)["block_up"].results[0].value.dtype == "bfloat16"
    assert nodes(drawing)["sin"].scopes == ()


def test_transforms_and_gradients_within_forward():
    def mapped(a, b):
        return torch.vmap(lambda row: row.sin() * b[0], in_dims=1)(a), torch.vmap(torch.cos)(b)

    def forces(self, a, b):
        a = a.clone().requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad((a * a * b).sum(), a)[0]

    def inner_step(self, a, b):
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad((self.dense(a) ** 2).sum(), self.dense.weight)
        return b @ gradient

    assert_true_edges(lambda: mapped, INPUTS, capture="run")
    assert_true_edges(lambda: module(forces), INPUTS, capture="run")
    assert_true_edges(lambda: module(inner_step, dense=nn.Linear(4, 4)), INPUTS, capture="run")


def test_a_compiled_part_runs_as_it_was_written():
    compiled = []
    function = torch.compile(lambda x: x.sin(), backend=lambda gm, _: compiled.append(gm) or gm)
    assert titles(run(module(lambda self, x: function(x).cos()))) == ["x", "sin", "cos", "output"]
    assert not compiled
    function(X)
    assert compiled


def test_an_error_that_the_model_catches_leaves_no_node():
    def function(x):
        try:
            return x.view(5)
        except RuntimeError:
            return x.sin()

    assert titles(run(function)) == ["x", "sin", "output"]


def test_a_tensor_subclass():
    class Tagged(torch.Tensor):
        pass

    drawing = run(lambda x: x.sin().as_subclass(Tagged).cos())
    assert edges(drawing) == {("x", "sin"), ("sin", "alias"), ("alias", "cos"), ("cos", "output")}
    assert ("sin", "alias") in edges(run(lambda x: nn.Parameter(x.sin()).cos()))
    assert nodes(drawing)["cos"].results[0].value.subclass == "Tagged"


def test_eager_observers_and_lazy_layers():
    model = nn.Sequential(nn.Linear(4, 4))
    model.qconfig = torch.ao.quantization.default_qconfig
    prepared = torch.ao.quantization.prepare(model)
    low, high = prepared(X).aminmax()
    assert f"range {low:.3g} … {high:.3g}" in words(run(prepared, X * 9))
    assert "weight 3×4" in words(run(nn.Sequential(nn.LazyLinear(3))))


def test_generate():
    sizes = {"n_layer": 1, "n_embd": 8, "n_head": 2, "vocab_size": 9, "eos_token_id": None}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    kwargs = {"inputs": torch.ones(1, 3, dtype=torch.long), "max_new_tokens": 4}
    drawing = fxdraw.draw(model.generate, (), kwargs, capture="run", name="g")
    assert sum(node.target == "lm_head" for node in nodes(drawing).values()) == 4
    assert "i64 1×7" in words(drawing)


def test_a_call_knows_which_parameter_each_tensor_filled():
    inner = models.module(lambda self, left, pair: left * pair[0] + pair[1])
    model = models.module(lambda s, x: s.inner(x.sin(), pair=(x.cos(), x)), inner=inner)
    (graph,) = fxdraw.draw(model, torch.ones(2), capture="run").graphs.values()
    assert [call.inputs for call in graph.calls] == [
        (("sin", "left"), ("cos", "pair"), ("x", "pair"))
    ]


def test_autocast_for_mps_is_seen():
    def function(x):
        torch.set_autocast_enabled("mps", True)
        return x.sin()

    assert frames(run(function)) == ["autocast float16"]


def test_sizes_that_are_given_one_by_one_read_as_a_shape():
    assert "(-1, 8)" in words(run(lambda x: x.view(-1, 8))).split("\n")


def test_an_autograd_function_under_vmap():
    class Twice(torch.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x: x * 2)
        setup_context = staticmethod(lambda ctx, inputs, output: None)

    drawing = fxdraw.draw(lambda x: torch.vmap(Twice.apply)(x).cos(), torch.ones(3, 2))
    (graph,) = drawing.graphs.values()
    assert graph.nodes[-2].shapes == ((3, 2),)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="its flex_attention cannot be recorded")
@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_on_the_meta_device():
    from torch.nn.attention.flex_attention import flex_attention

    x = torch.ones(1, 2, 128, 16, device="meta")
    drawing = fxdraw.draw(lambda x: flex_attention(x, x, x).sum(1), x)
    assert next(iter(drawing.graphs.values())).nodes[-2].shapes == ((1, 128, 16),)
