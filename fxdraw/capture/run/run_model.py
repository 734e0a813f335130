"""One recorded run, from a call to a Program."""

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
from fxdraw.capture.losses import backward_from_ones, losses_among
from fxdraw.capture.progress import Progress
from fxdraw.capture.run import torchscript
from fxdraw.capture.run.builder import TooManyNodes, items_of
from fxdraw.capture.run.call_stack import CallStack
from fxdraw.capture.run.gradients import cut_history
from fxdraw.capture.run.inputs import CopiedCall
from fxdraw.capture.run.interception import Interceptor, whole_ops
from fxdraw.capture.run.meta_device import MetaDevice
from fxdraw.capture.run.model_paths import ModelPaths
from fxdraw.capture.run.no_grad import without_idle_no_grad
from fxdraw.capture.run.python_values import python_data
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.run.tape import Observer
from fxdraw.capture.run.training import Training
from fxdraw.capture.user_code import call_site
from fxdraw.errors import InputError
from fxdraw.graph.model import ASSUMED, FORWARD, Graph, Program, reached_from
from fxdraw.graph.training import is_backward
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
    if "grad" in f"{failed.node} {failed.error}" and not failed.has_gone_backward:
        return RunOptions(has_gradients=not failed.had_gradients)
    return RunOptions(assumed_value=0) if failed.follows_an_assumption else None


def runs_unwatched(call: Call) -> bool:
    with contextlib.suppress(Exception), isolated() as sandbox:
        sandbox.is_real_run = True
        with _grad_mode(call, None):
            result = CopiedCall(call, sandbox).run()
            if call.backward:
                backward_from_ones(losses_among(labelled_outputs(result)).values())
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
    keeps_all = bool(options.has_gradients or call.backward)
    with isolated(guarded=False) as sandbox, _grad_mode(call, options.has_gradients):
        sandbox.is_real_run = not call.is_on_meta
        copy = CopiedCall(call, sandbox)
        given = [tensor for _, tensor in copy.inputs]
        call_stack = CallStack(sys._getframe(), given, (FORWARD,) * call.backward)
        paths, meta = ModelPaths(copy.owner), MetaDevice(sandbox.storages, options.assumed_value)
        must_run_ops = keeps_all or observer is not None
        recorder = Recorder(
            name, paths, call_stack, meta, observer, note_result, must_run_ops=must_run_ops
        )
        builder = recorder.tape.builder
        inputs = copy.add_inputs(builder, meta.values)
        training = Training(recorder, sandbox, inputs, keeps_all=keeps_all)
        interceptor = Interceptor(recorder, sandbox, training)
        sandbox.guard = interceptor.guard
        if observer:
            observer.begin(sandbox, call_stack, paths, inputs)
        try:
            with interceptor.watching():
                with whole_ops(call.model, training):
                    result = copy.run()
                gradients = training.finish(result, backward=call.backward)
        except TooManyNodes:
            raise _too_many_nodes(name) from None
        except Exception as error:
            raise _failure(recorder, copy, sandbox, error, training) from None
        finally:
            training.saved.drop()
            cut_history(builder.living_results())
        if call.backward and not training.has_leaves:
            raise InputError("No output needs a gradient. Is every parameter frozen?")
        output = _add_output(recorder, result, gradients)
        if observer:
            observer.end(result, gradients, output)
        copy.join_written_inputs(builder, sandbox.guard.written)
        program = _program(recorder, copy, sandbox, training)
        # Written weights are copies, and must not wait for the collector of cycles.
        paths.forget()
        call_stack.end()
    notes = (_WITHOUT_GRADIENTS,) if options.has_gradients is False else ()
    return dataclasses.replace(program, notes=(*program.notes, *notes))


@contextlib.contextmanager
def _grad_mode(call: Call, has_gradients: bool | None) -> Iterator[None]:
    if call.backward or has_gradients:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    else:
        with torch.set_grad_enabled(has_gradients is None and torch.is_grad_enabled()):
            yield


def _too_many_nodes(name: str) -> InputError:
    return InputError(
        f"The run of {name} was stopped at {limits.MAX_NODES:,} nodes, which is all that fxdraw "
        "draws. Give inputs with fewer steps, or draw one submodule."
    )


def _add_output(recorder: Recorder, result: Any, gradients: dict[str, torch.Tensor]) -> str:
    with recorder.lock:
        outputs = [*labelled_outputs(result), *_python_outputs(recorder, result)]
        outputs += gradients.items()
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
    training: Training,
) -> ModelFailed:
    failure = recorder.failure_behind(error)
    node, builder = failure.node, recorder.tape.builder
    if node.target == "raise" and not is_backward(node):
        # By now the frames that raised are in the traceback alone.
        lines = traceback.walk_tb(error.__traceback__)
        stack = tuple(site for f, line in lines if (site := call_site(f.f_code, line)))
        node = dataclasses.replace(node, stack=stack, source=stack[-1].source if stack else None)
    name = builder.free_name(node.name)
    builder.nodes[name] = dataclasses.replace(node, name=name)
    return ModelFailed(
        failure.error,
        _program(recorder, copy, sandbox, training),
        name,
        is_on_meta=any(tensor.is_meta for _, tensor in copy.inputs),
        had_gradients=training.has_gradients,
        missed_activations=training.saved.were_missed,
        has_gone_backward=training.has_gone_backward,
    )


def _program(recorder: Recorder, copy: CopiedCall, sandbox: Sandbox, training: Training) -> Program:
    tape, name = recorder.tape, recorder.name
    notes = ["Recorded from one run: only the path that these inputs took.", *training.notes]
    root, is_all_no_grad = without_idle_no_grad(
        tape.builder.graph(), tape.trained_regions, is_training=training.has_gone_backward
    )
    if is_all_no_grad:
        notes.append("All its weights are used under no_grad.")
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
