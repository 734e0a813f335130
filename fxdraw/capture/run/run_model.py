"""One recorded forward pass, from a call to a Program."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.capture.call import Call, labelled_outputs
from fxdraw.capture.containers import tensors_in
from fxdraw.capture.failures import MADE_UP_VALUES, ModelFailed
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.progress import Progress
from fxdraw.capture.run import torchscript
from fxdraw.capture.run.builder import TooManyNodes, items_of
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.gradients import SavedTensors, cut_history
from fxdraw.capture.run.inputs import CopiedCall
from fxdraw.capture.run.interception import Interceptor, failure_behind, whole_ops
from fxdraw.capture.run.meta_device import MetaDevice
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.run.python_values import python_data
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.run.tape import Observer
from fxdraw.capture.user_code import call_site
from fxdraw.errors import InputError
from fxdraw.graph.model import ASSUMED, Graph, Program, reached_from
from fxdraw.graph.values import Group, Ref, spell
from fxdraw.readers.labels import output_label
from fxdraw.render import limits
from fxdraw.support.garbage import CollectorOfLargeGarbage, collector_paused

_MAX_PLACES = 3
_WITHOUT_GRADIENTS = "It ran under no_grad, since it fails with gradients on."


@dataclass(frozen=True)
class RunOptions:
    #: True also keeps all activations, for a gradient within the model. None keeps the grad mode.
    has_gradients: bool | None = None
    #: What each element of a meta tensor is taken to be, if the model asks.
    assumed_value: int = 1


def by_running(call: Call, name: str) -> Program:
    """Record what the model does on these inputs. Raise ModelFailed if the model raises."""
    with Progress() as progress:
        try:
            return run_once(call, name, progress=progress)
        except ModelFailed as failed:
            if options := second_try(failed):
                try:
                    return run_once(call, name, options, progress=progress)
                except ModelFailed:
                    if failed.missed_activations:  # then the first error was fxdraw's own
                        raise
            if not failed.is_on_meta and runs_unwatched(call):
                raise failed.error from None  # the recording is to blame, and not the model
            raise failed


def second_try(failed: ModelFailed) -> RunOptions | None:
    """Return the options with which a failed run may work, if there are any."""
    if failed.missed_activations:
        return RunOptions(has_gradients=True)
    # It takes a gradient under no_grad, or was written for inference and works only there.
    if "grad" in f"{failed.node} {failed.error}":
        return RunOptions(has_gradients=not failed.had_gradients)
    return RunOptions(assumed_value=0) if failed.follows_an_assumption else None


def runs_unwatched(call: Call) -> bool:
    with contextlib.suppress(Exception), isolated() as sandbox:
        sandbox.is_real_run = True
        CopiedCall(call, sandbox).run()
        return True
    return False


def run_once(
    call: Call,
    name: str,
    options: RunOptions | None = None,
    *,
    observer: Observer | None = None,
    progress: Progress | None = None,
) -> Program:
    """Call a copy of the model, without the second try of `by_running`."""
    garbage = CollectorOfLargeGarbage()  # a cycle of the model's may hold an activation

    def note_result(result: Any) -> None:
        if progress:
            progress.step()
        if (
            type(result) is torch.Tensor
            and result.layout is torch.strided
            and not (result.is_meta or result.is_nested)
        ):
            garbage.note_allocation(0 if result._is_view() else result.nbytes)

    with collector_paused():  # until the copy is garbage itself, so that it is collected young
        return _record(call, name, options or RunOptions(), observer, note_result)


def _record(
    call: Call,
    name: str,
    options: RunOptions,
    observer: Observer | None,
    note_result: Callable[[Any], None],
) -> Program:
    has_gradients = (
        torch.is_grad_enabled() if options.has_gradients is None else options.has_gradients
    )
    with isolated(guarded=False) as sandbox:
        sandbox.is_real_run = not call.is_on_meta
        copy = CopiedCall(call, sandbox)
        call_stack = CallStack(sys._getframe(), [tensor for _, tensor in copy.inputs])
        meta = MetaDevice(sandbox.storages, options.assumed_value)
        recorder = Recorder(name, ModelPaths(copy.owner), call_stack, meta, observer, note_result)
        saved = SavedTensors(sandbox.storages, keeps_all=bool(options.has_gradients))
        interceptor, builder = Interceptor(recorder, sandbox, saved), recorder.tape.builder
        sandbox.guard = interceptor.guard
        inputs = copy.add_inputs(builder, meta.values)
        if observer:
            observer.begin(sandbox, call_stack, inputs)
        try:
            with (
                torch.set_grad_enabled(has_gradients),
                interceptor.watching(),
                whole_ops(call.model),
            ):
                result = copy.run()
        except TooManyNodes:
            raise _too_many_nodes(name) from None
        except Exception as error:
            raise _failure(recorder, copy, sandbox, error, saved, has_gradients) from None
        finally:
            saved.drop()
            cut_history(builder.living_results())
        output = _add_output(recorder, result)
        if observer:
            observer.end(result, output)
        copy.join_written_inputs(builder, sandbox.guard.written)
        program = _program(recorder, copy, sandbox)
        # Written weights are copies, and must not wait for the collector of cycles.
        recorder.paths.forget()
        call_stack.end()
    notes = (_WITHOUT_GRADIENTS,) if options.has_gradients is False else ()
    return dataclasses.replace(program, notes=(*program.notes, *notes))


def _too_many_nodes(name: str) -> InputError:
    return InputError(
        f"The run of {name} was stopped at {limits.MAX_NODES:,} nodes, which is all that fxdraw "
        "draws. Give inputs with fewer steps, or draw one submodule."
    )


def _add_output(recorder: Recorder, result: Any) -> str:
    with recorder.lock:
        outputs = labelled_outputs(result) + list(_python_outputs(recorder, result))
        labels = tuple(label for label, _ in outputs)
        return recorder.add_output(tuple(value for _, value in outputs), labels)


def _python_outputs(recorder: Recorder, result: Any) -> Iterator[tuple[str, Ref]]:
    """Yield a label and a node for each number, array, text or list that the model returns."""
    parts = [("", result)]
    if isinstance(result, dict | tuple):
        parts = [(f"[{key}]", item) for key, item in items_of(result)]
    data = [(path, value) for path, value in parts if _is_python_data(value)]
    for path, value in data:
        if source := recorder.tape.edges.source_of_output(value, is_alone=len(data) == 1):
            yield output_label(path), source


def _is_python_data(value: Any) -> bool:
    return bool(isinstance(value, str | list) or python_data(value)) and not tensors_in(value)


def _failure(
    recorder: Recorder,
    copy: CopiedCall,
    sandbox: Sandbox,
    error: Exception,
    saved: SavedTensors,
    had_gradients: bool,
) -> ModelFailed:
    failure = failure_behind(recorder, error)
    node, builder = failure.node, recorder.tape.builder
    if node.target == "raise":  # by now the frames that raised are in the traceback alone
        lines = traceback.walk_tb(error.__traceback__)
        stack = tuple(site for f, line in lines if (site := call_site(f.f_code, line)))
        node = dataclasses.replace(node, stack=stack, source=stack[-1].source if stack else None)
    name = builder.free_name(node.name)
    builder.nodes[name] = dataclasses.replace(node, name=name)
    return ModelFailed(
        failure.error,
        _program(recorder, copy, sandbox),
        name,
        is_on_meta=any(tensor.is_meta for _, tensor in copy.inputs),
        had_gradients=had_gradients,
        missed_activations=saved.were_missed,
    )


def _program(recorder: Recorder, copy: CopiedCall, sandbox: Sandbox) -> Program:
    root, name = recorder.tape.builder.graph(), recorder.name
    notes = ["Recorded from one run: only the path that these inputs took."]
    if torchscript.has_torchscript(copy.owner):
        scoped = torchscript.with_inner_scopes(root, copy.owner)
        if scoped != root:
            notes.append(torchscript.NOTE)
        root = scoped
    graphs = _in_order_of_use(root, recorder.finished)
    if places := tuple(dict.fromkeys(_assumptions(graphs))):
        listed = spell(Group("list", places), items=_MAX_PLACES)[1:-1]
        notes.append(f"The meta device has no values, so a path or a size was assumed at {listed}.")
    if sandbox.has_made_up_values:
        notes.append(MADE_UP_VALUES)
    return Program(name, graphs, (name,), "run", tuple(notes))


def _in_order_of_use(root: Graph, nested: list[Graph]) -> tuple[Graph, ...]:
    """Put each graph after the one that calls it. After a failure, some may have no caller."""
    graphs = {graph.name: graph for graph in (root, *nested)}
    names = dict.fromkeys([*reached_from(root.name, graphs), *graphs])
    return tuple(graphs[name] for name in names)


def _assumptions(graphs: tuple[Graph, ...]) -> Iterator[str]:
    for graph in graphs:
        for node in graph.nodes:
            if ASSUMED in node.flags:
                yield node.source.position if node.source else node.name
