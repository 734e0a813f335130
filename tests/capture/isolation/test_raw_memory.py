"""Memory that leaves torch lets no write reach the user's tensors, and costs no second copy."""

import ctypes
import queue
import sys

import numpy as np
import psutil
import pytest
import torch
from torch import nn
from torch.utils.dlpack import to_dlpack

import fxdraw
from fxdraw.capture.isolation import storages
from fxdraw.capture.isolation.sandbox import isolated
from tests.support.looking import module

X = torch.ones(3)


@torch.library.custom_op("raw_memory_test::clear", mutates_args=())
def clear_without_saying_so(tensor: torch.Tensor) -> torch.Tensor:
    tensor.numpy()[:] = 0
    return tensor.sum()


class Capsule:
    def __init__(self, capsule):
        self.__dlpack__ = lambda **_: capsule


WRITES = {
    "numpy": lambda t: t.numpy().fill(0),
    "asarray": lambda t: np.asarray(t).fill(0),
    "view": lambda t: t.t().t()[:].numpy().fill(0),
    "dlpack": lambda t: ctypes.memset(np.from_dlpack(t).ctypes.data, 0, t.nbytes),
    "capsule": lambda t: ctypes.memset(
        np.from_dlpack(Capsule(to_dlpack(t))).ctypes.data, 0, t.nbytes
    ),
    "pointer": lambda t: ctypes.memset(t.data_ptr(), 0, t.nbytes),
    "storage": lambda t: ctypes.memset(t.untyped_storage().data_ptr(), 0, t.nbytes),
    "typed storage": lambda t: ctypes.memset(t.storage().data_ptr(), 0, t.nbytes),
    "storage's fill": lambda t: t.untyped_storage().fill_(0),
    "custom op": clear_without_saying_so,
}


@pytest.mark.parametrize("look", [fxdraw.draw, fxdraw.profile])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_stays_in_the_copy(write, look):
    seen = queue.SimpleQueue()

    def forward(self, x):
        for tensor in self.small.data, self.large.data, x:
            WRITES[write](tensor)
        seen.put([float(t.max()) for t in (self.small.data, self.large.data, x)])
        seen.put(peek())
        return x + 1

    small, large = nn.Parameter(torch.ones(99, 99)), nn.Parameter(torch.ones(2100, 2100))
    x = torch.ones(2100, 2100)
    firsts = [ctypes.c_float.from_address(t.data_ptr()) for t in (small, large, x)]

    def peek():
        return [first.value for first in firsts]

    look(module(forward, small=small, large=large), x)
    assert (seen.get(), seen.get(), peek()) == ([0, 0, 0], [1, 1, 1], [1, 1, 1])


def mapped(folder):
    np.save(folder / "bank.npy", np.ones((20_000, 256), "f4"))
    return np.load(folder / "bank.npy", mmap_mode="r+")[5:]


@pytest.mark.parametrize(
    "make",
    [
        lambda _: np.ones((20_000, 256), "f4"),
        lambda _: np.ones((256, 20_000), "f4").T,
        lambda _: np.ones((40_000, 256), "f4")[::2],
        mapped,
    ],
)
def test_a_large_array_stays_writable(make, tmp_path):
    seen = queue.SimpleQueue()

    def forward(self, x):
        self.bank[1, :3] += x.numpy()
        seen.put(self.bank[:2, :4].tolist())
        return x

    model = module(forward, bank=make(tmp_path))
    model.bank[0, 1] = 5
    fxdraw.draw(model, X)
    assert seen.get() == [[1, 5, 1, 1], [2, 2, 2, 1]]
    assert model.bank[1].max() == 1


def test_a_full_disk_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(fxdraw.InputError, match="Set TMPDIR"):
        fxdraw.draw(module(lambda self, x: x, bank=np.ones(2**22)), X)


def reading_all(measure):
    """A model of 20 weights of 20 MB, which hands each to a kernel."""

    def kernel(self, x):
        return (
            x
            + np.ctypeslib.as_array(
                (ctypes.c_float * 5_000_000).from_address(self.weight.data_ptr())
            ).max()
        )

    def forward(self, x):
        x = self.layers(x)
        measure(self)
        return x

    layers = (module(kernel, weight=nn.Parameter(torch.ones(5_000_000))) for _ in range(20))
    return module(forward, layers=nn.Sequential(*layers))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a file's pages from others")
def test_copies_for_kernels_lie_in_a_file():
    def own_bytes(_=None):
        memory = psutil.Process().memory_info()
        seen.put(memory.rss - memory.shared)

    seen, model = queue.SimpleQueue(), reading_all(own_bytes)
    own_bytes()
    fxdraw.draw(model, X)
    before, after = seen.get(), seen.get()
    assert after - before < 200e6


def test_on_an_accelerator_they_are_given_back(monkeypatch):
    monkeypatch.setattr(storages, "_WITH_FILES", ())
    seen = queue.SimpleQueue()
    model = reading_all(lambda self: seen.put([*map(torch._C._data_address, self.parameters())]))
    fxdraw.draw(model, X)
    assert seen.get() == [weight.data_ptr() for weight in model.parameters()]


def test_a_pointer_that_is_no_address_is_never_moved(monkeypatch):
    """As on MPS, where it is a buffer object."""
    monkeypatch.setattr(storages, "_WITH_ADDRESSES", ())
    data = torch.arange(2**23, dtype=torch.float32)
    with isolated() as sandbox:
        batch = sandbox.copy_inputs(data[2**22 + 8 : 2**22 + 16])
        assert (batch.tolist(), batch.storage_offset()) == (
            data[2**22 + 8 :][:8].tolist(),
            2**22 + 8,
        )
        assert torch._C._data_address(batch) == torch._C._data_address(data)


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_tensor_that_no_copy_reaches_is_undone(write):
    table = torch.ones(99, 99)
    fxdraw.draw(module(lambda self, x: (WRITES[write](table), x)), X)
    assert table.min() == 1
