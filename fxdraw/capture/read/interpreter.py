"""The interpreter that follows a run into nested graphs, for shapes and for measuring alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture.call import signature
from fxdraw.capture.read.nested_graphs import fetch, has_graph
from fxdraw.capture.torch_private import HigherOrderOperator


@dataclass(frozen=True)
class PendingNode:
    """A node that is about to run."""

    node: fx.Node
    #: The module whose graph it is in.
    module: nn.Module
    #: Runs it, and returns its result.
    run: Callable[[], Any]
    #: Whether that steps through a nested graph, whose nodes are visited too.
    enters_a_graph: bool
    #: The results of the nodes that are still needed, such as its operands.
    values: Mapping[fx.Node, Any]


#: Must call `pending.run`, and return what that gives.
Callback = Callable[[PendingNode], Any]


class NodeFailed(Exception):
    def __init__(self, node: fx.Node, error: Exception) -> None:
        super().__init__(node.name)
        self.node, self.error = node, error


class Interpreter(fx.Interpreter):
    """Hands each node to a callback.

    Args:
        for_shapes: Run both branches of a cond, and ask no tensor for its value.
    """

    def __init__(
        self, module: fx.GraphModule, callback: Callback, *, for_shapes: bool = False
    ) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._callback, self._for_shapes = callback, for_shapes

    def run_node(self, n: fx.Node) -> Any:
        run = super().run_node
        try:
            pending = PendingNode(n, self.module, lambda: run(n), self._enters_a_graph(n), self.env)
            value = self._callback(pending)
        except NodeFailed:
            raise
        except Exception as error:
            raise NodeFailed(n, error) from None
        return value if n.users or n.op == "output" else None  # or it would be kept to the end

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        module = self.fetch_attr(target)
        if self._steps_into(module):
            return self._enter(module)(*positional(module, args, kwargs))
        return module(*args, **kwargs)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._follows(target) or not any(map(has_graph, args)):
            return target(*args, **kwargs)
        given: Sequence[Any] = [self._enter(arg) if has_graph(arg) else arg for arg in args]
        if target.__name__ == "cond":
            return self._cond(*given)
        if target.__name__ == "while_loop":
            return self._while_loop(*given)
        if target.__name__ in _PLAIN_FORMS:
            return _PLAIN_FORMS[target.__name__](*given)
        return target(*given, **kwargs)

    def _steps_into(self, module: object) -> bool:
        """Say whether to enter a module. Unflattened ones have their shapes already."""
        return isinstance(module, fx.GraphModule) or (has_graph(module) and not self._for_shapes)

    def _follows(self, target: Any) -> bool:
        name = getattr(target, "__name__", "")
        if name in _PLAIN_FORMS:
            return not self._for_shapes and isinstance(target, HigherOrderOperator)
        return name in ("cond", "while_loop") or name.startswith("wrap_with")

    def _cond(self, condition: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
        if self._for_shapes:
            if_true(*operands)
            return if_false(*operands)  # the results of the two look alike
        return if_true(*operands) if condition else if_false(*operands)

    def _while_loop(self, goes_on: Any, body: Any, carried: Any, fixed: Any) -> Any:
        if self._for_shapes:
            goes_on(*carried, *fixed)
            return tuple(body(*carried, *fixed))
        while goes_on(*carried, *fixed):
            carried = body(*carried, *fixed)
        return tuple(carried)

    def _enter(self, module: fx.GraphModule) -> Callable[..., Any]:
        def run(*inputs: Any) -> Any:
            return Interpreter(module, self._callback, for_shapes=self._for_shapes).run(*inputs)

        return run

    def _enters_a_graph(self, node: fx.Node) -> bool:
        if node.op == "call_module":
            return self._steps_into(fetch(self.module, str(node.target)))
        return self._follows(node.target) and any(n.op == "get_attr" for n in node.all_input_nodes)


def _scan(combine: Any, carry: Any, sequences: Any, fixed: Any) -> tuple[Any, ...]:
    count, outputs = len(carry), []
    for items in zip(*(sequence.unbind() for sequence in sequences)):
        results = combine(*carry, *items, *fixed)
        carry = results[:count]
        outputs.append(results[count:])
    return (*carry, *_stacked(outputs))


def _map(body: Any, sequences: Any, fixed: Any) -> tuple[Any, ...]:
    turns = zip(*(sequence.unbind() for sequence in sequences))
    return _stacked([body(*items, *fixed) for items in turns])


def _stacked(turns: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
    return tuple(None if parts[0] is None else torch.stack(parts) for parts in zip(*turns))


def _region(graph: Any, identifier: Any, *operands: Any) -> Any:
    """Run invoke_subgraph. Older versions of torch pass its operands as one tuple."""
    is_packed = len(operands) == 1 and isinstance(operands[0], tuple | list)
    return graph(*(operands[0] if is_packed else operands))


def _just_call(graph: Any, *operands: Any) -> Any:
    return graph(*operands)


#: What these higher-order ops compute. torch's own forms would trace the function they are given.
_PLAIN_FORMS: dict[str, Callable[..., Any]] = {
    "scan": _scan,
    "map_impl": _map,
    "invoke_subgraph": _region,
    **dict.fromkeys(
        ("wrap", "tag_activation_checkpoint", "wrap_activation_checkpoint"), _just_call
    ),
}


def positional(module: fx.GraphModule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """List a call's arguments as an Interpreter takes them."""
    bound = signature(module).bind(*args, **kwargs)
    bound.apply_defaults()
    return [*bound.args, *bound.kwargs.values()]
