"""Inputs for diffusers' models, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.hub.repair import UNKNOWN_WIDTH
from fxdraw.hub.signature import Inputs, Signature, integers, sides

_TEXT_WIDTHS = "encoder_hid_dim joint_attention_dim caption_channels text_embed_dim text_dim"
_TEXT_WIDTHS += " cap_feat_dim text_feat_dim context_in_dim cross_attention_dim"
_TOKENS, _FRAMES, _SIDE, _SAMPLES = 77, 9, 32, 2**14
#: The sizes and crop of the picture, which Stable Diffusion XL is told as numbers.
_TIME_IDS = 6


def diffusion_inputs(model: Signature) -> Iterator[Inputs]:
    conditions = _conditions(model)
    if not model.parameters:
        return
    for sample, extras in _samples(model):
        inputs = conditions | model.known(extras) | {model.parameters[0]: sample}
        inputs |= {
            name: _guess(model, name) for name in model.required_tensors if name not in inputs
        }
        yield inputs
        masks = {
            name: integers(1, _tokens(model)) for name in model.parameters if _is_text_mask(name)
        }
        if not masks.keys() <= inputs.keys():
            yield inputs | masks
        if "controlnet_cond" in model.parameters:  # newer ones take a latent, and no picture
            yield inputs | {"controlnet_cond": sample}


def _tokens(model: Signature) -> int:
    return int(model.setting("max_text_seq_length", _TOKENS))


def _guess(model: Signature, name: str) -> torch.Tensor:
    if name.endswith("mask"):
        return integers(1, _tokens(model))
    if name.endswith(("_size", "_coords")):
        return model.floats(1, 2)
    if "time" in name or name == "fps":
        return model.floats(1, 3) if name.endswith("_ids") else model.floats(1)
    return model.floats(1, _tokens(model), UNKNOWN_WIDTH)


def _is_text_mask(name: str) -> bool:
    return name.startswith("encoder_") and name.endswith("_mask")


def _samples(model: Signature) -> Iterator[tuple[torch.Tensor, Inputs]]:
    """Yield a picture, a sequence of patches, a video in both layouts, and a signal."""
    channels = model.setting("in_channels", 3)
    height, width = sides(model.setting("sample_size", _SIDE))
    if "sample_height" in model.config:
        height, width = model.config["sample_height"], model.config["sample_width"]
    if "timestep" not in model.parameters:  # an autoencoder, whose picture is not yet shrunk
        height, width = max(height, 8 * _SIDE), max(width, 8 * _SIDE)
    control = model.floats(1, model.setting("conditioning_channels", 3), 8 * height, 8 * width)
    yield model.floats(1, channels, height, width), {"controlnet_cond": control}

    axes = len(model.setting("axes_dims_rope", [0] * 3))
    grid = {"num_frames": 1, "height": _SIDE, "width": _SIDE, "img_shapes": [(1, _SIDE, _SIDE)]}
    positions = {
        "img_ids": model.floats(_SIDE**2, axes),
        "txt_ids": model.floats(_tokens(model), axes),
    }
    yield model.floats(1, _SIDE**2, channels), grid | positions
    yield model.floats(1, channels, _FRAMES, height, width), {}
    frames = (model.setting("sample_frames", 1) - 1) // model.setting(
        "temporal_compression_ratio", 1
    )
    yield model.floats(1, frames + 1, channels, height, width), {}
    yield model.floats(1, model.setting("audio_channels", channels), max(height, _SAMPLES)), {}


def _conditions(model: Signature) -> Inputs:
    inputs: dict[str, Any] = {"timestep": integers(1)}
    if width := model.setting(_TEXT_WIDTHS):
        width = width if isinstance(width, int) else width[0]
        inputs["encoder_hidden_states"] = model.floats(1, _tokens(model), width)
    if width := model.setting("pooled_projection_dim"):
        inputs["pooled_projections"] = model.floats(1, width)
    if model.setting("guidance_embeds"):
        inputs["guidance"] = model.floats(1)
    if model.setting("num_class_embeds num_embeds_ada_norm"):
        inputs["class_labels"] = integers(1)
    if model.setting("addition_embed_type") == "text_time":
        times = _TIME_IDS * model.setting("addition_time_embed_dim")
        text = model.floats(1, model.setting("projection_class_embeddings_input_dim") - times)
        inputs["added_cond_kwargs"] = {"text_embeds": text, "time_ids": model.floats(1, _TIME_IDS)}
    elif model.setting("norm_type") == "ada_norm_single":
        sizes = {"resolution": model.floats(1, 2), "aspect_ratio": model.floats(1, 1)}
        inputs["added_cond_kwargs"] = sizes
    return model.known(inputs)
