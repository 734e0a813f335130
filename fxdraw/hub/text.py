"""Token inputs for transformers' models, with placeholders for image and sound features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import torch

from fxdraw.hub.models import configs_in
from fxdraw.hub.signature import Inputs, Signature, integers

TOKENS = 16
#: By modality: the settings that may name the token which stands for one of its features.
PLACEHOLDERS = {
    "image": "image_token_id image_token_index",
    "audio": "audio_token_id audio_token_index",
}


def text_inputs(model: Signature, features: Mapping[str, int]) -> Inputs:
    """Make tokens, with as many placeholders for each modality as `features` says."""
    word, tokens = _ordinary_token(model), []
    for modality, count in features.items():
        if (placeholder := model.setting(PLACEHOLDERS[modality])) and count:
            tokens += [word, *[placeholder] * count]
    ids = torch.tensor([tokens + [word] * TOKENS])
    end = model.setting("eos_token_id")
    if isinstance(end, int) and _classifies_a_text(model):
        ids[0, 0] = end  # some read their answer there; at the start, a shorter text keeps it
    inputs: Inputs = {"input_ids": ids}
    if tokens:
        is_image = ids == model.setting(PLACEHOLDERS["image"], -1)
        inputs["mm_token_type_ids"] = is_image.long()
    if "attention_mask" in model.required:
        inputs["attention_mask"] = torch.ones_like(ids)
    return model.known(inputs) if "input_ids" in model.parameters else {}


def decoder_inputs(model: Signature) -> Inputs:
    can_shift = getattr(model.config, "decoder_start_token_id", None) is not None
    if _classifies_a_text(model) and can_shift:  # its decoder then reads the same tokens
        return {}
    return model.known({"decoder_input_ids": integers(1, TOKENS, fill=_ordinary_token(model))})


def _classifies_a_text(model: Signature) -> bool:
    return model.class_name.endswith("ForSequenceClassification")


def _ordinary_token(model: Signature) -> int:
    special = set(_special_tokens(model))
    return next(token for token in range(1, len(special) + 2) if token not in special)


def _special_tokens(model: Signature) -> Iterator[int]:
    for config in configs_in(model.config):
        for name, value in vars(config).items():
            if "token_i" in name and isinstance(value, int):
                yield value
