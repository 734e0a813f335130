"""The working form of a view: items, which become boxes, in a tree of groups."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from fxdraw.graph.model import Node, Result, Weight

#: In place of an operand's number: an edge that a diff found to be gone.
LOST = -2


@dataclass(frozen=True)
class Level:
    """Something that encloses items."""

    #: "module", "graph", "pass" (forward or backward), "prelude", "repeat" or "unchanged".
    kind: str
    #: A module's path, or a graph's name.
    path: str = ""
    #: A module's class, or what the others are.
    title: str = ""
    #: Tells one use from another.
    call: int | str = 0


@dataclass(eq=False)
class Item:
    """One FX node or a few that read as one, or an input, output, weight or graph break."""

    #: "op", "input", "output", "weight", "break" or "outside".
    kind: str
    #: The key of its first node, or a name of its own.
    name: str
    place: tuple[Level, ...]
    nodes: list[Node] = field(default_factory=list)
    #: The keys of all the FX nodes that it stands for.
    members: list[str] = field(default_factory=list)
    #: What it reads, each with the number of the operand, or -1 if it is no operand.
    sources: list[tuple[int, Item]] = field(default_factory=list)
    results: tuple[Result, ...] = ()
    #: Each with a note on its quantization, if it is dequantized on the way.
    weights: list[tuple[Weight, str]] = field(default_factory=list)
    #: Why each weight of its module is not shown, by key.
    hidden_weights: dict[str, str] = field(default_factory=dict)
    #: For an op, the module that is nothing but this op.
    module: Level | None = None
    title: str = ""
    arguments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How its result is quantized, where a quantize and dequantize pair was folded into it.
    quantized: str = ""
    #: In a diff: "added", "removed" or "changed".
    mark: str = ""


@dataclass(eq=False)
class Group:
    level: Level
    children: list[Item | Group] = field(default_factory=list)
    #: For a folded repeat: the children of each further copy.
    copies: list[list[Item | Group]] = field(default_factory=list)
    #: Whether the copies read the same inputs, instead of each other.
    parallel: bool = False


def items_in(children: list[Item | Group]) -> Iterator[Item]:
    """Of a folded repeat, only the first copy's."""
    for child in children:
        if isinstance(child, Item):
            yield child
        else:
            yield from items_in(child.children)


def groups_in(group: Group) -> Iterator[Group]:
    """Parents first, and without `group` itself."""
    for child in group.children:
        if isinstance(child, Group):
            yield child
            yield from groups_in(child)


def users_of(items: list[Item]) -> dict[Item, list[Item]]:
    users: dict[Item, list[Item]] = {item: [] for item in items}
    for item in items:
        for source in dict.fromkeys(source for _, source in item.sources):
            users[source].append(item)
    return users


def build_tree(items: list[Item]) -> Group:
    root = Group(Level("graph"))
    groups: dict[tuple[Level, ...], Group] = {(): root}

    def group_at(place: tuple[Level, ...]) -> Group:
        if place not in groups:
            groups[place] = Group(place[-1])
            group_at(place[:-1]).children.append(groups[place])
        return groups[place]

    for item in items:
        group_at(item.place).children.append(item)
    return root


def shared_place(places: list[tuple[Level, ...]]) -> tuple[Level, ...]:
    first, shortest = places[0], min(map(len, places))
    end = next((i for i in range(shortest) if any(p[i] != first[i] for p in places)), shortest)
    return first[:end]
