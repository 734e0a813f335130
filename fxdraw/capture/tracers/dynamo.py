"""Capture by Dynamo, which runs the model and gives a graph for each stretch between breaks."""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture.call import Call, FlatModel, labelled_outputs
from fxdraw.capture.containers import leaves
from fxdraw.capture.failures import MADE_UP_VALUES
from fxdraw.capture.isolation.free_variables import with_variables
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.read.constants import class_name
from fxdraw.capture.read.program import CaptureMetadata, read_graphs
from fxdraw.capture.read.tensors import describe, describe_tensor
from fxdraw.capture.tracers import dynamo_hooks
from fxdraw.errors import InputError
from fxdraw.graph.model import Break, Graph, Program, Scope, Weight, WeightKind
from fxdraw.graph.scopes import Scopes
from fxdraw.graph.values import Group, spell
from fxdraw.readers.labels import variable_name
from fxdraw.readers.scopes import read_scopes


@dataclass
class _CompiledRun:
    module: fx.GraphModule
    #: The paths of the modules in its frame's variables.
    roots: dict[str, str]
    #: The modules that were running.
    scopes: Scopes
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    #: The labels of its first outputs, if the model returns them.
    output_labels: Sequence[str] = ()

    @property
    def has_tensors(self) -> bool:
        """Whether the graph does anything. Dynamo makes some just to log a call."""
        return bool(self.inputs or self.outputs)


def by_dynamo(call: Call, name: str) -> Program:
    with isolated() as sandbox, contextlib.ExitStack() as cleanup:
        flat = FlatModel(call, sandbox)
        paths = {id(module): path for path, module in flat.owner.named_modules()}
        runs: list[_CompiledRun] = []
        cleanup.callback(runs.clear)  # Dynamo keeps the backend, and must not keep these tensors

        def backend(module: fx.GraphModule, _: object) -> Callable[..., Any]:
            variables = dynamo_hooks.frame_locals().items()
            roots = {key: paths[id(value)] for key, value in variables if id(value) in paths}

            def run(*inputs: Any) -> Any:
                outputs = module(*inputs)
                running = dynamo_hooks.running_modules(paths)
                scopes = tuple(Scope(paths[id(m)], class_name(m)) for m in running if paths[id(m)])
                own = {**roots, "self": scopes[-1].path} if scopes and "self" in roots else roots
                runs.append(_CompiledRun(module, own, scopes, inputs, outputs))
                return outputs

            return run

        for module in flat.owner.modules():
            _detach_from_cache(module)
        target = flat.owner if isinstance(call.model, nn.Module) else flat.function
        invoke = with_variables(_invoke, {"__builtins__": builtins, "__name__": __name__}, None)
        with dynamo_hooks.private_compile(backend) as compile:
            result = compile(invoke)(target, flat.call.args, flat.call.kwargs)
        if not any(run.has_tensors for run in runs):
            raise InputError("it left the whole model to Python, as it does for a break in a loop.")
        outputs = labelled_outputs(result)
        labels = {id(tensor): label for label, tensor in outputs}
        labels |= {id(tensor): label for label, tensor in zip(flat.input_labels, flat.inputs)}
        if len(runs) == 1:
            _return_all(runs[0], outputs, flat.inputs)
        program = _program(name, runs, _weights(flat.owner), labels)
        if sandbox.has_made_up_values:
            program = dataclasses.replace(program, notes=(*program.notes, MADE_UP_VALUES))
        has_gaps = bool(program.breaks) or _is_in_pieces(runs)
        seen = {node.holds.path for graph in program.graphs for node in graph.nodes if node.holds}
        unseen = {
            p.rpartition(".")[0]: None for p, _ in flat.owner.named_parameters() if p not in seen
        }
    if unseen and has_gaps:
        note = f"No graph uses the weights of {spell(Group('list', tuple(unseen)))[1:-1]}."
        return dataclasses.replace(program, notes=(*program.notes, note))
    return program


def _is_in_pieces(runs: list[_CompiledRun]) -> bool:
    """Return whether there are several graphs, or Dynamo skipped the code around the only one."""
    graphs = [run for run in runs if run.has_tensors]
    return len(graphs) > 1 or any(run.scopes for run in graphs)


