"""Kernels that torch does not see. NaNs in a real run say what depends on what."""

import ctypes
import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import titles, words
from tests.support.truth import assert_true_edges

INPUTS = torch.rand(3), torch.rand(3), torch.rand(3)


def multiply_at(*addresses):
    a, b, out = ((ctypes.c_float * 3).from_address(address) for address in addresses)
    out[:] = [p * q for p, q in zip(a, b)]


def multiply(a, b, out):
    multiply_at(*(tensor.data_ptr() for tensor in (a, b, out)))


def into_a_blank(a, b, c):
    multiply(a.tanh(), b, out := torch.empty(3))
    return out.sigmoid(), c.sin()


def in_place(a, b, c):
    multiply(h := a.tanh(), b, h)
    return h, c.sin()


def one_after_another(a, b, c):
    first, second = torch.empty(3), torch.empty(3)
    multiply(a, b, first)
    multiply(c, c, second)
    return first + 1, second + 1


def chained(a, b, c):
    first, second = torch.zeros(3), torch.zeros(3)
    multiply(a, a, first)
    multiply(first, b, second)
    return second, first, c.sin()


def with_ops_between_the_pointers(a, b, c):
    out = torch.empty(2, 3)[0]
    multiply_at(a.data_ptr(), (h := b.tanh()).data_ptr(), out.data_ptr())
    return out + 1, h, c.sin()


def through_numpy(a, b, c):
    out = torch.empty(3)
    np.multiply(a.numpy(), b.numpy(), out=out.numpy())
    return out + 1, c.sin()


@pytest.mark.parametrize(
    "function",
    [
        into_a_blank,
        in_place,
        one_after_another,
        chained,
        with_ops_between_the_pointers,
        through_numpy,
    ],
)
def test_a_kernel_has_its_edges(function):
    assert_true_edges(lambda: function, INPUTS)


def test_a_kernel_that_writes_zeros_is_seen():
    drawing = fxdraw.draw(chained, tuple(torch.zeros(3) for _ in range(3)), depth=None)
    assert titles(drawing).count("kernel") == 2
    assert "kernel\noutside torch\nf32 3" in words(drawing)


def test_a_comparison_of_addresses_is_no_kernel():
    def function(a):
        out = torch.zeros(3)
        return out + a if out.data_ptr() != a.data_ptr() and out.data_ptr() % 4 == 0 else None

    assert "kernel" not in titles(fxdraw.draw(function, INPUTS[0], depth=None))


def test_a_profile_sees_its_results():
    def forward(self, x):
        multiply(x, self.gain, out := torch.empty(3))
        return out.sigmoid()

    found = fxdraw.profile(
        module(forward, gain=nn.Parameter(torch.full((3,), torch.nan))), INPUTS[0]
    )
    assert found.first_nonfinite == "kernel"
    assert "no formula for kernel" in str(found)
    assert "kernel" not in found.values["time"]


EXTENSION = """
#include <torch/csrc/utils/pybind.h>
#include <ATen/ops/empty_like.h>
void into(at::Tensor a, at::Tensor b, at::Tensor out) {
  for (int i = 0; i < 3; i++) out.data_ptr<float>()[i] = a.data_ptr<float>()[i] * b.data_ptr<float>()[i];
}
at::Tensor times(at::Tensor a, at::Tensor b) {
  auto out = at::empty_like(a);
  into(a, b, out);
  return out;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("into", &into); m.def("times", &times); }
"""  # noqa: E501


def test_an_extension_in_cpp(cpp_compiler, tmp_path, monkeypatch):
    from torch.utils import cpp_extension

    pytest.importorskip("ninja")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    (tmp_path / "kernels.cpp").write_text(EXTENSION)
    sources = [str(tmp_path / "kernels.cpp")]
    kernels = cpp_extension.load("kernels", sources, ["-O0"], build_directory=str(tmp_path))
    into = kernels.into

    def forward(self, a, b, c):
        into(c, c, out := torch.empty(3))
        kernels.into(out, out, self.weight.data)
        return kernels.times(a, b), out, self.weight[0, :3] + 1

    def make():
        return module(forward, weight=nn.Parameter(torch.ones(99, 99)))

    assert_true_edges(make, INPUTS)
    model = make()
    assert {"times", "into"} <= set(titles(fxdraw.draw(model, INPUTS)))
    assert fxdraw.profile(model, (*INPUTS[:2], INPUTS[2] * 1e30)).first_nonfinite == "into"
    assert (model.weight.min(), kernels.into) == (1, into)


TRITON = """
import torch, triton, triton.language as tl
import fxdraw

@triton.jit
def multiply(a, b, out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(a + at) * tl.load(b + at))

def model(a, b):
    out = torch.empty_like(a)
    multiply[(1,)](a.sin(), b, out, BLOCK=4)
    return out.cos()

inputs = torch.ones(4), torch.ones(4)
print(sorted((link.tail, link.head) for link in fxdraw.draw(model, inputs)._picture.links))
print(fxdraw.profile(model, (inputs[0] * 1e-30, inputs[1] * 1e-30)).values["bytes"]["multiply"])
"""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
def test_a_kernel_of_triton_in_its_interpreter(tmp_path):
    (tmp_path / "model.py").write_text(TRITON)
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    said = subprocess.check_output(
        [sys.executable, tmp_path / "model.py"], env=environment, text=True
    )
    for edge in ("sin", "multiply"), ("b", "multiply"), ("multiply", "cos"):
        assert str(edge) in said
    assert said.endswith("\n16\n")
