"""A call of the user's model with its inputs, and the flat wrapper that the tracers take."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import keyword
import re
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture import offloading
from fxdraw.capture.containers import leaves, replace_tensors
from fxdraw.capture.isolation import free_variables
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.wrappers import plain_model
from fxdraw.capture.read.signatures import signature_of
from fxdraw.errors import InputError, InputTypeError, nearest
from fxdraw.readers.labels import output_label

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
#: How far helper functions are searched for the modules that they name.
_MAX_HELPER_DEPTH = 3


@dataclass(frozen=True)
class Call:
    #: A module or a function.
    model: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: False if the user gave no inputs, and empty tensors stand in for them.
    has_inputs: bool = True
    #: For a model on the meta device: the input tensors as they were given, with their values.
    given_tensors: tuple[torch.Tensor, ...] = ()
    #: Whether a backward pass follows, from ones at the losses.
    backward: bool = False

    @classmethod
    def of(cls, model: Any, args: Any, kwargs: Mapping[str, Any] | None) -> Call:
        if kwargs is not None and not isinstance(kwargs, Mapping):
            raise InputTypeError(
                f"kwargs must be a dict, not a {type(kwargs).__name__}. Give several inputs as "
                "one tuple: draw(model, (x, y))."
            )
        known, keywords = signature(model), dict(kwargs or {})
        if isinstance(args, Mapping) and args and _are_keywords(args, model):
            args, keywords = (), {**args, **keywords}
        elif not isinstance(args, tuple) or hasattr(args, "_fields"):
            args = (args,)
        if not args and not keywords and (wanted := _required_parameters(known)):
            stand_ins = [torch.empty(0) for _ in wanted]
            if all(p.kind is p.POSITIONAL_ONLY for p in wanted):
                return cls(model, tuple(stand_ins), {}, has_inputs=False)
            return cls(model, (), {p.name: t for p, t in zip(wanted, stand_ins)}, has_inputs=False)
        try:
            known.bind(*args, **keywords)
        except TypeError as error:
            names = ", ".join(known.parameters)
            message = f"The inputs do not fit the model's ({names}): {error}."
            advice = [*_unknown_keywords(known, keywords), *input_advice(args)]
            raise InputError(" ".join([message, *advice])) from None
        call = cls(model, args, keywords)
        if not _is_on_meta(model):
            return call
        on_meta = {id(tensor): tensor.to("meta") for _, tensor in call.tensors()}
        args, keywords = replace_tensors((args, keywords), lambda tensor: on_meta[id(tensor)])
        return cls(model, args, keywords, given_tensors=tuple(t for _, t in call.tensors()))

    @property
    def is_on_meta(self) -> bool:
        return bool(self.given_tensors)

    def named(self) -> list[tuple[str, Any]]:
        """List each argument under its parameter's name, in the order of the call."""
        names: list[str] = []
        for parameter in signature(self.model).parameters.values():
            if parameter.kind is parameter.VAR_POSITIONAL:
                names += [f"{parameter.name}[{index}]" for index in range(len(self.args))]
            names.append(parameter.name)
        return [*zip(names, self.args), *self.kwargs.items()]

    def tensors(self) -> list[tuple[str, torch.Tensor]]:
        every = (leaf for name, value in self.named() for leaf in leaves(value, name, True))
        return [(path, leaf) for path, leaf in every if isinstance(leaf, torch.Tensor)]

    def with_tensors(self, tensors: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        supply = iter(tensors)
        args, kwargs = replace_tensors((self.args, self.kwargs), lambda _: next(supply))
        return args, kwargs


def _are_keywords(given: Mapping[Any, Any], model: Any) -> bool:
    """Return whether a dict holds keyword inputs, and is not one input itself."""
    parameters = signature(model).parameters.values()
    named = {each.name for each in parameters if each.kind not in _VARIADIC}
    if set(given) <= named:
        return True
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    if not takes_any or not all(isinstance(key, str) and key.isidentifier() for key in given):
        return False
    named = named or _inputs_of_wrapped(model)
    return not named or not named.isdisjoint(given)


def _inputs_of_wrapped(wrapper: Any) -> set[str]:
    """Return the input names of the first module within `wrapper` that names any."""
    owner = plain_model(getattr(wrapper, "__self__", wrapper))
    for module in owner.modules() if isinstance(owner, nn.Module) else ():
        parameters = signature(module).parameters.values()
        if named := {each.name for each in parameters if each.kind not in _VARIADIC}:
            return named
    return set()


def _unknown_keywords(known: inspect.Signature, keywords: Mapping[str, Any]) -> list[str]:
    """Word a hint for each misspelt keyword. Python names only the parameter that is missing."""
    kinds = [parameter.kind for parameter in known.parameters.values()]
    if not kinds or inspect.Parameter.VAR_KEYWORD in kinds:
        return []
    return [
        f"It has no input {name!r}. Nearest: {nearest(str(name), known.parameters)}."
        for name in keywords
        if name not in known.parameters
    ]


def input_advice(args: Sequence[Any]) -> list[str]:
    """Return a hint if a shape was given for a tensor, or a list for a tuple."""
    is_one_list = len(args) == 1 and isinstance(args[0], list)
    if is_one_list and any(isinstance(each, torch.Tensor) for each in args[0]):
        return ["A list is passed as one argument. For several, give a tuple: (x, y)."]
    for shape in args, *args:
        is_sizes = isinstance(shape, list | tuple) and all(type(size) is int for size in shape)
        if is_sizes and shape and not any(isinstance(arg, torch.Tensor) for arg in args):
            sizes = ", ".join(map(str, shape))
            return [f"Give a tensor, not its shape: torch.zeros({sizes})."]
    return []


def signature(model: Any) -> inspect.Signature:
    model = plain_model(model)
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        return _signature_of_script(model)
    try:
        return signature_of(model.forward if isinstance(model, nn.Module) else model)
    except (TypeError, ValueError):  # a builtin
        return inspect.signature(lambda *args, **kwargs: None)


def _signature_of_script(model: Any) -> inspect.Signature:
    schema = getattr(getattr(model, "forward", model), "schema", None)
    if schema is None:
        return inspect.signature(lambda *args, **kwargs: None)
    kind, parameters = inspect.Parameter.POSITIONAL_OR_KEYWORD, []
    for each in schema.arguments[isinstance(model, nn.Module) :]:
        default = each.default_value if each.has_default_value() else inspect.Parameter.empty
        name = _identifiers([each.name.partition(".")[0]])[0]
        parameters.append(inspect.Parameter(name, kind, default=default))
    return inspect.Signature(parameters)


def _is_on_meta(model: Any) -> bool:
    owner = getattr(model, "__self__", model)
    if not isinstance(owner, nn.Module):
        return False
    first = next(itertools.chain(owner.parameters(), owner.buffers()), None)
    return first is not None and first.is_meta and not offloading.is_offloaded(owner)


def weights_of(model: Any) -> list[torch.Tensor]:
    owner = getattr(model, "__self__", model)
    return [*owner.parameters(), *owner.buffers()] if isinstance(owner, nn.Module) else []


def has_lazy_weights(model: Any) -> bool:
    return any(map(nn.parameter.is_lazy, weights_of(model)))


def _required_parameters(known: inspect.Signature) -> list[inspect.Parameter]:
    named = [p for p in known.parameters.values() if p.kind not in _VARIADIC]
    return [p for p in named if p.default is p.empty] or named[:1]


def owner_and_function(model: Any) -> tuple[nn.Module, Callable[..., Any]]:
    """Return the module that holds the model's weights, and the function to call."""
    if isinstance(model, nn.Module):
        return model, model._call_impl  # runs its hooks, but tracers do not take it for a submodule
    if isinstance(model, types.MethodType) and isinstance(model.__self__, nn.Module):
        return model.__self__, model
    found: dict[str, Any] = {}
    for name, value in _variables(model):
        held = [leaf for _, leaf in leaves(value) if isinstance(leaf, nn.Module | torch.Tensor)]
        for index, leaf in enumerate(held):
            found.setdefault(name if leaf is value else f"{name}_{index}", leaf)
    owner = nn.Module()
    for name, value in found.items():
        if hasattr(owner, name):
            name += "_"
        if isinstance(value, nn.Module | nn.Parameter):
            setattr(owner, name, value)
        else:
            owner.register_buffer(name, value)
    return owner, model


def _variables(function: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield the variables that a function uses, and those of the helpers in its file."""
    if isinstance(function, functools.partial):
        yield from ((f"arg{index}", value) for index, value in enumerate(function.args))
        yield from function.keywords.items()
        yield from _variables(function.func)
    elif isinstance(function, types.MethodType):  # such as a trainer's step
        yield from getattr(function.__self__, "__dict__", {}).items()
    elif isinstance(function, types.FunctionType):
        home = function.__globals__.get("__name__")
        used = free_variables.globals_of(function) | free_variables.closure_of(function)
        for name, value in used.items():
            if not isinstance(value, types.FunctionType):
                yield name, value
            elif value.__globals__.get("__name__") == home and depth < _MAX_HELPER_DEPTH:
                yield from _variables(value, depth + 1)


class FlatModel:
    """A copy of the model as a module from tensors to tensors, for the tracers."""

    def __init__(self, call: Call, sandbox: Sandbox) -> None:
        args, kwargs = sandbox.copy_inputs((call.args, call.kwargs))
        self.call = dataclasses.replace(call, args=args, kwargs=kwargs)
        self.input_labels = [path for path, _ in self.call.tensors()]
        self.inputs = tuple(tensor for _, tensor in self.call.tensors())
        self.owner, self.function = owner_and_function(sandbox.copy(call.model))
        #: Known after the first run.
        self.output_labels: list[str] = []

        names = _identifiers(self.input_labels)
        scope: dict[str, Any] = {"_run": self.run}
        # Tracers name their inputs after real parameters. These names are ours, not user text.
        exec(f"def forward(self, {', '.join(names)}): return _run({', '.join(names)})", scope)
        members = {"forward": scope["forward"], "__module__": type(self.owner).__module__}
        self.module: nn.Module = type(type(self.owner).__name__, (nn.Module,), members)()
        state = vars(self.owner)
        shared = ("_parameters", "_buffers", "_modules", "_non_persistent_buffers_set")
        vars(self.module).update({name: state[name] for name in shared})
        self.module.training = getattr(self.owner, "training", False)  # frozen TorchScript
        vars(self.module).update({k: v for k, v in state.items() if isinstance(v, torch.Tensor)})

    def run(self, *tensors: Any) -> tuple[Any, ...]:
        args, kwargs = self.call.with_tensors(tensors)
        outputs = labelled_outputs(self.function(*args, **kwargs))
        self.output_labels = [label for label, _ in outputs]
        return tuple(value for _, value in outputs)


def labelled_outputs(result: object) -> list[tuple[str, Any]]:
    kinds = (torch.Tensor, fx.Proxy, torch.SymInt, torch.SymFloat, torch.SymBool)
    every = leaves(result, open_objects=True)
    return [(output_label(path), leaf) for path, leaf in every if isinstance(leaf, kinds)]


def labelled_leaves(result: object) -> dict[str, Any]:
    """Map a label to each thing that a model returned, be it a tensor or not."""
    # The numbers within a plain object, such as a cache, are its settings.
    return {output_label(path): leaf for path, leaf in leaves(result)} | dict(
        labelled_outputs(result)
    )


def _identifiers(labels: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for label in labels:
        name = re.sub(r"[^A-Za-z0-9]+", "_", label).strip("_")
        if not name.isidentifier() or keyword.iskeyword(name) or name == "self":
            name = f"input_{name}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)
