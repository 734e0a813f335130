"""Wrapping torch.compile's private parts, for as long as any recording listens."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from torch.fx.passes.graph_transform_observer import GraphTransformObserver

from fxdraw.capture.compile.listener import Listener
from fxdraw.capture.torch_private import (
    OutputGraph,
    SubmodCompiler,
    aot_backend,
    convert_frame,
    dynamo_counters,
    functorch_config,
    inductor_config,
    inductor_debug,
    keeps_provenance,
    provenance_level,
    recompilation_hook,
    torch_logging,
)
from fxdraw.capture.tracers.dynamo_hooks import compiled_functions
from fxdraw.readers.text.messages import function_name

#: What is wrapped, by the method of a Listener that wraps it: its owner and its name.
HOOKS: dict[str, tuple[Any, str]] = {
    "frame": (convert_frame, "_compile"),
    "event": (torch_logging, "trace_structured"),
    "graph": (OutputGraph, "call_user_compiler"),
    "recompilation": (convert_frame, recompilation_hook()),
    "bucket": (SubmodCompiler, "compile_submod"),
    "autograd": (aot_backend, "aot_module_simplified"),
    "pass_begins": (GraphTransformObserver, "__enter__"),
    "pass_ends": (GraphTransformObserver, "__exit__"),
}
if keeps_provenance():
    HOOKS["provenance"] = inductor_debug, "dump_inductor_provenance_info"
_CACHES_OF_INDUCTOR = ("fx_graph_cache", "fx_graph_remote_cache")
_CACHES_OF_AUTOGRAD = ("enable_autograd_cache", "enable_remote_autograd_cache")
_lock = threading.Lock()
_listeners: list[Listener] = []
#: Undoes all, once the last recording has ended. They may end in any order.
_installed = contextlib.ExitStack()


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    notes, hits = listener.collector.notes, dynamo_counters["inductor"]["fxgraph_cache_hit"]
    if earlier := sorted({function_name(name) for name in compiled_functions()}):
        notes.append(
            f"Compiled earlier, so a cache hides them if they ran here: {', '.join(earlier[:8])}. "
            "torch.compiler.reset() clears it."
        )
    with _lock:
        if not _listeners:
            _install()
        _listeners.append(listener)
    listener.is_active = True
    try:
        yield
    finally:
        listener.is_active = False
        with _lock:
            _listeners.remove(listener)
            if not _listeners:
                _installed.close()
    if dynamo_counters["inductor"]["fxgraph_cache_hit"] > hits:
        notes.append(
            "Inductor's cache hid some of its passes. "
            "TORCHINDUCTOR_FORCE_DISABLE_CACHES=1 shows them."
        )


def _install() -> None:
    for hook, (owner, name) in HOOKS.items():
        original = getattr(owner, name)
        _installed.callback(setattr, owner, name, original)
        setattr(owner, name, _wrapped(original, hook))
    # A hit in these caches would skip the stages to be recorded. Off, they also stay as they are.
    for config, names in (
        (inductor_config, _CACHES_OF_INDUCTOR),
        (functorch_config, _CACHES_OF_AUTOGRAD),
    ):
        for name in names:
            _installed.callback(setattr, config, name, getattr(config, name))
            setattr(config, name, False)
    if provenance_level() == 0:  # at 1, Inductor notes which nodes go into each kernel
        _installed.callback(setattr, inductor_config.trace, "provenance_tracking_level", 0)
        inductor_config.trace.provenance_tracking_level = 1


def _wrapped(original: Callable[..., Any], hook: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        call = original
        for listener in list(_listeners):
            call = functools.partial(getattr(listener, hook), call)
        return call(*args, **kwargs)

    return wrapped
