"""Hugging Face models, built on the meta device from their configuration alone."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from fxdraw.errors import InputError, one_line, require_extra

_TOKENS = 16


def build(repository: str) -> nn.Module:
    """No weights are fetched, and no code from the repository runs."""
    transformers = require_extra("transformers", "hf")
    try:
        config = transformers.AutoConfig.from_pretrained(repository, trust_remote_code=False)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                "it needs code from its repository, which fxdraw does not run. Build the model "
                "in a file of your own, and give file.py:name."
            ) from None
        raise InputError(f"its configuration could not be read ({one_line(error)}).") from None
    kind = getattr(transformers, next(iter(config.architectures or ()), ""), None)
    with torch.device("meta"):
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            model: nn.Module = kind._from_config(config)  # type: ignore[attr-defined]
        else:
            model = transformers.AutoModel.from_config(config, trust_remote_code=False)
    return model


def made_up_inputs(model: Any) -> dict[str, torch.Tensor]:
    config, dtype = model.config, model.dtype
    names = [model.main_input_name]
    if type(model).__name__.startswith(("CLIPModel", "SiglipModel", "BlipModel")):
        names = ["input_ids", "pixel_values"]
    names += ["decoder_input_ids"] * bool(getattr(config, "is_encoder_decoder", False))
    if "pixel_values" in names and hasattr(config, "num_queries"):
        names = ["pixel_values"]  # a detector's decoder reads learned queries
    inputs = {}
    for name in names:
        shape, is_float = _shape(name, config)
        inputs[name] = torch.zeros(shape, dtype=dtype if is_float else torch.long, device="meta")
    return inputs


def _shape(name: str, config: Any) -> tuple[tuple[int, ...], bool]:
    if name.endswith("input_ids"):
        return (1, _TOKENS), False
    if name == "pixel_values":
        vision = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
        size = getattr(vision, "image_size", None) or 224
        sides = (size, size) if isinstance(size, int) else tuple(size)
        return (1, getattr(vision, "num_channels", 3), *sides), True
    if name == "input_features" and hasattr(config, "num_mel_bins"):
        return (1, config.num_mel_bins, 2 * config.max_source_positions), True
    if name == "input_values":
        return (1, 16_000), True
    raise InputError(f"fxdraw cannot make up its input. Give --input {name}=SHAPE.")
