import collections
import contextlib
import dataclasses
import functools
import pickle
import random
import types

import pytest
import torch
from torch import nn
from torch.ao.quantization import MinMaxObserver

import fxdraw
from tests.support import models
from tests.support.pictures import all_text, texts

WAYS = [
    {"capture": "symbolic"},
    {"capture": "export"},
    {"capture": "run"},
    {"capture": "dynamo"},
    {"capture": "make_fx"},
    {"backward": True},
]
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Batch:
    pair: Pair
    weight: float


def nodes(drawing):
    return [node for graph in drawing.graphs.values() for node in graph.nodes]


def targets(drawing):
    return " ".join(node.target for node in nodes(drawing))


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_inputs_of_every_kind(way):
    def model(batch, rows, mask=None, *, negate=False):
        total = batch.pair.left * batch.weight + batch.pair.right + rows[0]["a"]
        return Pair(total.neg() if negate else total.abs(), mask)

    x = torch.ones(3)
    drawing = fxdraw.draw(model, (Batch(Pair(x, x), 0.5), [{"a": x}]), {"negate": True}, **way)
    labels = {label for node in nodes(drawing) for label in node.labels}
    assert {"batch.pair.left", "batch.pair.right", "rows[0]['a']", "left"} <= labels
    assert ("neg" in targets(drawing), "abs" in targets(drawing)) == (True, False)


def test_what_counts_as_one_argument():
    x = torch.ones(3)
    for model, given, label in [
        (lambda pair: pair.left + 1, Pair(x, x), "pair.left"),
        (lambda rows: rows[0] + 1, [x], "rows[0]"),
        (lambda data: data["x"] + 1, {"x": x}, "data['x']"),
        (lambda x, y=2: x + y, {"x": x}, "x"),
        (lambda *all: all[0] + 1, (x,), "all[0]"),
    ]:
        assert nodes(fxdraw.draw(model, given))[0].labels == (label,)


def test_optional_arguments_and_type_tests_take_the_real_path():
    def model(x, bias=None):
        x = x.relu() if bias is None else x + bias
        return x.sin() if isinstance(x, torch.Tensor) else x

    assert "relu" in targets(
        fxdraw.draw(lambda x, bias=None: x.relu() if bias is None else x + bias)
    )
    assert all(op in targets(fxdraw.draw(model, torch.ones(2))) for op in ("relu", "sin"))
    with pytest.raises(fxdraw.CaptureError, match=r"(?s)tests the type.*Give example inputs"):
        fxdraw.draw(model)


@pytest.mark.parametrize("capture", ["symbolic", "export", "dynamo"])
def test_scopes_from_every_way(capture):
    block = models.Block()
    model = nn.Sequential(
        collections.OrderedDict(body=models.Stack([block, models.Block(5), block]))
    )
    drawing = fxdraw.draw(model, torch.ones(2, 4), capture=capture, fold=False, depth=None)
    found = list(texts(drawing.render(), "cluster").values())
    assert len(found) == 4  # the block that is called twice is two boxes
    assert found[:3] == [["body", "Stack"], ["layers.0", "Block"], ["layers.1", "Block"]]
    assert ["Linear", "up", "weight 5×4", "bias 5", "f32 2×5"] in texts(drawing.render()).values()


class Restless(nn.Module):
    """Changes all that a forward pass can."""

    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(5, 4, max_norm=0.1), nn.BatchNorm1d(4)
        self.lazy, self.drop = nn.LazyLinear(4), nn.Dropout()
        self.observer, self.calls, self.log = MinMaxObserver(), 0, []
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, x, ids):
        self.calls += 1
        self.log.append(random.random())
        self.steps.add_(1)
        self.observer(x)
        return self.drop(self.lazy(self.norm(x.add_(1) + self.table(ids))))


def state(model, *inputs):
    tensors = [t for t in (*model.state_dict().values(), *inputs) if not nn.parameter.is_lazy(t)]
    return (
        [(tensor.tolist(), tensor.data_ptr(), tensor._version) for tensor in tensors],
        [(type(m), m.training, len(m._forward_hooks), sorted(vars(m))) for m in model.modules()],
        [parameter.grad for parameter in model.parameters()],
        (torch.get_rng_state().tolist(), random.getstate()),
    )


@pytest.mark.parametrize("way", [{}, *WAYS], ids=str)
@pytest.mark.parametrize("lazy", [True, False])
def test_drawing_changes_nothing(way, lazy, capfd):
    model, inputs = Restless(), (torch.randn(3, 4), torch.tensor([0, 1, 2]))
    model.lazy = model.lazy if lazy else nn.Linear(4, 4)
    before = state(model, *inputs)
    try:
        fxdraw.draw(model, inputs, **way)
    except fxdraw.CaptureError:
        assert way  # a named way may fail, and must leave no trace then either
    assert state(model, *inputs) == before
    assert (model.calls, model.log) == (0, [])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_function_sees_twins_of_the_modules_it_names(way):
    net = models.ConvNet()
    before = state(net)
    for function in (
        (lambda x: net(x).tanh()),
        functools.partial(lambda m, x: m(x), net),
        net.forward,
    ):
        assert "8×3×3×3" in all_text(
            fxdraw.draw(function, torch.ones(2, 3, 8, 8), depth=None, **way).render()
        )
    assert state(net) == before


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_state_in_objects_closures_and_generators_stays(way):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.memory, self.norm = types.SimpleNamespace(h=None), nn.BatchNorm1d(4)
            self.step, self.generator = (lambda y: self.norm(y)), torch.Generator()

        def forward(self, x):
            self.memory.h = self.step(x) + torch.randn(4, generator=self.generator)
            return self.memory.h

    model = Net()
    before = state(model), model.generator.get_state().tolist()
    with contextlib.suppress(fxdraw.CaptureError):
        fxdraw.draw(model, torch.ones(2, 4), **way)
    assert (state(model), model.generator.get_state().tolist(), model.memory.h) == (*before, None)


