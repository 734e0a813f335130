"""The result of a view: all that a picture says, independent of DOT.

Release 1's pickles of profiles name these four classes, so they stay here, and without slots.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from fxdraw.analysis.metrics import PLAIN, Metric
from fxdraw.analysis.nesting import EnclosureKind
from fxdraw.graph.model import Node, Weight
from fxdraw.views.annotations import Counted
from fxdraw.views.hidden import Hidden
from fxdraw.views.view_graph import NodeKind

#: The style of a line in a box. The last four are a figure's: more of the title, a
#: tag, and what goes first when room is short, on a line of its own or after the line before.
LineStyle = Literal["detail", "note", "result", "title", "tag", "minor", "aside"]
Line = tuple[LineStyle, str]


@dataclass(frozen=True)
class Box:
    #: "closed" is a closed block, and the last four are a figure's.
    kind: NodeKind | Literal["closed", "block", "sign", "port", "tag"]
    #: What it does, and beside that what it is called.
    title: str
    name: str
    lines: tuple[Line, ...]
    family: str
    dtype: str = ""
    device: str = ""
    #: The FX node or the weight that it is, if it is just one.
    node: Node | None = None
    weight: Weight | None = None
    id: str = ""
    #: The id of the frame around it; empty for none.
    frame: str = ""
    #: The keys of the FX nodes that it stands for.
    members: tuple[str, ...] = ()
    #: How many copies it is, if it is a closed repeat.
    repeat: str = ""
    emphasized: bool = False
    #: For a graph break, something outside the focus, or something that a pass removed.
    dashed: bool = False
    #: Where a run went wrong.
    fault: bool = False
    #: Its value under the annotation that colours the picture.
    value: float | str | None = None
    #: The keys of the hidden FX nodes that are part of the modules which it stands for.
    hidden_members: tuple[str, ...] = ()
    #: The paths of the modules that lie wholly within it.
    modules: tuple[str, ...] = ()
    #: Its row, in a figure's panel that has one for each resolution.
    level: int | None = None
    #: Whether the blocks of its panel differ in it, by more than their sizes.
    has_variants: bool = False
    highlighted: bool = False

    @property
    def is_a_stack(self) -> bool:
        return self.kind == "block" and bool(self.repeat)

    @property
    def heading(self) -> list[str]:
        """The lines of its title, with its count of copies after the last."""
        *lines, last = self.title, *(text for style, text in self.lines if style == "title")
        return [*lines, f"{last}  {self.repeat}".strip()]

    @property
    def counted(self) -> Counted:
        """The nodes and modules whose values make up its own."""
        return Counted(self.members + self.hidden_members, self.modules, self.kind == "closed")


@dataclass(frozen=True)
class Frame:
    """An open block."""

    id: str
    #: The id of the frame around it; empty for none.
    parent: str
    kind: EnclosureKind | Literal["panel", "stage"]
    name: str
    title: str
    repeat: str
    #: For a panel of a figure: the column and the row that it stands in, and "TB" or "LR".
    column: int | None = None
    row: int = 0
    direction: str = ""
    #: For a panel with a row for each resolution: the `level` and the label of each.
    rows: tuple[tuple[int, str], ...] = ()
    #: In a figure: a small line below its title, and whether that goes when room is short.
    note: str = ""
    is_note_minor: bool = False
    highlighted: bool = False

    @property
    def heading(self) -> str:
        return "  ".join(filter(None, [self.name, self.title, self.repeat]))


@dataclass(frozen=True)
class Link:
    """An arrow between two boxes, for all the edges between their nodes."""

    tail: str
    head: str
    #: The positions of the operands that it brings, where their order matters.
    operands: tuple[int, ...] = ()
    #: For order, for what a pass removed and, in the full picture, for what is no FX edge.
    dashed: bool = False
    #: What stands beside its arrowhead: the operands' names or numbers, and parts of tuples.
    label: str = ""
    #: In a figure: the label's lines, and whether it goes when room is short, as a shape does.
    wrapped: tuple[str, ...] = ()
    is_minor: bool = False

    @property
    def lines(self) -> list[str]:
        return list(self.wrapped or filter(None, [self.label]))


@dataclass(frozen=True)
class Picture:
    name: str
    boxes: list[Box]
    frames: list[Frame]  # parents first
    links: list[Link]
    #: Why each FX node that is in no box is hidden, by its key.
    hidden: dict[str, Hidden]
    caption: list[str]
    #: How to combine and format the annotation that colours it.
    metric: Metric = PLAIN
    #: Beside the name, such as "25.6M parameters".
    summary: str = ""
    #: The links that a figure draws as a tag on the head, and not as a line.
    tags: tuple[Link, ...] = ()
    #: In points, for a figure: how wide its panels must spread, and its smallest text on its page.
    least_width: float = 0
    printed_text: float = math.inf
