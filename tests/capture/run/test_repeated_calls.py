"""The quick way for a repeated call gives the graph that the careful way does."""

import pytest
import torch
import torchvision
import transformers
from torch import nn

import fxdraw
from fxdraw.capture.run.repeated_calls import RepeatedCalls
from tests.support.models import module


def mixtral():
    sizes = {"hidden_size": 32, "intermediate_size": 8, "num_hidden_layers": 3, "vocab_size": 9}
    config = transformers.MixtralConfig(num_attention_heads=4, num_key_value_heads=2, **sizes)
    return transformers.MixtralForCausalLM(config), torch.ones(1, 5, dtype=torch.long, device="cpu")


def swin():
    model = torchvision.models.SwinTransformer([4, 4], 8, [4, 2], [2, 2], [2, 2])
    return model, torch.rand(1, 3, 32, 32, device="cpu")


def resnet():
    return torchvision.models.resnet18(), torch.rand(2, 3, 32, 32, device="cpu")


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("make", [mixtral, swin, resnet])
def test_the_graphs_are_equal(make, device, monkeypatch):
    with torch.device(device):
        model, x = make()
    quick = fxdraw.draw(model.train(device == "cpu"), x).graphs
    monkeypatch.setattr(RepeatedCalls, "pattern_of", lambda *_: None)
    assert dict(quick) == dict(fxdraw.draw(model, x).graphs)


CALLS = {
    "inplace": lambda weight, is_on: nn.functional.relu(weight, is_on),
    "max_norm": lambda weight, is_on: nn.functional.embedding(
        torch.arange(3), weight, max_norm=0.1 if is_on else None
    ),
    "training": lambda weight, is_on: nn.functional.batch_norm(
        torch.rand(2, 99), weight[0], weight[1].abs(), training=is_on
    ),
    "layer": lambda weight, is_on: nn.ReLU(is_on)(weight),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_that_writes_only_with_other_arguments(call):
    def forward(self):
        return [CALLS[call](self.weight.data, is_on) for is_on in (False, False, True)]

    model = module(forward, weight=nn.Parameter(-torch.ones(99, 99)))
    fxdraw.draw(model, (), {})
    assert (model.weight == -1).all()