def by_dtype(x):
    return x.sin() if x.dtype is torch.float32 else x.cos()


def by_caught_error(x):
    try:
        return x.sin() if len(x) > 1 else x.cos()
    except Exception:
        return x.cos()


def in_autocast(x):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return x @ x


def break_in_a_loop(x):
    for _ in range(2):
        x = x.sin()
        if x.sum() > 9:
            break
    return x


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (by_dtype, "sin"),
        (by_caught_error, "sin"),
        (in_autocast, "bf16 2×2"),
        (lambda x: x + torch.randn(2), "randn"),
        (break_in_a_loop, "sin"),
    ],
)
def test_what_a_tracer_would_get_wrong_goes_to_the_next(model, said):
    assert said in all_text(fxdraw.draw(model, torch.ones(2, 2)).render())


def test_layers_that_dynamo_leaves_to_python_are_not_lost():
    first, second = nn.Linear(2, 2), nn.Linear(2, 3)

    def inner(x):
        for _ in range(2):
            x = first(x)
            if x.sum() > 99:
                break
        return x

    def model(x):
        return second(inner(x.sin()))

    assert "weight 2×2" in all_text(fxdraw.draw(model, torch.ones(2), depth=None).render())


def test_later_readers_follow_an_in_place_write():
    def model(x, y):
        z = x.sin()
        z[:1].add_(y)
        return z.cos()

    assert "add_->cos" in texts(fxdraw.draw(model, (torch.ones(2), torch.ones(1))).render(), "edge")


def test_weights_are_not_copied():
    addresses = []

    class Net(nn.Linear):
        def forward(self, x):
            addresses.append(torch._C._data_address(self._parameters["weight"]))
            return x + 1

    model = Net(64, 64)
    fxdraw.draw(model, torch.ones(64))
    assert addresses == [model.weight.data_ptr()]


def test_a_graph_modules_metadata_is_left_alone():
    gm = torch.fx.symbolic_trace(nn.Sequential(models.ConvNet()))
    nested = torch.fx.passes.split_module.split_module(gm, gm, lambda node: 0)
    before = state(nested), [dict(node.meta) for node in nested.submod_0.graph.nodes]
    assert "f32 2×8×6×6" in all_text(fxdraw.draw(nested, torch.ones(2, 3, 8, 8)).render())
    assert (state(nested), [dict(node.meta) for node in nested.submod_0.graph.nodes]) == before


def test_the_users_compile_cache_stays():
    from torch._dynamo.eval_frame import _debug_get_cache_entry_list as entries

    torch.compiler.reset()
    model, x, compilations = models.ValueBranch(), torch.ones(2, 4), []
    fxdraw.draw(model, x)
    assert entries(models.ValueBranch.forward.__code__) == []
    compiled = torch.compile(model, backend=lambda gm, _: compilations.append(gm) or gm)
    compiled(x)
    before = len(compilations), len(entries(models.ValueBranch.forward.__code__))
    assert len(fxdraw.draw(compiled, torch.ones(7, 4), capture="dynamo").graphs) == 2
    compiled(x)
    assert (len(compilations), len(entries(models.ValueBranch.forward.__code__))) == before


def test_distributed_data_parallel(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        model = models.Block()
        wrapped = torch.compile(nn.parallel.DistributedDataParallel(model))
        assert (
            fxdraw.draw(wrapped, torch.ones(4)).render()
            == fxdraw.draw(model, torch.ones(4)).render()
        )
    finally:
        torch.distributed.destroy_process_group()


def test_a_failure_prints_nothing(capfd):
    with pytest.raises(fxdraw.CaptureError, match=r"self\.up\(x\)"):
        fxdraw.draw(models.Block(), torch.ones(2, 7))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "options", "said"),
    [
        ((models.Block,), {}, "not the class Block"),
        ((models.Block(), (1, 2)), {}, r"do not fit the model's \(x\)"),
        ((models.Block(), torch.ones(4), torch.ones(4)), {}, "one tuple"),
        ((models.Block(),), {"capture": "jit"}, "capture must be one of"),
        ((models.Block(),), {"backward": True}, "Give example inputs"),
        ((models.Block(), torch.ones(4)), {"dynamic_shapes": {"y": {0: "n"}}}, "Nearest: 'x'"),
        ((models.Block(), torch.ones(4)), {"dynamic_shapes": {"x": {3: "n"}}}, "no dimension 3"),
    ],
)
def test_bad_calls(arguments, options, said):
    with pytest.raises(fxdraw.InputError, match=said):
        fxdraw.draw(*arguments, **options)


def test_a_drawing_pickles():
    drawing = fxdraw.draw(models.Gate(), torch.ones(2, 4), theme="dark")
    assert pickle.loads(pickle.dumps(drawing)).render() == drawing.render()
