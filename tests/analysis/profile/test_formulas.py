"""Rows of the table of FLOP formulas, against counts worked out by hand."""

import pytest
import torch

import fxdraw


@pytest.mark.parametrize("capture", ["symbolic", "export", "make_fx", "run"])
@pytest.mark.parametrize(("padding", "steps"), [(0, 9), (2, 13)])
def test_a_time_batch_channel_convolution(padding, steps, capture):
    """A kernel of 3 fits 9 times into 11 steps. Padding counts, and the bias does not."""
    time, batch, kernel, channels_in, channels_out = 11, 2, 3, 5, 7
    x, weight = torch.ones(time, batch, channels_in), torch.ones(kernel, channels_in, channels_out)

    def convolve(x, weight, bias):
        return torch.conv_tbc(x, weight, bias, padding)

    found = fxdraw.profile(convolve, (x, weight, torch.ones(channels_out)), capture=capture)
    multiplications = steps * batch * channels_out * kernel * channels_in
    assert sum(found.values["flops"].values()) == 2 * multiplications
    assert (found.failed, "at least" in str(found)) == (None, False), str(found)
