"""Putting a PEFT adapter on its base model."""

from __future__ import annotations

import itertools
import re
from typing import Any

from torch import nn

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub.address import Address
from fxdraw.hub.files import weight_shapes
from fxdraw.hub.models import all_on_meta, building_on_meta

#: The shapes of the weights that an adapter saved, by their names in its base model.
Shapes = dict[str, tuple[int, ...]]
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
    r"\b(classifier|score)(\.out_proj)?\.weight$": "num_labels",
    r"\b(embed_tokens|word_embeddings|wte|shared|lm_head)\.weight$": "vocab_size",
}
_IN_PYTHON = "Load it with PEFT, and give that to fxdraw.figure."


def task_of(settings: dict[str, Any]) -> str:
    return _TASKS.get(str(settings.get("task_type")), "")


def saved_shapes(address: Address, settings: dict[str, Any]) -> Shapes:
    """Read the shapes of an adapter's weights. Nothing else tells the size of its own head."""
    shapes = weight_shapes(address, _WEIGHTS)
    has_own_layers = settings.get("modules_to_save") or "CLS" in str(settings.get("task_type"))
    if shapes is None and has_own_layers:
        raise InputError(
            f"it is an adapter with layers of its own, but no {_WEIGHTS} to tell their sizes. "
            + _IN_PYTHON
        )
    return {
        name.removeprefix("base_model.model.").replace(".base_layer", ""): shape
        for name, shape in (shapes or {}).items()
    }


def as_trained(base: dict[str, Any], settings: dict[str, Any], saved: Shapes) -> dict[str, Any]:
    """Give a base model's settings the class and the sizes that the adapter was trained with."""
    named = (settings.get("auto_mapping") or {}).get("base_model_class")
    trained = base | ({"architectures": [named]} if named else {})
    for name, (pattern, setting) in itertools.product(saved, _ROWS.items()):
        if re.search(pattern, name):
            trained[setting] = saved[name][0]
    if "num_labels" in trained:
        return {key: value for key, value in trained.items() if key not in _LABELS}
    return trained


def check_sizes(model: nn.Module, saved: Shapes) -> None:
    """Refuse a base model in which a weight that the adapter saved would not fit."""
    for name, weight in model.named_parameters(remove_duplicate=False):
        if name in saved and saved[name] != weight.shape:
            raise InputError(
                f"its {name} has the shape {list(saved[name])}, "
                f"but {list(weight.shape)} in its base model. {_IN_PYTHON}"
            )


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
