"""Handing a log's graphs and messages to a collector, as a live recording does."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fxdraw.analysis.compiled.collector import Collector, Compilation, CompiledPart, Generated
from fxdraw.errors import InputError
from fxdraw.graph.model import FAILED, Break, Program, Source
from fxdraw.readers.text.graph_builder import ProgramBuilder
from fxdraw.readers.text.messages import (
    break_in,
    failure_in,
    function_name,
    guards_in,
    is_a_failure,
    is_not_torchs,
)
from fxdraw.readers.text.scanner import Message

MAX_TOTAL_NODES = 5_000_000
#: By how a graph's title begins. A trace's graphs are given such titles too.
_STAGES = {
    "__compiled_fn": "dynamo",
    "bucket": "bucket",
    "Forward graph": "forward",
    "Backward graph": "backward",
    "AFTER POST GRAD": "post_grad",
}
#: The titles of intermediate graphs, which are skipped.
_PASSING = re.compile(r"Joint graph|BEFORE |AFTER |pre insert|Before |After |tensorify")
_HIT_LIMIT = re.compile(r"recompile.limit|cache.size.limit")
#: Dynamo also starts again for these reasons.
_NO_BREAK = re.compile(r"tensorif|[Ss]peciali[sz]|[Rr]estart|compiler collective")
_ERROR = re.compile(r"^\s*torch\.[\w.]*\.(?:exc|fake_tensor|symbolic_shapes)\.(\w+): ", re.M)
_UNSUPPORTED = ("Unsupported", "UserError")
_OF_A_BACKEND = ("BackendCompilerFailed", "InductorError")
_AOT_ID = re.compile(r"# AOT ID: \['(\d+)_(\w+)'\]")


@dataclass
class _Process:
    """The compilations of one process."""

    compilations: dict[str, Compilation] = field(default_factory=dict)
    started: set[Compilation] = field(default_factory=set)
    #: By the number of their frame.
    functions: dict[str, str] = field(default_factory=dict)
    parts: dict[str, CompiledPart] = field(default_factory=dict)
    post_grad: Program | None = None
    #: An intermediate graph and its title, by the number of a compilation that has no other.
    spares: dict[str, tuple[ProgramBuilder, str]] = field(default_factory=dict)
    generated: Generated | None = None


class ParsedLog:
    """What was found in a text. `process` and `number` are empty where it gives none.

    Attributes:
        warnings: A sentence for each graph with lines that could not be read.
        is_a_log: Whether anything was found but graphs without titles.
        opening: The first lines, from which a message can tell what the text is instead.
    """

    def __init__(self) -> None:
        self.collector = Collector()
        self.warnings: list[str] = []
        self.is_a_log = self.is_a_trace = False
        self.opening: list[str] = []
        self.untitled: list[ProgramBuilder] = []
        self._processes: dict[str, _Process] = {}
        self._unsupported: dict[Compilation, Break] = {}
        self._logged_error = ""
        self._node_count = 0

    def compilation(self, process: str, number: str, *, is_new: bool = False) -> Compilation:
        self.is_a_log = True
        known = self._process(process).compilations
        if is_new or number not in known:
            frame = number.rpartition("/")[0]
            function = "" if is_new else self._process(process).functions.get(frame, "")
            known[number] = self.collector.begin(function, process)
        return known[number]

    def start(self, process: str, number: str, function: str) -> None:
        """Note that Dynamo begins a function. A recompilation's reason comes before this."""
        state = self._process(process)
        is_after_a_reset = state.compilations.get(number) in state.started
        compilation = self.compilation(process, number, is_new=is_after_a_reset)
        state.started.add(compilation)
        compilation.function = state.functions[number.rpartition("/")[0]] = function_name(function)

    def add_graph(self, process: str, number: str, builder: ProgramBuilder, title: str) -> None:
        stage = next((stage for start, stage in _STAGES.items() if title.startswith(start)), "")
        is_passing = not stage and _PASSING.match(title)
        if (is_passing or stage == "post_grad") and not self.has_graphs(process, number):
            self._process(process).spares[number] = builder, title
        if is_passing:
            return
        program = builder.program("graph")
        self._node_count += sum(len(graph.nodes) for graph in program.graphs)
        if self._node_count > MAX_TOTAL_NODES:
            raise InputError(
                f"Its graphs have over {MAX_TOTAL_NODES:,} nodes, the limit. Read a part of it."
            )
        if builder.warning():
            self.warnings.append(builder.warning())
        if not stage:
            self.untitled.append(builder)
            name = title if title in ("exported", "unfinished") else graph_name(builder)
            self.collector.add_graph(name, program, process)
            if title == "unfinished":
                lines = (node.source for node in reversed(program.graphs[0].nodes) if node.source)
                failure = Break("", "Tracing failed.", next(lines, None), FAILED)
                self.compilation(process, number).failure = failure
        elif stage == "post_grad":
            self.compilation(process, number)
            self._process(process).post_grad = program
        else:
            self._add_stage(process, number, stage, program, title)

    def has_graphs(self, process: str, number: str) -> bool:
        known = self._process(process).compilations.get(number)
        return known is not None and bool(known.dynamo or known.parts)

    def finish(self) -> None:
        """Add refusals, and the intermediate graphs of the compilations that have no other."""
        # Dynamo reports each break at which it falls back to Python, but not one that it raises.
        for compilation, refusal in self._unsupported.items():
            if not compilation.breaks:
                compilation.breaks, compilation.is_refused = [refusal], True
        for process, state in self._processes.items():
            for number, (builder, title) in state.spares.items():
                if not self.has_graphs(process, number):
                    name = "_".join(re.findall(r"\w+", title.lower()))
                    self.collector.add_graph(name, builder.program("graph"), process)
                    self.warnings += filter(None, [builder.warning()])
                    self.is_a_log = True

    def add_metrics(self, process: str, number: str, metrics: Mapping[str, Any]) -> None:
        """Take a failure from a trace's metrics, and the breaks that old traces have only there."""
        error, reason = str(metrics.get("fail_type") or ""), str(metrics.get("fail_reason") or "")
        restarts = metrics.get("restart_reasons")
        restarts = [str(each) for each in restarts] if isinstance(restarts, list) else []
        if not (reason or restarts):
            return
        compilation = self.compilation(process, number)
        error = error.strip("<>'").rpartition(".")[2]
        compilation.definition = _place_in(metrics, "co_filename", "co_firstlineno")
        source = _place_in(metrics, "fail_user_frame_filename", "fail_user_frame_lineno")
        compilation.function = compilation.function or function_name(
            str(metrics.get("co_name") or "")
        )
        if _HIT_LIMIT.search(reason[:200]):
            compilation.hit_limit = True
        elif error and is_a_failure(error):
            compilation.failure = compilation.failure or replace(
                failure_in(error, reason), source=source
            )
        elif compilation in self._unsupported:
            compilation.is_skipped = True
        elif not compilation.breaks:
            for each in (
                [reason] if error else (text for text in restarts if not _NO_BREAK.search(text))
            ):
                compilation.breaks.append(replace(break_in(each.strip("'")), source=source))

    def add_traceback(self, process: str, number: str, text: str) -> None:
        """Note the error that ended a compilation of a trace."""
        error, message = _last_error(text)
        if error and is_a_failure(error):
            self.compilation(process, number).failure = failure_in(error, message)
        elif error in _UNSUPPORTED:
            self._unsupported[self.compilation(process, number)] = _refusal_in(message)

    def add_printed_error(self, process: str, number: str, text: str, *, is_raised: bool) -> None:
        """Note the error that ends a traceback. One that `is_raised` was not merely logged."""
        error, message = _last_error(text)
        if error and is_a_failure(error):
            found = failure_in(error, message)
        elif error in _UNSUPPORTED and is_raised:
            found = _refusal_in(message)
        else:
            return
        if not is_raised and found.reason == self._logged_error:  # torch logs some twice
            self._logged_error = ""
            return
        self._logged_error = "" if is_raised else found.reason
        own = self.compilation(process, number) if number else self._failed_one(process, error)
        own.function = own.function or function_name(found.stack[0].function if found.stack else "")
        if is_a_failure(error):
            own.failure = found
        else:
            own.breaks, own.is_refused = [found], True

    def _failed_one(self, process: str, error: str) -> Compilation:
        """Find the compilation of an error without a number. Only a backend's follows a graph."""
        self.is_a_log = True
        entries = (e for e in reversed(self.collector.entries) if isinstance(e, Compilation))
        last = next((each for each in entries if process in ("", each.process)), None)
        if last and last.dynamo and not last.failure and error in _OF_A_BACKEND:
            return last
        return self.collector.begin("", last.process if last else process)

    def add_more_code(self, process: str, code: str) -> None:
        if generated := self._process(process).generated:
            generated.code += f"\n{code}"

    def add_message(self, process: str, number: str, message: Message) -> None:
        text = "\n".join(message.lines)
        if message.kind == "code":
            self.add_code(process, number, text.partition("\n")[2])
            return
        known = self._process(process).compilations.get(number)
        # Without numbers, a message after a graph is of the next compilation.
        is_new = not number and known is not None and known.dynamo is not None
        compilation = self.compilation(process, number, is_new=is_new)
        if message.kind == "break":
            compilation.breaks.append(break_in(text))
        elif named := re.search(r"function:? '?([^\s']+)", text):
            compilation.function = compilation.function or function_name(named[1])
        if message.kind == "recompilation":
            compilation.guards = guards_in(text.partition("\n")[2])
        compilation.hit_limit |= message.kind == "limit"

    def add_code(self, process: str, number: str, code: str) -> None:
        state, found = self._process(process), _AOT_ID.search(code[:1000])
        aot_id, stage = found.groups() if found else ("", "forward")
        stage = "backward" if stage == "backward" else "forward"
        part = state.parts.get(aot_id)
        if part is None or (stage == "forward" and stage in part.generated):
            parts = self.compilation(process, number).parts
            is_open = bool(parts) and stage not in parts[-1].generated
            part = parts[-1] if is_open else self.compilation(process, number).add_part()
            state.parts[aot_id] = part
        state.generated = part.generated[stage] = Generated(code, state.post_grad)
        state.post_grad = None

    def add_provenance(self, process: str, mappings: str) -> None:
        """Attach Inductor's map from kernels to nodes to the process's last code."""
        if generated := self._process(process).generated:
            generated.provenance = mappings

    def _process(self, name: str) -> _Process:
        return self._processes.setdefault(name, _Process())

    def _add_stage(
        self, process: str, number: str, stage: str, program: Program, title: str
    ) -> None:
        compilation = self.compilation(process, number)
        if stage == "dynamo":
            if compilation.dynamo:  # the numbers start again after a reset
                compilation = self.compilation(process, number, is_new=True)
            compilation.dynamo = program
            compilation.function = compilation.function or _function_of(program)
            return
        last = compilation.parts[-1] if compilation.parts else None
        if stage == "bucket":
            compilation.add_part().bucket = program
            return
        if last is None or stage in last.graphs or "backward" in last.graphs:
            if not number and not compilation.dynamo and last:
                compilation = self.compilation(process, number, is_new=True)
            last = compilation.add_part()
        last.graphs[stage] = program
        compilation.function = compilation.function or _function_of(program)
        if aot_id := re.search(r"graph (\d+)", title):
            self._process(process).parts[aot_id[1]] = last


def _last_error(traceback: str) -> tuple[str, str]:
    """Return the type and the message of the last of torch's errors in a text, if it has one."""
    errors = list(_ERROR.finditer(traceback))
    return (errors[-1][1], traceback[errors[-1].end() :]) if errors else ("", "")


def _refusal_in(message: str) -> Break:
    return break_in(f"Reason: {message.replace('from user code:', 'User code traceback:')}")


def _place_in(metrics: Mapping[str, Any], file_key: str, line_key: str) -> Source | None:
    file, line = metrics.get(file_key), metrics.get(line_key)
    is_known = isinstance(file, str) and type(line) is int and 0 < line < 2**31
    return Source(str(file), int(str(line)), "") if is_known and is_not_torchs(str(file)) else None


def graph_name(builder: ProgramBuilder) -> str:
    name = builder.class_name.strip("<>")
    return "graph" if name in ("", "GraphModule") else name


def _function_of(program: Program) -> str:
    """Guess the compiled function, which a log omits, from most nodes' source lines."""
    nodes = program.graphs[0].nodes
    names = Counter(
        function_name(node.stack[-1].function) for node in reversed(nodes) if node.stack
    )
    return names.most_common(1)[0][0] if names else ""
