"""Inputs for diffusers' models, the likeliest first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.hub.documented import FRAMES, LENGTH, SAMPLES, SIDE, documented_shapes
from fxdraw.hub.signature import UNKNOWN_WIDTH, Inputs, Signature, integers, sides

_TEXT_WIDTHS = "encoder_hid_dim joint_attention_dim caption_channels text_embed_dim text_dim"
_TEXT_WIDTHS += " cap_feat_dim text_feat_dim context_in_dim cross_attention_dim"
_TOKENS, _MAX_LAYERS = 77, 64
#: The sizes and crop of the picture, which Stable Diffusion XL is told as numbers.
_TIME_IDS = 6


def diffusion_inputs(model: Signature) -> Iterator[Inputs]:
    conditions = _conditions(model)
    if not model.parameters:
        return
    for sample, extras in _samples(model):
        inputs = conditions | model.known(extras) | {model.parameters[0]: sample}
        inputs = _completed(model, inputs)
        yield inputs
        masks = {
            name: integers(1, _tokens(model)) for name in model.parameters if _is_text_mask(name)
        }
        if not masks.keys() <= inputs.keys():
            yield inputs | masks
        if "controlnet_cond" in model.parameters:  # newer ones take a latent, and no picture
            yield inputs | {"controlnet_cond": sample}
        if _has_frames(inputs):
            yield from _for_each_frame(model, inputs)
    # Autoencoders of video differ in the numbers of frames that they take.
    for sizes in {}, {"num_frames": 22}:
        if shapes := documented_shapes(model, sizes):
            yield (inputs := _as_documented(model, conditions, shapes))
            yield from _for_each_frame(model, inputs) if _has_frames(inputs) else ()


def _has_frames(inputs: Inputs) -> bool:
    videos = (each for each in inputs.values() if torch.is_tensor(each) and each.ndim == 5)
    return any(FRAMES in each.shape[1:3] for each in videos)


def _for_each_frame(model: Signature, inputs: Inputs) -> Iterator[Inputs]:
    """Yield the inputs with a text for each frame of a video, and with a time for each."""
    if torch.is_tensor(text := inputs.get("encoder_hidden_states")):
        yield inputs | {"encoder_hidden_states": model.floats(FRAMES, *text.shape[1:])}
    yield inputs | {name: model.floats(1, FRAMES) for name in inputs if "timestep" in name}


def _as_documented(
    model: Signature, conditions: Inputs, shapes: dict[str, tuple[int, ...]]
) -> Inputs:
    wanted = (name for name in shapes if name in (*model.required, *conditions))
    inputs: Inputs = {name: model.tensor(name, shapes[name]) for name in wanted}
    for name, value in conditions.items():  # the configuration may know a width that was a guess
        if name not in inputs or UNKNOWN_WIDTH in shapes[name]:
            is_a_sequence = name in inputs and len(shapes[name]) == getattr(value, "ndim", 0) == 3
            if is_a_sequence:
                inputs[name] = model.floats(*shapes[name][:2], value.shape[2])
            inputs.setdefault(name, value)
    side = int(LENGTH**0.5)
    grid = {"num_frames": 1, "height": side, "width": side, "audio_num_frames": LENGTH}
    return _completed(model, inputs | model.known(grid))


def _completed(model: Signature, inputs: Inputs) -> Inputs:
    """Guess each required input that is missing, and put those in a list that must be in one."""
    missing = [name for name in model.required if name not in inputs]
    model.guessed.update(missing)
    inputs = inputs | {name: _guess(model, name) for name in missing}
    for name, value in inputs.items():
        if torch.is_tensor(value) and re.match(r"(list|typing.List)\[", model.annotations[name]):
            inputs[name] = [value[0]]
        elif torch.is_tensor(value) and model.annotations[name] == "tuple[torch.Tensor, ...]":
            inputs[name] = [value] * _MAX_LAYERS  # the hidden states of a text encoder
    return inputs


def _tokens(model: Signature) -> int:
    return int(model.setting("max_text_seq_length", _TOKENS))


def _guess(model: Signature, name: str) -> Any:
    annotation = model.annotations[name]
    if annotation in ("int", "<class 'int'>"):
        return model.setting(f"{name}s", [0])[0]
    if re.search(r"[Ll]ist\[int\]", annotation):  # such as the frames of each chunk
        return [FRAMES]
    if annotation.startswith("tuple[int, int, int"):  # positions along each axis of a video
        return [torch.arange(size) for size in (FRAMES, SIDE // 2, SIDE // 2)]
    if name.endswith(("_size", "_coords")):
        return model.floats(1, 2)
    if "time" in name or name in ("t", "fps"):
        return model.floats(1, 3) if name.endswith("_ids") else model.floats(1)
    if model.is_of_integers(name):
        return model.tensor(name, (1, _tokens(model)))
    return model.floats(1, _tokens(model), model.setting(f"{name[:-1]}_dim", UNKNOWN_WIDTH))


def _is_text_mask(name: str) -> bool:
    return name.startswith("encoder_") and name.endswith("_mask")


def _samples(model: Signature) -> Iterator[tuple[torch.Tensor, Inputs]]:
    """Yield a picture, a sequence of patches, a video in both layouts, and a signal."""
    channels = model.setting("in_channels", 3)
    height, width = sides(model.setting("sample_size", SIDE))
    if "sample_height" in model.config:
        height, width = model.config["sample_height"], model.config["sample_width"]
    if "timestep" not in model.parameters:  # an autoencoder, whose picture is not yet shrunk
        height, width = max(height, 8 * SIDE), max(width, 8 * SIDE)
    control = model.floats(1, model.setting("conditioning_channels", 3), 8 * height, 8 * width)
    yield model.floats(1, channels, height, width), {"controlnet_cond": control}

    axes = len(model.setting("axes_dims_rope", [0] * 3))
    grid = {"num_frames": 1, "height": SIDE, "width": SIDE, "img_shapes": [(1, SIDE, SIDE)]}
    positions = {
        "img_ids": model.floats(SIDE**2, axes),
        "txt_ids": model.floats(_tokens(model), axes),
    }
    yield model.floats(1, SIDE**2, channels), grid | positions
    yield model.floats(1, channels, FRAMES, height, width), {}
    frames = (model.setting("sample_frames", 1) - 1) // model.setting(
        "temporal_compression_ratio", 1
    )
    yield model.floats(1, frames + 1, channels, height, width), {}
    yield model.floats(1, FRAMES, SIDE, SIDE, model.setting("in_visual_dim", channels)), {}
    yield model.floats(1, model.setting("audio_channels", channels), max(height, SAMPLES)), {}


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
