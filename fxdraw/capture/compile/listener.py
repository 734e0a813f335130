"""What a recording notes at each hook. No error here may reach the compiler."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
import linecache
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fxdraw.analysis.compiled.collector import Collector, Compilation, CompiledPart, Generated, Pass
from fxdraw.capture.compile.snapshot import snapshot
from fxdraw.capture.torch_private import dynamo_errors, kernel_provenance
from fxdraw.errors import one_line
from fxdraw.graph.model import Program, Source
from fxdraw.readers.text.code import read_code
from fxdraw.readers.text.messages import (
    break_in,
    failure_in,
    function_name,
    guards_in,
    is_a_failure,
    is_not_torchs,
)

_STAGES = {"fw_compiler": "forward", "inference_compiler": "forward", "bw_compiler": "backward"}


class _Current(threading.local):
    """The compilation under way in this thread."""

    compilation: Compilation | None = None
    bucket: Program | None = None
    provenance: str = ""
    subject: tuple[Compilation, CompiledPart | None, str] | None = None


class Listener:
    """Has a method for each hook, which gets the wrapped function and its arguments.

    Attributes:
        failures: What could not be recorded. A warning at once might stop the compiler.
        version: Goes up whenever something may have been collected.
    """

    def __init__(self, collector: Collector) -> None:
        self.collector, self.is_active, self.version = collector, False, 0
        self.failures: dict[str, None] = {}
        self._current = _Current()
        self._before: dict[int, list[Program]] = {}

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures[one_line(error)] = None
        self.version += 1

    def frame(self, original: Any, code: Any, *args: Any, **kwargs: Any) -> Any:
        current, outer = self._current, self._current.compilation
        own = current.compilation = self.collector.begin(function_name(code.co_name))
        current.subject = own, None, ""
        if is_not_torchs(file := code.co_filename):
            text = linecache.getline(file, code.co_firstlineno).strip()
            own.definition = Source(file, code.co_firstlineno, text)
        try:
            result = original(code, *args, **kwargs)
        except Exception as error:
            with self.guarded():
                is_fullgraph = (
                    kwargs["one_graph"] if "one_graph" in kwargs else args[5:6] == (True,)
                )
                _note_failure(own, error, is_fullgraph=is_fullgraph)
            raise
        finally:
            current.compilation, current.subject = outer, None
            self.version += 1
        own.is_skipped = getattr(result, "guarded_code", result) is None
        return result

    def event(self, original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        """Note graph breaks, which torch reports here even if it keeps no log."""
        if name == "artifact" and self._current.compilation and "payload_fn" in kwargs:
            with self.guarded():
                if kwargs.get("metadata_fn", dict)().get("name") == "dynamo_graph_break_reason":
                    self._current.compilation.breaks.append(break_in(kwargs["payload_fn"]()))
        return original(name, *args, **kwargs)

    def graph(self, original: Any, output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        with self.guarded():
            compilation = self._compilation(output.root_tx.f_code.co_name)
            compilation.dynamo, compilation.parts = snapshot(module, "graph"), []
        return original(output, module, *args, **kwargs)

    def recompilation(
        self, original: Any, entries: Any, frame: Any, *args: Any, **kwargs: Any
    ) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        with self.guarded():
            compilation = self._current.compilation
            if compilation and not compilation.guards:
                compilation.guards = guards_in("\n".join(map(str, reasons)))
        return reasons

    def bucket(self, original: Any, compiler: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        with self.guarded():
            self._current.bucket = snapshot(module, "graph", self._compilation("").dynamo)
        try:
            return original(compiler, module, *args, **kwargs)
        finally:
            self._current.bucket = None

    def autograd(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        compilation = self._compilation("graph")
        part = compilation.add_part()
        part.bucket = self._current.bucket
        watched = {
            key: self._watched(kwargs[key], (compilation, part, stage))
            for key, stage in _STAGES.items()
            if kwargs.get(key)
        }
        if kwargs.get("partition_fn"):
            watched["partition_fn"] = functools.partial(
                self._partition, kwargs["partition_fn"], part
            )
        result = original(*args, **{**kwargs, **watched})
        compilation.is_cached |= not part.graphs
        return result

    def provenance(self, original: Any) -> Any:
        """Note each kernel's nodes, which torch's own result omits for a backward graph."""
        with self.guarded():
            nodes = kernel_provenance()
            self._current.provenance = json.dumps({"cppCodeToPost": nodes})
        return original()

    def pass_begins(self, original: Any, observer: Any) -> Any:
        with self.guarded():
            self._before.setdefault(id(observer.gm), []).append(snapshot(observer.gm, "graph"))
        return original(observer)

    def pass_ends(self, original: Any, observer: Any, *args: Any) -> Any:
        with self.guarded():
            if waiting := self._before.get(id(observer.gm)):  # else it began before the recording
                before, after = waiting.pop(), snapshot(observer.gm, "graph")
                if before.graphs != after.graphs:
                    found = Pass(observer.passname, before, after, self._current.subject)
                    self.collector.entries.append(found)
        return original(observer, *args)

    def _compilation(self, function: str) -> Compilation:
        """Return the current compilation, or begin one: a backend may run without Dynamo."""
        return self._current.compilation or self.collector.begin(function_name(function))

    def _partition(self, original: Any, part: CompiledPart, *args: Any, **kwargs: Any) -> Any:
        """Note the backward graph, which says what is saved even if it is never compiled."""
        graphs = original(*args, **kwargs)
        with self.guarded():
            part.planned_backward = snapshot(graphs[1], "graph")
        return graphs

    def _watched(self, compiler: Any, subject: tuple[Compilation, CompiledPart, str]) -> Any:
        inner = getattr(compiler, "compiler_fn", compiler)

        def compile_stage(module: Any, *args: Any, **kwargs: Any) -> Any:
            if not self.is_active:  # a backward graph may be compiled after the recording ends
                return inner(module, *args, **kwargs)
            return self._compile_stage(subject, module, lambda: inner(module, *args, **kwargs))

        # Within a compiled function, `backward()` calls this while Dynamo is looking for frames.
        hidden = torch.compiler.disable(compile_stage)
        if inner is compiler:
            return hidden
        duplicate = copy.copy(compiler)  # only this class may use the cache, so it must stay one
        duplicate.compiler_fn = hidden
        return duplicate

    def _compile_stage(
        self, subject: tuple[Compilation, CompiledPart, str], module: Any, run: Callable[[], Any]
    ) -> Any:
        (_, part, stage), outer = subject, self._current.subject
        with self.guarded():
            part.graphs[stage] = snapshot(module, "graph")
        self._current.subject, self._current.provenance = subject, ""
        try:
            compiled = run()
        except Exception as error:
            if stage == "backward" and not self._current.compilation:  # no frame will see it
                with self.guarded():
                    _note_failure(subject[0], error, is_fullgraph=False)
            raise
        finally:
            self._current.subject = outer
        with self.guarded():
            if code := getattr(compiled, "source_code", None):
                text = getattr(compiled, "inductor_post_grad_graph_str", None)
                cached = getattr(compiled, "inductor_provenance_mapping_str", None)
                provenance = self._current.provenance or cached or ""
                post_grad = read_code(text) if text else snapshot(module, "graph")
                part.generated[stage] = Generated(code, post_grad, provenance)
        return compiled


def _note_failure(compilation: Compilation, error: Exception, *, is_fullgraph: bool) -> None:
    """Note an error. Dynamo then leaves the function to Python, except under fullgraph."""
    kinds = (kind.__name__ for kind in type(error).__mro__)
    is_a_fault = all(map(is_a_failure, kinds))
    compilation.is_skipped, compilation.is_refused = True, is_fullgraph and not is_a_fault
    said = f"{type(error).__name__} {error}".lower().replace("_", "").replace(" ", "")
    compilation.hit_limit = any(
        words in said[:300] for words in ("recompilelimit", "cachesizelimit", "cachelimit")
    )
    stack = "".join(traceback.format_list(getattr(error, "real_stack", None) or []))
    if is_a_fault and not compilation.hit_limit:
        text = f"{error}\nUser code traceback:\n{stack}"
        compilation.failure = failure_in(type(error).__name__, text)
    elif not compilation.breaks and isinstance(
        error, dynamo_errors.Unsupported | dynamo_errors.UserError
    ):
        compilation.breaks.append(break_in(f"Reason: {error}\nUser code traceback:\n{stack}"))
