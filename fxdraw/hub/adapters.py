"""Putting a PEFT adapter on its base model, and checking that its saved weights fit there."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from typing import Any

from torch import nn

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub.address import Address
from fxdraw.hub.files import Shapes, find_file, pickled_shapes, weight_shapes
from fxdraw.hub.models import NO_HEAD, all_on_meta, building_on_meta

#: The heads that an adapter may have been trained with, as transformers' Auto classes name them.
#: The empty one is that of the base model's configuration.
_TASKS = {
    "CAUSAL_LM": ("CausalLM",),
    "SEQ_2_SEQ_LM": ("Seq2SeqLM",),
    "SEQ_CLS": ("SequenceClassification",),
    "TOKEN_CLS": ("TokenClassification",),
    "QUESTION_ANS": ("QuestionAnswering",),
    "FEATURE_EXTRACTION": (NO_HEAD, "", "TextEncoding"),
}
#: These settings give first values to weights, or name files, tokenizers or modules to load.
_LOADS = re.compile(r"init|(loftq|eva|corda|megatron)_|_ga_|_path$|_file$|^adapters$|^tokenizer")
_WEIGHTS, _PICKLED_WEIGHTS = "adapter_model.safetensors", "adapter_model.bin"
_LABELS = "id2label", "label2id"
#: By the end of a saved weight's name: the setting that its rows give.
_ROWS = {
    r"\b(classifier|score|classification_head)(\.out_proj)?\.weight$": "num_labels",
    r"\b(embed_tokens|word_embeddings|wte|shared|lm_head)\.weight$": "vocab_size",
}
#: A weight has these in its name in memory or in the file, but not in both.
_WRAPPERS = re.compile(r"^base_model\.model\.|\.(base_layer|modules_to_save|default)\b")
_IN_PYTHON = "Load it with PEFT, and give that to fxdraw.figure."


def tasks_of(settings: dict[str, Any]) -> tuple[str, ...]:
    return _TASKS.get(str(settings.get("task_type")), ("",))


def saved_shapes(address: Address, settings: dict[str, Any]) -> Shapes:
    """Read the shapes of an adapter's weights. Nothing else tells its labels and its tokens."""
    shapes = weight_shapes(address, _WEIGHTS)
    if shapes is None and not address.is_local:
        raise InputError(
            f"it is an adapter with no {_WEIGHTS}, whose header would tell its sizes. "
            f"Fetch it with `hf download {address.repository}`, and give that folder."
        )
    if shapes is None and (file := find_file(address, _PICKLED_WEIGHTS)):
        shapes = pickled_shapes(file)
    has_own_layers = settings.get("modules_to_save") or "CLS" in str(settings.get("task_type"))
    if shapes is None and has_own_layers:
        raise InputError(f"it is an adapter with layers of its own. Add its {_WEIGHTS}.")
    # A learned prompt is saved as its result, and its settings tell its size.
    kept = {name: shape for name, shape in (shapes or {}).items() if "." in name}
    return {_WRAPPERS.sub("", name): shape for name, shape in kept.items()}


def as_trained(base: dict[str, Any], settings: dict[str, Any], saved: Shapes) -> dict[str, Any]:
    """Give a base model's settings the class and the sizes that the adapter was trained with."""
    named = (settings.get("auto_mapping") or {}).get("base_model_class")
    trained = base | ({"architectures": [named]} if named else {})
    for name, (pattern, setting) in itertools.product(saved, _ROWS.items()):
        if re.search(pattern, name):
            trained[setting] = saved[name][0]
    if base.get("text_config") and trained.get("vocab_size") != base.get("vocab_size"):
        trained["text_config"] = base["text_config"] | {"vocab_size": trained["vocab_size"]}
    if "num_labels" in trained:
        return {key: value for key, value in trained.items() if key not in _LABELS}
    return trained


def misnamed(adapted: nn.Module, saved: Shapes) -> int:
    """Count the weights that, by their names, only the file or only the model's adapter has."""
    return len(saved.keys() ^ _trained_shapes(adapted).keys()) if saved else 0


def check_fit(adapted: nn.Module, saved: Shapes) -> None:
    """Refuse a model whose adapter is not the saved one.

    Shapes decide where names differ, since transformers renames layers between its versions.
    """
    if not saved:
        return
    every = {_WRAPPERS.sub("", k): tuple(v.shape) for k, v in adapted.state_dict().items()}
    shapes, trained = set(every.values()), _trained_shapes(adapted)
    for name, shape in saved.items():
        if every.get(name, shape) != shape or shape not in shapes:
            raise InputError(
                f"its weight {name}, of the shape {list(shape)}, has no place in its base model. "
                + _IN_PYTHON
            )
    lacking = Counter(trained.values()) - Counter(saved.values())
    for name, shape in trained.items():
        if shape in lacking and name not in saved:
            raise InputError(f"it has no weight for its base model's {name}. {_IN_PYTHON}")


def _trained_shapes(adapted: nn.Module) -> Shapes:
    return {
        _WRAPPERS.sub("", name): tuple(weight.shape)
        for name, weight in adapted.named_parameters()
        if weight.requires_grad and not name.startswith("prompt_encoder.")
    }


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
        raise InputError(
            f"PEFT cannot build it on that model ({one_line(error)}). {_IN_PYTHON}"
        ) from None
    # All but learned prompts are within the model, whose own signature says what it takes.
    return all_on_meta(adapted if config.is_prompt_learning else adapted.get_base_model())
