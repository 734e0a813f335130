"""What a recorded run does for training, through `backward`, `optimizers` and `gradients`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fxdraw.capture.call import labelled_outputs
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.losses import losses_among, note_on
from fxdraw.capture.run.backward import STARTERS, BackwardPasses
from fxdraw.capture.run.calls import attribute_of
from fxdraw.capture.run.fused_attention import attention_fused, flex_attention_on_meta
from fxdraw.capture.run.gradients import SavedTensors, UsersGradients
from fxdraw.capture.run.optimizers import steps_recorded
from fxdraw.capture.run.recorder import Recorder
from fxdraw.capture.torch_private import DisableTorchFunction, are_functorch_transforms_active
from fxdraw.graph.training import FUSED_ATTENTION


class Training:
    """The part of one run that deals with gradients.

    Args:
        inputs: The model's inputs, by the names of their nodes.
        keeps_all: Whether a backward pass is expected. A run that meets one unprepared may fail
            with `saved.were_missed`, and must then start again with this option.

    Attributes:
        notes: Sentences for the caption.
        has_gone_backward: Whether a backward pass has begun.
    """

    def __init__(
        self,
        recorder: Recorder,
        sandbox: Sandbox,
        inputs: dict[str, torch.Tensor],
        *,
        keeps_all: bool,
    ) -> None:
        self.saved = SavedTensors(sandbox.storages, keeps_all=keeps_all)
        self.gradients = UsersGradients(sandbox.storages)
        self.notes: dict[str, None] = {}
        self.has_gradients, self.has_gone_backward = torch.is_grad_enabled(), False
        self._recorder, self._threads, self._inputs = recorder, sandbox.threads, inputs
        self._passes, self._patches = BackwardPasses(recorder, inputs), contextlib.ExitStack()
        saved, meta = self.saved, recorder.meta
        if keeps_all or (self.has_gradients and recorder.tape.observer is None):
            recorder.tape.may_go_backward = lambda: saved.are_whole and not meta.has_skipped_ops

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with self._patches:
            self._patches.callback(self.gradients.put_back)
            self._patches.enter_context(flex_attention_on_meta())
            if self.saved.keeps_all:
                note_use = functools.partial(self.notes.setdefault, FUSED_ATTENTION)
                self._patches.enter_context(steps_recorded(self._recorder))
                weights = self._recorder.paths.weights()
                with DisableTorchFunction():
                    is_on_meta = any(each.is_meta for each in (*weights, *self._inputs.values()))
                if is_on_meta:
                    self._patches.enter_context(attention_fused(self._threads, note_use))
            yield

    def records(self, function: Any) -> bool:
        """Return whether a function starts a backward pass that is recorded op by op."""
        is_nested = self._recorder.tape.builder.outer or are_functorch_transforms_active()
        return function in STARTERS and not is_nested

    def run_backward(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Only a run that expects it has fused attention on the meta device.
        is_on_meta = self._recorder.meta.computed and not self.saved.keeps_all
        if is_on_meta or not self._recorder.tape.may_go_backward():
            self.saved.miss()
        if not (self.has_gone_backward or self.saved.keeps_all):
            self._patches.enter_context(steps_recorded(self._recorder))
        self.has_gone_backward = True
        return self._passes.run(function, args, kwargs)

    def is_known_gradient(self, function: Any, name: str, args: Sequence[Any]) -> bool:
        """Return whether a call fetches a `.grad` that has a node already."""
        if name != "__get__" or attribute_of(function) != "grad":
            return False
        with DisableTorchFunction():
            gradient = function(*args)
            return gradient is not None and bool(self._recorder.tape.builder.origin(gradient))

    @property
    def has_leaves(self) -> bool:
        """Whether any weight or input needs a gradient."""
        return any(tensor.requires_grad for tensor in self._leaves().values())

    def finish(self, result: Any, *, backward: bool) -> dict[str, torch.Tensor]:
        """Run the pass that `backward=True` adds. Return its gradients, by their labels."""
        if self.saved.were_missed:  # the model has caught the error
            self.saved.miss()
        if not backward or self._passes.has_accumulated:
            return {}
        losses = losses_among(labelled_outputs(result))
        self.notes[note_on(losses)], self.has_gone_backward = None, True
        self._passes.run_from_ones(list(losses.values()))
        with DisableTorchFunction():
            leaves = {label: each for label, each in self._leaves().items() if each.is_leaf}
            return {f"{label}.grad": t.grad for label, t in leaves.items() if t.grad is not None}

    def _leaves(self) -> dict[str, torch.Tensor]:
        nodes = self._recorder.tape.builder.nodes
        inputs = {nodes[name].labels[0]: tensor for name, tensor in self._inputs.items()}
        return self._recorder.paths.by_path() | inputs
