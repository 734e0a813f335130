"""The nodes of a graph being recorded, and which node each live tensor came from."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.storages import storage_of
from fxdraw.capture.read.constants import constant_text
from fxdraw.capture.read.tensors import describe_tensor
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.torch_private import (
    DisableTorchDispatch,
    get_unwrapped,
    is_functorch_wrapped_tensor,
)
from fxdraw.graph.model import (
    OUTSIDE,
    Alias,
    Effects,
    Graph,
    ModuleCall,
    Node,
    Result,
    Scope,
    Tensor,
)
from fxdraw.graph.training import is_derivative
from fxdraw.graph.values import Group, Ref, Value
from fxdraw.render import limits

#: A longer list of numbers is data, and a node only says how long it is.
_MAX_NUMBERS = 64
_A_VIEW = Effects(aliases=(Alias("", 0),))
_WRITTEN_BY_REPR = frozenset({int, float, bool, type(None)})


class TooManyNodes(BaseException):
    """Stops a run at the limit. As a BaseException, it passes the model's own handlers."""


class GraphBuilder:
    """Collects the nodes of one graph, and holds no tensor.

    Args:
        outer: For a nested graph, the one around it, whose tensors it may use too.

    Attributes:
        borrowed: The input here that stands for each node of `outer`, by name.
        repeats: For a later turn of a loop, the graph of the first, which alone is kept.
    """

    def __init__(
        self, name: str, paths: ModelPaths, call_stack: CallStack, outer: GraphBuilder | None = None
    ) -> None:
        self.name, self.outer = name, outer
        self._paths, self._call_stack = paths, call_stack
        self.nodes: dict[str, Node] = {}
        self.borrowed: dict[str, str] = {}
        self.repeats: GraphBuilder | None = None
        #: Adds a node for a tensor that no call made, if Python data can explain it.
        self.adopt_stray: Callable[[tuple[Result, ...]], str | None] = lambda results: None
        #: During a backward pass: finds the node behind a tensor that autograd saved.
        self.find_saved: Callable[[torch.Tensor], str | None] | None = None
        self._origins: dict[int, tuple[weakref.ref[torch.Tensor], str]] = {}
        #: For each storage, the first and the last node whose result lay in it.
        self._makers: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()
        self._numbers: dict[str, int] = {}
        self._calls: dict[Scope, ModuleCall] = {}

    def graph(self) -> Graph:
        """Return the graph with its inputs first, as FX has them."""
        nodes = sorted(self.nodes.values(), key=lambda node: node.op != "placeholder")
        return Graph(self.name, tuple(nodes), tuple(self._calls.values()))

    def free_name(self, wish: str) -> str:
        """Return an unused name in FX's style: relu, relu_1, relu_2."""
        name = stem = _identifier(wish)
        while name in self.nodes:
            self._numbers[stem] = self._numbers.get(stem, 0) + 1
            name = f"{stem}_{self._numbers[stem]}"
        return name

    def add(self, node: Node) -> str:
        if len(self.nodes) >= limits.MAX_NODES:
            raise TooManyNodes
        self.nodes[node.name] = node
        return node.name

    def add_python_node(
        self,
        args: tuple[Ref, ...],
        kwargs: Mapping[str, list[Ref]] | None = None,
        results: tuple[Result, ...] = (),
    ) -> str:
        """Add a node for what Python did with the values of other nodes."""
        keywords = tuple((key, self.value(refs)) for key, refs in (kwargs or {}).items())
        node = Node(self.free_name("python"), "call_function", "python", args, keywords, results)
        scopes, stack = self._call_stack.here()
        return self.add(dataclasses.replace(node, scopes=scopes, stack=stack, flags=(OUTSIDE,)))

    def make_view_of(self, base: str, name: str) -> None:
        """Make all readers of the input `name` read it as a view of the input `base`."""
        operands, alias = (Ref(base), Ref(name)), Ref(self.free_name("alias"))
        view = Node(alias.node, "call_function", "alias", operands, (), self.nodes[name].results)
        self.nodes = {alias.node: dataclasses.replace(view, effects=_A_VIEW)} | {
            key: node.with_operands(lambda ref: alias if ref.node == name else ref)
            for key, node in self.nodes.items()
        }

    def living_results(self) -> list[torch.Tensor]:
        results = []
        for reference, name in list(self._origins.values()):
            if (tensor := reference()) is not None and not self.nodes[name].holds:
                # C++ may own it, and could free it meanwhile.
                tensor._fix_weakref()  # type: ignore[attr-defined]
                results.append(tensor)
        return results

    def add_input(self, label: str, results: tuple[Result, ...]) -> str:
        name = self.free_name(label)
        return self.add(Node(name, "placeholder", name, results=results, labels=(label,)))

    def note_call(self, scope: Scope, arguments: Iterable[tuple[str, Any]]) -> None:
        """Keep which node each parameter of a module's `forward` got."""
        given = ((tensor, name) for name, value in arguments for tensor in tensors_in(value))
        inputs = tuple((node, name) for tensor, name in given if (node := self.origin(tensor)))
        self._calls[scope] = ModuleCall(scope.path, scope.call, inputs)

    def note_tuple(self, scope: Scope, depth: int, result: Sequence[Any]) -> None:
        """Keep which node each item of a module's result is, so that its caller can name them."""
        nodes = (isinstance(item, torch.Tensor) and self.origin(item) for item in result)
        outputs = tuple(node or "" for node in nodes)
        if sum(map(bool, outputs)) > 1:
            self._calls[scope] = dataclasses.replace(
                self._calls[scope], outputs=outputs, depth=depth
            )

    def borrow(self, outer_name: str) -> str:
        """Return the input that stands for a node of the outer graph."""
        if outer_name not in self.borrowed and self.outer:
            results = self.outer.nodes[outer_name].results
            self.borrowed[outer_name] = self.add_input(outer_name, results)
        return self.borrowed[outer_name]

    def bind(self, tensor: torch.Tensor, name: str) -> None:
        """Make whatever reads the tensor from now on read the node `name`."""
        self._origins[id(tensor)] = weakref.ref(tensor), name
        if is_functorch_wrapped_tensor(tensor):
            self.bind(get_unwrapped(tensor), name)
        elif (storage := storage_of(tensor)) is not None:
            makers = self._makers.setdefault(storage, [name, name])
            if not (self.find_saved and is_derivative(self.nodes[name])):
                makers[1] = name  # a saved tensor must not lead to a view that autograd took of it

    def origin(self, tensor: torch.Tensor) -> str | None:
        """Return the tensor's node, if any. vmap and grad wrap tensors without a call."""
        known = self._origins.get(id(tensor))
        if known and known[0]() is tensor:
            return known[1]
        if is_functorch_wrapped_tensor(tensor):
            return self.origin(get_unwrapped(tensor))
        return None

    def is_computed(self, tensor: torch.Tensor) -> bool:
        """Return whether a tensor is an input or a result, here or in an outer graph."""
        if name := self.origin(tensor):
            return not self.nodes[name].holds
        outer = self.outer
        return bool(self.maker_of_memory(tensor) or (outer and outer.is_computed(tensor)))

    def operand(self, tensor: torch.Tensor) -> Ref:
        """Return the tensor's node. A weight gets one when it is first read."""
        name = self.origin(tensor)
        if name is None and self.find_saved:
            name = self.find_saved(tensor)
        if name is None:
            while is_functorch_wrapped_tensor(tensor):
                tensor = get_unwrapped(tensor)
            name = self._add_source(tensor)
            self.bind(tensor, name)
        return Ref(name)

    def _add_source(self, tensor: torch.Tensor) -> str:
        results = results_of(tensor)
        if self.outer and self.outer.is_computed(tensor):
            return self.borrow(self.outer.operand(tensor).node)
        if base := self.maker_of_memory(tensor):
            scopes, stack = self._call_stack.here()
            alias = self.free_name("alias")
            node = Node(alias, "call_function", "alias", (Ref(base),), (), results)
            return self.add(dataclasses.replace(node, scopes=scopes, stack=stack, effects=_A_VIEW))
        is_stray = not self._paths.holds(tensor, self._call_stack.modules)
        if is_stray and (name := self.adopt_stray(results)):
            return name
        weight = self._paths.weight(tensor, self._call_stack.modules)
        name = self.free_name(weight.path)
        return self.add(Node(name, "get_attr", weight.path, results=results, holds=weight))

    def maker_of_memory(self, tensor: torch.Tensor) -> str | None:
        """Find the result that `as_subclass`, `nn.Parameter` or DLPack wrapped without a call."""
        storage = None if self._paths.is_weight(tensor) else storage_of(tensor)
        if storage is None or storage not in self._makers:
            return None
        first, last = self._makers[storage]
        if self.nodes[first].holds:
            return None
        shapes = [getattr(result.value, "shape", None) for result in self.nodes[last].results]
        return last if shapes == [tuple(tensor.shape)] else first

    def value(self, argument: Any) -> Value:
        """Convert an argument, with nodes in place of its tensors."""
        if type(argument) in _WRITTEN_BY_REPR:
            return repr(argument)
        if isinstance(argument, torch.Tensor):
            return self.operand(argument)
        if isinstance(argument, list | tuple):
            return self._sequence(argument)
        if isinstance(argument, slice):
            parts = argument.start, argument.stop, argument.step
            return Group("slice", tuple(map(self.value, parts)))
        if isinstance(argument, dict):
            items = tuple(map(self.value, argument.values()))
            return Group("dict", items, tuple(map(constant_text, argument)))
        if isinstance(argument, Ref):
            return argument
        if isinstance(argument, torch.UntypedStorage) and argument in self._makers:
            return Ref(self._makers[argument][1])  # as copy.copy makes a tensor
        return array_text(argument) if is_array(argument) else constant_text(argument)

    def _sequence(self, items: list[Any] | tuple[Any, ...]) -> Value:
        if len(items) > _MAX_NUMBERS and not tensors_in(*items):
            return f"<{len(items)} items>"
        return Group("list" if isinstance(items, list) else "tuple", tuple(map(self.value, items)))


