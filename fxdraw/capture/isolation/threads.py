"""Keeping torch's tracers, which patch the whole process, away from other threads."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fxdraw.capture.isolation.patches import dynamo_imported_plainly, patched
from fxdraw.capture.torch_private import TRACING_FLAG_IS_GLOBAL, Patcher

_GLOBAL_HOOKS = (
    "_global_forward_pre_hooks",
    "_global_forward_hooks",
    "_global_backward_pre_hooks",
    "_global_backward_hooks",
)


class ModelThreads(threading.local):
    """Says whether the current thread runs the model's copy."""

    def __init__(self) -> None:
        self.is_inside = False  # Dynamo 2.6 would take a class's attribute for the thread's


def by_thread(
    here: Callable[..., Any], elsewhere: Callable[..., Any], threads: ModelThreads | None = None
) -> Callable[..., Any]:
    """Make a function that calls `here` in some threads, and `elsewhere` in any other.

    Args:
        threads: By default just the current one.
    """
    mark: Any = threads
    if mark is None:
        mark = threading.local()  # unlike a thread's id, Dynamo can read this in a hook
        mark.is_inside = True

    @functools.wraps(here)
    def choose(*args: Any, **kwargs: Any) -> Any:
        chosen = here if getattr(mark, "is_inside", False) else elsewhere
        return chosen(*args, **kwargs)

    return choose


def patched_for_this_thread(
    owner: object, name: str, replacement: Callable[..., Any]
) -> contextlib.AbstractContextManager[None]:
    return patched(owner, name, by_thread(replacement, getattr(owner, name)))


@contextlib.contextmanager
def tracing_kept_to_this_thread() -> Iterator[None]:
    """Hide from other threads the tracers' patches of nn.Module's __call__ and __getattr__."""
    patch_method = Patcher.patch_method

    def patch_for_this_thread(
        patcher: Patcher, kind: type, name: str, method: Any, deduplicate: bool = True
    ) -> None:
        patch_method(patcher, kind, name, by_thread(method, getattr(kind, name)), deduplicate)

    with contextlib.ExitStack() as stack:
        stack.enter_context(patched_for_this_thread(Patcher, "patch_method", patch_for_this_thread))
        config = sys.modules.get("torch._dynamo.config")
        refuses = getattr(config, "error_on_nested_fx_trace", False)
        if refuses and TRACING_FLAG_IS_GLOBAL:
            stack.enter_context(patched(config, "error_on_nested_fx_trace", _TrueInThisThread()))
        yield


@contextlib.contextmanager
def global_hooks_copied(copy: Callable[[Any], Any], threads: ModelThreads) -> Iterator[None]:
    """Replace the global module hooks by copies, in the model's threads."""
    tables = [getattr(torch.nn.modules.module, name) for name in _GLOBAL_HOOKS]
    hooks = [(table, key, hook) for table in tables for key, hook in list(table.items())]
    for table, key, hook in hooks:
        table[key] = by_thread(copy(hook), hook, threads)
    try:
        yield
    finally:
        for table, key, hook in hooks:
            if key in table:
                table[key] = hook


class _TrueInThisThread(int):
    """A flag that is true in one thread. It is an int, since Dynamo saves it as JSON."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def __bool__(self) -> bool:
        return threading.get_ident() == self._thread


@contextlib.contextmanager
def compiling_switched_off(
    threads: ModelThreads, note_call: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Run compiled functions as written in the model's threads, and compile nothing.

    Args:
        note_call: Called when one of them would have run compiled.
    """

    def switch_off() -> None:
        eval_frame: Any = sys.modules["torch._dynamo.eval_frame"]
        choose_compiler = eval_frame._callback_from_stance

        def noting(compiler: Any) -> Any:
            if compiler and threads.is_inside:  # `torch.compiler.disable` has none
                note_call()
            return choose_compiler(compiler)

        stack.enter_context(patched(eval_frame, "_callback_from_stance", noting))
        stack.enter_context(patched(eval_frame, "_stance", _Eager(eval_frame._stance, threads)))

    with contextlib.ExitStack() as stack, dynamo_imported_plainly(switch_off):
        yield


class _Eager:
    """Stands in for torch.compiler.set_stance's process-wide setting."""

    def __init__(self, others: object, threads: ModelThreads) -> None:
        self._others, self._threads = others, threads

    def __getattr__(self, name: str) -> Any:
        if name == "stance" and self._threads.is_inside:
            return "force_eager"
        return getattr(self._others, name)
