"""Building a model on the meta device. No weights are fetched, and no repository's code runs."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from fxdraw.errors import InputError, one_line, require_extra
from fxdraw.hub.address import CONFIG, PIPELINE, Address

#: The parts of a diffusers pipeline that are its model proper.
_DENOISERS = ("transformer", "unet", "prior", "decoder")
_NEEDS_CODE = (
    "it needs code from its repository, which fxdraw does not run. Build the model in a file of "
    "your own, and give file.py:name."
)


def build(address: Address) -> nn.Module:
    """Build the model at an address, or a diffusers pipeline's denoiser."""
    try:
        file = _fetch(address, CONFIG)
    except InputError as error:
        return build(_denoiser(address, error))
    settings = _read(file)
    if "_class_name" in settings and "model_type" not in settings:
        return from_diffusers_config(settings)
    transformers = require_extra("transformers", "hf")
    try:
        config = transformers.AutoConfig.from_pretrained(file.parent, trust_remote_code=False)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(_NEEDS_CODE) from None
        raise InputError(f"its configuration could not be read ({one_line(error)}).") from None
    return from_config(config)


def from_config(config: Any) -> nn.Module:
    transformers = require_extra("transformers", "hf")
    for part in configs_in(config):
        # These could name a kernel or a backbone to download.
        for name, harmless in ("use_pretrained_backbone", False), ("_attn_implementation", None):
            if getattr(part, name, None) not in (None, "eager", "sdpa"):
                setattr(part, name, harmless)
    names = config.architectures or []
    if config.model_type == "timm_wrapper" and config.num_labels:  # timm names no class
        names = names or ["TimmWrapperForImageClassification"]
    kind = getattr(transformers, names[0], None) if names else None
    with torch.device("meta"), _ScalarsOnCpu():
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            model: nn.Module = kind._from_config(config)  # type: ignore[attr-defined]
        else:
            model = transformers.AutoModel.from_config(config, trust_remote_code=False)
    return _all_on_meta(model)


class _ScalarsOnCpu(TorchFunctionMode):
    """Keeps integer scalars real: some layers keep strides and paddings in buffers."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is torch.tensor and args and type(args[0]) is int:
            kwargs = {**(kwargs or {}), "device": "cpu"}
        return function(*args, **(kwargs or {}))


def _all_on_meta(model: nn.Module) -> nn.Module:
    """Move all but integer scalars to meta. `torch.Tensor(...)` ignores the default device."""

    def moved(tensor: torch.Tensor) -> torch.Tensor:
        is_setting = tensor.dim() == 0 and not tensor.is_floating_point()
        return tensor if is_setting else tensor.to("meta")

    return model._apply(moved)  # type: ignore[no-any-return]


def configs_in(config: Any) -> Iterator[Any]:
    """Yield a configuration and all that are nested in it."""
    yield config
    for value in vars(config).values():
        if hasattr(value, "to_dict") and hasattr(value, "model_type"):
            yield from configs_in(value)


def from_diffusers_config(settings: dict[str, Any]) -> nn.Module:
    diffusers = require_extra("diffusers", "hf")
    kind = getattr(diffusers, str(settings["_class_name"]), None)
    if kind is None:
        raise InputError(_NEEDS_CODE)
    if not (isinstance(kind, type) and issubclass(kind, diffusers.ModelMixin)):
        raise InputError(f"it is a {settings['_class_name']}, which is no model.")
    with torch.device("meta"):
        model: nn.Module = kind.from_config(settings)  # type: ignore[attr-defined]
    return _all_on_meta(model)


def _denoiser(address: Address, no_config: InputError) -> Address:
    try:
        parts = _read(_fetch(address, PIPELINE))
    except InputError:
        raise no_config from None
    for name in _DENOISERS:
        if name in parts:
            return dataclasses.replace(address, subfolder=f"{address.subfolder}/{name}".lstrip("/"))
    folders = ", ".join(name for name in parts if not name.startswith("_"))
    raise InputError(f"it is a pipeline. Name one of its folders: {folders}.")


def _fetch(address: Address, name: str) -> Path:
    if address.is_local or Path(address.repository).is_dir():
        file = Path(address.repository, address.subfolder, name)
        if not file.is_file():
            raise InputError(f"there is no file {file}.")
        return file
    hub = require_extra("huggingface_hub", "hf")
    where = {"subfolder": address.subfolder or None, "revision": address.revision}
    try:
        return Path(hub.hf_hub_download(address.repository, name, **where))
    except Exception as error:
        raise InputError(f"its configuration could not be read ({one_line(error)}).") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"its {file.name} could not be read ({one_line(error)}).") from None
