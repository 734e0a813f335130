"""Each call of a module that the graphs show, and the tensors that it hands out.

This reads the graphs themselves and no view of them, since a view leaves some modules out.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fxdraw.analysis.nesting import Enclosure, Place, Places
from fxdraw.graph.model import Node, Program, Result, Tensor
from fxdraw.graph.ops import Trait, has_trait
from fxdraw.graph.steps import Step, unpacked_part
from fxdraw.graph.training import is_backward

#: The calls of modules around a step, outermost first.
_CallStack = tuple[Enclosure, ...]


@dataclass
class CallSummary:
    """One call of a module, or the run of the whole model, whose path is empty."""

    path: str
    #: Empty if not known.
    class_name: str
    #: The steps that lie in it, and in no call within it.
    own_steps: list[Step] = field(default_factory=list)
    outputs: list[Result] = field(default_factory=list)


def places_of(steps: Sequence[Step]) -> dict[Step, Place]:
    """Return what lies around each step of one outermost graph, with the layer that it calls."""
    places, found = Places(steps, ()), {}
    for step in steps:
        node = step.node
        if node.op == "output":
            found[step] = places.of_use(step.use)
        elif node.layer and step.nested:
            found[step] = places.of_use(step.nested[0])
        elif node.layer:
            path = step.use.prefix + node.target
            layer = Enclosure("module", path, node.layer.class_name, node.name)
            found[step] = (*places.of(step), layer)
        else:
            found[step] = places.of(step)
    return found


def calls_of(program: Program, runs: Sequence[Mapping[Step, Place]]) -> list[CallSummary]:
    """List the model's own call, and then those of the forward pass in the order of the run.

    Args:
        runs: What `places_of` returns, for each outermost graph.
    """
    model = CallSummary("", program.name)
    calls = [model]
    for places in runs:
        stacks = {
            step: tuple(each for each in place if each.kind == "module")
            for step, place in places.items()
            if (is_op(step.node) or step.node.op == "output") and not is_backward(step.node)
        }
        by_stack = _group_by_call(stacks, model)
        _add_outputs(stacks, by_stack)
        calls += [call for call in by_stack.values() if call is not model]
        model.outputs = list(_returned(list(places)))
    return calls


def is_op(node: Node) -> bool:
    return node.op.startswith("call_")


def _group_by_call(
    stacks: Mapping[Step, _CallStack], model: CallSummary
) -> dict[_CallStack, CallSummary]:
    calls: dict[_CallStack, CallSummary] = {(): model}
    for step, stack in stacks.items():
        for end, module in enumerate(stack, 1):
            if stack[:end] not in calls:
                calls[stack[:end]] = CallSummary(without_call_numbers(module.path), module.title)
        if is_op(step.node):
            calls[stack].own_steps.append(step)
    return calls


def without_call_numbers(path: str) -> str:
    """Return "block" for "block@1", which is torch.export.unflatten's name for a second call."""
    names = (name.partition("@") for name in path.split("."))
    return ".".join(name if count.isdecimal() else name + at + count for name, at, count in names)


def _add_outputs(
    stacks: Mapping[Step, _CallStack], calls: Mapping[_CallStack, CallSummary]
) -> None:
    # A graph does not record what a module returns, so take what is read outside it.
    readers: dict[Step, list[Step]] = defaultdict(list)
    for step in stacks:
        for operand in step.operands:
            readers[operand].append(step)
    last_steps = {}
    for step, stack in stacks.items():
        for end in range(1, len(stack) + 1) if is_op(step.node) else ():
            last_steps[stack[:end]] = step
            outside = [each for each in readers[step] if stacks[each][:end] != stack[:end]]
            if outside and stacks.get(_before_no_ops(step), ())[:end] == stack[:end]:
                calls[stack[:end]].outputs += _tensors_read(step, outside)
    for stack, step in last_steps.items():
        is_a_layer = step.node.layer is not None and stacks[step] == stack
        if is_a_layer or not calls[stack].outputs:  # the latter's result is never read
            calls[stack].outputs = _tensors(step)


def _before_no_ops(step: Step) -> Step:
    """Return the step before any casts that change nothing.

    Export has all later readers read such a cast, so a norm would seem to return its input too.
    """
    while (
        has_trait(step.node, Trait.MAYBE_NO_OP)
        and step.operands
        and step.node.results == step.operands[0].node.results
    ):
        step = step.operands[0]
    return step


def _tensors_read(step: Step, readers: Sequence[Step]) -> list[Result]:
    parts = tuple(unpacked_part(reader) or "" for reader in readers)
    return [result for result in _tensors(step) if result.path.startswith(parts)]


def _tensors(step: Step) -> list[Result]:
    return [result for result in step.node.results if isinstance(result.value, Tensor)]


def _returned(steps: Sequence[Step]) -> Iterator[Result]:
    """Yield what the outermost graph returns, without gradients."""
    output = steps[-1].use.output if steps else None
    if output is None:
        return
    for operand, label in zip(
        output.operands, itertools.chain(output.node.labels, itertools.repeat(""))
    ):
        if not (label.endswith(".grad") and is_backward(operand.node)):
            yield from _tensors(operand)
