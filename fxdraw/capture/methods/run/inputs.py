"""The copy of a call that a recorded run makes, and the nodes of its inputs."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
import textwrap
import types
from collections import defaultdict

import torch

from fxdraw.capture.call import Call, owner_and_function
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.storages import storage_id, unobserved
from fxdraw.capture.methods.run.builder import GraphBuilder, results_of
from fxdraw.capture.methods.run.gradients import need_gradients_as
from fxdraw.capture.methods.run.known_values import KnownValues


class CopiedCall:
    """A call of a model's copy, on copies of its inputs.

    A tensor that is given twice becomes two objects on one memory, so that each input has its own
    edges. Where the model's code could tell the two apart, it stays one.

    Attributes:
        owner: The module that has the weights.
        inputs: The tensors, each under its label.
    """

    def __init__(self, call: Call, sandbox: Sandbox) -> None:
        self.owner, self._function = owner_and_function(model := sandbox.copy(call.model))
        given = [tensor for _, tensor in call.tensors()]
        has_repeats = len(set(map(id, given))) < len(given)
        functions = (
            [getattr(model, "forward", model), *sandbox.shared.watched()] if has_repeats else []
        )
        keeps_identity = not has_repeats or any(map(_compares_arguments, functions))
        args, kwargs = sandbox.copy_inputs((call.args, call.kwargs), keeps_identity=keeps_identity)
        self._call = dataclasses.replace(call, args=args, kwargs=kwargs)
        self.inputs = self._call.tensors()
        need_gradients_as(given, (tensor for _, tensor in self.inputs))
        self._nodes_by_storage: dict[int | None, list[str]] = defaultdict(list)

    def run(self) -> object:
        return self._function(*self._call.args, **self._call.kwargs)

    def add_inputs(self, builder: GraphBuilder, values: KnownValues) -> dict[str, torch.Tensor]:
        """Give each input its node, and return them by the names of those."""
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


def _compares_arguments(function: object) -> bool:
    function = getattr(function, "__func__", function) if inspect.ismethod(function) else function
    if type(function) is not types.FunctionType:
        return False
    return _has_test_of_identity(getattr(inspect.unwrap(function), "__code__", function.__code__))


@functools.lru_cache(4096)
def _has_test_of_identity(code: types.CodeType) -> bool:
    """Return whether it has `a is b` for two of its own variables, or takes an `id`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return False

    def is_own(node: ast.expr) -> bool:
        while isinstance(node, ast.Subscript):
            node = node.value
        return isinstance(node, ast.Name) and node.id in (*code.co_varnames, *code.co_cellvars)

    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot):
            if is_own(node.left) and is_own(node.comparators[0]):
                return True
        elif (
            isinstance(node, ast.Call)
            and ast.unparse(node.func) == "id"
            and any(map(is_own, node.args))
        ):
            return True
    return False
