import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.ao.quantization import quantize_fx

import fxdraw
from tests.support.pictures import words


@pytest.mark.parametrize(
    ("prepare", "qconfigs"),
    [
        (quantize_fx.prepare_fx, quantization.get_default_qconfig_mapping),
        (quantize_fx.prepare_qat_fx, quantization.get_default_qat_qconfig_mapping),
    ],
)
def test_an_observer_shows_its_range_once_it_is_calibrated(prepare, qconfigs):
    x = torch.tensor([[-1.5, 0.0, 1.0, 7.25]])
    model = prepare(nn.Sequential(nn.Linear(4, 4)), qconfigs(), (x,))
    assert "range " not in words(fxdraw.draw(model, x))
    model(x)
    assert "range -1.5 … 7.25" in words(fxdraw.draw(model, x * 100))
