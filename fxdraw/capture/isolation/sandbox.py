"""`isolated()`, the block within which fxdraw runs all of the user's code."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Set
from typing import Any

import torch

from fxdraw.capture.containers import replace_tensors, tensor_leaves
from fxdraw.capture.isolation.generators import generators_restored
from fxdraw.capture.isolation.object_copy import ObjectCopier
from fxdraw.capture.isolation.op_guard import OpGuard
from fxdraw.capture.isolation.patches import dynamo_imported_plainly, patched
from fxdraw.capture.isolation.process_state import process_state_restored
from fxdraw.capture.isolation.raw_memory import raw_memory_protected
from fxdraw.capture.isolation.shared_state import SharedState
from fxdraw.capture.isolation.silence import silenced
from fxdraw.capture.isolation.storages import Storages, unobserved
from fxdraw.capture.isolation.tensor_copy import copy_inputs
from fxdraw.capture.isolation.threads import (
    ModelThreads,
    global_hooks_copied,
    tracing_kept_to_this_thread,
)
from fxdraw.capture.torch_private import current_dispatch_mode, pop_dispatch_mode_temporarily

#: torch's tracers patch globals, so only one may run at a time.
_TRACING_LOCK = threading.RLock()
#: Marks a thread that takes turns with the holder of the lock.
_second_thread = ModelThreads()


class Sandbox:
    """Makes copies that a trace or a run may change freely. `isolated()` gives one.

    Attributes:
        storages: The memory behind the copied tensors.
        shared: What the copies share with their originals.
        threads: Where the copies run.
        guard: Sees every op. The copy of a large tensor shares its memory with the original,
            and only the guard keeps writes out of that. Fake tensors do not: even under them,
            `real.add_(1)` really runs.
        is_real_run: Set it if the copy is simply called, with real values and under the guard.
    """

    def __init__(self, will_write: Set[int], keeps_compiled_code: bool) -> None:
        self.storages = Storages(will_write)
        self.shared = SharedState(self.storages)
        self.threads = ModelThreads()
        self.guard = OpGuard(self.storages)
        self.is_real_run = self.has_called_compiled_code = False
        self._copier = ObjectCopier(self.storages, self.shared, keeps_compiled_code)

    def copy(self, value: Any) -> Any:
        """Copy a model, a function or any other value, with all that it holds.

        An object is copied once, so copies refer to each other as their originals do.
        """
        with unobserved():
            return self._copier.copy(value)

    def is_copy(self, module: torch.nn.Module) -> bool:
        return id(module) in self._copier.copied_modules

    def copy_inputs(self, inputs: Any, *, keeps_identity: bool = False) -> Any:
        """Copy the arguments of a call, with the caches and lists that a forward pass may fill.

        Args:
            keeps_identity: A tensor that is given twice gets one copy. Otherwise it gets two on the
                same memory, since inputs are told apart by identity.
        """
        uses = tensor_leaves(inputs, open_objects=True)
        if keeps_identity:
            new = list({id(t): t for t in uses if not self._copier.has_copied(t)}.values())
            for tensor, made in zip(new, copy_inputs(new, self.storages, self.copy)):
                self._copier.register_copy(tensor, made)
            return self.copy(inputs)
        copies = iter(copy_inputs(uses, self.storages, self.copy))

        def next_copy(_: torch.Tensor) -> torch.Tensor:
            self._copier.keep(made := next(copies))
            return made

        return self.copy(replace_tensors(inputs, next_copy))

    @property
    def has_made_up_values(self) -> bool:
        """Whether stand-ins took the place of numbers that only other ranks have."""
        return self._copier.has_made_up_weights or self.guard.simulated_collectives > 0

    @property
    def has_compiled_code(self) -> bool:
        """Whether the model has code of torch.compile's, which a copy runs as it was written."""
        return self._copier.has_met_compiled_code or self.has_called_compiled_code

    def ops_may_draw(self) -> bool:
        return not self.is_real_run or self.guard.may_have_drawn

    def close(self) -> None:
        """Take the sandbox's values out of the user's variables, and undo its writes."""
        was_real_run = self.is_real_run and not self.has_made_up_values
        try:
            self.shared.restore(
                was_real_run=was_real_run, copied_modules=self._copier.copied_modules
            )
        finally:
            self.storages.release(keeps_loans=self.is_real_run)
            self._copier.forget()


@contextlib.contextmanager
def isolated(
    *, will_write: Set[int] = frozenset(), guarded: bool = True, keeps_compiled_code: bool = False
) -> Iterator[Sandbox]:
    """Open a block that prints nothing, and leaves the model and the process as they were.

        with isolated() as sandbox:
            sandbox.copy(model)(*sandbox.copy_inputs(args))

    The copies must not be used after the block.

    Args:
        will_write: The `storages.written` of an earlier sandbox. These are copied at once.
        guarded: False leaves it to the caller to enter `sandbox.guard`, which slows each op.
        keeps_compiled_code: The copies call what torch.compile made, which no guard sees into.
    """
    sandbox = Sandbox(will_write, keeps_compiled_code)
    threads = sandbox.threads
    with contextlib.ExitStack() as stack:
        if not _second_thread.is_inside:
            stack.enter_context(_TRACING_LOCK)
        stack.enter_context(dynamo_imported_plainly())
        stack.enter_context(silenced())
        stack.enter_context(process_state_restored(threads))
        stack.enter_context(generators_restored(threads, sandbox.ops_may_draw))
        stack.enter_context(tracing_kept_to_this_thread())
        stack.callback(sandbox.close)
        if isinstance(current_dispatch_mode(), OpGuard):  # that of a sandbox around this one
            stack.enter_context(pop_dispatch_mode_temporarily())
        stack.enter_context(global_hooks_copied(sandbox.copy, threads))
        stack.enter_context(raw_memory_protected(sandbox.storages, threads))
        stack.enter_context(patched(threads, "is_inside", True))
        if guarded:
            stack.enter_context(sandbox.guard)
        yield sandbox


@contextlib.contextmanager
def held_for_two_threads() -> Iterator[Callable[[], contextlib.AbstractContextManager[None]]]:
    """Hold the lock of `isolated`, and give a block within which another thread needs none.

    The two threads must take turns.
    """
    with _TRACING_LOCK:
        yield lambda: patched(_second_thread, "is_inside", True)
