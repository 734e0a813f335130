"""Sound inputs for transformers' models, the likeliest first."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.hub.signature import Inputs, Signature, integers

_TOWERS = "audio_config audio_encoder_config encoder_config encoder"
_FEATURES = "num_mel_bins input_feat_per_channel feature_projection_input_dim input_feat_size"
_FEATURES += " input_dim feature_size"
_MASKS = ("input_features_mask", "feature_attention_mask", "audio_mel_mask")
_SAMPLES, _FRAMES = 16_000, 200
#: A number of samples that the usual hop lengths divide.
_WHOLE_FRAMES = 48_000


def audio_inputs(model: Signature) -> Iterator[Inputs]:
    features = model.first("input_features", "audio_input_features", "audio_mel")
    values = model.first("input_values")
    if not features and not values:
        return
    if features:
        yield from _spectrograms(model, features)
    if values:
        yield from _waveforms(model, values)
    with contextlib.suppress(Exception):  # not every model has an extractor that needs no files
        yield _extracted(model)


def _waveforms(model: Signature, name: str) -> Iterator[Inputs]:
    if bins := model.setting("num_mel_bins"):  # a spectrogram by another name
        yield {name: model.floats(1, model.setting("max_length", _FRAMES), bins)}
    yield {name: model.floats(1, _SAMPLES)}
    channels, second = model.setting("audio_channels", 1), model.setting("sampling_rate", _SAMPLES)
    yield {name: model.floats(1, channels, second)}
    yield {name: model.floats(1, _WHOLE_FRAMES)}


def _spectrograms(model: Signature, name: str) -> Iterator[Inputs]:
    bins = model.setting(_FEATURES, 80, _TOWERS)
    # Whisper and its kin take just one length, which a convolution halves.
    frames = 2 * model.setting("max_source_positions", _FRAMES // 2, _TOWERS)
    for shape, length in ((bins, frames), frames), ((_FRAMES, bins), _FRAMES):
        features = {name: model.floats(1, *shape)}
        if masks := model.known(dict.fromkeys(_MASKS, integers(1, length))):
            yield features | masks
            yield features | {key: mask.bool() for key, mask in masks.items()}
        yield features
    yield {name: model.floats(1, 1, _FRAMES, bins)}
    yield {name: model.floats(1, _FRAMES, 128)}  # the other usual number of mel bins


def _extracted(model: Signature) -> Inputs:
    """Run the model's own feature extractor on a second of silence."""
    from transformers.models.auto import feature_extraction_auto

    kind: Any = feature_extraction_auto.FEATURE_EXTRACTOR_MAPPING[type(model.config)]
    extractor = kind()
    rate = extractor.sampling_rate
    made = dict(extractor([torch.zeros(rate).numpy()], sampling_rate=rate, return_tensors="pt"))
    if "input_ids" in model.parameters and "attention_mask" in made:  # that name is the text's
        made |= dict.fromkeys(_MASKS, made.pop("attention_mask"))
    return model.known(made)
