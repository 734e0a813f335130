"""Collects the events of a run of torch.compile, in order."""

from __future__ import annotations

from dataclasses import dataclass, field

from fxdraw.graph.model import Break, Program, Source


@dataclass
class Generated:
    """What Inductor made of one graph."""

    code: str
    #: The graph after Inductor's passes, which its kernels compute.
    post_grad: Program | None = None
    #: Inductor's JSON on which nodes went into which kernel, if it was asked to keep that.
    provenance: str = ""


@dataclass(eq=False)
class CompiledPart:
    """What one call of the backend made. Under DDP, a graph has one for each bucket."""

    #: The bucket's piece of Dynamo's graph.
    bucket: Program | None = None
    #: Both by the stage, which is "forward" or "backward".
    graphs: dict[str, Program] = field(default_factory=dict)
    generated: dict[str, Generated] = field(default_factory=dict)
    #: The backward graph, for as long as nothing has asked to compile it.
    planned_backward: Program | None = None


@dataclass(frozen=True)
class Guard:
    text: str
    #: The line that it was made for, where torch says so.
    source: Source | None = None


@dataclass(eq=False)
class Compilation:
    """One try of Dynamo's on one function, or on the rest of one after a break."""

    function: str
    #: Such as "rank1". It matters only in a log of several.
    process: str = ""
    dynamo: Program | None = None
    parts: list[CompiledPart] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    #: If the function was compiled before: a guard that failed for each version, the nearest first.
    guards: list[Guard] = field(default_factory=list)
    #: The error that ended it, unless that was only Dynamo's way to leave the function.
    failure: Break | None = None
    #: The function's first line, if it is the user's.
    definition: Source | None = None
    hit_limit: bool = False
    #: Whether Dynamo gave up, so that the function runs in Python.
    is_skipped: bool = False
    #: Whether a break raised to the caller, as it does with fullgraph=True.
    is_refused: bool = False
    is_cached: bool = False

    def add_part(self) -> CompiledPart:
        self.parts.append(CompiledPart())
        return self.parts[-1]


@dataclass(frozen=True)
class Snapshot:
    """A graph that belongs to no compilation."""

    name: str
    program: Program
    process: str = ""
    #: Whether it is one of the user's steps, to compare with the one before.
    is_step: bool = False


@dataclass(frozen=True)
class Pass:
    name: str
    before: Program
    after: Program
    #: The part and the stage that it ran on, or just the compilation.
    subject: tuple[Compilation, CompiledPart | None, str] | None = None


class Collector:
    def __init__(self) -> None:
        self.entries: list[Compilation | Snapshot | Pass] = []
        self.notes: list[str] = []

    @property
    def is_empty(self) -> bool:
        return not self.entries

    def begin(self, function: str, process: str = "") -> Compilation:
        compilation = Compilation(function, process)
        self.entries.append(compilation)
        return compilation

    def add_graph(self, name: str, program: Program, process: str = "") -> None:
        self.entries.append(Snapshot(name, program, process))
