"""Data that leaves torch and comes back. NaNs in a real run say what depends on what."""

import copy
import math

import numpy as np
import pytest
import torch
import transformers

import fxdraw
from tests.support.models import module
from tests.support.pictures import edges, words
from tests.support.truth import assert_true_edges, drawn_dependencies, true_dependencies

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
    "h = a * sum([t.sum().item() for t in (b,)])",
    "h = a * sum(t.sum().item() for t in (b,))",
    "h = a * (b.sum().item() or 2)",
    "k = 2 if b.sum() > 0 else 3; h = a * k",
    "s = b.sum().item() + 1; s = 2.5; h = a * s",
    "s = b.sum().item() + 1; k = 1 + len(a); h = scaled(a, k)",
    "s = b.sum().item() + 1; h = scaled(a, factor=s)",
    "s = b.sum().item() + 1; h = (lambda t: t * s)(a)",
    "d = {}; d['s'] = b.sum().item() + 1; h = a * d['s']",
    "h = a * 2; h *= b.sum().item() + 1",
    "h = a * 2; h[0] = b.sum().item() + 1",
    "h = a * (s := b.sum().item() + 1); h = a * s",
    "s = b.sum().item() + 1; h = torch.stack([t * s for t in (a, a)])",
]


def measure(tensor):
    return abs(tensor.sum().item()) + 1


def scaled(tensor, factor):
    return tensor * (factor * 2)


def model_of(line, file="<string>"):
    scope = {"torch": torch, "np": np, "math": math, "copy": copy}
    scope |= {"measure": measure, "scaled": scaled}
    source = f"def forward(self, a, b, c):\n {line}\n return h, c.sum(1) * 3\n"
    if file != "<string>":
        file.write_text(source)
    exec(compile(source, file, "exec"), scope)
    return module(scope["forward"])


def without_unsure_edges(drawing):
    drawing._picture.links[:] = [link for link in drawing._picture.links if not link.dashed]
    return drawing


@pytest.mark.parametrize("line", LINES)
def test_edges_go_through_python(line, tmp_path):
    assert_true_edges(lambda: model_of(line, tmp_path / "model.py"), INPUTS)


@pytest.mark.parametrize("line", LINES)
def test_without_the_source_an_edge_is_true_or_unsure(line):
    true, drawing = (
        true_dependencies(lambda: model_of(line), INPUTS),
        fxdraw.draw(model_of(line), INPUTS, depth=None),
    )
    assert drawn_dependencies(drawing) >= true
    assert drawn_dependencies(without_unsure_edges(drawing)) <= true


@pytest.mark.parametrize("detail", ["compact", "full", "figure"])
def test_an_edge_in_doubt_is_marked(detail):
    def forward(self, a, b):
        sizes = [int(self.count(b).argmax()) + 1, 2]
        return self.dense(a * (sizes[1] + 1)), self.dense(a * (sizes[0] * 0 + len(sizes)))

    def sure(self, a, b):
        size = int(self.count(b).argmax()) + 1
        return self.dense(a * size)

    layers = {"dense": torch.nn.Linear(4, 4), "count": torch.nn.Linear(4, 4)}
    for function, is_in_doubt in (forward, True), (sure, False):
        links = fxdraw.draw(module(function, **layers), INPUTS[:2], detail=detail)._picture.links
        assert any(link.dashed for link in links) == is_in_doubt
        assert any("maybe via Python" in link.label for link in links) == (
            is_in_doubt and detail != "full"
        )


def test_a_check_of_a_mask_gives_no_edge_into_attention():
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    vision = transformers.CLIPVisionConfig(
        **sizes, num_attention_heads=2, image_size=28, patch_size=14
    )
    text = transformers.LlamaConfig(**sizes, num_attention_heads=4, vocab_size=100)
    config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_index=99)
    inputs = {
        "input_ids": torch.tensor([[99] * 4 + [1] * 4]),
        "pixel_values": torch.zeros(1, 3, 28, 28),
    }
    drawing = fxdraw.draw(transformers.LlavaForConditionalGeneration(config).eval(), inputs)
    (graph,) = drawing.graphs.values()
    assert [node.name for node in graph.nodes if "through_python" in str(node.kwargs)] == []


def test_the_step_is_marked():
    drawing = fxdraw.draw(lambda x: x[: int(x.argmax()) + 1], torch.tensor([0, 9, 1]))
    assert ("int", "getitem") in edges(drawing)
    assert [box.title for box in drawing._picture.boxes if box.dashed] == ["int"]
    assert "int\noutside torch\n1" in words(drawing)


def test_a_long_loop_has_few_edges():
    def function(x):
        tokens = [0.0]
        for _ in range(100):
            tokens.append((torch.tensor(tokens).sum() * x).item())
        return torch.tensor(tokens)

    picture = fxdraw.draw(function, torch.ones(()), fold=False)._picture
    assert len(picture.links) < 2 * len(picture.boxes)


@pytest.mark.parametrize("returns_it", [False, True])
def test_a_number_leaves_a_module_only_if_that_returns_one(returns_it):
    def inner(self, b):
        total = b.sum().item() + 1
        return [b.sin(), total * 2 if returns_it else b]

    def outer(self, a, b):
        found = self.inner(b)
        return a * (found[1] if returns_it else len(found))

    assert_true_edges(lambda: module(outer, inner=module(inner)), INPUTS[:2])


def test_results_that_are_no_tensors_are_outputs():
    def function(a, b):
        return {"tensor": a * 2, "labels": b.argmax(1).tolist(), "total": b.sum().item() * 2}

    drawing = fxdraw.draw(function, INPUTS[:2])
    assert [box.title for box in drawing._picture.boxes[-3:]] == ["tensor", "labels", "total"]
    assert drawn_dependencies(drawing) == {("a", 0), ("b", 1), ("b", 2)}
