"""Records each op of a backward pass, in the modules and on the line of its forward call."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.storages import storage_id
from fxdraw.capture.losses import backward_from_ones
from fxdraw.capture.run.autograd_tags import forward_call, step_that_raised
from fxdraw.capture.run.builder import GraphBuilder
from fxdraw.capture.run.call_stack import CallStack, Place
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.torch_private import DisableTorchFunction, current_autograd_node
from fxdraw.graph.model import BACKWARD, FORWARD, Node, Scope
from fxdraw.graph.scopes import Scopes, shared_scopes
from fxdraw.graph.training import (
    AUTOGRAD_FUNCTION,
    CHECKPOINT,
    NO_GRAD,
    RECOMPUTED,
    is_backward,
    region_of,
)

#: The functions that start a backward pass.
STARTERS = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


@dataclass(frozen=True)
class BackwardPass:
    """What an observer learns of a backward pass before it runs."""

    #: The nodes of the losses.
    roots: tuple[str, ...]
    #: The leaves whose gradients it was asked for, by a weight's path or an input's node.
    weights: dict[str, torch.Tensor]
    inputs: dict[str, torch.Tensor]
    #: The paths of the other trainable weights.
    unasked: tuple[str, ...]
    #: Whether the gradients go into `.grad`, and are not returned.
    accumulates: bool
    #: Gives the name of a tensor's node, if it has one.
    node_of: Callable[[torch.Tensor], str | None]
    call_stack: CallStack


class BackwardPasses:
    """Runs the backward passes of one recorded run.

    Attributes:
        has_accumulated: Whether the model has called `backward` itself.
    """

    def __init__(self, recorder: Recorder, inputs: dict[str, torch.Tensor]) -> None:
        self.has_accumulated = False
        self._recorder, self._inputs = recorder, inputs
        self._count = 0
        #: The scopes of the pass that is running, which end in its own.
        self._scopes: Scopes = ()
        self._weights_by_storage: dict[int | None, torch.Tensor] = {}

    @property
    def is_running(self) -> bool:
        return bool(self._scopes)

    def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make a call of one of the `STARTERS`."""
        is_grad = function is torch.autograd.grad
        asked = args[1] if is_grad else kwargs.get("inputs")
        return self._run(
            lambda: function(*args, **kwargs),
            tensors_in(args[0]),
            None if asked is None else tensors_in(asked),
            accumulates=not is_grad,
            creates_graph=bool(kwargs.get("create_graph")),
        )

    def run_from_ones(self, losses: list[torch.Tensor]) -> None:
        """Run the pass that `backward=True` adds."""
        start = functools.partial(backward_from_ones, losses)
        self._run(start, losses, None, accumulates=True, creates_graph=False)

    def _run(
        self,
        start: Callable[[], Any],
        roots: list[torch.Tensor],
        asked: list[torch.Tensor] | None,
        *,
        accumulates: bool,
        creates_graph: bool,
    ) -> Any:
        recorder = self._recorder
        with recorder.lock, DisableTorchFunction():
            recorder.tape.tag_histories(roots)
        if self.is_running:  # a reentrant checkpoint starts a pass within the pass
            with self._following(roots, creates_graph):
                return start()
        self.has_accumulated |= accumulates
        with recorder.lock, DisableTorchFunction():
            phase = self._describe_pass(roots, asked, accumulates)
            weights = reversed(recorder.paths.weights())
            self._weights_by_storage = {storage_id(weight): weight for weight in weights}
        around = tuple(
            scope for scope in recorder.call_stack.here()[0] if _holds_in_backward(scope)
        )
        own, self._count = Scope("", BACKWARD.class_name, self._count), self._count + 1
        with (
            patched(self, "_scopes", (*around, own)),
            patched(recorder.tape.builder, "find_saved", self._find_saved),
            # A thread of autograd's own, as on CUDA, would be out of the sandbox's sight.
            torch.autograd.set_multithreading_enabled(False),
            self._following(roots, creates_graph),
        ):
            return recorder.within(phase, start)

    def _describe_pass(
        self, roots: list[torch.Tensor], asked: list[torch.Tensor] | None, accumulates: bool
    ) -> BackwardPass:
        wanted = None if asked is None else set(map(id, asked))

        def leaves(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            return {
                name: tensor
                for name, tensor in tensors.items()
                if tensor.requires_grad and tensor.is_leaf
                if wanted is None or id(tensor) in wanted
            }

        recorder = self._recorder
        names = tuple(filter(None, map(recorder.tape.builder.origin, roots)))
        every = recorder.paths.by_path()
        weights = leaves(every)
        return BackwardPass(
            names,
            weights,
            leaves(self._inputs),
            tuple(
                path for path, each in every.items() if each.requires_grad if path not in weights
            ),
            accumulates,
            recorder.tape.builder.origin,
            recorder.call_stack,
        )

    @contextlib.contextmanager
    def _following(self, roots: list[torch.Tensor], creates_graph: bool) -> Iterator[None]:
        """Give each call the place of the forward call that autograd is working on."""
        recorder, failed_steps = self._recorder, list[Any]()
        scopes, stack = self._scopes, recorder.call_stack.here()[1]
        places: dict[tuple[int, bool, bool], Place] = {}

        def locate() -> Place:
            step = failed_steps[0] if failed_steps else current_autograd_node()
            forward = forward_call(step) if step else None
            if forward is None:
                return scopes, stack
            is_recomputing = not failed_steps and self._is_recomputing(creates_graph)
            key = id(forward), isinstance(step, BackwardCFunction), is_recomputing
            if key not in places:
                places[key] = self._place_of(forward, step, is_recomputing=is_recomputing)
            return places[key]

        with recorder.call_stack.following(sys._getframe(2), locate):
            try:
                yield
            except Exception as error:
                with patched(recorder.thread, "is_busy", True):
                    failed_steps.append(step_that_raised(roots, error))
                recorder.failure_behind(error)
                raise

    def _place_of(self, forward: Node, step: Any, *, is_recomputing: bool) -> Place:
        """Return the place of an op that serves a forward call."""
        scopes, stack = tuple(filter(_holds_in_backward, forward.scopes)), forward.stack
        regions = [at for at, scope in enumerate(scopes) if _has_a_backward_of_its_own(scope)]
        if regions and (is_recomputing or isinstance(step, BackwardCFunction)):
            scopes = scopes[: regions[0 if is_recomputing else -1] + 1]
            stack = self._recorder.call_stack.region_stacks[scopes[-1]]
        elif forward.layer:
            scopes += (Scope(forward.target, forward.layer.class_name, _number_of(forward)),)
        if is_recomputing and regions:
            scopes += (Scope("", RECOMPUTED, scopes[-1].call),)
        return (*self._scopes, *scopes[len(shared_scopes([self._scopes, scopes])) :]), stack

    def _is_recomputing(self, creates_graph: bool) -> bool:
        if not creates_graph:
            return torch.is_grad_enabled()
        frames = self._recorder.call_stack.frames()
        return any(frame.f_code.co_name == "recompute_fn" for _, frame in frames)

    def _find_saved(self, tensor: torch.Tensor) -> str | None:
        """Return the node behind a tensor that autograd saved, which comes back as a new object."""
        builder = self._recorder.tape.builder
        if self._recorder.paths.is_weight(tensor):
            return None
        if maker := builder.maker_of_memory(tensor):
            return maker
        key = storage_id(tensor)
        if key is not None and key in self._weights_by_storage:
            return builder.operand(self._weights_by_storage[key]).node
        # It was made within a call, as a dropout's mask is, unless Python code brought it along.
        forward = forward_call()
        is_held = self._recorder.paths.holds(tensor, self._recorder.call_stack.modules)
        return _last_run_of(forward, builder).name if forward and not is_held else None


def _last_run_of(forward: Node, builder: GraphBuilder) -> Node:
    """Return the node that has recomputed a call, or else the call's own."""
    if region_of(forward.scopes, CHECKPOINT):
        for node in itertools.takewhile(is_backward, _calls_from_last(builder)):
            if (node.target, node.module, node.source) == (
                forward.target,
                forward.module,
                forward.source,
            ):
                return node
    return forward


def _calls_from_last(builder: GraphBuilder) -> Iterator[Node]:
    return (node for node in reversed(builder.nodes.values()) if node.op.startswith("call_"))


def _holds_in_backward(scope: Scope) -> bool:
    """Return whether the derivative of an op in a scope lies in that scope too."""
    is_a_mode = scope.class_name in (NO_GRAD, RECOMPUTED) or scope.class_name.startswith("autocast")
    return bool(scope.path) or not (scope == FORWARD or is_a_mode)


def _has_a_backward_of_its_own(scope: Scope) -> bool:
    return not scope.path and scope.class_name.startswith((CHECKPOINT, AUTOGRAD_FUNCTION))


def _number_of(layer: Node) -> int:
    """Tell the calls of a layer apart. The nodes of `act` are called act, act_1 and so on."""
    stem, _, number = layer.name.rpartition("_")
    is_a_later_call = stem.lstrip("_") == layer.target.replace(".", "_").lstrip("_")
    return int(number) if is_a_later_call and number.isdecimal() else 0