def items_of(result: Any) -> list[tuple[str, Any]]:
    """List the items of a container, each with its key as Python source."""
    if isinstance(result, dict):
        return [(constant_text(key), item) for key, item in result.items()]
    is_sequence = isinstance(result, list | tuple)
    return [(str(at), item) for at, item in enumerate(result)] if is_sequence else []


def results_of(value: Any) -> tuple[Result, ...]:
    """Describe the tensors in a value, without saying whether they need a gradient."""
    if not isinstance(value, torch.Tensor):
        found = ((key, results_of(item)) for key, item in items_of(value))
        return tuple(Result(f"[{key}]{r.path}", r.value) for key, inner in found for r in inner)
    is_plain = type(value) is torch.Tensor and value.layout is torch.strided
    if is_plain and not (value.is_nested or value.is_quantized):
        with contextlib.suppress(TypeError):  # symbolic sizes have no hash
            return _plain_result(value.dtype, value.shape, value.stride(), value.device)
    return (Result("", dataclasses.replace(describe_tensor(value), requires_grad=None)),)


@functools.lru_cache(4096)
def _plain_result(
    dtype: torch.dtype, shape: torch.Size, stride: tuple[int, ...], device: torch.device
) -> tuple[Result, ...]:
    name = str(dtype).removeprefix("torch.")
    return (Result("", Tensor(name, tuple(shape), stride, str(device))),)


def new_view(tensor: torch.Tensor) -> torch.Tensor:
    """Return another object for the same tensor, so that their readers can be told apart."""
    is_plain = type(tensor) is torch.Tensor and not tensor.is_nested
    is_learned = tensor.requires_grad and tensor.is_leaf  # a view would get no `grad`
    if is_plain and not is_learned and tensor.layout == torch.strided:
        with DisableTorchDispatch():
            return tensor[...]
    return tensor


def is_array(value: object) -> bool:
    return hasattr(type(value), "__array_interface__") and getattr(value, "ndim", 0) > 0


def array_text(array: Any) -> str:
    return f"<array {array.dtype} {'×'.join(map(str, array.shape))}>"


@functools.lru_cache(4096)
def _identifier(wish: str) -> str:
    name = re.sub(r"[^0-9A-Za-z_]+", "_", wish.removesuffix("]").removesuffix("'"))
    name = name[2:-2] if name.startswith("__") and name.endswith("__") else name
    return name if name[:1].isalpha() or name[:1] == "_" else f"_{name}"
