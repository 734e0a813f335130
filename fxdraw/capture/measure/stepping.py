"""An interpreter that follows a run into nested graphs, and hands each node to a probe."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch import fx

from fxdraw.capture.measure.shapes import positional
from fxdraw.capture.read.nested import fetch, has_graph

#: Gets a node, a function that runs it, and whether that steps through a nested graph.
Probe = Callable[[fx.Node, Callable[[], Any], bool], Any]


class NodeFailed(Exception):
    def __init__(self, node: fx.Node, error: Exception) -> None:
        super().__init__(node.name)
        self.node, self.error = node, error


class Stepper(fx.Interpreter):
    def __init__(self, module: fx.GraphModule, probe: Probe) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self._probe = probe

    def run_node(self, n: fx.Node) -> Any:
        run = super().run_node
        try:
            return self._probe(n, lambda: run(n), self._is_entered(n))
        except NodeFailed:
            raise
        except Exception as error:
            raise NodeFailed(n, error) from None

    def call_module(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        module = self.fetch_attr(target)
        if isinstance(module, fx.GraphModule):
            return self._enter(module)(*positional(module, args, kwargs))
        return module(*args, **kwargs)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _is_followed(target) or not any(map(has_graph, args)):
            return target(*args, **kwargs)
        given: Sequence[Any] = [self._enter(arg) if has_graph(arg) else arg for arg in args]
        if target.__name__ == "cond":
            return given[1 if given[0] else 2](*given[3])
        if target.__name__ == "while_loop":
            goes_on, body, carried, fixed = given
            while goes_on(*carried, *fixed):
                carried = body(*carried, *fixed)
            return tuple(carried)
        return target(*given, **kwargs)

    def _enter(self, module: fx.GraphModule) -> Callable[..., Any]:
        return lambda *inputs: Stepper(module, self._probe).run(*inputs)

    def _is_entered(self, node: fx.Node) -> bool:
        if node.op == "call_module":
            return isinstance(fetch(self.module, str(node.target)), fx.GraphModule)
        return _is_followed(node.target) and any(n.op == "get_attr" for n in node.all_input_nodes)


def _is_followed(target: Any) -> bool:
    name = getattr(target, "__name__", "")
    return name in ("cond", "while_loop") or name.startswith("wrap_with")