def _return_all(run: _CompiledRun, outputs: list[tuple[str, Any]], inputs: Sequence[Any]) -> None:
    """Make the graph return what the model does. Dynamo leaves an input or a repeat to Python."""
    graph = run.module.graph
    (end,) = graph.find_nodes(op="output")
    returned = list(zip(end.args[0], run.outputs))
    nodes = {
        id(v): node for node, v in (*zip(graph.find_nodes(op="placeholder"), run.inputs), *returned)
    }
    for tensor in inputs:
        if id(tensor) not in nodes and any(tensor is value for _, value in outputs):
            with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
                nodes[id(tensor)] = graph.placeholder("unchanged_input")
            nodes[id(tensor)].meta["example_value"] = tensor
            run.inputs = [*run.inputs, tensor]
    known = [(label, value) for label, value in outputs if id(value) in nodes]
    others = [(node, value) for node, value in returned if all(value is not v for _, v in known)]
    returned = [(nodes[id(value)], value) for _, value in known] + others
    end.args = (tuple(node for node, _ in returned),)
    run.outputs, run.output_labels = [value for _, value in returned], [label for label, _ in known]


def _invoke(target: Any, args: Any, kwargs: Any) -> Any:
    return target(*args, **kwargs)


def _detach_from_cache(module: nn.Module) -> None:
    """Give a `forward` that the user has compiled new code, to keep out of their cache."""
    forward = getattr(module.forward, "__func__", None)
    if isinstance(forward, types.FunctionType) and dynamo_hooks.has_cache(forward.__code__):
        fresh = with_variables(forward, forward.__globals__, forward.__closure__)
        vars(module)["forward"] = types.MethodType(fresh, module)


def _weights(owner: nn.Module) -> dict[int, Weight]:
    attributes = [
        (f"{path}.{name}".removeprefix("."), leaf)
        for path, module in owner.named_modules()
        for key, value in vars(module).items()
        for name, leaf in (leaves(value, key) if key != "_modules" else ())
        if isinstance(leaf, torch.Tensor)
    ]
    named: dict[WeightKind, Iterable[tuple[str, torch.Tensor]]] = {
        "constant": attributes,  # the other two kinds overrule this one
        "parameter": owner.named_parameters(),
        "buffer": owner.named_buffers(),
    }
    return {
        id(tensor): Weight(path.rpartition(".")[2], path, path, kind, describe_tensor(tensor))
        for kind, tensors in named.items()
        for path, tensor in tensors
    }


def _program(
    name: str, runs: list[_CompiledRun], weights: Mapping[int, Weight], labels: dict[int, str]
) -> Program:
    several = sum(run.has_tensors for run in runs) > 1
    names: list[str] = []
    graphs: list[Graph] = []
    breaks: dict[Break, None] = {}
    for run in runs:
        if run.has_tensors:
            names.append(f"{name}_{len(names)}" if several else name)
        if names and (why := dynamo_hooks.break_of(run.module)):
            breaks[Break(names[-1], *why)] = None
        if run.has_tensors:
            graphs += read_graphs(run.module, names[-1], _metadata(run, weights, labels))
    notes = ["Captured with Dynamo: only the path that these inputs took."]
    if breaks or _is_in_pieces(runs):
        notes.append("What ran in plain Python, around the graphs, is not shown.")
    return Program(name, tuple(graphs), tuple(names), "dynamo", tuple(notes), tuple(breaks))


def _metadata(
    run: _CompiledRun, weights: Mapping[int, Weight], labels: dict[int, str]
) -> CaptureMetadata:
    """Describe a run. Add its results to `labels`, so that later graphs' inputs share names."""
    nodes = list(run.module.graph.nodes)
    given = list(zip((node.name for node in nodes if node.op == "placeholder"), run.inputs))
    returned = [(n, v) for n, v in zip(nodes[-1].args[0], run.outputs) if isinstance(n, fx.Node)]
    for node, value in returned:
        if isinstance(value, torch.Tensor):
            labels.setdefault(id(value), node.name)
    output_labels = [labels.get(id(value), node.name) for node, value in returned]
    return CaptureMetadata(
        lifted={key: weights[id(value)] for key, value in given if id(value) in weights},
        input_labels={key: labels.get(id(v)) or _label(key, v) for key, v in given},
        output_labels=[*run.output_labels, *output_labels[len(run.output_labels) :]],
        roots=run.roots,
        scopes={node: _scopes(node, run) for node in nodes},
    )


def _label(placeholder: str, value: object) -> str:
    """Label an input. An object, such as a device mesh, gets its class for Dynamo's long name."""
    return variable_name(placeholder) if describe(value) else type(value).__name__


def _scopes(node: fx.Node, run: _CompiledRun) -> Scopes:
    inner = read_scopes(node.meta.get("nn_module_stack"), {"target": "", **run.roots})
    known = {scope.path for scope in run.scopes}
    return run.scopes + tuple(scope for scope in inner if scope.path not in known)
