import argparse

import pytest

from fxdraw.cli.inputs import InputSpec, parse_input


@pytest.mark.parametrize(
    "text",
    [
        "1x3x8",
        "1,3,8",
        "(1, 3, 8)",
        "1X3X8",
        "1×3×8",
        "[1,3,8,]",
        " 1 3 8 ",
        "torch.Size([1, 3, 8])",
    ],
)
def test_shape_spellings(text):
    assert parse_input(text) == InputSpec(None, (1, 3, 8), "float32")


def test_names_dtypes_and_scalars():
    assert parse_input("ids=1x8:int64") == InputSpec("ids", (1, 8), "int64")
    assert parse_input("x=():BF16") == InputSpec("x", (), "bfloat16")


@pytest.mark.parametrize("text", ["", "1xx3", "-1x3", "1.5", "(1,3", "a=", "1x3:", "2:float33"])
def test_nonsense_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match=r"1x3x224x224|no dtype"):
        parse_input(text)


def test_a_misspelt_dtype_gets_the_nearest():
    with pytest.raises(argparse.ArgumentTypeError, match="Nearest: 'float16'"):
        parse_input("4:flaot16")
