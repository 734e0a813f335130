"""Capture by make_fx, which notes each ATen operation as it runs, in the backward pass too."""

from __future__ import annotations

import bisect
import collections
from typing import Any

import torch
from torch import fx, nn
from torch.fx.experimental.proxy_tensor import get_proxy_mode, make_fx

from fxdraw.capture.call import Call, FlatModel, has_lazy_weights
from fxdraw.capture.failures import MADE_UP_VALUES
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.losses import losses_among, note_on
from fxdraw.capture.read.constants import class_name
from fxdraw.capture.read.nested_graphs import fetch
from fxdraw.capture.read.program import CaptureMetadata, Run, read_graphs
from fxdraw.capture.read.subclasses import inner_tensors
from fxdraw.capture.read.weights import WeightReader
from fxdraw.capture.torch_private import (
    current_autograd_node,
    reparametrize_module,
    sequence_number,
)
from fxdraw.capture.user_code import running_stack
from fxdraw.errors import InputError
from fxdraw.graph.model import BACKWARD, FORWARD, Program, Scope, Source, Stack, Weight, WeightKind
from fxdraw.graph.scopes import Scopes
from fxdraw.readers.stacks import stack_text


def by_make_fx(call: Call, name: str, run: Run | None = None) -> Program:
    backward = call.backward
    with isolated() as sandbox, torch.inference_mode(False), torch.set_grad_enabled(backward):
        flat = FlatModel(call, sandbox)
        if has_lazy_weights(flat.owner):
            flat.run(*sandbox.copy_inputs(flat.inputs))  # lazy layers get their shapes
        stored = dict(flat.owner.named_parameters()) | dict(flat.owner.named_buffers())
        for copied, (_, tensor) in zip(flat.inputs, call.tensors()):
            # A function without weights is differentiated for its inputs.
            wanted = tensor.requires_grad or (not stored and tensor.is_floating_point())
            copied.requires_grad_(wanted and backward)
        names = [*stored, *flat.input_labels]
        log = _ScopeLog(flat.owner, (FORWARD,) if backward else ())
        labels: list[str] = []
        notes = ["Traced with make_fx: only the path that these inputs took."]

        def step(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
            log.attach(get_proxy_mode().tracer)  # type: ignore[union-attr]
            with reparametrize_module(flat.owner, dict(zip(stored, tensors)), tie_weights=True):
                outputs = flat.run(*tensors[len(stored) :])
                if not backward:
                    labels[:] = flat.output_labels
                    return list(outputs)
                chosen = losses_among(zip(flat.output_labels, outputs))
                losses = {label: loss for label, loss in chosen.items() if loss.requires_grad}
                wanted = {key: t for key, t in zip(names, tensors) if t.requires_grad}
                if not losses or not wanted:
                    raise InputError("No output needs a gradient. Is every parameter frozen?")
                log.backward = True
                ones = [torch.ones_like(loss) for loss in losses.values()]
                grads = torch.autograd.grad(
                    list(losses.values()), list(wanted.values()), ones, allow_unused=True
                )
            found = {f"{key}.grad": g for key, g in zip(wanted, grads) if g is not None}
            labels[:] = [*flat.output_labels, *found]
            notes.append(note_on(losses))
            return [*outputs, *found.values()]

        options: Any = {"_allow_non_fake_inputs": True, "_error_on_data_dependent_ops": False}
        module = make_fx(step, **options)([*stored.values(), *flat.inputs])
        if sandbox.has_made_up_values and not run:
            notes.append(MADE_UP_VALUES)
        inputs = {}
        for node, path in zip(module.graph.find_nodes(op="placeholder"), names):
            node._rename(path)  # make_fx only numbers them
            node.target = node.name
            inputs[node.name] = path
        _read_inner_tensors_from_weights(module, list(stored.values()))
        reader = WeightReader()
        lifted = {k: _weight(reader, p, stored[p]) for k, p in inputs.items() if p in stored}
        metadata = CaptureMetadata(
            lifted, scopes=log.scopes, input_labels=inputs, output_labels=labels
        )
        metadata.forward_sources = log.forward_sources
        if run:
            given = [tensor for _, tensor in call.tensors()]
            run(module, [[*stored.values(), *given]], metadata, sandbox)
        graphs = tuple(read_graphs(module, name, metadata))
        return Program(name, graphs, (name,), "make_fx", tuple(notes))


def _read_inner_tensors_from_weights(module: fx.GraphModule, weights: list[torch.Tensor]) -> None:
    """Link a tensor subclass's inner tensors, which make_fx takes for constants, to it."""
    owners = {
        id(inner): (node, name)
        for node, weight in zip(module.graph.find_nodes(op="placeholder"), weights)
        for name, inner in inner_tensors(weight).items()
    }
    for node in list(module.graph.find_nodes(op="get_attr")) if owners else ():
        if owner := owners.get(id(fetch(module, node.target))):
            with module.graph.inserting_before(node):
                read = module.graph.call_function(getattr, owner)
            read.meta = node.meta
            node.replace_all_uses_with(read)
            module.graph.erase_node(node)


def _weight(reader: WeightReader, path: str, tensor: torch.Tensor) -> Weight:
    kind: WeightKind = "parameter" if isinstance(tensor, nn.Parameter) else "buffer"
    return reader.weight(path.rpartition(".")[2], path, kind, tensor, path)


class _ScopeLog:
    """Notes the running modules for each new node. A backward node gets those of its forward."""

    def __init__(self, owner: nn.Module, outermost: Scopes) -> None:
        self._outermost = outermost
        self.scopes: dict[fx.Node, Scopes] = {}
        self.forward_sources: dict[fx.Node, Source] = {}
        self.backward = False
        #: The line of the forward pass that made each of autograd's nodes, by its sequence number.
        self._sources: dict[int, Source] = {}
        self._next_number = sequence_number()
        self._stack: Scopes = ()
        self._calls: collections.Counter[str] = collections.Counter()
        # From each autograd sequence number on, the stack that held.
        self._numbers = [-1]
        self._stacks: list[Scopes] = [()]
        for path, module in list(owner.named_modules())[1:]:
            if isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
                continue
            module.register_forward_pre_hook(lambda m, _, path=path: self._enter(path, m))
            module.register_forward_hook(lambda *_: self._switch(self._stack[:-1]))

    def attach(self, tracer: Any) -> None:
        create = tracer.create_node

        def create_node(*args: Any, **kwargs: Any) -> fx.Node:
            node: fx.Node = create(*args, **kwargs)
            stack = running_stack()
            self.scopes[node], node.stack_trace = self._current(), stack_text(stack)
            self._note_source(node, stack)
            return node

        tracer.create_node = create_node

    def _note_source(self, node: fx.Node, stack: Stack) -> None:
        """Link a backward node to its forward line. Autograd's node is made just before an op."""
        if self.backward:
            step = current_autograd_node()
            if step and (source := self._sources.get(step._sequence_nr())):
                self.forward_sources[node] = source
        elif stack:
            # A custom Function's node is made for its `apply`, which calls `forward(ctx, ...)`.
            callers = [site for site in stack if site.parameters[:1] != ("ctx",)] or stack
            numbers = range(self._next_number, sequence_number())
            self._sources |= dict.fromkeys(numbers, callers[-1].source)
            self._next_number = numbers.stop

    def _enter(self, path: str, module: nn.Module) -> None:
        self._switch((*self._stack, Scope(path, class_name(module), self._calls[path])))
        self._calls[path] += 1

    def _switch(self, stack: Scopes) -> None:
        self._stack = stack
        self._numbers.append(sequence_number())
        self._stacks.append(stack)

    def _current(self) -> Scopes:
        if not self.backward:
            return (*self._outermost, *self._stack)
        step = current_autograd_node()
        at = bisect.bisect_right(self._numbers, step._sequence_nr()) - 1 if step else 0
        return (BACKWARD, *self._stacks[at])
