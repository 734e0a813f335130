import pytest

from fxdraw.graph.model import Node
from fxdraw.views.families import family_of, family_of_class


@pytest.mark.parametrize(
    ("target", "family"),
    [
        ("torch.ops.prims.convert_element_type.default", "shape"),
        ("torch.ops.aten.convolution.default", "linear"),
        ("torch.ops.aten._scaled_mm.default", "linear"),
        ("torch.ops.aten.native_layer_norm.default", "norm"),
        ("torch.ops._c10d_functional.all_reduce.default", "collective"),
        ("torch.ops.mine.fused_rms_norm.default", "norm"),
        ("torch.ops.mine.normalish_convert.default", "other"),
    ],
)
def test_ops(target, family):
    assert family_of(Node("n", "call_function", target)) == family


def test_a_name_that_only_begins_alike_is_no_match():
    assert family_of(Node("n", "call_method", "normal_")) != "norm"
    assert family_of_class("mine.LlamaRMSNorm") == "norm"
