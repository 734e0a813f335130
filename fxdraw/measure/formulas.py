"""How many FLOPs an op takes: two for each multiplication in a product of matrices.

That is all that linear layers, convolutions, recurrent layers and attention do here. Attention
counts in full whatever its mask, and the backward pass of a fused op as twice its forward, so that
the numbers do not depend on the kernel. torch's own registry has the ops that are not listed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry

#: Takes an op's positional arguments and its first result.
Formula = Callable[[Sequence[Any], Any], int]


def flops_of(op: Any, name: str, args: Sequence[Any], kwargs: Any, result: Any) -> int | None:
    """Count an op's FLOPs, or return None without a formula. `name` is as in `ops.txt`."""
    if name in _FORMULAS:
        return _FORMULAS[name](args, result[0] if isinstance(result, tuple | list) else result)
    formula = flop_registry.get(getattr(op, "overloadpacket", None))
    return None if formula is None else int(formula(*args, **(kwargs or {}), out_val=result))


def has_formula(op: Any, name: str) -> bool:
    return name in _FORMULAS or getattr(op, "overloadpacket", None) in flop_registry


def _nothing(args: Sequence[Any], out: Any) -> int:
    return 0


def _product(position: int) -> Formula:
    """Make the formula of an op whose result sums over the last dimension of one argument."""
    return lambda args, out: 2 * out.numel() * args[position].shape[-1]


def _summed_products(args: Sequence[Any], out: Any) -> int:
    return int(2 * args[1].numel() * out.shape[-1])


def _grouped_product(args: Sequence[Any], out: Any) -> int:
    left, right = args[:2]
    if left.dim() == right.dim() == 2:  # the groups share out the dimension that is summed over
        return int(2 * left.numel() * right.shape[-1])
    return int(2 * out.numel() * left.shape[-1])


def _trilinear(args: Sequence[Any], out: Any) -> int:
    """Count a bilinear layer or its gradient: a product for each combination of indices."""
    shapes = [list(tensor.shape) for tensor in args[:3]]
    for shape, inserted in zip(shapes, args[3:6]):
        for position in sorted(inserted):
            shape.insert(position, 1)
    return int(2 * math.prod(map(max, zip(*shapes))))


def _weight_of(args: Sequence[Any]) -> Any:
    """Find a convolution's weight, packed or not, among the arguments after its input."""
    for each in args[1:]:
        if isinstance(each, torch.ScriptObject):
            return each.weight()  # type: ignore[attr-defined]
    return next(each for each in args[1:] if isinstance(each, torch.Tensor) and each.dim() > 2)


def _convolution(args: Sequence[Any], out: Any) -> int:
    return int(2 * out.numel() * math.prod(_weight_of(args).shape[1:]))


def _transposed_convolution(args: Sequence[Any], out: Any) -> int:
    return int(2 * args[0].numel() * math.prod(_weight_of(args).shape[1:]))


def _time_batch_channel_convolution(args: Sequence[Any], out: Any) -> int:
    """Count a convolution whose weight is [kernel, channels in, channels out]."""
    return int(2 * out.numel() * math.prod(args[1].shape[:2]))


def _convolution_backward(args: Sequence[Any], out: Any) -> int:
    """Count a whole convolution for the input's gradient, and one for the weight's."""
    gradient, inputs, weight, is_transposed, wanted = *args[:3], args[7], args[10]
    positions = (inputs if is_transposed else gradient).numel()
    return int(2 * positions * math.prod(weight.shape[1:]) * sum(wanted[:2]))


