"""Sorting the lines of a text by their process, and reading TORCH_TRACE's events."""

from __future__ import annotations

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fxdraw.errors import InputError
from fxdraw.readers.text.graph_builder import ProgramBuilder
from fxdraw.readers.text.log_events import ParsedLog
from fxdraw.readers.text.messages import break_in, guards_in
from fxdraw.readers.text.prefixes import LogLine, process_name, split, without_line_numbers
from fxdraw.readers.text.scanner import Message, Scanner

#: The events of a trace that are graphs, each with the title that TORCH_LOGS gives it.
_GRAPH_EVENTS = {
    "dynamo_output_graph": "__compiled_fn",
    "optimize_ddp_split_child": "bucket",
    "aot_forward_graph": "Forward graph",
    "aot_inference_graph": "Forward graph",
    "aot_backward_graph": "Backward graph",
    "inductor_post_grad_graph": "AFTER POST GRAD",
    "after_post_grad_graph": "AFTER POST GRAD",
    "exported_program": "exported",
    "make_fx_fail_partial": "unfinished",
    "aot_joint_graph": "Joint graph",
    "before_pre_grad_graph": "BEFORE PRE GRAD",
    "inductor_pre_grad_graph": "BEFORE PRE GRAD",
}
#: These are read only where a compilation has no other graph.
_SPARE_EVENTS = ("aot_joint_graph", "before_pre_grad_graph", "inductor_pre_grad_graph")
_METRICS = ("compilation_metrics", "bwd_compilation_metrics")
#: Inductor's code for AOTInductor is in two dumps.
_DUMPS = ("inductor_aot_wrapper_code", "inductor_aot_kernel_code", "inductor_aot_code")
_TEXT_EVENTS = (
    "dynamo_graph_break_reason",
    "dynamo_error",
    "recompile_reasons",
    "inductor_output_code",
    "inductor_provenance_tracking_node_mappings",
)
#: The name of an event, or of the artifact that it holds.
_EVENT = re.compile(r'\{"(?:(?:artifact|graph_dump)": \{"name": ")?([\w.]+)"')
#: The kinds of TORCH_LOGS that fill most of a long log, and that hold nothing to draw.
_OF_NO_USE = re.compile(
    r"\] \[__(?:(?:verbose_)?guards|bytecode|trace_\w+|graph_sizes|schedule|fusion)\]"
)
_INNER_TAB = re.compile(r"\S\t")
_MAX_PROCESSES, _OPENING = 100_000, 50
_MAX_PAYLOAD = 256 * 2**20


class _Stream:
    """The lines of one process, from torch's logger or from elsewhere."""

    def __init__(self, log: ParsedLog, process: str) -> None:
        self.log, self.process = log, process
        self.scanner = Scanner(self._on_graph, self._on_message)
        self.message = self.compilation = ""

    def _on_graph(self, builder: ProgramBuilder, title: str) -> None:
        self.log.add_graph(self.process, self.compilation, builder, title)

    def _on_message(self, message: Message) -> None:
        if message.kind == "failure":
            text, is_raised = "\n".join(message.lines), not self.message
            self.log.add_printed_error(self.process, self.compilation, text, is_raised=is_raised)
        else:
            self.log.add_message(self.process, self.compilation, message)


@dataclass
class _TraceEvent:
    """An event of a trace, whose payload is on the lines that follow."""

    name: str = ""
    stream: _Stream | None = None
    lines: list[str] = field(default_factory=list)
    size: int = 0


def read_lines(
    lines: Iterable[str], log: ParsedLog, title: str = "", process: str = "", number: str = ""
) -> None:
    """Add a text to `log`. The last three arguments are for one graph of a folder."""
    reader = _Reader(log)
    stream = reader.stream(LogLine("", ""))
    stream.process, stream.compilation = process, number
    stream.scanner.begin(title)
    for position, line in enumerate(without_line_numbers(lines), 1):
        if position <= _OPENING:
            log.opening.append(line[:200])
        reader.feed(position, line)
    reader.finish()


