"""The layers of earlier releases, which stored fewer settings or all attributes as text."""

from __future__ import annotations

import re
from dataclasses import replace

from fxdraw.graph.model import Module
from fxdraw.graph.values import Value, hidden

#: The name of a class, a function or a dtype, or True, False or None.
_NO_DATA = re.compile(r"[A-Za-z_][\w.]*")
#: Files of release 2 do not say which attributes are arguments. These are those of torch's layers.
_TORCHS_SETTINGS = frozenset(
    """
    alpha approximate averaging_constant beta bins blank ch_axis cutoffs d_model delta dilation dim
    div_value divisor_override downscale_factor dropout embed_dim embedding_dim end_dim eps groups
    head_dim hidden_size ignore_index in1_features in2_features in_channels in_features input_size
    k kdim kernel_size label_smoothing lambd lower margin max_norm max_val min_val mode momentum
    n_classes negative_slope nonlinearity norm_type normalized_shape num_channels num_embeddings
    num_features num_groups num_heads num_layers num_parameters out_channels out_features
    output_padding output_ratio output_size p padding padding_idx padding_mode proj_size quant_max
    quant_min reduction scale scale_factor size start_dim stride threshold unflattened_size upper
    upscale_factor vdim zero_point
    """.split()
)


def vetted(module: Module) -> Module:
    """Hide the attributes that an earlier release stored as text."""
    if module.is_vetted or not module.settings:
        return module
    settings = tuple(
        (name, value if _is_torchs_setting(name) or _is_a_name(value) else hidden(value))
        for name, value in module.settings
    )
    return replace(module, settings=settings, is_vetted=True)


def tells_an_attribute(line: str, module: Module) -> bool:
    """Return whether a line of a diff that an earlier release made shows what is hidden now."""
    name, _, change = line.partition(": ")
    if module.is_vetted or " -> " not in change or _is_torchs_setting(name):
        return False
    if name in dict(module.settings):
        return dict(vetted(module).settings)[name] != dict(module.settings)[name]
    return change.endswith(("' -> none", '" -> none')) and name not in dict(module.options)


def comparable_settings(layer: Module, other: Module) -> dict[str, Value]:
    """Return the settings that both layers know. Release 1 stored only options and constants."""
    told = dict((*other.options, *other.constants))
    return {
        name: value
        for name, value in layer.settings
        if other.settings or name in told or name == "forward hooks"
    }


def _is_torchs_setting(dotted_name: str) -> bool:
    name = dotted_name.rpartition(".")[2]
    return name in _TORCHS_SETTINGS or name == "forward hooks"


def _is_a_name(value: Value) -> bool:
    return isinstance(value, str) and bool(_NO_DATA.fullmatch(value))
