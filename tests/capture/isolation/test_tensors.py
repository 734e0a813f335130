"""The user's tensors keep their values, their memory and their freedom to be resized."""

import contextlib

import numpy as np
import pytest
import torch
from torch import fx, nn
from torch.utils._pytree import tree_map_only

import fxdraw
from fxdraw.capture.isolation.sandbox import isolated
from tests.support.looking import every_look, look_at, module

X = torch.ones(2, 128)


def large():
    """Too large to be copied at once."""
    return nn.Parameter(torch.ones(128, 128))


def facts(tensor):
    history = tensor._version, tensor.grad_fn, tensor.requires_grad
    return tensor.tolist(), tensor.data_ptr(), history, torch._C._is_cow_tensor(tensor)


@every_look
def test_tensors_can_still_be_resized(look):
    model, x = nn.Sequential(nn.Linear(128, 128), nn.BatchNorm1d(128)), X.clone()
    look_at(look, model, x)
    for tensor in x, *model.state_dict().values():
        assert not torch._C._is_cow_tensor(tensor)
        assert tensor.resize_(50_000).fill_(1).sum() == 50_000


@torch.library.custom_op("isolation_test::clear", mutates_args=("table",))
def clear(table: torch.Tensor) -> None:
    table.zero_()


WRITES = {
    "in place": lambda w: w.mul_(2),
    "data": lambda w: w.data.add_(1),
    "view": lambda w: w.t()[3:].zero_(),
    "item": lambda w: w.__setitem__((0, 0), 5),
    "out": lambda w: torch.add(w, 1, out=w),
    "foreach": lambda w: torch._foreach_add_([w], 1),
    "custom op": clear,
    "new data": lambda w: setattr(w, "data", w.data * 2),
    "transpose": lambda w: w.data.add_(torch.arange(128)).t_(),
    "renorm": lambda w: nn.functional.embedding(torch.tensor([0]), w, max_norm=0.1),
    "statistics": lambda w: torch.batch_norm(X, None, None, w[0], w[1], True, 0.5, 1.0, False),
}


@every_look
def test_writes_to_large_weights_stay_in_the_copy(look):
    def forward(self, x):
        with torch.no_grad():
            for write, weight in zip(WRITES.values(), self.weights.parameters()):
                write(weight)
        return sum(x @ weight for weight in self.weights)

    model = module(forward, weights=nn.ParameterList(large() for _ in WRITES))
    before = dict(zip(WRITES, map(facts, model.weights)))
    look_at(look, model, X)
    assert dict(zip(WRITES, map(facts, model.weights))) == before


@pytest.mark.parametrize("write", WRITES)
def test_the_copy_sees_its_own_writes_through_older_views(write):
    def forward(self):
        view = self.weight.detach()[:, :5]
        with torch.no_grad():
            WRITES[write](self.weight)
        return view.sum() + self.weight.sum() + self.alias.sum()

    def make():
        weight = large()
        return module(forward, weight=weight, alias=weight.data[:1])

    with isolated() as sandbox:
        found = sandbox.copy(make())().item()
    assert found == make()().item()


@every_look
def test_a_write_that_even_fake_tensors_carry_out(look):
    model = nn.Sequential(nn.Linear(128, 128))
    model[0].weight = large()
    model[0].register_forward_pre_hook(lambda layer, _: layer.weight.data.mul_(2) is None or None)
    look_at(look, fx.symbolic_trace(model), X)
    assert model[0].weight.max() == 1


def test_only_a_weight_that_is_written_to_is_copied():
    model = module(None, read=large(), written=large())
    with isolated() as sandbox:
        copied = sandbox.copy(model)
        (copied.read @ copied.written.data.mul_(2)).sum().backward()
        is_borrowed = copied.read.data_ptr() == model.read.data_ptr()
        is_copied = copied.written.data_ptr() != model.written.data_ptr()
    assert is_borrowed and is_copied
    assert model.read.grad is None


def test_a_batch_is_copied_without_its_data_set():
    data = torch.arange(10_000.0).view(-1, 4)
    with isolated() as sandbox:
        batch = sandbox.copy_inputs(data[7:9, 1:])
        assert (batch.tolist(), batch.stride()) == (data[7:9, 1:].tolist(), (4, 1))
        assert batch.untyped_storage().nbytes() == 7 * 4


@every_look
def test_weights_in_mapped_and_shared_memory(look, tmp_path):
    torch.save(torch.ones(1100, 1100), tmp_path / "w.pt")
    mapped = nn.Parameter(torch.load(tmp_path / "w.pt", mmap=True))
    model = module(
        lambda self, x: sum(x * weight.data.add_(1)[0, 0] for weight in self.parameters()),
        mapped=mapped,
        shared=nn.Parameter(torch.ones(1100, 1100).share_memory_()),
    )
    look_at(look, model, X.clone().requires_grad_())
    assert [weight.max().item() for weight in model.parameters()] == [1, 1]


class Tagged(torch.Tensor):
    pass


