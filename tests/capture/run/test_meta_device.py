"""On the meta device, a run gives the shapes that it gives on the CPU."""

import pytest
import torch
import transformers
from torch import nn

import fxdraw
from tests.support import models
from tests.support.models import module
from tests.support.pictures import titles, words

X, MASK = torch.rand(4, 4), torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1]])


def calls(make, args, device):
    with torch.device(device):
        model = make().eval()
    drawing = fxdraw.draw(model, args, capture="run", name="g")
    nodes = drawing.graphs["g"].nodes
    facts = [
        (n.target, n.operands, [getattr(r.value, "shape", r.value) for r in n.results])
        for n in nodes
    ]
    return facts, drawing._program.notes


def lengths(self, x, mask):
    longest = int(mask.sum(1)[:2].max())
    return self.dense(x)[:, :longest]


def selected(self, x, mask):
    return self.dense(x)[mask.bool()], mask.nonzero(), mask.unique()


def written(self, x, mask):
    counts = torch.zeros(4, dtype=torch.long, device=x.device)
    counts[1:] += mask[1, 1:]
    sizes = torch.tensor([1, 1, 0, 0], device=x.device) + counts
    return self.dense(x).split(sizes.tolist())


def packed(self, x, mask):
    steps = nn.utils.rnn.pack_padded_sequence(x[..., None], mask.sum(1).cpu(), True, False)
    return nn.utils.rnn.pad_packed_sequence(self.gru(steps)[0])[0]


def with_a_constant_on_the_cpu(self, x, mask):
    return self.dense(x + torch.arange(4.0)) * mask.numpy().max()


@pytest.mark.parametrize(
    "forward", [lengths, selected, written, packed, with_a_constant_on_the_cpu]
)
def test_values_that_follow_from_the_inputs_are_the_true_ones(forward):
    def make():
        return module(forward, dense=nn.Linear(4, 4), gru=nn.GRU(1, 3))

    assert calls(make, (X, MASK), "meta") == calls(make, (X, MASK), "cpu")


def test_llama_with_padding():
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_hidden_layers": 3, "vocab_size": 9}
    config = transformers.LlamaConfig(num_attention_heads=4, **sizes)
    inputs = {"input_ids": MASK, "attention_mask": MASK}
    on_meta, on_cpu = (
        calls(lambda: transformers.LlamaForCausalLM(config), inputs, device)[0]
        for device in ("meta", "cpu")
    )
    assert [shapes for _, _, shapes in on_meta] == [shapes for _, _, shapes in on_cpu]


def test_a_value_that_depends_on_weights_is_assumed_and_the_caption_says_where():
    with torch.device("meta"):
        model = models.ValueBranch()
    drawing = fxdraw.draw(model, X)
    assert "sin" in titles(drawing)
    line = models.ValueBranch.forward.__code__.co_firstlineno + 2
    assert f"assumed at models.py:{line}." in " ".join(words(drawing).split())


def test_a_loop_on_an_assumed_value_ends():
    def forward(self, x):
        while (x := self.dense(x)).sum() > 0:
            pass
        return x

    drawing = fxdraw.draw(module(forward, dense=nn.Linear(4, 4, device="meta")), X, capture="run")
    assert titles(drawing)[-1] == "output"


def test_autocast_for_the_tensors_own_device():
    def forward(self, x):
        with torch.autocast(x.device.type, enabled=False):
            return self.dense(x)

    model = module(forward, dense=nn.Linear(4, 4, device="meta"))
    assert titles(fxdraw.draw(model, X, capture="run")) == ["x", "Linear", "output"]
