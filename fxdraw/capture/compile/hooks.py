"""Listening to torch.compile through its private parts.

These and dynamo_hooks.py are the only places that do. tests/test_recording.py names any that moved.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from torch import fx
from torch._dynamo import convert_frame, output_graph, utils
from torch._dynamo.backends import common
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

from fxdraw.capture.methods.dynamo_hooks import compiled_functions, described_break
from fxdraw.graph.model import Source

_REASONS = "get_and_maybe_log_recompilation_reason"
#: What is wrapped: its owner and its name.
HOOKS: dict[str, tuple[Any, str]] = {
    "graph": (output_graph.OutputGraph, "call_user_compiler"),
    "ending": (output_graph.OutputGraph, "compile_subgraph"),
    "recompilation": (convert_frame, _REASONS + "s" * hasattr(convert_frame, _REASONS + "s")),
    "autograd": (common, "aot_module_simplified"),
    "pass_begins": (GraphTransformObserver, "__enter__"),
    "pass_ends": (GraphTransformObserver, "__exit__"),
}
_STAGES = {"fw_compiler": "forward", "inference_compiler": "forward", "bw_compiler": "backward"}


class Listener(Protocol):
    def dynamo_graph(self, function: str, module: fx.GraphModule) -> None: ...
    def graph_break(self, reason: str, source: Source | None) -> None: ...
    def recompiled(self, function: str, reason: str) -> None: ...
    def current(self) -> str: ...
    def stage_graph(self, parent: str, stage: str, module: fx.GraphModule) -> None: ...
    def pass_begins(self, module: fx.GraphModule) -> None: ...
    def pass_ends(self, name: str, module: fx.GraphModule) -> None: ...
    def note(self, sentence: str) -> None: ...
    def guarded(self) -> contextlib.AbstractContextManager[None]: ...


def function_name(code_name: str) -> str:
    """What follows a break is compiled as a function with a long, made-up name."""
    return re.sub(r"^torch_dynamo_resume_in_(.*?)_at_\d+$", r"\1", code_name).strip("<>")


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    wrappers, hits = _Wrappers(listener), utils.counters["inductor"]["fxgraph_cache_hit"]
    if earlier := sorted({function_name(name) for name in compiled_functions()}):
        listener.note(
            f"Compiled earlier, so a cache hides them if they ran here: {', '.join(earlier[:8])}. "
            "torch.compiler.reset() clears it."
        )
    with contextlib.ExitStack() as undo:
        undo.callback(setattr, wrappers, "active", False)
        for hook, (owner, name) in HOOKS.items():
            original = getattr(owner, name)
            undo.callback(setattr, owner, name, original)
            setattr(owner, name, _around(original, getattr(wrappers, hook)))
        yield
        if utils.counters["inductor"]["fxgraph_cache_hit"] > hits:
            listener.note(
                "Inductor's cache hid some of its passes. "
                "TORCHINDUCTOR_FORCE_DISABLE_CACHES=1 shows them."
            )


def _around(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return wrapped


class _Wrappers:
    def __init__(self, listener: Listener) -> None:
        self.active, self._listener = True, listener

    def graph(self, original: Any, output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        with self._listener.guarded():
            self._listener.dynamo_graph(function_name(output.root_tx.f_code.co_name), module)
        return original(output, module, *args, **kwargs)

    def ending(self, original: Any, output: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(output, *args, **kwargs)
        with self._listener.guarded():
            if why := described_break(output.compile_subgraph_reason):
                self._listener.graph_break(*why)
        return result

    def recompilation(
        self, original: Any, entries: Any, frame: Any, *args: Any, **kwargs: Any
    ) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        with self._listener.guarded():
            reason = (
                re.sub(r"^\d+/\d+: ", "", str(reasons[0]).splitlines()[0]) if reasons else "unknown"
            )
            self._listener.recompiled(
                function_name(frame.f_code.co_name), reason.split("  #")[0].strip()
            )
        return reasons

    def autograd(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        parent, ran = self._listener.current(), []

        def watch(stage: str, compiler: Any) -> Any:
            def wrapper(inner: Any, module: Any, *rest: Any, **options: Any) -> Any:
                ran.append(stage)
                if self.active:  # a backward graph may be compiled after the recording ends
                    with self._listener.guarded():
                        self._listener.stage_graph(parent, stage, module)
                return inner(module, *rest, **options)

            if not hasattr(compiler, "compiler_fn"):
                return _around(compiler, wrapper)
            twin = copy.copy(compiler)  # only this class may use the cache, so it must stay one
            twin.compiler_fn = _around(compiler.compiler_fn, wrapper)
            return twin

        watched = {
            key: watch(stage, kwargs[key]) for key, stage in _STAGES.items() if kwargs.get(key)
        }
        result = original(*args, **{**kwargs, **watched})
        if not ran:
            self._listener.note(
                f"A cache hid the forward and backward graphs of {parent}. "
                "TORCHINDUCTOR_FORCE_DISABLE_CACHES=1 shows them."
            )
        return result

    def pass_begins(self, original: Any, observer: Any) -> Any:
        with self._listener.guarded():
            self._listener.pass_begins(observer.gm)
        return original(observer)

    def pass_ends(self, original: Any, observer: Any, *args: Any) -> Any:
        with self._listener.guarded():
            self._listener.pass_ends(observer.passname, observer.gm)
        return original(observer, *args)
