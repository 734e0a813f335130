"""The difference between two tensors."""

import math

import pytest
import torch

from fxdraw.measure.comparison.differences import Tolerance, difference_between


def difference(expected, actual, **tolerances):
    return difference_between(expected, actual, 0.0, Tolerance(**tolerances))


@pytest.mark.parametrize(
    "dtype", [torch.half, torch.bfloat16, torch.float, torch.double, torch.cfloat]
)
def test_a_given_tolerance_is_that_of_assert_close(dtype):
    expected = (
        (torch.randn(3, 70_000, generator=torch.Generator().manual_seed(0)) * 3).to(dtype).t()
    )
    verdicts = set()
    for exponent in range(-9, 1):
        actual = expected.clone()
        actual[69_999, 1] += 3 * 10**exponent
        try:
            torch.testing.assert_close(actual, expected)
            is_close = True
        except AssertionError:
            is_close = False
        found = difference(expected, actual, atol=1e-7 if dtype is torch.double else 1e-5)
        gap = float((actual.cdouble() - expected.cdouble()).abs().max())
        assert (found.agrees, found.error) == (is_close, pytest.approx(gap))
        if gap:
            signal = float(expected.cdouble().abs().square().sum())
            assert found.sqnr == pytest.approx(min(150, 10 * math.log10(signal / gap**2)))
        verdicts.add(is_close)
    assert verdicts == {False, True}


def test_masks_and_nans_in_the_same_places_agree():
    lowest = torch.finfo(torch.float).min
    expected = torch.tensor([math.nan, -math.inf, lowest, 1.0])
    assert difference(expected, expected.clone()).error == 0
    assert difference(expected, expected + torch.tensor([0, 0, 0, 0.1])).sqnr < 21
    assert difference(expected, expected.nan_to_num()).error == math.inf


def test_the_masks_of_two_dtypes_agree():
    masks = (
        torch.tensor([torch.finfo(each).min, 1], dtype=each) for each in (torch.float, torch.half)
    )
    assert difference(*masks).agrees
