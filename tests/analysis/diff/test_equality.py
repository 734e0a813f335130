"""Equal graphs are equal, and "No differences" means that."""

import collections
import copy
import dataclasses

import pytest
import torch
import torchvision
from torch import fx, nn
from torch.export import Dim

import fxdraw
from tests.support import random_models, workloads

X = torch.rand(4, 4)
Pair = collections.namedtuple("Pair", "low high")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_equality.Pair")


@dataclasses.dataclass
class Summary:
    total: torch.Tensor


torch.export.register_dataclass(Summary, serialized_type_name="test_equality.Summary")


def module(forward, **members):
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def exported(function, *args, **options):
    return torch.export.export(module(lambda self, *a: function(*a)), args, **options)


def assert_equal(before, after):
    for pair in (before, after), (after, before):
        assert not (changes := fxdraw.diff(*pair)), str(changes)


def traced_models():
    yield torchvision.models.resnet18().eval(), (torch.ones(1, 3, 32, 32),)
    yield nn.Sequential(nn.LSTM(4, 4)), (X,)
    yield module(lambda self, x: (x.sin(),)), (X,)
    yield module(lambda self, x: {"b": [x + 1, None], "a": x * 2}), (X,)
    yield module(lambda self, x: x * self.k - self.k, k=nn.Buffer(X)), (X,)
    yield module(lambda self, x, unused=None: x + torch.ones(4)), (X,)
    yield module(lambda self, d: d["b"][1] - d["a"] * d["a"]), ({"a": X, "b": (X, X), "c": X},)
    yield module(lambda self, x, y: x - y), {"y": X, "x": X}


def test_a_model_equals_its_own_trace():
    for model, inputs in traced_models():
        assert_equal(fxdraw.draw(model, inputs, capture="symbolic"), fx.symbolic_trace(model))


def test_a_run_equals_a_trace_that_only_spells_its_ops_otherwise():
    resnet = torchvision.models.resnet18().eval()
    assert_equal(fxdraw.draw(resnet, torch.ones(1, 3, 32, 32)), fx.symbolic_trace(resnet))
    model = module(lambda self, x: {"a": (2 * x - x / 3) @ x, "b": (1 - x) ** 2 > 0})
    assert_equal(fxdraw.draw(model, torch.ones(4, 4)), fx.symbolic_trace(model))


def test_a_write_that_a_trace_loses_is_a_difference():
    def function(x):
        kept = y = x.sin()
        y += 1
        return y * kept[0]

    def view_first(x):
        y = x.sin()
        kept = y[0]
        y += 1
        return y * kept

    assert not function(X).equal(fx.symbolic_trace(function)(X))
    for each in function, view_first:
        assert fxdraw.diff(fxdraw.draw(each, X), fx.symbolic_trace(each))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense, self.twin, self.norm = nn.Linear(4, 4), nn.Linear(4, 4), nn.BatchNorm1d(4)
        self.twin.weight = self.dense.weight
        self.count, self.table = nn.Buffer(torch.zeros(4)), torch.arange(4.0)

    def forward(self, x, times, extra):
        self.count.add_(1)
        extra["y"].mul_(2)
        with torch.no_grad():
            shift = self.count * self.table + torch.tensor([1.0, 2, 3, 4])
        z = self.norm(self.twin(self.dense(x))) * times + shift
        part = z.new_ones(x.shape[0] % 3 + 2)
        return {"z": z, "rest": Pair(part, Summary(extra["y"].sum())), "none": None}


@pytest.mark.parametrize("is_functional", [False, True])
def test_a_program_equals_its_module_and_its_file(is_functional, tmp_path):
    shapes = {0: Dim("n", min=4, max=99)}, None, {"y": None}
    inputs = torch.ones(5, 4), 3, {"y": torch.ones(2)}
    program = torch.export.export(Stateful(), inputs, dynamic_shapes=shapes, strict=False)
    program = program.run_decompositions() if is_functional else program
    torch.export.save(program, tmp_path / "net.pt2")
    assert_equal(program, program.module())
    if torch.__version__ >= "2.7":  # an older file lacks the field names of named tuples
        assert_equal(program, tmp_path / "net.pt2")
    assert_equal(fxdraw.draw(program).save(tmp_path / "net.json"), program.module())


def test_a_llama_equals_its_module_and_its_file(tmp_path):
    program = torch.export.export(workloads.llama_model(2), (), workloads.TOKENS)
    torch.export.save(program, tmp_path / "llama.pt2")
    assert_equal(program.module(), tmp_path / "llama.pt2")


