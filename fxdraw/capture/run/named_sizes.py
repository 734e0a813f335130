"""Puts names such as `batch` in place of sizes, by running the model at other sizes too."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import torch

from fxdraw.analysis.size_rules import MIN_SAMPLES, VARYING, size_rule
from fxdraw.capture.call import Call
from fxdraw.capture.failures import ModelFailed
from fxdraw.capture.run.run_model import by_running
from fxdraw.errors import InputError, one_line
from fxdraw.graph.model import Node, Program, Result, Size, Tensor

#: For each input tensor, the names of some of its axes.
Names = Sequence[Mapping[int, str]]
#: The results of a run's nodes, by what is the same for a node at any size.
_Results = Mapping[Hashable, tuple[Result, ...]]
_ENOUGH_RUNS = 4


def with_named_sizes(call: Call, name: str, names: Names) -> Program:
    """Record the call as it was given, with each size as a rule that held in all the runs."""
    example = _example_sizes(call, names)
    program = by_running(call, name)
    if not example:
        return program
    runs = [(example, _results(program))]
    for each in example:
        runs += _runs_along(each, example, call, name, names)
    if len(example) > 1:  # it tells a product of two names from their sum
        joint = {
            each: next(sizes[each] for sizes, _ in runs if sizes[each] != example[each])
            for each in example
        }
        try:
            runs.append((joint, _results(by_running(_resized(call, names, joint), name))))
        except ModelFailed as failed:
            raise _not_dynamic(name, joint, failed) from None
    graphs, supply = [], iter(_keys(program))
    rule = functools.cache(lambda *sizes: size_rule(_samples(runs, sizes)))
    for graph in program.graphs:
        nodes = []
        for node, key in zip(graph.nodes, supply):
            others = [results.get(key, ()) for _, results in runs]
            nodes.append(dataclasses.replace(node, results=tuple(_named(node, others, rule))))
        graphs.append(dataclasses.replace(graph, nodes=tuple(nodes)))
    sizes = ", ".join(f"{each}={size}" for each, size in example.items())
    note = f"Named sizes held in {len(runs)} runs. Arguments and loops are those of {sizes}."
    return dataclasses.replace(program, graphs=tuple(graphs), notes=(*program.notes, note))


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
    varied: str, example: dict[str, int], call: Call, name: str, names: Names
) -> list[tuple[dict[str, int], _Results]]:
    """Run at other values of one name: multiples show a factor, and neighbours a rounding."""
    size, failures = example[varied], []
    runs: list[tuple[dict[str, int], _Results]] = []
    for other in dict.fromkeys([2 * size, 3 * size, size + 1, size - 1, size // 2, size // 4]):
        if other and len(runs) < _ENOUGH_RUNS:
            sizes = example | {varied: other}
            try:
                runs.append((sizes, _results(by_running(_resized(call, names, sizes), name))))
            except ModelFailed as failed:  # many models take only some sizes
                failures.append(_not_dynamic(name, {varied: other}, failed))
    if len(runs) + 1 < MIN_SAMPLES:
        raise failures[0]
    return runs


def _not_dynamic(name: str, sizes: Mapping[str, int], failed: ModelFailed) -> InputError:
    given = ", ".join(f"{each}={size}" for each, size in sizes.items())
    return InputError(
        f"dynamic_shapes: {name} fails at {given}, with {one_line(failed.error)}\n"
        "Give that name to every axis that must change with it, or leave it out."
    )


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
    return Call.of(call.model, *call.with_tensors([resized[id(tensor)] for tensor in given]))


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
    runs: Sequence[tuple[Mapping[str, int], _Results]], sizes: Sequence[Size | None]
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
