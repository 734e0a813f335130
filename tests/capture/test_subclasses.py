"""A tensor subclass is one weight, with what it says of itself."""

import pytest
import torch
from torch import nn

import fxdraw
from tests.support.models import module
from tests.support.pictures import titles, words

X = torch.ones(2, 32)


def quantized(config, **options):
    torchao = pytest.importorskip("torchao.quantization")
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU())
    if "group" in options:
        options["granularity"] = torchao.PerGroup(options.pop("group"))
    torchao.quantize_(model, getattr(torchao, config)(**options))
    return model


@pytest.mark.parametrize("capture", ["symbolic", "export", "run", "make_fx"])
def test_a_packed_weight_is_one_row(capture):
    drawing = fxdraw.draw(quantized("Int8WeightOnlyConfig"), X, capture=capture, depth=None)
    assert "weight i8 32×32" in words(drawing)
    assert not {"access_subclass_inner_tensor", "getattr"} & set(titles(drawing))


def test_bits_group_and_activations():
    four_bits = quantized("IntxWeightOnlyConfig", weight_dtype=torch.int4, group=16)
    drawing = fxdraw.draw(four_bits, X, color="dtype")
    assert "weight i4 32×32 group 16" in words(drawing)
    assert [box.dtype for box in drawing._picture.boxes] == ["f32", "i4", "f32", "f32"]
    dynamic = quantized("Int8DynamicActivationInt8WeightConfig")
    assert "activations int8 per row" in words(fxdraw.draw(dynamic, X))


@pytest.mark.skipif(torch.__version__ < "2.8", reason="its DTensors cannot be copied")
def test_placements_and_collectives(mesh):
    from torch.distributed.tensor import parallel

    def forward(self, x):
        return x + self.down(self.up(x).relu())

    model = module(forward, up=nn.Linear(32, 16), down=nn.Linear(16, 32))
    plan = {"up": parallel.ColwiseParallel(), "down": parallel.RowwiseParallel()}
    parallel.parallelize_module(model, mesh, plan)
    said = words(fxdraw.draw(model, X))
    assert "weight 16×32 Shard(0)" in said
    assert "weight 32×16 Shard(1)" in said
    assert "holds all_reduce" in words(fxdraw.draw(model, X, capture="make_fx", depth=0))
