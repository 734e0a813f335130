"""Small models that are ordinary to write and hard to capture."""

import importlib.metadata

import numpy as np
import pytest
import torch
from torch import nn

OLD_TRANSFORMERS = importlib.metadata.version("transformers") < "5"


class DictInput(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.dense = nn.Embedding(9, 4), nn.Linear(10, 2)

    def forward(self, data={}):  # noqa: B006
        joined = torch.cat([self.table(data["cat"]), data["num"], data["extra"]], 1)
        return self.dense(joined), 1 - joined

    @staticmethod
    def inputs():
        numbers = {"num": torch.ones(2, 3), "extra": torch.ones(2, 3)}
        return {"cat": torch.zeros(2, dtype=torch.long), **numbers}


class KMax(nn.Module):
    def forward(self, x):
        k = int(np.ceil(x.size(2) / 2))
        return x.gather(2, x.topk(k, dim=2)[1].sort(dim=2)[0])


class ValueBranch(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Sequential(nn.Linear(4, 4), nn.ReLU()), nn.Linear(4, 2)

    def forward(self, x):
        x = self.stem(x)
        if x.sum() >= 0:
            return self.head(x.sin())
        return x.cos()


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 6, batch_first=True)

    def forward(self, x, state):
        y, (h, c) = self.lstm(x, state)
        return y[:, -1], (h, c)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(4, 5)

    def forward(self, x):
        y = self.dense(x)
        return torch.cond(y.sum() > 0, lambda v: v.sin() - v, lambda v: 1 - v, (y,))


class Block(nn.Module):
    def __init__(self, width=4, scale=2, skip=True):
        super().__init__()
        self.up, self.down = nn.Linear(4, width), nn.Linear(width, 4)
        self.scale, self.skip = scale, skip

    def forward(self, x):
        y = self.down(self.up(x).relu() * self.scale)
        return y + (x if self.skip else y)


class Stack(nn.Module):
    def __init__(self, blocks, tap=None):
        super().__init__()
        self.layers, self.tap = nn.ModuleList(blocks), tap

    def forward(self, x):
        seen = []
        for layer in self.layers:
            seen.append(x := layer(x))
        return x if self.tap is None else x - seen[self.tap]


class ConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.mix, self.fc = nn.Conv2d(8, 8, 1), nn.Linear(288, 10)

    def forward(self, x):
        return self.fc(torch.erf(self.mix(self.block(x))).flatten(1))


def on_meta(make):
    """transformers 4 reads values while it builds masks, so there the model stays on the CPU."""
    with torch.device("cpu" if OLD_TRANSFORMERS else "meta"):
        return make().eval()


def module(forward, **members):
    """A module with this method, and these submodules, weights and attributes."""
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(model, name, member)
    return model


def quantized_reference(model, x):
    """Calibrated, with a quantize and a dequantize around each op."""
    from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx

    prepared = quantize_fx.prepare_fx(model.eval(), get_default_qconfig_mapping(), (x,))
    prepared(x)
    return quantize_fx.convert_to_reference_fx(prepared)


needs_torchscript = pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="2.16 makes none")
