"""A view's result: all that a picture says, without a word of DOT."""

from __future__ import annotations

from dataclasses import dataclass, field

from fxdraw.graph.model import Node, Weight


@dataclass
class Box:
    #: An item's kind, or "closed" for a closed group.
    kind: str
    #: What it does, and beside that what it is called.
    title: str
    name: str
    #: Each with its role: "detail", "note" or "result".
    lines: list[tuple[str, str]]
    family: str
    dtype: str = ""
    device: str = ""
    #: The node or the weight that it is, if it is just one.
    node: Node | None = None
    weight: Weight | None = None
    id: str = ""
    #: The id of the frame around it; empty for none.
    frame: str = ""
    #: The keys of the FX nodes that it stands for, in every folded copy.
    members: list[str] = field(default_factory=list)
    #: How many copies it is, if it is a closed repeat.
    repeat: str = ""
    emphasized: bool = False
    #: For a graph break, something outside the focus, or something that a pass removed.
    dashed: bool = False
    #: Where a run went wrong.
    fault: bool = False
    #: Its value under the annotation that colours the picture.
    value: float | str | None = None


@dataclass
class Frame:
    """An open group."""

    id: str
    parent: str
    kind: str
    name: str
    title: str
    repeat: str


@dataclass
class Link:
    tail: str
    head: str
    #: The operand's number, where the order matters.
    label: str = ""
    #: True where it shows order or containment, and not a tensor that flows.
    dashed: bool = False


@dataclass
class Picture:
    name: str
    boxes: list[Box]
    #: Parents first.
    frames: list[Frame]
    links: list[Link]
    #: Why each FX node that is in no box is hidden, by its key.
    hidden: dict[str, str]
    caption: list[str]
    #: Whether low values are the ones to notice.
    low_is_hot: bool = False