def test_a_region_that_is_called_twice(tmp_path):
    if not hasattr(torch.compiler, "nested_compile_region"):
        pytest.skip("this torch has no nested regions")

    def twice(scale):
        region = torch.compiler.nested_compile_region(lambda x: x.sin() * scale)
        torch.compiler.reset()
        return torch.export.export(module(lambda self, x: region(region(x))), (X,), strict=True)

    torch.export.save(twice(2), tmp_path / "twice.pt2")
    assert_equal(twice(2), tmp_path / "twice.pt2")
    changes = fxdraw.diff(tmp_path / "twice.pt2", twice(3))
    assert changes.changed == ["Net_repeated_subgraph0/mul"]
    assert b"other: 2 &#45;&gt; 3" in changes.render()


def test_sizes_are_compared_by_value():
    def graph(rows, columns, cut):
        shapes = [{0: Dim(rows), 1: Dim(columns)}]
        model = module(lambda self, x: x.new_ones(cut(*x.shape)))
        return torch.export.export(model, (torch.ones(6, 7),), dynamic_shapes=shapes)

    def both(a, b):
        return 2 * a + b

    assert_equal(graph("a", "z", both), graph("z", "a", both))
    assert "shape" in str(
        fxdraw.diff(graph("a", "z", both), graph("a", "z", lambda a, b: 2 * b + a))
    )


def write_then_read(write):
    def first(t):
        t = t.clone()
        write(t)
        return t.sum(0)

    def second(t):
        t = t.clone()
        total = t.sum(0)
        write(t)
        return total

    return first, second


@pytest.mark.parametrize("capture", ["symbolic", "export", "run"])
@pytest.mark.parametrize(
    "write",
    [
        lambda t: t.view(16)[:4].add_(1),
        lambda t: torch.mul(t, 2, out=t),
        lambda t: torch._foreach_add_([t], 1),
        lambda t: random_models.add_into(t, t.cos()),
    ],
    ids=["view", "out", "foreach", "custom"],
)
def test_a_read_moved_across_a_write(write, capture):
    functions = write_then_read(write)
    assert not torch.equal(*(function(X) for function in functions))
    assert fxdraw.diff(*(fxdraw.draw(function, X, capture=capture) for function in functions))


def in_order(first, second, swapped):
    def function(x):
        if swapped:
            b, a = second(x), first(x)
        else:
            a, b = first(x), second(x)
        return a - b

    return function


def layer(kind, *args, **options):
    return fx.symbolic_trace(nn.Sequential(kind(*args, **options)))


def in_training(gm, path):
    gm.eval().get_submodule(path).training = True
    return gm


def with_tie(is_tied):
    model = nn.Sequential(nn.Embedding(4, 4), nn.Linear(4, 4))
    if is_tied:
        model[1].weight = model[0].weight
    return model


