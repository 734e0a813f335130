"""Data that leaves torch and comes back. NaNs in a real run say what depends on what."""

import copy
import math

import numpy as np
import pytest
import torch

import fxdraw
from tests.support.models import module
from tests.support.pictures import edges, words
from tests.support.truth import assert_true_edges, drawn_dependencies

INPUTS = torch.rand(4, 4), torch.rand(4, 4), torch.rand(4, 4)
#: Each gives `h` from `a` and maybe `b`. The model returns that, and a result of `c` alone.
LINES = [
    "h = a * b.sum().item()",
    "h = a * float(b.sum())",
    "s = math.sqrt(b.sum().item() + 1); h = a / s",
    "s = b.sum().item(); t = s * 2; u = [t, 1]; h = a + u[0]",
    "s = b.sum().item(); h = a * 2",
    "print(b.sum().item()); h = a.sum(1)",
    "log = []; log.append(b.sum().item()); h = a.sum(1)",
    "h = a + torch.from_numpy(np.sin(b.numpy()))",
    "h = a + torch.tensor(b.tolist())",
    "h = a + torch.Tensor(b.tolist())",
    "h = a + torch.as_tensor(np.asarray(b) * 2)",
    "x, y = a.numpy(), b.numpy(); h = torch.from_numpy(x + y)",
    "x = a.numpy(); y = b.numpy(); h = torch.from_numpy(x * 2)",
    "h = a * 2; x = h.numpy(); x += b.numpy(); h = h.sin()",
    "h = a * 2; h[0, 0] = b.sum().item()",
    "h = a * measure(b)",
    "h = a + copy.copy(b * 2)",
    "s = 0\n def add(t):\n  nonlocal s\n  s += t.sum().item()\n add(b); h = a * s",
    "x = np.zeros((4, 4), 'f'); t = torch.from_numpy(x); x[:] = b.numpy(); h = a + t",
    "y = a.clone(); x = y.numpy(); y.add_(b); h = torch.tensor(x * 2)",
    "h = a + torch.from_dlpack(np.from_dlpack(b) * 2)",
    "h = a[0, 0] + torch.frombuffer(bytearray(b.numpy().tobytes()), dtype=torch.float32)",
    "h = torch.nn.LeakyReLU(b.mean().item())(-a)",
    "h = scaled(a, b.sum().item() + 1)",
    "self.last = b.sum().item() + 1; h = a * self.last",
    "h = torch.tensor([t.sum().item() for t in (a, b)])",
    "total = 0\n for t in a, b: total += t.sum().item()\n h = torch.full((2,), total)",
    "seen = []\n for t in a, b:\n  s = t.sum().item()\n  seen.append(s)\n  h = torch.tensor(seen)",
    "for t in b, a:\n  s = t.sum().item()\n  h = torch.full((2,), s * 2)",
    "h = a\n if not b.sum() < 0:\n  h = a * 2",
    "print(abs(b.sum().item())); h = a * abs(-2)",
    "s = [2]\n if not s: raise ValueError(s)\n measure(b); h = a * s[0]",
]


def measure(tensor):
    return abs(tensor.sum().item()) + 1


def scaled(tensor, factor):
    return tensor * (factor * 2)


def model_of(line):
    scope = {"torch": torch, "np": np, "math": math, "copy": copy}
    scope |= {"measure": measure, "scaled": scaled}
    exec(f"def forward(self, a, b, c):\n {line}\n return h, c.sum(1) * 3", scope)
    return module(scope["forward"])


@pytest.mark.parametrize("line", LINES)
def test_edges_go_through_python(line):
    assert_true_edges(lambda: model_of(line), INPUTS, capture="run")


def test_the_step_is_marked():
    drawing = fxdraw.draw(
        lambda x: x[: int(x.argmax()) + 1], torch.tensor([0, 9, 1]), capture="run"
    )
    assert ("int", "getitem") in edges(drawing)
    assert [box.title for box in drawing._picture.boxes if box.dashed] == ["int"]
    assert "int\noutside torch\n1" in words(drawing)


def test_a_long_loop_has_few_edges():
    def function(x):
        tokens = [0.0]
        for _ in range(100):
            tokens.append((torch.tensor(tokens).sum() * x).item())
        return torch.tensor(tokens)

    picture = fxdraw.draw(function, torch.ones(()), capture="run", fold=False)._picture
    assert len(picture.links) < 2 * len(picture.boxes)


@pytest.mark.parametrize("returns_it", [False, True])
def test_a_number_leaves_a_module_only_if_that_returns_one(returns_it):
    def inner(self, b):
        total = b.sum().item() + 1
        return [b.sin(), total * 2 if returns_it else b]

    def outer(self, a, b):
        found = self.inner(b)
        return a * (found[1] if returns_it else len(found))

    assert_true_edges(lambda: module(outer, inner=module(inner)), INPUTS[:2], capture="run")


def test_results_that_are_no_tensors_are_outputs():
    def function(a, b):
        return {"tensor": a * 2, "labels": b.argmax(1).tolist(), "total": b.sum().item() * 2}

    drawing = fxdraw.draw(function, INPUTS[:2], capture="run")
    assert [box.title for box in drawing._picture.boxes[-3:]] == ["tensor", "labels", "total"]
    assert drawn_dependencies(drawing) == {("a", 0), ("b", 1), ("b", 2)}
