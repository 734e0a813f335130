"""One graph in the making, and which of its nodes each living tensor came from."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.storages import storage_of
from fxdraw.capture.read.constants import constant_text
from fxdraw.capture.read.tensors import describe_tensor
from fxdraw.capture.run.call_stack import Position
from fxdraw.capture.run.model_paths import Members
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
from fxdraw.graph.values import Group, Ref, Value
from fxdraw.render import limits

#: A longer list of numbers is data, and a node only says how long it is.
_MAX_NUMBERS = 64
_A_VIEW = Effects(aliases=(Alias("", 0),))
_SPELLED_BY_REPR = frozenset({int, float, bool, type(None)})


class TooManyNodes(BaseException):
    """Stops a run at the limit. It is no Exception, so that a model's own handlers let it pass."""


class GraphBuilder:
    """Collects the nodes of one graph, and holds no tensor.

    Args:
        members: Describes the tensors that no node made.
        position: Where the run is.
        outer: For a nested graph, the one around it, whose tensors it may use too.

    Attributes:
        borrowed: For each such tensor, the name of its node in `outer`, and of its input here.
        repeats: For a later turn of a loop, the graph of the first, which alone is kept.
    """

    def __init__(
        self, name: str, members: Members, position: Position, outer: GraphBuilder | None = None
    ) -> None:
        self.name, self.outer = name, outer
        self._members, self._position = members, position
        self.nodes: dict[str, Node] = {}
        self.borrowed: dict[str, str] = {}
        self.repeats: GraphBuilder | None = None
        #: Gives the node of a tensor that was made from data outside torch, if it can have been.
        self.from_outside: Callable[[tuple[Result, ...]], str | None] = lambda results: None
        self._origins: dict[int, tuple[weakref.ref[torch.Tensor], str]] = {}
        #: For each storage, the first and the last node whose result lay in it.
        self._makers: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()
        self._numbers: dict[str, int] = {}
        self._calls: list[ModuleCall] = []

    def graph(self) -> Graph:
        """With the inputs first, as FX has them."""
        nodes = sorted(self.nodes.values(), key=lambda node: node.op != "placeholder")
        return Graph(self.name, tuple(nodes), tuple(self._calls))

    def free_name(self, wish: str) -> str:
        """As FX would name it: relu, relu_1, relu_2."""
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

    def add_outside(
        self,
        target: str,
        args: tuple[Ref, ...],
        kwargs: Mapping[str, list[Ref]] | None = None,
        results: tuple[Result, ...] = (),
    ) -> str:
        """Add a node for what Python did with the values of other nodes."""
        keywords = tuple((key, self.value(refs)) for key, refs in (kwargs or {}).items())
        node = Node(self.free_name(target), "call_function", target, args, keywords, results)
        scopes, stack = self._position.here()
        return self.add(dataclasses.replace(node, scopes=scopes, stack=stack, flags=(OUTSIDE,)))

    def make_view_of(self, base: str, name: str) -> None:
        """Make all readers of one input read it as a view of another."""
        operands, alias = (Ref(base), Ref(name)), Ref(self.free_name("alias"))
        view = Node(alias.node, "call_function", "alias", operands, (), self.nodes[name].results)
        self.nodes = {alias.node: dataclasses.replace(view, effects=_A_VIEW)} | {
            key: node.with_operands(lambda ref: alias if ref.node == name else ref)
            for key, node in self.nodes.items()
        }

    def living_results(self) -> list[torch.Tensor]:
        """List the tensors that nodes made, and that something still holds."""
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
        self._calls.append(ModuleCall(scope.path, scope.call, inputs))

    def borrow(self, outer_name: str) -> str:
        """The input that stands for a node of the outer graph."""
        if outer_name not in self.borrowed and self.outer:
            results = self.outer.nodes[outer_name].results
            self.borrowed[outer_name] = self.add_input(outer_name, results)
        return self.borrowed[outer_name]

    def bind(self, tensor: torch.Tensor, name: str) -> None:
        """From now on, whatever reads the tensor reads this node."""
        self._origins[id(tensor)] = weakref.ref(tensor), name
        if is_functorch_wrapped_tensor(tensor):
            self.bind(get_unwrapped(tensor), name)
        elif (storage := storage_of(tensor)) is not None:
            self._makers.setdefault(storage, [name, name])[1] = name

    def origin(self, tensor: torch.Tensor) -> str | None:
        """The node here that it came from. vmap and grad wrap tensors without a call."""
        known = self._origins.get(id(tensor))
        if known and known[0]() is tensor:
            return known[1]
        if is_functorch_wrapped_tensor(tensor):
            return self.origin(get_unwrapped(tensor))
        return None

    def is_computed(self, tensor: torch.Tensor) -> bool:
        """Whether it is an input or a result, here or in an outer graph."""
        if name := self.origin(tensor):
            return not self.nodes[name].holds
        return bool(self._shares_memory_with(tensor)) or bool(
            self.outer and self.outer.is_computed(tensor)
        )

    def operand(self, tensor: torch.Tensor) -> Ref:
        """Its node. A weight gets one when it is first read."""
        name = self.origin(tensor)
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
        if base := self._shares_memory_with(tensor):
            scopes, stack = self._position.here()
            node = Node(
                self.free_name("alias"), "call_function", "alias", (Ref(base),), (), results
            )
            return self.add(dataclasses.replace(node, scopes=scopes, stack=stack, effects=_A_VIEW))
        is_stray = not self._members.holds(tensor, self._position.modules)
        if is_stray and (name := self.from_outside(results)):
            return name
        weight = self._members.weight(tensor, self._position.modules)
        name = self.free_name(weight.path)
        return self.add(Node(name, "get_attr", weight.path, results=results, holds=weight))

    def _shares_memory_with(self, tensor: torch.Tensor) -> str | None:
        """`as_subclass`, `nn.Parameter` and DLPack make a new tensor of a result, and no call."""
        storage = None if self._members.is_weight(tensor) else storage_of(tensor)
        if storage is None or storage not in self._makers:
            return None
        first, last = self._makers[storage]
        if self.nodes[first].holds:
            return None
        shapes = [getattr(result.value, "shape", None) for result in self.nodes[last].results]
        return last if shapes == [tuple(tensor.shape)] else first

    def value(self, argument: Any) -> Value:
        """An argument, with the nodes of its tensors in their place."""
        if type(argument) in _SPELLED_BY_REPR:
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
    """Of a container that a call returned, each with its key as Python spells it."""
    if isinstance(result, dict):
        return [(constant_text(key), item) for key, item in result.items()]
    is_sequence = isinstance(result, list | tuple)
    return [(str(at), item) for at, item in enumerate(result)] if is_sequence else []


def results_of(value: Any) -> tuple[Result, ...]:
    """Describe the tensors in it. Whether they need a gradient is left open."""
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
    """Another object for the same tensor, so that the readers of the two can be told apart."""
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
