"""Handing a log's graphs and messages to a collector, as a live recording does."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from fxdraw.analysis.compiled.collector import Collector, Compilation, CompiledPart, Generated
from fxdraw.errors import InputError
from fxdraw.graph.model import Program
from fxdraw.readers.text.graph_builder import ProgramBuilder
from fxdraw.readers.text.messages import break_in, function_name, guard_in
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
    generated: Generated | None = None


class ParsedLog:
    """What was found in a text. `process` and `number` are empty where it gives none.

    Attributes:
        warnings: A sentence for each graph with lines that could not be read.
        is_a_log: Whether anything was found but graphs without titles.
    """

    def __init__(self) -> None:
        self.collector = Collector()
        self.warnings: list[str] = []
        self.is_a_log = False
        self.untitled: list[ProgramBuilder] = []
        self._processes: dict[str, _Process] = {}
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
        if not stage and _PASSING.match(title):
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
            self.collector.add_graph(graph_name(builder), program, process)
        elif stage == "post_grad":
            self.compilation(process, number)
            self._process(process).post_grad = program
        else:
            self._add_stage(process, number, stage, program, title)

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
            compilation.recompiled = guard_in(text.partition("\n")[2])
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
