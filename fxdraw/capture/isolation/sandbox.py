"""The one way in which fxdraw runs the user's code."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Set
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode, _pop_mode_temporarily

from fxdraw.capture.isolation.object_copy import ObjectCopier
from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.process_state import process_state_restored
from fxdraw.capture.isolation.shared_state import SharedState
from fxdraw.capture.isolation.silence import silenced
from fxdraw.capture.isolation.storages import Storages
from fxdraw.capture.isolation.tensor_copy import copy_input
from fxdraw.capture.isolation.threads import global_hooks_copied, tracing_kept_to_this_thread
from fxdraw.capture.read.tensors import replace_tensors

#: torch's tracers patch globals, so only one may run at a time.
_TRACING_LOCK = threading.RLock()


class Sandbox:
    """Makes copies that a trace or a run may change freely. `isolated()` gives one.

    Attributes:
        storages: The memory behind the copied tensors.
        guard: Sees every op. The copy of a large tensor shares its memory with the original,
            and only the guard keeps writes out of that. Fake tensors do not: even under them,
            `real.add_(1)` really runs.
    """

    def __init__(self, storages: Storages, shared: SharedState) -> None:
        self.storages = storages
        self.guard = OpGuard(storages)
        self._copier = ObjectCopier(storages, shared)

    def copy(self, value: Any) -> Any:
        """Copy a model, a function or any other value, with all that it holds.

        An object is copied once, so copies refer to each other as their originals do.
        """
        return self._copier.copy(value)

    def is_copy(self, tensor: torch.Tensor) -> bool:
        """False for a tensor that no copy reached, such as the weight of a global module."""
        return id(tensor) in self._copier.copied_tensors

    def copy_inputs(self, inputs: Any) -> Any:
        """Copy the arguments of a call, with the caches and lists that a forward pass may fill.

        Each use of a tensor gets a new copy, since tracers tell their inputs apart by identity.
        """
        return self.copy(replace_tensors(inputs, self._copy_input))

    def _copy_input(self, tensor: torch.Tensor) -> torch.Tensor:
        made = copy_input(tensor, self.storages, self.copy)
        self._copier.keep(made)
        return made

    @property
    def has_made_up_values(self) -> bool:
        """Whether stand-ins took the place of numbers that only other ranks have."""
        return self._copier.has_made_up_weights or self.guard.simulated_collectives > 0


@contextlib.contextmanager
def isolated(*, will_write: Set[int] = frozenset(), guarded: bool = True) -> Iterator[Sandbox]:
    """A block that prints nothing, and after which the model and the process are as before.

        with isolated() as sandbox:
            sandbox.copy(model)(*sandbox.copy_inputs(args))

    The copies must not be used after the block.

    Args:
        will_write: The `storages.written` of an earlier sandbox. These are copied at once.
        guarded: False leaves it to the caller to enter `sandbox.guard`, which slows each op.
    """
    with _TRACING_LOCK, isolated_within(will_write=will_write, guarded=guarded) as sandbox:
        yield sandbox


@contextlib.contextmanager
def isolated_within(
    *, will_write: Set[int] = frozenset(), guarded: bool = True
) -> Iterator[Sandbox]:
    """The same for a second thread, which takes turns with one that stays in `isolated()`."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(silenced())
        stack.enter_context(process_state_restored())
        stack.enter_context(tracing_kept_to_this_thread())
        storages = Storages(will_write)
        stack.callback(storages.release)
        shared = SharedState(storages.owns)
        stack.callback(shared.restore)
        sandbox = Sandbox(storages, shared)
        if isinstance(_get_current_dispatch_mode(), OpGuard):  # that of a sandbox around this one
            stack.enter_context(_pop_mode_temporarily())
        stack.enter_context(global_hooks_copied(sandbox.copy))
        if guarded:
            stack.enter_context(sandbox.guard)
        yield sandbox
