"""Stand-ins for the user's model and inputs, which tracing and running may change freely."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import random
import sys
import types
from typing import Any

import torch
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin

from fxdraw.capture.tensors import is_plain_object, leaves

_WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_DICTS = (dict, collections.OrderedDict, collections.defaultdict)
_SEQUENCES = (list, tuple, set)
_MAX_ITEMS = 100_000


def unwrap(model: Any) -> Any:
    """What torch.compile and the data-parallel wrappers hold."""
    while True:
        if isinstance(model, _WRAPPERS):
            model = model.module
        elif isinstance(model, nn.Module) and "_orig_mod" in model._modules:
            model = model._modules["_orig_mod"]
        elif isinstance(model, types.FunctionType) and hasattr(model, "_torchdynamo_orig_callable"):
            model = model._torchdynamo_orig_callable
        else:
            return model


class Twins:
    """Copies objects, but not the data of tensors: a twin shares that until it is written to."""

    def __init__(self) -> None:
        self._made: dict[int, Any] = {}
        self._originals: list[object] = []  # alive, so that their ids stay theirs
        self._tensors: list[torch.Tensor] = []
        self._object_depth = 0

    def __enter__(self) -> Twins:
        return self

    def __exit__(self, *_: object) -> None:
        # While a twin lives on in some cache, the user's next write to a weight would copy it.
        for tensor in self._tensors:
            with contextlib.suppress(RuntimeError):
                tensor.data = tensor.new_empty(0)

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._made:
            self._originals.append(value)
            self._made[id(value)] = value  # what a cycle finds, unless a better entry follows
            self._made[id(value)] = self._make(value)
        return self._made[id(value)]

    def tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        """A new twin each time."""
        if torch.nn.parameter.is_lazy(tensor):
            return copy.deepcopy(tensor)
        if type(tensor) not in (torch.Tensor, nn.Parameter):
            return tensor  # a subclass, such as a sharded or packed weight, keeps its own books
        with torch.inference_mode(False), torch.no_grad():
            try:
                twin = torch._lazy_clone(tensor.data)
                self._tensors.append(twin)
            except RuntimeError:  # mapped or shared memory, sparse and quantized tensors
                is_weight = isinstance(tensor, nn.Parameter) and tensor.numel() > 1 << 20
                twin = tensor.data if is_weight else tensor.data.clone()
        if isinstance(tensor, nn.Parameter):
            twin = nn.Parameter(twin, tensor.requires_grad)
            self._tensors.append(twin)
        vars(twin).update(vars(tensor))
        return twin

    def _make(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if (inner := unwrap(value)) is not value:
            return self.of(inner)
        if isinstance(value, nn.Module):
            return self._module(value)
        if isinstance(value, _DICTS + _SEQUENCES) and len(value) > _MAX_ITEMS:
            return copy.copy(value)  # a vocabulary or a data set
        if type(value) in _DICTS:
            twin = value.copy()
            twin.update((key, self.of(item)) for key, item in value.items())
            return twin
        if type(value) in _SEQUENCES:
            return type(value)(map(self.of, value))
        if isinstance(value, types.MethodType) and isinstance(value.__self__, nn.Module):
            return types.MethodType(value.__func__, self.of(value.__self__))
        if type(value) is functools.partial:
            twin = functools.partial(self.of(value.func), *self.of(value.args))
            twin.keywords.update(self.of(value.keywords))
            vars(twin).update(vars(value))
            return twin
        if isinstance(value, types.FunctionType):
            return self._closure(value)
        return self._state(value)

    def _closure(self, function: Any) -> Any:
        """A lambda or hook that refers to a module must refer to the module's twin."""
        cells = function.__closure__ or ()
        with contextlib.suppress(ValueError):  # a variable that is not yet set
            held = [cell.cell_contents for cell in cells]
            if any(isinstance(value, nn.Module) for value in held):
                swapped = (types.CellType(self.of(value)) for value in held)
                return refashion(function, function.__globals__, tuple(swapped))
        return function

    def _state(self, value: Any) -> Any:
        """Other things that a forward pass may change."""
        if isinstance(value, torch.Generator):
            return torch.Generator(value.device).set_state(value.get_state())
        if isinstance(value, collections.deque):
            return collections.deque(map(self.of, value), value.maxlen)
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if isinstance(value, random.Random) or (
            package == "numpy" and getattr(value, "nbytes", 0) < 1 << 24
        ):
            return copy.deepcopy(value)
        is_users = package not in (*sys.stdlib_module_names, "torch") or package == "__main__"
        wanted = is_plain_object(value) and (is_users or kind.__name__.endswith("Namespace"))
        if wanted and vars(value) and self._object_depth < 2 and not hasattr(kind, "__del__"):
            self._object_depth += 1
            with contextlib.suppress(Exception):  # an object that refuses to be copied is shared
                twin = self._made[id(value)] = copy.copy(value)
                if twin is not value:
                    vars(twin).update({name: self.of(item) for name, item in vars(value).items()})
                value = twin
            self._object_depth -= 1
        return value

    def _module(self, module: nn.Module) -> nn.Module:
        if isinstance(module, torch.jit.ScriptModule):
            return copy.deepcopy(module)  # its state lives in C++
        if isinstance(module, LazyModuleMixin) and hasattr(module, "_initialize_hook"):
            return copy.deepcopy(module)  # its hooks must be removed from the twin, not from it
        twin = self._made[id(module)] = object.__new__(type(module))
        vars(twin).update({name: self.of(value) for name, value in vars(module).items()})
        vars(twin).pop("_compiled_call_impl", None)
        return twin

    def function(self, function: Any, found: dict[str, Any], depth: int = 0) -> Any:
        """A function that sees twins of the modules and tensors it names; these go into `found`."""

        def swap(name: str, value: Any) -> Any:
            if isinstance(value, types.FunctionType) and value.__globals__ is function.__globals__:
                return self.function(value, found, depth + 1) if depth < 3 else value
            held = [leaf for _, leaf in leaves(value) if isinstance(leaf, nn.Module | torch.Tensor)]
            for index, leaf in enumerate(held):
                found.setdefault(name if leaf is value else f"{name}_{index}", self.of(leaf))
            return self.of(value) if held else value

        if isinstance(function, functools.partial):
            args = [swap(f"arg{index}", value) for index, value in enumerate(function.args)]
            keywords = {name: swap(name, value) for name, value in function.keywords.items()}
            return functools.partial(self.function(function.func, found), *args, **keywords)
        if not isinstance(function, types.FunctionType):
            return self.of(function)
        code, scope = function.__code__, function.__globals__
        swapped = {name: swap(name, scope[name]) for name in _names(code) if name in scope}
        cells = []
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # a variable that is not yet set
                cell = types.CellType(swap(name, cell.cell_contents))
            cells.append(cell)
        return refashion(function, {**scope, **swapped}, tuple(cells))


def refashion(function: Any, scope: dict[str, Any], closure: Any) -> Any:
    """The function with a code object of its own, on which no compiler has left a cache."""
    code, defaults = function.__code__.replace(), function.__defaults__
    twin = types.FunctionType(code, scope, function.__name__, defaults, closure)
    twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
    vars(twin).update(vars(function))
    return twin


def _names(code: types.CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]
