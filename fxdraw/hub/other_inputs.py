"""Inputs that are no text, image or sound, by the names that transformers' models give them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import torch

from fxdraw.hub.signature import UNKNOWN_WIDTH, Inputs, Signature, integers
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


_BY_NAME: dict[str, Callable[[Signature], torch.Tensor]] = {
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
    "task_inputs": lambda model: integers(1, model.setting("task_seq_len")),
    "image_attention_mask": lambda model: integers(1, TOKENS, 1).bool(),
    "merge_sizes": lambda model: integers(1),
    "lang_ids": lambda model: integers(1, fill=0),
    "lang_id": lambda model: integers(1, 1),
}
#: These have defaults in many models that do well without them.
_RARELY_NEEDED = ("hidden_states", "inputs_embeds", "encoder_hidden_states")


def other_inputs(model: Signature, given: Inputs) -> Iterator[Inputs]:
    """Yield the required inputs alone, and then with optional ones."""
    missing = [name for name in model.parameters if name not in given]
    required = {name: _made(model, name) for name in missing if name in model.required_tensors}
    optional = [name for name in missing if name in _BY_NAME and name not in required]
    choices = [(), tuple(name for name in optional if name not in _RARELY_NEEDED)]
    if required and "encoder_hidden_states" in optional:  # what its cross-attention reads
        choices.append(("encoder_hidden_states",))
    if not given and not required:
        choices += [(name,) for name in optional]
    for names in dict.fromkeys(choices):
        if given or required or names:
            yield required | {name: _made(model, name) for name in names}


def _made(model: Signature, name: str) -> torch.Tensor:
    if name in _BY_NAME:
        with contextlib.suppress(TypeError):  # the configuration has no such size
            return _BY_NAME[name](model)
    model.guessed.add(name)
    if name.endswith(("_ids", "_mask")):
        return integers(1, TOKENS)
    return model.floats(1, TOKENS, UNKNOWN_WIDTH)
