import pytest
import torch
from torch import nn

import fxdraw


@pytest.mark.parametrize(
    ("model", "inputs", "advice"),
    [
        (nn.Bilinear(2, 2, 2), [torch.ones(2), torch.ones(2)], "give a tuple"),
        (lambda x: x.sin(), [torch.ones(2)], "give a tuple"),
        (nn.Linear(3, 2), (1, 3), r"torch\.zeros\(1, 3\)"),
    ],
)
def test_inputs_in_the_wrong_form_get_advice(model, inputs, advice):
    with pytest.raises(fxdraw.FxDrawError, match=advice):
        fxdraw.draw(model, inputs, capture="export")


def test_a_misspelt_keyword_gets_the_nearest():
    with pytest.raises(fxdraw.InputError, match=r"no input 'rigt'\. Nearest: 'right'"):
        fxdraw.draw(lambda left, right: left + right, torch.ones(2), {"rigt": torch.ones(2)})
