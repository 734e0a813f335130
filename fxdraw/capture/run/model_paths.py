"""The paths of a model's modules and weights, also of those that it never registered."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import torch
from torch import nn

from fxdraw.capture.containers import leaves
from fxdraw.capture.read.layers import read_layer
from fxdraw.capture.read.weights import WeightReader
from fxdraw.graph.model import Module, Weight, WeightKind

_TABLES_OF_MODULE = ("_modules", "_parameters", "_buffers")


class ModelPaths:
    """Names a model's modules and tensors. It holds each, so that no other object gets its id."""

    def __init__(self, root: nn.Module) -> None:
        self._root = root
        self._paths: dict[int, tuple[nn.Module, str]] = {}
        self._tensors: dict[int, tuple[torch.Tensor, str, WeightKind]] = {}
        #: The id and the kind of each weight that a module has registered, by its path.
        self._registered: dict[str, tuple[int, WeightKind]] = {}
        self._layers: dict[int, tuple[Module, tuple[Weight, ...]]] = {}
        self._descriptions: dict[tuple[type, str], Module] = {}
        self._functions: set[int] = set()
        self._reader = WeightReader()
        self._constants = 0
        self._register(root, "")

    def path_of(self, module: nn.Module, running: Sequence[nn.Module]) -> str:
        """Return a module's path. `running` has the modules being called, outermost first."""
        if id(module) not in self._paths:
            path = self._search(module, running)
            is_hidden = not path or "._" in f".{path}"
            if is_hidden and next(module.parameters(), None) is None and not module._modules:
                self._functions.add(id(module))
            self._register(module, path or self._made_up(module, running))
        return self._paths[id(module)][1]

    def is_a_function(self, module: nn.Module) -> bool:
        """Say whether a module only wraps a helper: it has no weights and no public name."""
        return id(module) in self._functions

    def layer(self, module: nn.Module, path: str) -> tuple[Module, tuple[Weight, ...]]:
        if id(module) not in self._layers:
            weights = self._reader.of_module(module, path)
            self._layers[id(module)] = self._described(module), weights
        return self._layers[id(module)]

    def layer_key(self, layer: nn.Module, path: str) -> Hashable:
        """Return a key that is equal for layers with the same settings and kinds of weights."""
        module, weights = self.layer(layer, path)
        return id(module), *[id(weight.tensor) for weight in weights]  # this keeps them alive

    def forget(self) -> None:
        self._root = nn.Module()
        self._paths.clear()
        self._tensors.clear()

    def weights(self) -> list[torch.Tensor]:
        return [tensor for tensor, _, _ in list(self._tensors.values())]

    def by_path(self) -> dict[str, torch.Tensor]:
        return {path: tensor for tensor, path, _ in list(self._tensors.values())}

    def is_weight(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._tensors

    def holds(self, tensor: torch.Tensor, running: Sequence[nn.Module]) -> bool:
        return self.is_weight(tensor) or bool(self._search(tensor, running))

    def weight(self, tensor: torch.Tensor, running: Sequence[nn.Module]) -> Weight:
        """Describe any tensor that is no input and no result."""
        if id(tensor) in self._tensors:
            _, path, kind = self._tensors[id(tensor)]
        else:
            kind = "parameter" if isinstance(tensor, nn.Parameter) else "constant"
            path = self._search(tensor, running)
            if path in self._registered:  # it was loaded for this call, and must not be kept
                identity, kind = self._registered[path]
                return self._reader.weight(path.rpartition(".")[2], path, kind, tensor, identity)
            if not path:
                path, self._constants = f"_tensor_constant{self._constants}", self._constants + 1
            self._tensors[id(tensor)] = tensor, path, kind
        name = path.rpartition(".")[2]
        if name.isdecimal():  # an item of a list
            name = ".".join(path.split(".")[-2:])
        return self._reader.weight(name, path, kind, tensor, id(tensor))

    def _described(self, layer: nn.Module) -> Module:
        """Read a layer's settings. That is slow, so layers that are alike share the result."""
        if layer._modules or "min_val" in layer._buffers:
            return read_layer(layer)
        plain = [(name, value) for name, value in vars(layer).items() if name[0] != "_"]
        if any(isinstance(value, torch.Tensor) for _, value in plain):
            return read_layer(layer)
        key = type(layer), repr(plain)
        if key not in self._descriptions:
            self._descriptions[key] = read_layer(layer)
        return self._descriptions[key]

    def _register(self, outermost: nn.Module, prefix: str) -> None:
        for path, module in outermost.named_modules(prefix=prefix):
            self._paths.setdefault(id(module), (module, path))
            tables: dict[WeightKind, Any] = {
                "parameter": module._parameters,
                "buffer": module._buffers,
            }
            for kind, table in tables.items():
                for name, tensor in table.items():
                    if tensor is not None:
                        self._tensors.setdefault(id(tensor), (tensor, _joined(path, name), kind))
                        self._registered[_joined(path, name)] = id(tensor), kind

    def _search(self, wanted: object, running: Sequence[nn.Module]) -> str:
        """Return an object's path among the attributes of the running modules, or ""."""
        for module in (*reversed(running), self._root):
            for name, value in _attributes(module):
                if value is wanted:
                    return _joined(self._paths[id(module)][1], name)
        return ""

    def _made_up(self, module: nn.Module, running: Sequence[nn.Module]) -> str:
        """Invent a path for a global module, or one that `forward` makes."""
        path = _joined(self._paths[id(running[-1])][1] if running else "", type(module).__name__)
        taken = {known for _, known in self._paths.values()}
        numbered = (f"{path}_{number}" for number in range(1, len(taken) + 2))
        return next(each for each in (path, *numbered) if each not in taken)


def _attributes(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Yield attributes and their items. `steps[0]` is called "steps.0", as in a ModuleList."""
    for name, value in vars(module).items():
        if name in _TABLES_OF_MODULE:  # `forward` may have added to them
            yield from value.items()
        elif isinstance(value, list | tuple | dict):
            for path, leaf in leaves(value):
                yield name + path.replace("[", ".").replace("]", "").replace("'", ""), leaf
        else:
            yield name, value


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
