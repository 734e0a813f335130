"""The probe that notes which weights get a gradient, its norm, and where gradients stop."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.optim import Optimizer

from fxdraw.analysis.profile.measurements import Gradients, Measurements
from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.capture.run.backward import BackwardPass
from fxdraw.capture.run.layers import held_tensors
from fxdraw.measure.tensor_statistics import norm_of
from fxdraw.measure.visits import Probe, Visit


class GradientProbe(Probe):
    def __init__(self, found: Measurements) -> None:
        self._found, self._gradients = found, Gradients()
        self._is_in_a_phase, self._pass_count = False, 0
        #: The path of each weight by its id, and its latest norm, which no step may have used yet.
        self._paths: dict[int, str] = {}
        self._latest: dict[str, float | None] = {}

    def after(self, visit: Visit, results: dict[str, Any]) -> None:
        if self._is_in_a_phase or not visit.computes:
            return
        if not any(each.requires_grad for each in tensors_in(*results.values())):
            weights = held_tensors(visit.callee) if visit.kind == "layer" else []
            if any(each.requires_grad for each in (*visit.operands, *weights)):
                self._gradients.stops[visit.key] = None

    @contextlib.contextmanager
    def in_phase(self, phase: object) -> Iterator[None]:
        if not isinstance(phase, BackwardPass):
            # A step with a closure makes its own gradients, so it is judged when it has ended.
            passes = self._pass_count
            if isinstance(phase, Optimizer):
                had_gradients = self._with_gradients(phase)
            yield
            if isinstance(phase, Optimizer):
                has_a_closure = self._pass_count > passes
                self._note_step(
                    phase, self._with_gradients(phase) if has_a_closure else had_gradients
                )
            return
        self._pass_count += 1
        self._paths |= {id(weight): path for path, weight in phase.weights.items()}
        gradients = self._found.gradients = self._gradients
        gradients.wanted |= dict.fromkeys(phase.weights)
        gradients.unasked.update(phase.unasked)
        gradients.losses.update(phase.roots)
        stacks = phase.call_stack.region_stacks.items()
        gradients.region_lines = {region: stack[-1].source for region, stack in stacks if stack}
        with contextlib.ExitStack() as hooks:
            hooks.callback(self._keep_norms)
            with unobserved():
                self._watch(phase, phase.weights, self._latest, hooks)
                self._watch(phase, phase.inputs, gradients.of_inputs, hooks)
            self._is_in_a_phase = True
            try:
                yield
            finally:
                self._is_in_a_phase = False

    def _keep_norms(self) -> None:
        """Keep the latest norms, unless a step has used an earlier one, as in a GAN."""
        for path, norm in self._latest.items():
            if path not in self._gradients.stepped:
                self._gradients.of_weights[path] = norm

    def _with_gradients(self, optimizer: Optimizer) -> set[int]:
        with unobserved():
            return {id(each) for each in _weights_of(optimizer) if each.grad is not None}

    def _note_step(self, optimizer: Optimizer, with_gradients: set[int]) -> None:
        gradients = self._gradients
        for weight in _weights_of(optimizer):
            if path := self._paths.get(id(weight)):
                gradients.in_optimizers.add(path)
                if path in self._latest and id(weight) in with_gradients:
                    gradients.stepped.add(path)
                    gradients.of_weights[path] = self._latest[path]
                elif path in self._latest:
                    gradients.cleared.add(path)

    def _watch(
        self,
        phase: BackwardPass,
        leaves: dict[str, torch.Tensor],
        norms: dict[str, float | None],
        hooks: contextlib.ExitStack,
    ) -> None:
        """Take each gradient as it arrives, since a hook of the user's may then use it up."""

        def note(name: str, gradient: torch.Tensor | None) -> None:
            if gradient is not None:
                with unobserved():
                    norms[name] = None if self._found.has_made_up_values else norm_of(gradient)
                self._gradients.results.update(filter(None, [phase.node_of(gradient)]))

        def note_sum(name: str, leaf: torch.Tensor) -> None:
            if name in norms:
                with unobserved():
                    gradient = leaf.grad
                note(name, gradient)

        for name, leaf in leaves.items():
            hooks.enter_context(leaf.register_hook(functools.partial(note, name)))
            if phase.accumulates:
                hooks.callback(note_sum, name, leaf)


def _weights_of(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]
