"""The copy of a call that a recorded run makes, and the nodes of its inputs."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import types
from collections import defaultdict

import executing
import torch
from torch import nn

from fxdraw.capture.call import Call, owner_and_function
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.storages import storage_id, unobserved
from fxdraw.capture.run.builder import GraphBuilder, results_of
from fxdraw.capture.run.gradients import need_gradients_as
from fxdraw.capture.run.known_values import KnownValues


class CopiedCall:
    """A call of a model's copy, on copies of its inputs.

    A tensor that is given twice becomes two objects on one memory, so that each input has its own
    edges. Where the model's code could tell the two apart, it stays one.
    """

    def __init__(self, call: Call, sandbox: Sandbox) -> None:
        self.owner, self._function = owner_and_function(model := sandbox.copy(call.model))
        if isinstance(model, nn.Module):  # only a copy that keeps compiled code has this
            self._function = vars(model).get("_compiled_call_impl") or self._function
        given = [tensor for _, tensor in call.tensors()]
        has_repeats = len(set(map(id, given))) < len(given)
        keeps_identity = (
            not has_repeats
            or _compares_arguments(getattr(model, "forward", model), is_forward=True)
            or any(map(_compares_arguments, sandbox.shared.watched()))
        )
        args, kwargs = sandbox.copy_inputs((call.args, call.kwargs), keeps_identity=keeps_identity)
        self._call = dataclasses.replace(call, args=args, kwargs=kwargs)
        self.inputs = self._call.tensors()
        need_gradients_as(given, (tensor for _, tensor in self.inputs))
        self._nodes_by_storage: dict[int | None, list[str]] = defaultdict(list)
        if call.backward:
            self._prepare_gradients()

    def _prepare_gradients(self) -> None:
        """Start from no gradients. A function without weights is differentiated for its inputs."""
        weights = list(self.owner.parameters())
        with unobserved():
            for tensor in (*weights, *(tensor for _, tensor in self.inputs)):
                if not nn.parameter.is_lazy(tensor) and tensor.is_leaf:
                    tensor.grad = None
        for _, tensor in () if weights else self.inputs:
            if tensor.is_floating_point() or tensor.is_complex():
                tensor.requires_grad_()

    def run(self) -> object:
        return self._function(*self._call.args, **self._call.kwargs)

    def add_inputs(self, builder: GraphBuilder, values: KnownValues) -> dict[str, torch.Tensor]:
        """Give each input a node, and return the tensors by node name."""
        labels: dict[int, list[str]] = defaultdict(list)
        for label, tensor in self.inputs:
            labels[id(tensor)].append(label)
        tensors = {}
        for tensor in {id(tensor): tensor for _, tensor in self.inputs}.values():
            name = builder.add_input(" = ".join(labels[id(tensor)]), results_of(tensor))
            builder.bind(tensor, name)
            self._nodes_by_storage[storage_id(tensor)].append(name)
            tensors[name] = tensor
        with unobserved():
            for (_, tensor), given in zip(self.inputs, self._call.given_tensors):
                if tensor.is_meta and not given.is_meta and type(given) is torch.Tensor:
                    values.learn(tensor, given, is_assumed=False)
        return tensors

    def join_written_inputs(self, builder: GraphBuilder, written: set[int | None]) -> None:
        """Show that inputs share memory, where a write to one of them makes that matter."""
        for storage, (first, *others) in self._nodes_by_storage.items():
            for other in others if storage and storage in written else ():
                builder.make_view_of(first, other)


def _compares_arguments(function: object, *, is_forward: bool = False) -> bool:
    function = function.__func__ if type(function) is types.MethodType else function
    if type(function) is not types.FunctionType:
        return False
    if function.__code__.co_filename.startswith("<frozen"):
        return False
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    return _has_test_of_identity(code, is_forward)


@functools.lru_cache(64)
def _definitions(source: executing.Source) -> dict[int, list[ast.AST]]:
    """List the functions of a file by their first line, which may be a decorator's."""
    found: dict[int, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(source.tree) if source.tree else ():
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first_line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            found[first_line].append(node)
    return found


@functools.lru_cache(4096)
def _has_test_of_identity(code: types.CodeType, is_forward: bool) -> bool:
    """Return whether code has `a is b` for two of its variables, or uses one as a key.

    Assume so for a model that was typed in, whose source is gone.
    """
    definitions = _definitions(executing.Source.for_filename(code.co_filename))
    if code.co_firstlineno not in definitions:
        return is_forward or code.co_name == "forward"

    def is_own(node: ast.expr) -> bool:
        while isinstance(node, ast.Subscript):
            node = node.value
        return isinstance(node, ast.Name) and node.id in (*code.co_varnames, *code.co_cellvars)

    def tests_identity(node: ast.AST) -> bool:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            return is_own(node.left) and is_own(node.comparators[0])
        if isinstance(node, ast.Dict | ast.Set) and is_forward:
            keys = node.keys if isinstance(node, ast.Dict) else node.elts
            return any(key and is_own(key) for key in keys)
        is_id = isinstance(node, ast.Call) and ast.unparse(node.func) == "id"
        return is_id and any(map(is_own, getattr(node, "args", ())))

    nodes = (node for tree in definitions[code.co_firstlineno] for node in ast.walk(tree))
    return any(map(tests_identity, nodes))
