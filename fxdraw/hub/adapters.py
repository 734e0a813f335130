"""Putting a PEFT adapter on its base model."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any

from torch import nn

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub.models import all_on_meta, building_on_meta

#: The head that an adapter was trained with, as transformers' Auto classes name it.
_TASKS = {
    "CAUSAL_LM": "CausalLM",
    "SEQ_2_SEQ_LM": "Seq2SeqLM",
    "SEQ_CLS": "SequenceClassification",
    "TOKEN_CLS": "TokenClassification",
    "QUESTION_ANS": "QuestionAnswering",
}
#: These settings give first values to weights, or name files, tokenizers or modules to load.
_LOADS = re.compile(r"init|(loftq|eva|corda|megatron)_|_ga_|_path$|_file$|^adapters$|^tokenizer")
_WEIGHTS, _LABELS = "adapter_model.safetensors", ("id2label", "label2id")
#: By the end of a saved weight's name: the setting that its rows give.
_ROWS = {
    r"\.(classifier|score)(\.out_proj)?\.weight$": "num_labels",
    r"\.(embed_tokens|word_embeddings|wte|lm_head)(\.base_layer)?\.weight$": "vocab_size",
}


def task_of(settings: dict[str, Any]) -> str:
    return _TASKS.get(str(settings.get("task_type")), "")


def as_trained(
    base: dict[str, Any], settings: dict[str, Any], folder: Path
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Give a base model's settings the class and the sizes that the adapter was trained with.

    Returns:
        The settings, and a note if sizes may differ.
    """
    named = (settings.get("auto_mapping") or {}).get("base_model_class")
    trained = base | ({"architectures": [named]} if named else {})
    if not (folder / _WEIGHTS).is_file():
        has_own_layers = settings.get("modules_to_save") or "CLS" in str(settings.get("task_type"))
        note = "Its numbers of labels and tokens are taken from the configuration."
        return trained, (note,) * bool(has_own_layers)
    with require_extra("safetensors", "hf").safe_open(folder / _WEIGHTS, "pt") as weights:
        for name, (pattern, setting) in itertools.product(weights.keys(), _ROWS.items()):
            if re.search(pattern, name):
                trained[setting] = weights.get_slice(name).get_shape()[0]
    if "num_labels" in trained:
        trained = {key: value for key, value in trained.items() if key not in _LABELS}
    return trained, ()


def with_adapter(model: nn.Module, settings: dict[str, Any]) -> nn.Module:
    peft = require_extra("peft", "hf")
    if settings.get("peft_type") == "XLORA":
        raise InputError("it mixes other adapters. Draw one of those, or load it in Python.")
    kept = {key: value for key, value in settings.items() if not _LOADS.search(key)}
    try:
        config = peft.PeftConfig.from_peft_type(**kept | {"inference_mode": False})
        with building_on_meta():
            adapted = peft.get_peft_model(model, config)
    except Exception as error:
        raise InputError(f"its adapter does not fit its base model ({one_line(error)}).") from None
    # All but learned prompts are within the model, whose own signature says what it takes.
    return all_on_meta(adapted if config.is_prompt_learning else adapted.get_base_model())
