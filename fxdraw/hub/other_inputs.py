"""Inputs that are no text, image or sound, by the names that transformers' models give them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from fxdraw.hub.signature import Inputs, Signature, integers
from fxdraw.hub.text import TOKENS

_STEPS = 8


def _hidden(model: Signature) -> torch.Tensor:
    return model.floats(1, TOKENS, model.setting("hidden_size d_model"))


def _series(model: Signature) -> torch.Tensor:
    length = model.setting("context_length", 64) + max(model.setting("lags_sequence", [0]))
    channels = model.setting("num_input_channels")
    return model.floats(1, length, channels) if channels else model.floats(1, length)


def _steps(setting: str) -> Callable[[Signature], torch.Tensor]:
    return lambda model: model.floats(1, _STEPS, model.setting(setting, 1))


#: What to give each parameter.
_BY_NAME: dict[str, Callable[[Signature], Any]] = {
    # Documents and regions of an image.
    "bbox": lambda model: integers(1, TOKENS, 4),
    "visual_feats": _steps("visual_feat_dim"),
    "visual_pos": _steps("visual_pos_dim"),
    "visual_embeds": _steps("visual_embedding_dim"),
    # Time series.
    "past_values": _series,
    "past_observed_mask": _series,
    "past_values_padding": lambda model: torch.zeros_like(_series(model)),
    "past_time_features": lambda model: model.floats(
        *_series(model).shape[:2], model.setting("num_time_features", 0)
    ),
    "freq": lambda model: integers(1, 1),
    # Trajectories.
    "states": _steps("state_dim"),
    "actions": _steps("act_dim"),
    "returns_to_go": _steps(""),
    "timesteps": lambda model: integers(1, _STEPS),
    # The middle of a larger model.
    "hidden_states": _hidden,
    "inputs_embeds": _hidden,
    "inputs": _hidden,
    "query_embeds": _hidden,
    "encoder_hidden_states": lambda model: model.floats(
        1, TOKENS, model.setting("encoder_hidden_size cross_attention_hidden_size hidden_size")
    ),
    "spectrogram": _steps("model_in_dim num_mel_bins"),
    "lang_id": lambda model: integers(1, 1),
}
#: These have defaults in many models that do well without them.
_RARELY_NEEDED = ("hidden_states", "inputs_embeds", "encoder_hidden_states")


def other_inputs(model: Signature, given: Inputs) -> Iterator[Inputs]:
    """First just what is required, and then all that there is a rule for."""
    wanted = [name for name in model.parameters if name in _BY_NAME and name not in given]
    required = [name for name in wanted if name in model.required]
    optional = [name for name in wanted if name not in _RARELY_NEEDED or not given]
    choices = [tuple(required), tuple(dict.fromkeys(required + optional))]
    if not given:
        choices += [(name,) for name in wanted]
    for names in dict.fromkeys(choices):
        if given or names:
            yield {name: _BY_NAME[name](model) for name in names}
