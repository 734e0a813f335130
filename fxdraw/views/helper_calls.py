"""Finds the calls of helper functions that each op was made in, from its call stack.

A stack does not say which of its frames belong to which module, nor where one call of a function
ends and the next begins. Both are worked out here, from the ops in the order in which they ran.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fxdraw.analysis.nesting import Place
from fxdraw.graph.model import BACKWARD, CallSite, Stack
from fxdraw.graph.ops import op_name
from fxdraw.views.training import pass_of
from fxdraw.views.view_graph import ViewNode, shared_place

#: A module's own code, comprehensions and lambdas, and what decorators usually call their function.
_NO_HELPER = re.compile(
    r"forward|new_forward|__call__|<.*>|_*(inner|wrap|(\w+_)?(wrapper|wrapped|decorat\w+)(_\w+)?)|"
)


_RETURN = re.compile(r"(^|[:;]\s*)return\b")
_Op = tuple[ViewNode, Stack]


@dataclass
class HelperCall:
    function: str
    #: What it lies in, apart from other functions.
    place: Place
    #: All that it made, in order, also within the modules and functions that it called.
    nodes: list[ViewNode]


def stack_of(node: ViewNode) -> Stack:
    """Return the node's stack or, in a nested graph, the stack of the op that runs the graph."""
    if pass_of(node.place) == BACKWARD.class_name:  # it runs through each helper in reverse
        return ()
    step = node.step
    while step and step.use.caller:
        step = step.use.caller
    return step.node.stack if step else ()


def helper_calls(ops: Sequence[ViewNode]) -> list[HelperCall]:
    """Return the calls, outer ones first. Frame 0 is the model itself, and is skipped."""
    return list(_calls_at([(node, stack_of(node)) for node in ops], 1))


def _calls_at(ops: list[_Op], frame: int) -> Iterator[HelperCall]:
    """Yield the calls from `frame` on, for ops whose stacks have the same functions before it."""

    def called(op: _Op) -> tuple[CallSite, str] | None:
        _, stack = op
        return (stack[frame - 1], stack[frame].function) if frame < len(stack) else None

    for key, group in itertools.groupby(ops, called):
        run = list(group)
        if key is None or len(run) < 2:
            continue
        caller, function = key
        if _NO_HELPER.fullmatch(function):
            yield from _calls_at(run, frame + 1)
            continue
        for in_one_module in _by_module(run, frame):
            for call in _by_call(in_one_module, caller, frame):
                nodes = [node for node, _ in call]
                yield HelperCall(function, shared_place([node.place for node in nodes]), nodes)
                yield from _calls_at(call, frame + 1)


def _by_module(run: list[_Op], frame: int) -> Iterator[list[_Op]]:
    """Split a run by module, since modules of one class in a loop have the same stack."""
    depth = len(shared_place([node.place for node, _ in run]))
    is_in_modules = all(len(node.place) > depth for node, _ in run)
    if is_in_modules and not all(_is_in_a_callee(op, frame, depth) for op in run):
        parts = [list(part) for _, part in itertools.groupby(run, lambda op: op[0].place[depth])]
        if len({part[0][1][frame] for part in parts}) == 1:
            for part in parts:
                yield from _by_module(part, frame)
            return
    yield run


def _is_in_a_callee(op: _Op, frame: int, depth: int) -> bool:
    """Say whether the op is in a module that the helper calls, whose code may be torch's."""
    node, stack = op
    is_torchs = node.place[depth].title.startswith("torch.")
    return is_torchs or any(site.function == "forward" for site in stack[frame:])


def _by_call(run: list[_Op], caller: CallSite, frame: int) -> Iterator[list[_Op]]:
    """Split a run from one line where something shows that it is several calls.

    `f(q) + f(k)` runs the same ops twice, and its line names `f` twice. In `for …: x = f(x)`, an op
    on `f`'s line with `return` is followed by one on an earlier line. A loop within `f` does
    neither.
    """
    sites = [stack[frame] for _, stack in run]
    returns = [bool(_RETURN.search(site.source.code)) for site in sites]
    period = _period([(stack[frame:], op_name(node.fx_nodes[0])) for node, stack in run])
    is_named_twice = len(re.findall(rf"\b{re.escape(sites[0].function)}\(", caller.source.code)) > 1
    places = [node.place for node, _ in run]
    is_one_layer = shared_place(places[:period]) != shared_place(places)
    if period > 1 and not is_one_layer and (returns[period - 1] or is_named_twice):
        starts = list(range(0, len(run), period))
    else:
        lines = [site.source.line for site in sites]
        going_back = (at for at in range(1, len(run)) if lines[at] < lines[at - 1])
        starts = [0, *(at for at in going_back if returns[at - 1])]
    for start, end in itertools.pairwise([*starts, len(run)]):
        yield run[start:end]


def _period(items: list[tuple[Stack, str]]) -> int:
    for length in range(1, len(items) // 2 + 1):
        if len(items) % length == 0 and items[length:] == items[:-length]:
            return length
    return len(items)
