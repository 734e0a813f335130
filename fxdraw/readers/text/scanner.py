"""Finding the graphs and the messages among the lines that one process printed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fxdraw.errors import InputError
from fxdraw.readers.text import code, listing, tabular
from fxdraw.readers.text.graph_builder import UNREADABLE, ProgramBuilder

MessageKind = Literal["break", "recompilation", "limit", "code", "failure"]
#: How each message that is kept begins.
_MESSAGES: dict[str, MessageKind] = {
    "Graph break in user code": "break",
    "Graph break (": "break",
    "Graph break: skip": "break",
    "Recompiling function ": "recompilation",
    "torch._dynamo hit config.": "limit",
    "Output code:": "code",
    "torch._dynamo.exc.": "failure",
    "torch._inductor.exc.": "failure",
    "torch.fx.experimental.symbolic_shapes.": "failure",
}
_BEGINNINGS = tuple(_MESSAGES)
#: In characters. Only Inductor's code is long, and the other messages are cut short.
_MAX_CODE, _MAX_MESSAGE = 256 * 2**20, 2**17
_TITLE = re.compile(r"\s*={5} (.{1,200}) ={5}\s*$")
#: A line of a graph whose beginning is missing.
_STRAY_CODE = re.compile(
    r"\s*[^\W\d]\w*(?:: \"\w{2,12}\[[^\"]{0,400}\" = | = torch\.ops\.\S+\(.*;  )"
)

_Reader = code.CodeReader | listing.ListingReader | tabular.TableReader


@dataclass
class Message:
    kind: MessageKind
    lines: list[str] = field(default_factory=list)
    size: int = 0


class Scanner:
    """Hands on each graph with its title, such as "Forward graph 0", and each message."""

    def __init__(
        self, on_graph: Callable[[ProgramBuilder, str], None], on_message: Callable[[Message], None]
    ) -> None:
        self._on_graph, self._on_message = on_graph, on_message
        self._reader: _Reader | None = None
        self._message: Message | None = None
        self._title = ""
        #: Code that showed no sign of FX, which counts only if the text holds nothing else.
        self.doubtful: ProgramBuilder | None = None

    def feed(self, number: int, line: str) -> None:
        text = line.lstrip()
        if self._message and self._message.kind == "code" and not _ends_code(text):
            self._add_to_message(self._message, line)
        elif text.startswith(_BEGINNINGS) and not self._is_part_of_a_break(text):
            self.end()
            kind = next(kind for start, kind in _MESSAGES.items() if text.startswith(start))
            self._message = Message(kind, [text])
        elif text.startswith(("```", "TRACED GRAPH", "Output code written")) or text == "~~~":
            self.end()
        elif text.startswith("=====") and (title := _TITLE.match(line)):
            self.end()
            self._title = title[1]
        else:
            self._begin_graph_if_any(number, line, text)
            if self._reader:
                self._reader.feed(number, line)
            elif self._message:
                self._add_to_message(self._message, line)

    def _is_part_of_a_break(self, text: str) -> bool:
        return bool(self._message and self._message.kind == "break" and ".exc.Unsupported" in text)

    def begin(self, title: str) -> None:
        """Give the next graph a title, where the text has none."""
        self.end()
        self._title = title

    def end(self) -> None:
        """Hand on whatever is being read."""
        reader, message, title = self._reader, self._message, self._title
        self._reader = self._message = None
        if message:
            self._on_message(message)
        if reader:
            builder, self._title = reader.finish(), ""
            if builder.root.nodes and (reader.is_by_fx or title):
                self._on_graph(builder, title)
            elif _may_be_by_fx(builder):
                self.doubtful = builder

    def end_failure(self) -> None:
        """Hand on a failure, whose text has no end of its own."""
        if self._message and self._message.kind == "failure":
            self.end()

    def _begin_graph_if_any(self, number: int, line: str, text: str) -> None:
        reader = self._reader
        is_idle = reader is None or not reader.is_reading
        new: _Reader | None = None
        if code.DEFINITION.match(line) or ("class " in line and code.CLASS.search(line)):
            is_quoted = self._message is not None and not line.startswith(("def", "class"))
            if not (reader and reader.takes(line)) and not is_quoted:
                new = code.CodeReader(number)
        elif text.startswith("opcode") and tabular.HEADER.match(line):
            new = tabular.TableReader(number)
        elif text.startswith("graph(") and listing.HEADER.match(line):
            new = listing.ListingReader(number)
        elif is_idle and self._message is None:
            if text.startswith("%") and listing.NODE.match(line):
                new = listing.ListingReader(number, has_beginning=False)
            elif _STRAY_CODE.match(line):
                new = code.CodeReader(number, has_beginning=False)
        if new:
            self.end()
            self._reader = new

    def _add_to_message(self, message: Message, line: str) -> None:
        message.size += len(line) + 1
        if message.size <= _MAX_MESSAGE or message.kind == "code":
            message.lines.append(line)
        else:
            self.end()
        if message.size > _MAX_CODE:
            raise InputError(
                f"The code for one graph is over {_MAX_CODE >> 20} MiB, the limit. "
                "Log without output_code."
            )


def _may_be_by_fx(builder: ProgramBuilder) -> bool:
    """Say whether each line is one op, but for a cut last one. Short graphs show no more."""
    is_clean = all(number >= builder.last_line for number in builder.unreadable)
    ops = (node for node in builder.root.nodes.values() if node.target != UNREADABLE)
    return is_clean and any(node.operands for node in ops)


def _ends_code(text: str) -> bool:
    return text.startswith(("Output code", "TRACED GRAPH", "```"))
