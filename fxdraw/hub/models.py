"""Building the model of a configuration on the meta device."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from fxdraw.errors import InputError, require_extra
from fxdraw.hub.confinement import disarm, without_kernels

#: The tasks that older names of classes may stand for.
_GENERATING = ("Seq2SeqLM", "ImageTextToText", "CausalLM", "MaskedLM")
#: The task of a model that only gives its hidden states.
NO_HEAD = "FeatureExtraction"


def from_config(config: Any, task: str = "") -> nn.Module:
    """Build a model of transformers. `task`, such as "CausalLM", overrules the class it names."""
    for part in configs_in(config):
        disarm(part)
    kind = _class_for(config, task) or _class_named_by(config)
    with building_on_meta():
        return all_on_meta(kind._from_config(config))


def _class_named_by(config: Any) -> Any:
    transformers = require_extra("transformers", "hf")
    name = (config.architectures or [""])[0]
    if not name and config.model_type == "timm_wrapper" and config.num_labels:  # timm names none
        name = "TimmWrapperForImageClassification"
    spelled = next((each for each in dir(transformers) if each.lower() == name.lower()), "")
    kind = getattr(transformers, spelled, None)
    if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
        return kind
    if re.search("LMHead|ForConditionalGeneration", name):
        kind = next(filter(None, (_class_for(config, task) for task in _GENERATING)), None)
    elif head := re.search(r"For([A-Z]\w+)$", name):
        kind = _class_for(config, head[1])
    elif name.endswith("Model") or not name:
        kind = _class_for(config, NO_HEAD)
    if not isinstance(kind, type):
        raise InputError(
            f"it names {f'the class {name}' if name else 'no class'}, and transformers "
            f"{transformers.__version__} has none such for the type {config.model_type}. "
            "Upgrade transformers, or draw it from Python."
        )
    return kind


def _class_for(config: Any, task: str) -> Any:
    name = "AutoModel" if task == NO_HEAD else f"AutoModelFor{task}"
    auto = getattr(require_extra("transformers", "hf"), name, None)
    return _mapped(auto, config) if auto else None


def _mapped(auto: Any, config: Any) -> Any:
    found = auto._model_mapping.get(type(config), None)
    return found[0] if isinstance(found, tuple | list) else found


@contextlib.contextmanager
def building_on_meta() -> Iterator[None]:
    with without_kernels(), torch.device("meta"), _ScalarsOnCpu():
        yield


class _ScalarsOnCpu(TorchFunctionMode):
    """Keeps integer scalars real: some layers keep strides and paddings in buffers."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is torch.tensor and args and type(args[0]) is int:
            kwargs = {**(kwargs or {}), "device": "cpu"}
        return function(*args, **(kwargs or {}))


def all_on_meta(model: nn.Module) -> nn.Module:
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
        raise InputError(
            f"diffusers {diffusers.__version__} has no class {settings['_class_name']}. "
            "Upgrade it. If the repository has code of its own, which fxdraw does not run, "
            "draw it from Python."
        )
    if not (isinstance(kind, type) and issubclass(kind, diffusers.ModelMixin)):
        raise InputError(f"it is a {settings['_class_name']}, which is no model.")
    with building_on_meta():
        model: nn.Module = kind.from_config(settings)  # type: ignore[attr-defined]
    return all_on_meta(model)