ENCODER = nn.TransformerEncoderLayer, 4, 2, 8
INDICES = torch.arange(4)
#: What the text must say, and a function from False or True to one side.
DIFFERENCES = {
    "mean: add -> mul": lambda new: exported(
        lambda x: dict(zip(("spread", "mean") if new else ("mean", "spread"), (x + 1, x * 2))), X
    ).module(),
    "returns: a -> b": lambda new: fxdraw.draw(lambda x: {"ab"[new]: x + 1}, X),
    "returns: output -> output[0]": lambda new: fx.symbolic_trace(
        lambda x: (x.sin(),) if new else x.sin()
    ),
    "constants: [0] -> [1]": lambda new: fx.symbolic_trace(lambda x: (x.sin(), int(new))),
    "name: d['a'] -> d['b']": lambda new: fxdraw.draw(
        lambda d: d["ab"[new]].sin(), ({"ab"[new]: X},)
    ),
    "index: (0, 1) -> [0, 1]": lambda new: fx.symbolic_trace(
        lambda x: x[[0, 1] if new else (0, 1)]
    ),
    "argument 1: 0 at [19] -> 1": lambda new: fx.symbolic_trace(lambda x: x[[0] * 19 + [int(new)]]),
    "weight value: checksum": lambda new: fx.symbolic_trace(
        lambda x: x + torch.ones(100, 100).tril(int(new))
    ),
    "draws random numbers": lambda new: fx.symbolic_trace(
        in_order(torch.rand_like, torch.randn_like, new)
    ),
    "activation: torch.nn.functional.relu": lambda new: layer(
        *ENCODER, activation="gelu" if new else "relu"
    ),
    "norm1.eps: 1e-05 -> 0.1": lambda new: layer(*ENCODER, layer_norm_eps=0.1 if new else 1e-5),
    "norm_first: False -> True": lambda new: layer(*ENCODER, norm_first=new),
    "self_attn.training: False -> True": lambda new: in_training(
        layer(*ENCODER), "0.self_attn" if new else "0.linear1"
    ),
    "LSTM training: False -> True": lambda new: layer(nn.LSTM, 4, 4, 2, dropout=0.5).train(new),
    "weight tied to: 0.weight -> none": lambda new: fx.symbolic_trace(with_tie(not new)),
    "embedding input 0": lambda new: torch.export.export(with_tie(new), (INDICES,), strict=False),
    "bounds of dimension 0: 2 … 8 -> 2 … 4096": lambda new: torch.export.export(
        nn.Linear(4, 4), (X,), dynamic_shapes=[{0: Dim("n", max=4096 if new else 8)}]
    ).module(),
    "bounds of dimension 1: 2 … any -> 3 … any": lambda new: fxdraw.draw(
        lambda x: x.sin(),
        X,
        capture="export",
        dynamic_shapes=[{1: Dim("n", min=3) if new else "n"}],
    ),
    "storage: f32 4×4 -> f32 4×4 sparse_coo": lambda new: fxdraw.draw(
        lambda x: x * 2, X.to_sparse() if new else X, capture="run"
    ),
}


@pytest.mark.parametrize("said", DIFFERENCES)
def test_a_difference_is_named(said):
    old, new = DIFFERENCES[said](False), DIFFERENCES[said](True)
    changes = fxdraw.diff(old, new)
    assert changes
    assert said in str(changes)
    assert changes.render()
    assert_equal(new, DIFFERENCES[said](True))


def test_the_mode_of_a_layer_that_has_none_is_no_difference():
    assert_equal(layer(nn.Linear, 4, 4).train(), layer(nn.Linear, 4, 4).eval())


@pytest.mark.parametrize("capture", ["symbolic", "export"])
def test_the_bits_of_a_packed_weight(capture):
    quantization = pytest.importorskip("torchao.quantization")
    model, x = nn.Sequential(nn.Linear(32, 32)), torch.ones(2, 32)
    drawings = [fxdraw.draw(model, x, capture=capture)]
    for bits in torch.int2, torch.int8:
        packed = copy.deepcopy(model)
        quantization.quantize_(packed, quantization.IntxWeightOnlyConfig(weight_dtype=bits))
        drawings.append(fxdraw.draw(packed, x, capture=capture))
    assert "f32 32×32 -> i2 32×32" in str(fxdraw.diff(*drawings[:2]))
    assert "i2 32×32 per channel -> i8 32×32" in str(fxdraw.diff(*drawings[1:]))


def test_the_placement_of_a_dtensor(mesh):
    from torch.distributed.tensor import Shard, distribute_tensor

    def sharded(axis):
        model = nn.Sequential(nn.Linear(4, 4))
        model[0].weight = nn.Parameter(distribute_tensor(X, mesh, [Shard(axis)]))
        return fx.symbolic_trace(model)

    assert "Shard(0) -> f32 4×4 Shard(1)" in str(fxdraw.diff(sharded(0), sharded(1)))
    assert_equal(sharded(1), sharded(1))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda weight: weight.to("meta"), "cpu -> f32 2×4, meta"),
        (lambda weight: weight.to_sparse(), "sparse_coo"),
    ],
)
def test_a_weight_that_differs_only_in_how_it_is_stored(change, said):
    old = nn.Sequential(nn.Linear(4, 2))
    new = copy.deepcopy(old)
    new[0].weight = nn.Parameter(change(old[0].weight.detach()))
    changes = fxdraw.diff(fx.symbolic_trace(old), fx.symbolic_trace(new))
    assert len(changes.changed) == 1 and said in str(changes)


def test_exported_programs_that_differ_only_in_their_device():
    inputs = [torch.ones(2, device=device) for device in ("cpu", "meta")]
    programs = [torch.export.export(nn.Tanh(), (x,)) for x in inputs]
    assert "tanh device: cpu -> meta" in str(fxdraw.diff(*programs))
