"""Putting a PEFT adapter on its base model."""

from __future__ import annotations

import re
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


def task_of(settings: dict[str, Any]) -> str:
    return _TASKS.get(str(settings.get("task_type")), "")


def with_adapter(model: nn.Module, settings: dict[str, Any]) -> nn.Module:
    peft = require_extra("peft", "hf")
    if settings.get("peft_type") == "XLORA":
        raise InputError("it mixes other adapters. Draw one of those, or load it in Python.")
    kept = {key: value for key, value in settings.items() if not _LOADS.search(key)}
    try:
        config = peft.PeftConfig.from_peft_type(**kept)
        with building_on_meta():
            adapted = peft.get_peft_model(model, config)
    except Exception as error:
        raise InputError(f"its adapter does not fit its base model ({one_line(error)}).") from None
    # All but learned prompts are within the model, whose own signature says what it takes.
    return all_on_meta(adapted if config.is_prompt_learning else adapted.get_base_model())
