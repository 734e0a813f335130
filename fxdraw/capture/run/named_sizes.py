"""Puts names such as `batch` in place of sizes, by running the model at other sizes too."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import torch

from fxdraw.analysis.size_rules import MIN_SAMPLES, VARYING, size_rule
from fxdraw.capture.call import Call
from fxdraw.capture.failures import ModelFailed
from fxdraw.capture.run.run_model import by_running
from fxdraw.errors import InputError
from fxdraw.graph.model import Node, Program, Result, Size, Tensor

#: For each input tensor, the names of some of its axes.
Names = Sequence[Mapping[int, str]]
#: The results of a run's nodes, by what is the same for a node at any size.
_Results = Mapping[Hashable, tuple[Result, ...]]
_Run = tuple[Mapping[str, int], _Results]
_ENOUGH_RUNS = 4


def with_named_sizes(call: Call, name: str, names: Names) -> Program:
    """Record the call as it was given, with each size as a rule that held in all the runs."""
    example = _example_sizes(call, names)
    program = by_running(call, name)

    def run_at(changed: Mapping[str, int]) -> Iterator[_Run]:
        with contextlib.suppress(ModelFailed):  # many models take only some sizes
            yield (
                changed,
                _results(by_running(_resized(call, names, example | dict(changed)), name)),
            )

    found = {each: _runs_along(each, size, run_at) for each, size in example.items()}
    named = {each: size for each, size in example.items() if len(found[each]) + 1 >= MIN_SAMPLES}
    notes = [
        f"The model fails at other values of {each}, so it is fixed."
        for each in example
        if each not in named
    ]
    others = [run for each in named for run in found[each]]
    if len(named) > 1:  # this run tells a product of two names from their sum
        others += run_at({each: found[each][0][0][each] for each in named})
    if named:
        runs = [
            (named | dict(changed), results)
            for changed, results in [({}, _results(program)), *others]
        ]
        sizes = ", ".join(f"{each}={size}" for each, size in named.items())
        notes.append(f"Named sizes held in {len(runs)} runs. Arguments and loops are for {sizes}.")
        program = _with_rules(program, runs)
    return dataclasses.replace(program, notes=(*program.notes, *notes))


def _with_rules(program: Program, runs: Sequence[_Run]) -> Program:
    graphs, supply = [], iter(_keys(program))
    rule = functools.cache(lambda *sizes: size_rule(_samples(runs, sizes)))
    for graph in program.graphs:
        nodes = []
        for node, key in zip(graph.nodes, supply):
            others = [results.get(key, ()) for _, results in runs]
            nodes.append(dataclasses.replace(node, results=tuple(_named(node, others, rule))))
        graphs.append(dataclasses.replace(graph, nodes=tuple(nodes)))
    return dataclasses.replace(program, graphs=tuple(graphs))


def _example_sizes(call: Call, names: Names) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for (path, tensor), axes in zip(call.tensors(), names):
        for axis, name in axes.items():
            size = tensor.shape[axis]
            if not size:
                raise InputError(f"dynamic_shapes: {name} is 0 in {path}. Give a larger example.")
            if sizes.setdefault(name, size) != size:
                raise InputError(
                    f"dynamic_shapes: {name} is both {sizes[name]} and, in {path}, {size}. "
                    "Give sizes that differ different names."
                )
    return sizes


def _runs_along(
    name: str, size: int, run_at: Callable[[Mapping[str, int]], Iterator[_Run]]
) -> list[_Run]:
    """Run at other values of one name: multiples show a factor, and neighbours a rounding."""
    others = dict.fromkeys([2 * size, 3 * size, size + 1, size - 1, size // 2, size // 4])
    runs = (run for other in others if other for run in run_at({name: other}))
    return list(itertools.islice(runs, _ENOUGH_RUNS))


def _resized(call: Call, names: Names, sizes: Mapping[str, int]) -> Call:
    """Return the call with its inputs cut short or repeated, so that their values stay valid."""
    given = call.given_tensors or [tensor for _, tensor in call.tensors()]
    resized: dict[int, torch.Tensor] = {}
    for tensor, axes in zip(given, names):
        new = resized.get(id(tensor), tensor)
        for axis, name in axes.items():
            index = torch.arange(sizes[name], device=new.device) % new.shape[axis]
            new = new.detach().index_select(axis, index).requires_grad_(tensor.requires_grad)
        resized[id(tensor)] = new
    args, kwargs = call.with_tensors([resized[id(tensor)] for tensor in given])
    return dataclasses.replace(Call.of(call.model, args, kwargs), backward=call.backward)


def _keys(program: Program) -> Iterator[Hashable]:
    """Yield a key for each node that does not depend on how long other loops were."""
    seen: Counter[Hashable] = Counter()
    for graph in program.graphs:
        for node in graph.nodes:
            lines = tuple((site.source.file, site.source.line) for site in node.stack)
            key = graph.name, node.target, node.module, lines
            seen[key] += 1
            yield key, seen[key]


def _results(program: Program) -> _Results:
    nodes = (node for graph in program.graphs for node in graph.nodes)
    return {key: node.results for key, node in zip(_keys(program), nodes)}


def _samples(
    runs: Sequence[_Run], sizes: Sequence[Size | None]
) -> list[tuple[Mapping[str, int], int]]:
    return [(named, size) for (named, _), size in zip(runs, sizes) if isinstance(size, int)]


def _named(
    node: Node, runs: Sequence[tuple[Result, ...]], rule: Callable[..., Size]
) -> Iterator[Result]:
    by_path = [{result.path: result.value for result in results} for results in runs]
    for result in node.results:
        tensor = result.value
        if not isinstance(tensor, Tensor) or not tensor.shape or node.holds:
            yield result
            continue
        found = (getattr(values.get(result.path), "shape", None) or () for values in by_path)
        rank = len(tensor.shape)
        shapes = [shape if len(shape) == rank else (None,) * rank for shape in found]
        shape = tuple(rule(*sizes) if sizes[0] is not None else VARYING for sizes in zip(*shapes))
        stride = tensor.stride if shape == tensor.shape else None
        yield Result(result.path, dataclasses.replace(tensor, shape=shape, stride=stride))
