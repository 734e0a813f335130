"""What a model's `forward` takes, and what its configuration says of sizes."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from fxdraw.hub.models import configs_in

#: Keyword arguments for a model.
Inputs = dict[str, Any]
#: No model asks for the values of a larger input.
MAX_REAL = 2**22
#: It is like no other size, so that the first layer's complaint shows what to put in its place.
UNKNOWN_WIDTH = 23
_OF_INTEGERS = re.compile(r"(mask|_ids?|indices\w*|tags|_lens|lengths?|indicator|_pos|_drop)$")


class Signature:
    """A model's signature and configuration.

    Attributes:
        parameters: The names in the signature of `forward`.
        required: The names without a default.
        required_tensors: The required names that are annotated as tensors, or not at all.
        annotations: Each parameter's type, as text.
        guessed: The inputs whose shape follows from no rule and no docstring.
        image_settings: Those of the checkpoint's own image processor, if it has one.
    """

    def __init__(self, model: nn.Module, image_settings: Mapping[str, Any]) -> None:
        self.image_settings = image_settings
        self.class_name = type(model).__name__
        self.config: Any = model.config
        self.dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), None)
        named = [
            each
            for each in inspect.signature(model.forward).parameters.values()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
        self.parameters = [each.name for each in named]
        self.annotations = {each.name: str(each.annotation) for each in named}
        self.docstring = inspect.getdoc(model.forward) or ""
        self.guessed: set[str] = set()
        self.required = [each.name for each in named if each.default is each.empty]
        self.required_tensors = [
            each.name
            for each in named
            if each.name in self.required and re.search("Tensor|_empty", str(each.annotation))
        ]

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self.parameters), None)

    def known(self, inputs: Mapping[str, Any]) -> Inputs:
        """Keep the inputs that the model takes, with floats in its dtype."""
        taken = {name: value for name, value in inputs.items() if name in self.parameters}
        floats = [k for k, v in taken.items() if torch.is_tensor(v) and v.is_floating_point()]
        return taken | {name: taken[name].to(self.dtype) for name in floats}

    def setting(self, names: str, default: Any = None, within: str = "") -> Any:
        """Return the first of `names` that the configuration, or a nested one, sets to more than 0.

        Args:
            names: Separated by spaces.
            within: The attributes of the configurations to ask first, such as "vision_config".
        """
        if isinstance(self.config, Mapping):  # as in diffusers
            values = [self.config.get(name) for name in names.split()]
            return next((value for value in values if value), default)
        towers = [getattr(self.config, name, None) for name in within.split()]
        for tower in (*(each for each in towers if hasattr(each, "to_dict")), self.config):
            for config in configs_in(tower):
                for name in names.split():
                    if value := getattr(config, name, None):
                        return value
        return default

    def is_of_integers(self, name: str) -> bool:
        return bool(_OF_INTEGERS.search(name))

    def tensor(self, name: str, shape: tuple[int, ...]) -> torch.Tensor:
        """Make an input of the dtype that its name suggests. Zero is valid as any index."""
        if not self.is_of_integers(name):
            return self.floats(*shape)
        return integers(*shape, fill=int(bool(re.search("mask|len", name))))

    def floats(self, *shape: int) -> torch.Tensor:
        device = "cpu" if math.prod(shape) <= MAX_REAL else "meta"
        return torch.ones(shape, dtype=self.dtype, device=device)


def integers(*shape: int, fill: int = 1) -> torch.Tensor:
    return torch.full(shape, fill, dtype=torch.long)


def sides(size: Any) -> tuple[int, int]:
    """Return height and width, however a configuration gives them."""
    if isinstance(size, Mapping):
        size = list(size.values())
    return (size, size) if isinstance(size, int) else (size[-2:] * 2)[:2]