class _Reader:
    def __init__(self, log: ParsedLog) -> None:
        self._log = log
        self._streams: dict[tuple[str, str, bool], _Stream] = {}
        #: The latest streams of each launcher.
        self._by_launcher: dict[str, deque[_Stream]] = defaultdict(lambda: deque(maxlen=8))
        #: The open event of each launcher's process.
        self._events: dict[str, _TraceEvent] = {}

    def feed(self, number: int, text: str) -> None:
        if text.startswith("\t") and "" in self._events:  # most lines of a trace
            self._add_payload(self._events[""], number, text)
            return
        if _OF_NO_USE.search(text, 0, 300):
            return
        if "\t" in text and not self._events and _INNER_TAB.search(text):
            text = text.expandtabs(4)  # an editor has put tabs for spaces
        line = split(text)
        if line.message:
            self._feed_logged(number, line)
        else:
            self._feed_printed(number, line)

    def _feed_printed(self, number: int, line: LogLine) -> None:
        """Take a line without the logger's prefix: an event's payload, or the program's own."""
        event = self._events.get(line.launcher)
        if event and line.text[:1] in ("\t", " ", ""):
            self._add_payload(event, number, line.text)
            return
        if line.text.startswith("Traceback (most recent call last)"):
            self._end_all_of(line.launcher)
        self.stream(line).scanner.feed(number, line.text)

    def _feed_logged(self, number: int, line: LogLine) -> None:
        """Take a line of torch's logger, which begins an event or is part of a message."""
        if line.launcher in self._events:
            self._end_event(self._events.pop(line.launcher))
        if line.text.startswith('{"') and (found := _EVENT.match(line.text)):
            self._events[line.launcher] = self._begin_event(found[1], line)
            return
        stream = self.stream(line)
        if stream.message != line.message:
            if printed := self._streams.get((line.launcher, "", False)):
                printed.scanner.end_failure()
            stream.scanner.end()
            stream.message, stream.compilation = line.message, line.compilation
        stream.scanner.feed(number, line.text)

    def _end_all_of(self, launcher: str) -> None:
        """Hand on what a process wrote before a traceback, so that the order is kept."""
        for stream in self._by_launcher[launcher]:
            stream.scanner.end()

    def finish(self) -> None:
        for event in self._events.values():
            self._end_event(event)
        for stream in self._streams.values():
            stream.scanner.end()
        for stream in self._streams.values():
            if stream.scanner.doubtful and self._log.collector.is_empty:
                self._log.add_graph(stream.process, "", stream.scanner.doubtful, "")

    def stream(self, line: LogLine) -> _Stream:
        key = line.launcher, line.process, bool(line.message)
        if key not in self._streams:
            if len(self._streams) > _MAX_PROCESSES:
                raise InputError(
                    f"It has lines of over {_MAX_PROCESSES:,} processes, the limit. "
                    "Keep those of one rank."
                )
            self._streams[key] = _Stream(self._log, process_name(line.launcher, line.process))
            self._by_launcher[line.launcher].append(self._streams[key])
        return self._streams[key]

    def _begin_event(self, name: str, line: LogLine) -> _TraceEvent:
        self._log.is_a_trace = True
        if name not in (*_GRAPH_EVENTS, *_TEXT_EVENTS, *_METRICS, *_DUMPS, "dynamo_start"):
            return _TraceEvent()
        try:
            header: dict[str, Any] = json.loads(line.text)
        except (ValueError, RecursionError):  # cut off
            return _TraceEvent()
        rank = header.get("rank")
        stream = self.stream(line._replace(launcher=f"[rank{rank}]") if type(rank) is int else line)
        stream.scanner.end()
        numbers = ("compiled_autograd_id", "frame_id", "frame_compile_id")
        stream.compilation = "/".join(str(header[key]) for key in numbers if key in header)
        if name in _SPARE_EVENTS and self._log.has_graphs(stream.process, stream.compilation):
            return _TraceEvent()
        if name in _GRAPH_EVENTS:
            stream.scanner.begin(_GRAPH_EVENTS[name])
        elif name == "dynamo_start":
            names = re.findall(r'"name": "([^"]*)"', line.text)  # its stack ends with the function
            self._log.start(stream.process, stream.compilation, names[-1] if names else "")
        elif name in _METRICS and isinstance(header[name], dict):
            self._log.add_metrics(stream.process, stream.compilation, header[name])
        return _TraceEvent(name, stream)

    def _add_payload(self, event: _TraceEvent, number: int, text: str) -> None:
        if event.stream is None:
            return
        if event.name in _GRAPH_EVENTS:
            event.stream.scanner.feed(number, split(text[1:]).text if "\x1b" in text else text[1:])
            return
        event.size += len(text) + 1
        if event.size > _MAX_PAYLOAD:
            raise InputError(
                f"One of its events is over {_MAX_PAYLOAD >> 20} MiB, the limit. "
                "Trace a smaller part of the model."
            )
        event.lines.append(text[1:])

    def _end_event(self, event: _TraceEvent) -> None:
        stream, log, text = event.stream, self._log, "\n".join(event.lines)
        if stream is None:
            return
        stream.scanner.end()
        stream.scanner.begin("")
        if event.name == "inductor_aot_kernel_code":
            log.add_more_code(stream.process, text)
        elif event.name in ("inductor_output_code", *_DUMPS):
            log.add_code(stream.process, stream.compilation, text)
        elif event.name == "dynamo_error":
            log.add_traceback(stream.process, stream.compilation, text)
        elif event.name == "inductor_provenance_tracking_node_mappings":
            log.add_provenance(stream.process, text)
        elif event.name in _TEXT_EVENTS:
            compilation = log.compilation(stream.process, stream.compilation)
            if event.name == "recompile_reasons":
                compilation.guards = guards_in(text)
            else:
                compilation.breaks.append(break_in(text))