def _attention(query: Any, key: Any, value: Any) -> int:
    queries = math.prod(query.shape[:-1])
    return int(2 * queries * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


def _cudnn_attention(args: Sequence[Any], out: Any) -> int:
    """Count attention on [batch, heads, steps, width], or on sequences laid end to end."""
    if args[0].dim() == 4:
        return _attention(*args[:3])
    query, _, value, _, query_starts, key_starts = args[:6]
    pairs = int((query_starts.diff().long() * key_starts.diff()).sum())
    return int(2 * pairs * query.shape[1] * (query.shape[-1] + value.shape[-1]))


def _linear_backward(args: Sequence[Any], out: Any) -> int:
    _, gradient, weight, wanted = args
    return int(2 * gradient.numel() * weight.shape[-1] * sum(wanted[:2]))


def _whole_attention(tokens: int, keys: Any, width: int) -> int:
    """Count attention together with its four projections."""
    key_tokens = math.prod(keys.shape[:-1])
    return int(4 * width * width * (tokens + key_tokens) + 4 * tokens * keys.shape[-2] * width)


def _multi_head_attention(args: Sequence[Any], out: Any) -> int:
    return _whole_attention(math.prod(args[0].shape[:-1]), args[1], args[3])


def _encoder_layer(args: Sequence[Any], out: Any) -> int:
    source, width, feed_forward = args[0], args[1], args[14]
    tokens = math.prod(source.shape[:-1])
    return int(_whole_attention(tokens, source, width) + 4 * tokens * feed_forward.numel())


def _recurrence(inputs: Any, weights: Sequence[Any]) -> int:
    """Count one pass through every matrix for each step of each sequence."""
    elements = sum(weight.numel() for weight in weights if weight.dim() == 2)
    return int(2 * math.prod(inputs.shape[:-1]) * elements)


def _packed_recurrence(gates: int) -> Formula:
    """Make a formula that infers the packed weights' sizes from the input and the state."""

    def formula(args: Sequence[Any], out: Any) -> int:
        is_packed_sequence = isinstance(args[1], torch.Tensor) and args[1].dim() == 1
        state = args[2 if is_packed_sequence else 1]
        cells, _, hidden = (state if isinstance(state, torch.Tensor) else state[0]).shape
        directions = out.shape[-1] // hidden
        widths = directions * args[0].shape[-1] + (cells - directions) * out.shape[-1]
        return int(2 * math.prod(args[0].shape[:-1]) * gates * hidden * (widths + cells * hidden))

    return formula


def _packed_cell(gates: int) -> Formula:
    return lambda args, out: 2 * gates * out.numel() * (args[0].shape[-1] + out.shape[-1])


def _named(formula: Formula, names: str, prefix: str = "") -> dict[str, Formula]:
    return {prefix + name: formula for name in names.split()}


_KERNELS = "flash_attention flash_attention_for_cpu efficient_attention cudnn_attention "
_KERNELS += "fused_attention_overrideable attention_math_for_mps"
_CONVOLUTIONS = [f"conv{rank}d{end}" for rank in "123" for end in ("", "_relu", "_dynamic")]
_TRANSPOSED = [f"conv_transpose{rank}d{end}" for rank in "123" for end in ("", "_dynamic")]
_FORMULAS: dict[str, Formula] = {
    # The table of ops has these among the linear ones, but they only look rows up.
    **_named(_nothing, "embedding embedding_dense_backward embedding_renorm_ _embedding_bag"),
    **_named(_nothing, "_embedding_bag_forward_only _embedding_bag_backward"),
    # An outer product sums nothing, and is elementwise however else it is written.
    **_named(_nothing, "addr addr_"),
    **_named(_convolution, "_conv_depthwise2d conv_depthwise3d slow_conv3d_forward"),
    **_named(_convolution, "slow_conv_dilated2d slow_conv_dilated3d"),
    **_named(_transposed_convolution, "slow_conv_transpose2d slow_conv_transpose3d"),
    # These do the gates of a cell, after its products.
    **_named(_nothing, "_thnn_fused_lstm_cell _thnn_fused_gru_cell _thnn_fused_gru_cell_backward"),
    **_named(_product(0), "mv dot vdot _int_mm mkldnn_linear _scaled_mm_v2 _dyn_quant_matmul_4bit"),
    **_named(_product(0), "_weight_int8pack_mm _weight_int4pack_mm _weight_int4pack_mm_for_cpu"),
    **_named(_product(1), "addmv addmv_ addmm_ baddbmm_ _addmm_activation"),
    **_named(_summed_products, "addbmm addbmm_"),
    **_named(_grouped_product, "_grouped_mm _scaled_grouped_mm _scaled_grouped_mm_v2"),
    **_named(_product(0), "mkl::_mkl_linear mkldnn::_linear_pointwise onednn::qlinear_pointwise"),
    **_named(_product(0), "onednn::linear_dynamic_fp16 onednn::linear_relu_dynamic_fp16"),
    **_named(_product(0), "linear linear_relu linear_leaky_relu linear_tanh matmul", "quantized::"),
    **_named(_product(0), "linear_dynamic linear_relu_dynamic", "quantized::"),
    **_named(_product(0), "linear_dynamic_fp16 linear_relu_dynamic_fp16", "quantized::"),
    "_weight_int4pack_mm_with_scales_and_zeros": _product(0),
    "linear_backward": _linear_backward,
    "_trilinear": _trilinear,
    "conv_tbc": _time_batch_channel_convolution,
    "convolution_backward": _convolution_backward,  # torch's own leaves out the groups
    **_named(_convolution, " ".join([*_CONVOLUTIONS, "conv2d_add conv2d_add_relu"]), "quantized::"),
    **_named(_transposed_convolution, " ".join(_TRANSPOSED), "quantized::"),
    **_named(_convolution, "mkldnn::_convolution_pointwise torchvision::deform_conv2d"),
    **_named(_convolution, "mkldnn_convolution onednn::qconv_pointwise onednn::qconv2d_pointwise"),
    **_named(lambda args, _: _attention(*args[:3]), _KERNELS, "_scaled_dot_product_"),
    **{
        f"_scaled_dot_product_{kernel}_backward": lambda args, _: 2 * _attention(*args[1:4])
        for kernel in _KERNELS.split()
    },
    "_cudnn_attention_forward": _cudnn_attention,
    "flex_attention": lambda args, _: _attention(*args[:3]),
    "flex_attention_backward": lambda args, _: 2 * _attention(*args[:3]),
    "_native_multi_head_attention": _multi_head_attention,
    "_transformer_encoder_layer_fwd": _encoder_layer,
    "mkldnn_rnn_layer": lambda args, _: _recurrence(args[0], args[1:3]),
    "mkldnn_rnn_layer_backward": lambda args, _: 2 * _recurrence(args[0], args[1:3]),
    **_named(lambda args, _: _recurrence(args[0], args[1]), "_cudnn_rnn miopen_rnn"),
    **_named(
        lambda args, _: 2 * _recurrence(args[0], args[1]), "_cudnn_rnn_backward miopen_rnn_backward"
    ),
    "_lstm_mps": lambda args, _: _recurrence(args[0], args[2]),
    "lstm_mps_backward": lambda args, _: 2 * _recurrence(args[5], args[8]),
    "quantized_lstm": _packed_recurrence(gates=4),
    "quantized_gru": _packed_recurrence(gates=3),
    "quantized::quantized_lstm_cell_dynamic": _packed_cell(gates=4),
    "quantized::quantized_gru_cell_dynamic": _packed_cell(gates=3),
    "quantized::quantized_rnn_tanh_cell_dynamic": _packed_cell(gates=1),
    "quantized::quantized_rnn_relu_cell_dynamic": _packed_cell(gates=1),
}
