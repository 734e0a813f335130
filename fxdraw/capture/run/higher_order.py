"""Recording cond, scan and their kin, with a nested graph for each function that they are given."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.run.builder import GraphBuilder, new_view, results_of
from fxdraw.capture.run.calls import TorchCall, function_call
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.run.tape import Tape
from fxdraw.capture.torch_private import OperatorBase
from fxdraw.graph.ops import Op, table
from fxdraw.graph.values import Ref

#: Switches the recording modes on, which torch switches off within such an op.
Watching = Callable[[], contextlib.AbstractContextManager[Any]]
#: A profile measures each call within these ops, and any other op as a whole.
STEPPED_INTO = ("cond", "while_loop", "scan", "map_impl", "invoke_subgraph")
_EXPORT_GRAPH_NAMES = {
    ("cond", "if true"): "true_graph",
    ("cond", "if false"): "false_graph",
    ("while_loop", "condition"): "while_loop_cond_graph",
    ("while_loop", "body"): "while_loop_body_graph",
    ("scan", "combine_fn"): "scan_combine_graph",
    ("map_impl", "body"): "body_graph",
}


def record_higher_order(
    recorder: Recorder, watching: Watching, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    row = table().get(op.name(), Op())
    functions: list[_RecordedFunction] = []

    def wrapped(value: Any) -> Any:
        if type(value) is tuple:  # flex_attention has its mask_mod in one
            return tuple(map(wrapped, value))
        if not callable(value) or isinstance(value, OperatorBase | type):
            return value
        functions.append(_RecordedFunction(value, recorder, watching, op.name() in STEPPED_INTO))
        return functions[-1]

    given = wrapped(args)
    call = function_call(op, given, dict(kwargs))

    def run() -> Any:
        result = _OWN_LOOPS.get(op.name(), op)(*given, **kwargs)
        for function in functions:
            function.record_if_unused(functions)
        _finish_graphs(call, row, functions, recorder)
        return result

    return recorder.record(call, run)


def _cond(condition: Any, if_true: Any, if_false: Any, operands: Any) -> Any:
    return if_true(*operands) if condition else if_false(*operands)


def _while_loop(goes_on: Any, body: Any, carried: Any, fixed: Any = ()) -> Any:
    while goes_on(*carried, *fixed):
        carried = body(*carried, *fixed)
    return tuple(carried)


#: torch's versions would read a meta tensor's value where no stand-in can be given.
_OWN_LOOPS: dict[str, Callable[..., Any]] = {"cond": _cond, "while_loop": _while_loop}


class _RecordedFunction:
    """Stands in for a function that an op calls. Its first call gives the graph.

    Args:
        is_observed: Whether the run's observer sees its calls, the later ones too.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        recorder: Recorder,
        watching: Watching,
        is_observed: bool,
    ) -> None:
        self._function, self._recorder, self._watching = function, recorder, watching
        self._observer = recorder.tape.observer if is_observed else None
        self.builder: GraphBuilder | None = None
        self._first_args: tuple[Any, ...] | None = None
        self.__name__ = getattr(function, "__name__", "function")

    def __repr__(self) -> str:
        return self.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._first_args is None:
            self._first_args = args
            result, self.builder = self._record(args, kwargs)
            return result
        if self._observer is None:
            return self._function(*args, **kwargs)
        graphs = len(self._recorder.finished)
        result, again = self._record(args, kwargs)
        again.repeats = self.builder
        del self._recorder.finished[graphs:]
        return result

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, GraphBuilder]:
        recorder, outer = self._recorder, self._recorder.tape
        args = tuple(new_view(arg) if isinstance(arg, torch.Tensor) else arg for arg in args)
        builder = GraphBuilder("", recorder.paths, recorder.call_stack, outer.builder)
        for index, arg in enumerate(args):
            inputs = tensors_in(arg) or [arg]
            for each in inputs:
                name = builder.add_input(f"arg{index}", results_of(each))
                if isinstance(each, torch.Tensor):
                    builder.bind(each, name)
        recorder.tape = Tape(builder, recorder.paths, recorder.call_stack, self._observer)
        try:
            with self._watching():
                result = self._function(*args, **kwargs)
            recorder.add_output(result)
        except Exception:
            recorder.failures.clear()  # its node is of a graph that is never finished
            raise
        finally:
            recorder.tape = outer
        return result, builder

    def record_if_unused(self, siblings: list[_RecordedFunction]) -> None:
        """Record a branch that was not taken. It is not measured, and may fail on these values."""
        known = [each._first_args for each in siblings if each._first_args is not None]
        if self._first_args is None and known:
            self._observer = None
            with contextlib.suppress(Exception):
                self(*known[0])


def _finish_graphs(
    call: TorchCall, row: Op, functions: list[_RecordedFunction], recorder: Recorder
) -> None:
    """Finish the nested graphs. The outer tensors that they use become operands of the op."""
    args = list(call.args)
    for name in row.arguments[len(args) :]:  # the table knows them by position
        args += [call.kwargs.pop(key) for key in list(call.kwargs) if key.startswith(name)]
    builders = [function.builder for function in functions]
    if None in builders:
        return  # a graph that is missing would give the others the wrong roles
    groups: dict[int | None, list[GraphBuilder]] = {}
    for index, builder in enumerate(filter(None, builders)):
        groups.setdefault(_position_of_extras(row, index, len(args)), []).append(builder)
    for position, group in groups.items():
        extras = list(dict.fromkeys(name for builder in group for name in builder.borrowed))
        for builder in group:
            for inner in map(builder.borrow, extras):  # in one order for all
                builder.nodes[inner] = builder.nodes.pop(inner)
        if position is None:
            args += map(Ref, extras)
        else:
            args[position] = [*args[position], *map(Ref, extras)]

    for index, builder in enumerate(filter(None, builders)):
        title = row.graphs[index].title if index < len(row.graphs) else row.name or "graph"
        stem = f"{recorder.name}_{_EXPORT_GRAPH_NAMES.get((row.name, title), title)}"
        builder.name = f"{stem}_{recorder.graph_counts[stem]}"
        recorder.graph_counts[stem] += 1
        recorder.finished.append(builder.graph())
        call.graphs += (builder.name,)
    call.args = tuple(map(_without_functions, args))


def _position_of_extras(row: Op, index: int, count: int) -> int | None:
    """Return the index of the argument that has a graph's last inputs, if it is known."""
    if index >= len(row.graphs):
        return None
    position = row.arguments.index(row.graphs[index].inputs[-1].argument)
    return position if position < count else None


def _without_functions(value: Any) -> Any:
    """Drop a function from an op's arguments, since its nested graph shows it."""
    return None if isinstance(value, _RecordedFunction) else value
