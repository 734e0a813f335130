"""Wrapping torch.compile's private parts, for as long as any recording listens.

These and dynamo_hooks.py are the only places that do. tests/test_recording.py names any that moved.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dynamo import convert_frame, output_graph, utils
from torch._dynamo.backends import common, distributed
from torch._inductor import config, debug
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

from fxdraw.capture.compile.listener import Listener
from fxdraw.capture.tracers.dynamo_hooks import compiled_functions
from fxdraw.readers.text.messages import function_name

_REASONS = "get_and_maybe_log_recompilation_reason"
#: What is wrapped, by the method of a Listener that wraps it: its owner and its name.
HOOKS: dict[str, tuple[Any, str]] = {
    "frame": (convert_frame, "_compile"),
    "event": (torch._logging, "trace_structured"),
    "graph": (output_graph.OutputGraph, "call_user_compiler"),
    "recompilation": (
        convert_frame,
        f"{_REASONS}s" if hasattr(convert_frame, f"{_REASONS}s") else _REASONS,
    ),
    "bucket": (distributed.SubmodCompiler, "compile_submod"),
    "autograd": (common, "aot_module_simplified"),
    "pass_begins": (GraphTransformObserver, "__enter__"),
    "pass_ends": (GraphTransformObserver, "__exit__"),
}
if hasattr(debug, "dump_inductor_provenance_info"):  # older versions keep no provenance
    HOOKS["provenance"] = debug, "dump_inductor_provenance_info"
_lock = threading.Lock()
_listeners: list[Listener] = []
#: Undoes all, once the last recording has ended. They may end in any order.
_installed = contextlib.ExitStack()


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    notes, hits = listener.collector.notes, utils.counters["inductor"]["fxgraph_cache_hit"]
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
    if utils.counters["inductor"]["fxgraph_cache_hit"] > hits:
        notes.append(
            "Inductor's cache hid some of its passes. "
            "TORCHINDUCTOR_FORCE_DISABLE_CACHES=1 shows them."
        )


def _install() -> None:
    for hook, (owner, name) in HOOKS.items():
        original = getattr(owner, name)
        _installed.callback(setattr, owner, name, original)
        setattr(owner, name, _wrapped(original, hook))
    # With this, Inductor notes which nodes go into each kernel. Older versions cannot.
    if getattr(config.trace, "provenance_tracking_level", None) == 0:
        _installed.callback(setattr, config.trace, "provenance_tracking_level", 0)
        config.trace.provenance_tracking_level = 1


def _wrapped(original: Callable[..., Any], hook: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        call = original
        for listener in list(_listeners):
            call = functools.partial(getattr(listener, hook), call)
        return call(*args, **kwargs)

    return wrapped
