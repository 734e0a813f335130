"""The steps that sentence-transformers puts after a model: pooling, projection and norms."""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fxdraw.errors import InputError
from fxdraw.hub.address import CONFIG, Address
from fxdraw.hub.files import find_file, read_json
from fxdraw.hub.models import all_on_meta, building_on_meta

STEPS = "modules.json"
#: The older settings for each way to pool, in the order in which their results are joined.
_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class Pooling(nn.Module):
    def __init__(self, modes: list[str]) -> None:
        super().__init__()
        self.modes = modes

    def forward(self, tokens: Tensor, attention_mask: Tensor) -> Tensor:
        mask = attention_mask[..., None].to(tokens.dtype)
        pooled = [_pooled(tokens, mask, mode) for mode in self.modes]
        return torch.cat(pooled, -1) if len(pooled) > 1 else pooled[0]


def _pooled(tokens: Tensor, mask: Tensor, mode: str) -> Tensor:
    if mode == "cls":
        return tokens[:, 0]
    if mode == "max":
        return tokens.masked_fill(mask == 0, -torch.inf).amax(1)
    if mode == "lasttoken":
        return tokens.take_along_dim(mask.cumsum(1).argmax(1, keepdim=True), 1)[:, 0]
    if mode == "weightedmean":
        mask = mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)[:, None]
    count = mask.sum(1).clamp(min=1e-9)
    return (tokens * mask).sum(1) / (count.sqrt() if mode == "mean_sqrt_len_tokens" else count)


class Normalize(nn.Module):
    def forward(self, embedding: Tensor) -> Tensor:
        return nn.functional.normalize(embedding, dim=-1)


class SentenceTransformer(nn.Module):
    def __init__(self, transformer: Any, steps: dict[str, nn.Module]) -> None:
        super().__init__()
        self.transformer, self.config = transformer, transformer.config
        for name, step in steps.items():
            self.add_module(name, step)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        embedding: Tensor = self.transformer(input_ids=input_ids, attention_mask=attention_mask)[0]
        for step in list(self.children())[1:]:
            is_pooling = isinstance(step, Pooling)
            embedding = step(embedding, attention_mask) if is_pooling else step(embedding)
        return embedding


def with_its_steps(model: Any, file: Path, address: Address) -> nn.Module:
    steps: dict[str, nn.Module] = {}
    for at, entry in enumerate(read_json(file, list)):
        library, _, kind = str(entry.get("type")).rpartition(".")
        if not library.startswith("sentence_transformers"):
            raise _unknown(entry.get("type"))
        if kind != "Transformer":
            settings = _settings_of(address, str(entry.get("path"))) if kind != "Normalize" else {}
            try:
                with building_on_meta():
                    step = _step(kind, settings).to(model.dtype)
            except KeyError as error:
                raise InputError(
                    f"the {CONFIG} of its {kind} step lacks {error}. Add it."
                ) from None
            steps[f"{kind.lower()}_{at}" if kind.lower() in steps else kind.lower()] = step
    if not steps:
        return model  # type: ignore[no-any-return]
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    if "add_pooling_layer" in inspect.signature(type(encoder)).parameters:
        encoder.pooler = None
    return all_on_meta(SentenceTransformer(encoder, steps))


def _settings_of(address: Address, folder: str) -> dict[str, Any]:
    file = find_file(address, f"{folder}/{CONFIG}") if re.fullmatch(r"[\w-]+", folder) else None
    if file is None:
        raise InputError(f"its {STEPS} names the folder {folder}, which has no {CONFIG}.")
    return dict(read_json(file))


def _step(kind: str, settings: dict[str, Any]) -> nn.Module:
    if kind == "Pooling":
        older = [mode for key, mode in _MODES.items() if settings.get(f"pooling_mode_{key}")]
        modes = settings.get("pooling_mode") or older or "mean"
        modes = [modes] if isinstance(modes, str) else modes
        if unknown := set(modes) - set(_MODES.values()):
            raise _unknown(f"pooling by {min(unknown)}")
        # A figure names a module by its class.
        name = "".join(mode.title().replace("_", "") for mode in modes)
        return type(f"{name}Pooling", (Pooling,), {})(modes)  # type: ignore[no-any-return]
    if kind == "Dense":
        name = str(settings.get("activation_function", "torch.nn.Tanh"))
        activation = getattr(nn, name.rpartition(".")[2], None)
        if not name.startswith("torch.nn.") or activation is None:
            raise _unknown(name)
        sizes = settings["in_features"], settings["out_features"]
        return nn.Sequential(nn.Linear(*sizes, bias=settings.get("bias", True)), activation())
    if kind == "LayerNorm":
        return nn.LayerNorm(settings["dimension"])
    if kind == "Normalize":
        return Normalize()
    raise _unknown(kind)


def _unknown(step: object) -> InputError:
    return InputError(
        f"it is a sentence encoder with a step that fxdraw cannot build: {step}. "
        "Load it with sentence-transformers, and give that to fxdraw.figure."
    )
