"""The architectures of each library, and the arguments with which `fxdraw figure` draws each."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Library(NamedTuple):
    names: Callable[[], list[str]]
    #: Takes a name and the model's folder, where it may write a configuration.
    arguments: Callable[[str, Path], list[str]]


def _from_settings(settings: dict[str, Any], folder: Path) -> list[str]:
    (folder / "config.json").write_text(json.dumps(settings, indent=1), encoding="utf-8")
    return [os.curdir]


def _transformers_names() -> list[str]:
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    return list(MODEL_MAPPING_NAMES)


def _transformers_arguments(name: str, folder: Path) -> list[str]:
    from transformers import AutoConfig

    return _from_settings(json.loads(AutoConfig.for_model(name).to_json_string()), folder)


def _diffusers_names() -> list[str]:
    import diffusers

    kinds = (getattr(diffusers, name) for name in diffusers._import_structure["models"])
    models = (kind for kind in kinds if isinstance(kind, type))
    return [kind.__name__ for kind in models if issubclass(kind, diffusers.ModelMixin)]


def _timm_names() -> list[str]:
    """List the first model of each family."""
    import timm

    families = (timm.list_models(module=family, pretrained=True) for family in timm.list_modules())
    return [names[0] for names in families if names]


def _timm_arguments(name: str, folder: Path) -> list[str]:
    import timm

    described = timm.get_pretrained_cfg(name).to_dict()
    settings = {"architecture": name.partition(".")[0], "num_classes": described["num_classes"]}
    return _from_settings(settings | {"pretrained_cfg": described}, folder)


def _torchvision_names() -> list[str]:
    import torchvision

    return list(torchvision.models.list_models())


def _torchvision_arguments(name: str, folder: Path) -> list[str]:
    import torchvision

    family = torchvision.models.get_model_builder(name).__module__.split(".")[2]
    option = ", weights_backbone=None" if family in ("detection", "segmentation") else ""
    shapes = {
        "detection": ["1x3x320x320"],
        "optical_flow": ["1x3x224x224"] * 2,
        "video": ["1x3x16x224x224"],
    }.get(family, ["1x3x299x299" if "inception" in name else "1x3x224x224"])
    inputs = [word for shape in shapes for word in ("--input", shape)]
    return [f"torchvision.models:get_model({name!r}{option})", *inputs]


LIBRARIES = {
    "transformers": Library(_transformers_names, _transformers_arguments),
    "diffusers": Library(
        _diffusers_names, lambda name, folder: _from_settings({"_class_name": name}, folder)
    ),
    "timm": Library(_timm_names, _timm_arguments),
    "torchvision": Library(_torchvision_names, _torchvision_arguments),
}
