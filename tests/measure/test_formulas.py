"""Rows of the table of FLOP formulas, against counts worked out by hand."""

import pytest
import torch

import fxdraw
from fxdraw.measure.formulas import flops_of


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


def on_meta(*shape):
    return torch.empty(shape, device="meta")


LSTM_WEIGHTS = [on_meta(28, 5), on_meta(28, 7), on_meta(28), on_meta(28)]
STARTS = torch.tensor([0, 2, 7])


@pytest.mark.parametrize(
    ("name", "args", "result", "multiplications"),
    [
        ("linear_backward", (on_meta(3, 5), on_meta(3, 7), on_meta(7, 5), [True] * 3), None, 210),
        ("linear_backward", (on_meta(3, 5), on_meta(3, 7), on_meta(7, 5), [0, 1, 1]), None, 105),
        (
            "lstm_mps_backward",
            (*[None] * 5, on_meta(3, 2, 5), None, None, LSTM_WEIGHTS),
            None,
            2 * 6 * 28 * 12,
        ),
        ("miopen_rnn_backward", (on_meta(3, 2, 5), LSTM_WEIGHTS), None, 2 * 6 * 28 * 12),
        ("_scaled_grouped_mm_v2", (on_meta(6, 5), on_meta(2, 5, 7)), on_meta(6, 7), 210),
        ("_weight_int4pack_mm_with_scales_and_zeros", (on_meta(3, 64),), on_meta(3, 8), 3 * 64 * 8),
        ("_cudnn_attention_forward", [on_meta(2, 3, 5, 8)] * 3, None, 2 * (2 * 3 * 5 * 5 * 8)),
        (
            "_cudnn_attention_forward",
            [*[on_meta(7, 3, 8)] * 3, None, STARTS, STARTS],
            None,
            2 * (4 + 25) * 3 * 8,
        ),
    ],
)
def test_kernels_of_accelerators(name, args, result, multiplications):
    """These cannot run here, so each formula gets the arguments that the op's schema lists."""
    assert flops_of(None, name, args, {}, result) == 2 * multiplications
