"""One recorded forward pass, from a call to a Program."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import torch

from fxdraw.capture.attempt import MADE_UP_VALUES, ModelFailed
from fxdraw.capture.call import Call, Flat, has_lazy_weights, labelled_outputs
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.capture.methods.run import torchscript
from fxdraw.capture.methods.run.builder import items_of, results_of, tensors_in
from fxdraw.capture.methods.run.data_flow import python_data
from fxdraw.capture.methods.run.members import Members
from fxdraw.capture.methods.run.meta_device import MetaDevice
from fxdraw.capture.methods.run.position import Position
from fxdraw.capture.methods.run.recorder import Observer, Recorder
from fxdraw.capture.methods.run.shortcuts import NeedsValues, Shortcuts
from fxdraw.capture.methods.run.watching import Watcher, note_failure_in_python, whole_ops
from fxdraw.capture.user_code import call_site
from fxdraw.garbage import collector_paused
from fxdraw.graph.model import ASSUMED, Graph, Program
from fxdraw.graph.values import Group, Ref, spell
from fxdraw.readers.labels import output_label

_MAX_PLACES = 3


def by_running(call: Call, name: str) -> Program:
    """Whatever the model does on these inputs.

    Raises:
        ModelFailed: The model raised.
    """
    try:
        with contextlib.suppress(NeedsValues):
            return run_once(call, name, may_skip=True)
        return run_once(call, name)
    except ModelFailed as failed:
        options = second_try(failed)
        if options:
            with contextlib.suppress(ModelFailed):
                return run_once(call, name, **options)
        if not failed.is_on_meta and runs_unwatched(call):
            raise failed.error from None  # the recording is to blame, so another method may work
        raise


def second_try(failed: ModelFailed) -> dict[str, Any]:
    """The options of `run_once` with which it may work. Empty if there are none."""
    if "grad" in str(failed.error):  # it may take gradients of its own weights
        return {"freeze": False}
    return {"stand_in": 0} if failed.follows_an_assumption else {}


def runs_unwatched(call: Call) -> bool:
    with contextlib.suppress(Exception), isolated() as sandbox:
        flat = Flat(call, sandbox)
        flat.run(*flat.inputs)
        return True
    return False


def run_once(
    call: Call,
    name: str,
    *,
    may_skip: bool = False,
    freeze: bool = True,
    stand_in: int = 1,
    observer: Observer | None = None,
) -> Program:
    """One try, without the second tries of `by_running`.

    Args:
        may_skip: Whether to leave out heavy ops. If that will not do, it raises NeedsValues.
        freeze: Whether to run with no weight that needs a gradient.
        stand_in: What each element of a meta tensor is taken to be, if the model asks.
    """
    # A real run needs the collector, since a cycle of the model's may hold an activation.
    collecting = collector_paused() if call.given_tensors else contextlib.nullcontext()
    with isolated(guarded=False) as sandbox, collecting:
        with collector_paused():
            flat = Flat(call, sandbox)
        _set_up_lazy_layers(flat, sandbox)
        members = Members(flat.owner, lambda weight: freeze and sandbox.is_copy(weight))
        meta = MetaDevice(sandbox.storages, stand_in)
        recorder = Recorder(name, members, Position(sys._getframe(), flat.inputs), meta)
        shortcuts = Shortcuts(sandbox.storages, are_allowed=may_skip)
        watcher = Watcher(recorder, sandbox.storages, shortcuts)
        sandbox.guard = watcher.guard
        _add_inputs(recorder, flat, call)
        if observer:
            recorder.observer = observer
            observer.begin(sandbox, flat.inputs)
        try:
            with watcher.watching(), whole_ops(call.model):
                result = flat.function(*flat.call.args, **flat.call.kwargs)
        except Exception as error:
            if shortcuts.were_taken:
                raise NeedsValues from None
            raise _failure(recorder, flat, sandbox, error) from None
        if shortcuts.is_spoiled:
            raise NeedsValues
        if observer:
            observer.end(result)
        outputs = labelled_outputs(result) + list(_outputs_outside_torch(recorder, result))
        recorder.add_output(tuple(t for _, t in outputs), tuple(label for label, _ in outputs))
        return _program(recorder, flat, sandbox)


def _outputs_outside_torch(recorder: Recorder, result: Any) -> Iterator[tuple[str, Ref]]:
    """The numbers, arrays, texts and lists of those that the model returns."""
    parts = [("", result)]
    if isinstance(result, dict | tuple):
        parts = [(f"[{key}]", item) for key, item in items_of(result)]
    for path, value in parts:
        is_data = isinstance(value, str | list) or python_data(value)
        if (
            is_data
            and not tensors_in(value)
            and (source := recorder.outside.source_of_output(value))
        ):
            yield output_label(path), source


def _set_up_lazy_layers(flat: Flat, sandbox: Sandbox) -> None:
    if has_lazy_weights(flat.owner):
        # If it fails, the recorded run will say why.
        with contextlib.suppress(Exception), sandbox.guard, torch.no_grad():
            flat.run(*sandbox.copy_inputs(flat.inputs))


def _add_inputs(recorder: Recorder, flat: Flat, call: Call) -> None:
    for label, tensor in zip(flat.input_labels, flat.inputs):
        recorder.builder.bind(tensor, recorder.builder.add_input(label, results_of(tensor)))
    with unobserved():
        for tensor, given in zip(flat.inputs, call.given_tensors):
            if tensor.is_meta and not given.is_meta and type(given) is torch.Tensor:
                recorder.meta.values.learn(tensor, given, is_assumed=False)


def _failure(recorder: Recorder, flat: Flat, sandbox: Sandbox, error: Exception) -> ModelFailed:
    note_failure_in_python(recorder, error)
    assert recorder.failure
    node = recorder.failure.node
    if node.target == "raise":  # by now the frames that raised are in the traceback alone
        lines = traceback.walk_tb(error.__traceback__)
        stack = tuple(site for f, line in lines if (site := call_site(f.f_code, line)))
        node = dataclasses.replace(node, stack=stack, source=stack[-1].source if stack else None)
    name = recorder.builder.free_name(node.name)
    recorder.builder.add(dataclasses.replace(node, name=name))
    is_on_meta = any(tensor.is_meta for tensor in flat.inputs)
    program = _program(recorder, flat, sandbox)
    return ModelFailed(recorder.failure.error, program, name, is_on_meta=is_on_meta)


def _program(recorder: Recorder, flat: Flat, sandbox: Sandbox) -> Program:
    root, name = recorder.builder.graph(), recorder.builder.name
    notes = ["Recorded from one run: only the path that these inputs took."]
    if torchscript.has_torchscript(flat.owner):
        scoped = torchscript.with_inner_scopes(root, flat.owner)
        if scoped != root:
            notes.append(torchscript.NOTE)
        root = scoped
    graphs = (root, *reversed(recorder.finished))
    if places := tuple(dict.fromkeys(_assumptions(graphs))):
        listed = spell(Group("list", places), items=_MAX_PLACES)[1:-1]
        notes.append(f"The meta device has no values, so a path or a size was assumed at {listed}.")
    if sandbox.has_made_up_values:
        notes.append(MADE_UP_VALUES)
    return Program(name, graphs, (name,), "run", tuple(notes))


def _assumptions(graphs: tuple[Graph, ...]) -> Iterator[str]:
    for graph in graphs:
        for node in graph.nodes:
            if ASSUMED in node.flags:
                yield node.source.position if node.source else node.name