class Opaque(torch.Tensor):
    """A wrapper that does not say what it holds."""

    def __new__(cls, inner):
        made = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        made.inner = inner
        return made

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        result = op(*tree_map_only(Opaque, lambda tensor: tensor.inner, args), **(kwargs or {}))
        return args[0] if op._schema.is_mutable else result


@every_look
def test_tensor_subclasses(look):
    from torch.testing._internal.two_tensor import TwoTensor

    def forward(self, x):
        for tensor in self.held:
            tensor.add_(1)
        return x + 1

    inner = [torch.ones(3), large().data.expand(300, 128, 128).contiguous(), *torch.ones(2, 3)]
    held = [
        inner[0].as_subclass(Tagged),
        Opaque(inner[1]),
        TwoTensor(*(t[:] for t in inner[2:3] * 2)),
    ]
    with contextlib.suppress(*[fxdraw.CaptureError] if look == "make_fx" else []):
        look_at(look, module(forward, held=held), X)  # make_fx takes no class like Tagged
    assert [tensor.max().item() for tensor in inner] == [1, 1, 1, 1]


@every_look
def test_tensors_of_other_kinds(look):
    with torch.inference_mode():
        frozen = torch.ones(3)
    held = {
        "sparse": torch.eye(3).to_sparse(),
        "conjugate": torch.ones(3, dtype=torch.cfloat).conj(),
        "quantized": torch.quantize_per_tensor(torch.ones(3), 0.5, 0, torch.qint8),
        "nested": torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=torch.jagged),
        "empty": torch.ones(0),
        "inference": frozen,
        "with history": torch.ones(3, requires_grad=True) * 2,
        "freed": torch.ones(3),
    }
    held["freed"].untyped_storage().resize_(0)

    def forward(self, x):
        self.held["sparse"].mul_(2)
        return self.dense(x) + self.held["conjugate"].mul_(1j).real.sum()

    look_at(look, module(forward, held=held, dense=nn.Linear(128, 1)), X)
    assert (held["sparse"].sum(), held["conjugate"].sum()) == (3, 3)
    assert held["freed"].untyped_storage().nbytes() == 0


@every_look
def test_writes_through_numpy(look):
    def forward(self, x):
        self.counts += 1
        self.seen.numpy()[:] = 7
        return x + 1

    model = module(forward, counts=np.zeros(3), seen=torch.zeros(3))
    look_at(look, model, X)
    assert (model.counts.sum(), model.seen.sum()) == (0, 0)


TOTAL, TEACHER = torch.zeros(2, 128), nn.BatchNorm1d(128)


@every_look
def test_tensors_that_no_copy_reaches(look):
    def forward(self, x):
        y = self.dense(x)
        TEACHER(torch.ones(2, 128))
        return TOTAL.add_(y) + 1

    look_at(look, module(forward, dense=nn.Linear(128, 128)), X)
    assert (TOTAL.abs().sum(), TOTAL.grad_fn) == (0, None)
    assert (TEACHER.running_mean.abs().sum(), TEACHER.num_batches_tracked) == (0, 0)


def test_a_write_within_a_branch_of_a_given_graph():
    weight = large()
    branch = fx.symbolic_trace(lambda w: (w.add_(1).sum(),))
    with isolated() as sandbox, torch.no_grad():
        operands = (sandbox.copy(weight),)
        (total,) = torch.ops.higher_order.cond(torch.tensor(True), branch, branch, operands)
        assert total == 2 * weight.numel()
    assert weight.max() == 1


def test_every_run_of_a_profile_starts_from_the_users_state():
    def forward(self, x):
        self.cache.index_copy_(0, self.position, x)
        self.position.add_(2)
        return self.cache.sum()

    model = module(forward, cache=nn.Buffer(X * 0), position=nn.Buffer(torch.arange(2)))
    found = fxdraw.profile(model, X)
    assert (found.failed, bool(found.values["time"])) == (None, True)


def test_a_layer_that_writes_only_now_and_then():
    calls = []

    class Seldom(nn.Module):
        def forward(self, x):
            calls.append(None)
            if len(calls) == 4:
                self.weight.data.zero_()
            return x

    class KeepsLayers(fx.Tracer):
        def is_leaf_module(self, *_):
            return True

    model = nn.Sequential(Seldom())
    model[0].weight = large()
    fxdraw.profile(fx.GraphModule(model, KeepsLayers().trace(model)), X)
    assert (len(calls) > 4, model[0].weight.min()) == (True, 1)


@pytest.mark.parametrize("look", ["auto", "backward", "profile"])
def test_within_inference_mode(look):
    model = nn.Sequential(nn.Embedding(128, 128, max_norm=0.1), nn.BatchNorm1d(128))
    before = [facts(tensor) for tensor in model.state_dict().values()]
    with torch.inference_mode():
        assert look_at(look, model, torch.arange(4))
        assert torch.is_inference_mode_enabled()
    assert [facts(tensor) for tensor in model.state_dict().values()] == before
