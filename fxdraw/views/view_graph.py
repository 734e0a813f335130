"""The graph that passes edit. Its operations alone change edges and the count of what is hidden."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from fxdraw.analysis.nesting import Enclosure, Place
from fxdraw.graph.model import Node, Result, Source, Weight
from fxdraw.graph.ops import Trait, op_of
from fxdraw.graph.parameters import is_learned
from fxdraw.graph.steps import Step
from fxdraw.views.hidden import Hidden

#: An "outside" node is an op that lies just beyond the focus.
#: A "start" is the None with which a loop's state begins.
NodeKind = Literal["op", "input", "output", "weight", "break", "outside", "start"]
#: value: an operand, or what goes into or comes out of a nested graph.
#: write: from an op that changed the operand in place.
#: implied: an operand that also arrives by another way, through a write or a nested graph.
#: order: to or from a graph break.
#: lost: an operand that a diff found to be gone.
EdgeKind = Literal["value", "write", "implied", "order", "lost"]


class Edge(NamedTuple):
    """One input of a view node."""

    source: ViewNode
    #: Its position among the operands of the FX node, if it is one of them.
    operand: int | None = None
    kind: EdgeKind = "value"
    #: Which part of the source's result it carries, such as "[1]". Empty for all.
    part: str = ""
    #: Into a nested graph's output: which part of that graph's result it becomes.
    fills: str = ""
    #: Whether a value that went through Python may or may not have come this way.
    is_unsure: bool = False


@dataclass(frozen=True)
class WeightRow:
    """A weight that is a line in its user's box."""

    weight: Weight
    #: How it is quantized, if it is dequantized on the way.
    quantized: str = ""
    #: The inner tensor that is read, if the weight is a tensor subclass.
    part: str = ""


@dataclass(eq=False, slots=True)
class ViewNode:
    """One FX node, or a few that read as one; or a module's weight, or a graph break."""

    kind: NodeKind
    #: The key of its first FX node, or a name of its own.
    name: str
    place: Place
    #: The step that it was lowered from. A rule asks this what the op is and what it reads.
    step: Step | None = None
    #: The FX nodes that its title names: the step's, and those of a run of reshapes after it.
    fx_nodes: list[Node] = field(default_factory=list)
    #: The keys of all the FX nodes that it stands for.
    members: list[str] = field(default_factory=list)
    inputs: tuple[Edge, ...] = ()
    results: tuple[Result, ...] = ()
    weights: list[WeightRow] = field(default_factory=list)
    #: Why each weight of its module is not shown, by the weight's key.
    hidden_weights: dict[str, Hidden] = field(default_factory=dict)
    #: For an op, the module that is nothing but this op.
    module: Enclosure | None = None
    #: In place of the names of its ops.
    title: str = ""
    #: The values of its operands that are hidden sizes, by their FX names.
    sizes: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: For a graph break, the line at which it happened.
    source: Source | None = None
    #: How its result is quantized, and how many quantize and dequantize nodes that stands for.
    quantized: str = ""
    quantize_nodes: int = 0
    #: Whether it is a quantize and a dequantize alone, with no op that they could join.
    is_quantize_pair: bool = False
    #: For a call that gets None where its loop's next iteration gets a state: that next call.
    later_call: Node | None = None
    #: "added", "removed", "changed" or "fault".
    mark: str = ""
    #: A diff or a profile has something to say of it, so no pass may hide it.
    is_marked: bool = False

    def __repr__(self) -> str:
        """Give only the name, since the dataclass's repr would spell out every input path."""
        return f"<ViewNode {self.name}>"

    @property
    def sources(self) -> list[ViewNode]:
        return [edge.source for edge in self.inputs]

    def has(self, trait: Trait) -> bool:
        return self.kind == "op" and trait in op_of(self.fx_nodes[0]).traits

    @property
    def port_name(self) -> str:
        """The name of an input or an output, as its box shows it."""
        return self.title or "".join(self.fx_nodes[0].labels[:1]) or self.name

    @property
    def has_learned_weights(self) -> bool:
        return any(is_learned(row.weight) for row in self.weights)

    @property
    def is_heavy(self) -> bool:
        """Whether it multiplies matrices, as linear layers, convolutions and attention do."""
        return self.kind == "op" and op_of(self.fx_nodes[0]).family in ("linear", "attention")


@dataclass
class ViewGraph:
    """The view nodes. Each operation takes many at once, and costs one sweep over the graph."""

    #: Sources come before their users.
    nodes: list[ViewNode] = field(default_factory=list)
    #: The key of each FX node that is in no view node, and why.
    hidden: list[tuple[str, Hidden]] = field(default_factory=list)
    #: What the caption calls the edges that were cut between nodes that both stay.
    hidden_edges: list[str] = field(default_factory=list)
    #: By the key of every FX node: the key of its first operand, or "".
    first_operands: dict[str, str] = field(default_factory=dict)
    #: The node that the option `around` names.
    centre: ViewNode | None = None
    #: Whether the user made the graph, so that its call stacks may lack the helper functions.
    is_given: bool = False

    def users(self) -> dict[ViewNode, list[ViewNode]]:
        """Map each node to its users. The result does not follow later edits."""
        users: dict[ViewNode, list[ViewNode]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for edge in node.inputs:
                known = users[edge.source]
                if not known or known[-1] is not node:
                    known.append(node)
        return users

    def hide(self, nodes: Iterable[ViewNode], reason: Hidden) -> None:
        """Remove nodes with their edges. Whatever depended on them no longer shows that."""
        gone = dict.fromkeys(nodes)
        self.hidden += [(key, reason) for node in gone for key in node.members]
        self._remove(gone, lambda user, edge: ())

    def bypass(
        self,
        nodes: Iterable[ViewNode],
        reason: Hidden,
        *,
        naming: Callable[[ViewNode], str] | None = None,
    ) -> None:
        """Remove nodes that only hand on their first operand, and let users read that instead.

        The first is that of `Node.operands`, so a keyword may hold it. Never bypass a node that
        writes: the readers that see its write would get an edge from its operand.

        Args:
            naming: Gives the part of its operand that a node takes, where no edge says that yet.
        """
        gone = dict.fromkeys(nodes)
        self.hidden += [(key, reason) for node in gone for key in node.members]
        routes: dict[ViewNode, _Routes] = {}

        def reroute(user: ViewNode, edge: Edge) -> Iterable[Edge]:
            if edge.source not in routes:
                routes[edge.source] = _Routes(edge.source, naming(edge.source) if naming else "")
            return routes[edge.source].instead_of(edge)

        self._remove(gone, reroute)

    def skip(self, nodes: Iterable[ViewNode], reason: Hidden) -> None:
        """Remove nodes, and let their users read all that they read."""
        gone = dict.fromkeys(nodes)
        self.hidden += [(key, reason) for node in gone for key in node.members]

        def reroute(user: ViewNode, edge: Edge) -> Iterator[Edge]:
            for inner in edge.source.inputs:
                is_unsure = edge.is_unsure or inner.is_unsure
                yield edge._replace(source=inner.source, part=inner.part, is_unsure=is_unsure)

        self._remove(gone, reroute)

    def merge(self, into: Mapping[ViewNode, ViewNode]) -> None:
        """Make each key a part of its value, which takes over its members, inputs and users.

        A value stays in the graph, and comes before its keys.
        """
        for node, target in into.items():
            outer = (e for e in node.inputs if into.get(e.source, e.source) is not target)
            target.inputs += tuple(edge._replace(operand=None) for edge in outer)
            target.members += node.members
            target.notes += node.notes
        self._remove(into, lambda user, edge: [edge._replace(source=into[edge.source])])

    def absorb(self, weights: Iterable[ViewNode], *, as_rows: bool) -> None:
        """Remove weights that have users. Each becomes a member of its first, and a row in all."""
        unclaimed = set(weights)

        def take(user: ViewNode, edge: Edge) -> Iterable[Edge]:
            source = edge.source
            if edge.kind != "lost" and source in unclaimed:
                unclaimed.remove(source)
                user.members += source.members
                user.quantize_nodes += source.quantize_nodes
            if edge.kind != "lost" and as_rows:
                user.weights += (
                    replace(row, quantized=source.quantized, part=edge.part)
                    for row in source.weights
                )
            return ()

        self._remove(set(unclaimed), take)

    def split(self, pieces: Mapping[ViewNode, Sequence[ViewNode]]) -> None:
        """Put new nodes in the place of each key. Its users read them all."""
        self.nodes = [each for node in self.nodes for each in pieces.get(node, [node])]
        replaced = {node for node, new in pieces.items() if node not in new}
        self._remove(replaced, lambda _, e: [e._replace(source=new) for new in pieces[e.source]])

    def duplicate(self, node: ViewNode, users: Iterable[ViewNode]) -> ViewNode:
        """Return a second node without inputs, for some users. `move_to_front` must place it."""
        second = replace(node, members=[], notes=list(node.notes))
        for user in users:
            edges = (e._replace(source=second) if e.source is node else e for e in user.inputs)
            user.inputs = tuple(edges)
        return second

    def add_sources(self, sources: Mapping[ViewNode, Sequence[ViewNode]]) -> None:
        """Give each key new nodes as its first inputs. They go just before their first user."""
        ordered: dict[ViewNode, None] = {}
        for node in self.nodes:
            new = sources.get(node, ())
            ordered.update(dict.fromkeys([*new, node]))
            node.inputs = (*map(Edge, new), *node.inputs)
        self.nodes = list(ordered)

    def move_to_front(self, places: Mapping[ViewNode, Place]) -> None:
        """Put nodes without inputs, which may be new, before all ops of their new places."""
        if not places:
            return
        waiting: dict[Place, list[ViewNode]] = defaultdict(list)
        for node, place in places.items():
            node.place = place
            waiting[place].append(node)
        ordered: list[ViewNode] = []
        for node in self.nodes:
            for end in (
                range(len(node.place) + 1) if node.kind == "op" and node not in places else ()
            ):
                ordered += waiting.pop(node.place[:end], ())
            if node not in places:
                ordered.append(node)
        self.nodes = ordered

    def move_weights_to_users(self) -> None:
        """Move each weight's box into the innermost frame that holds all its users."""
        if any(node.kind == "weight" for node in self.nodes):
            for node, users in self.users().items():
                if node.kind == "weight" and users:
                    node.place = shared_place([user.place for user in users])

    def cut_edges(self, is_cut: Callable[[ViewNode, ViewNode], bool], what: str) -> None:
        """Remove the edges for whose user and source `is_cut` holds. The caption says `what`."""
        for node in self.nodes:
            node.inputs = tuple(edge for edge in node.inputs if not is_cut(node, edge.source))
        self.hidden_edges.append(what)

    def drop_edges(self, kind: EdgeKind) -> None:
        for node in {user for user in self.nodes for edge in user.inputs if edge.kind == kind}:
            node.inputs = tuple(edge for edge in node.inputs if edge.kind != kind)

    def _remove(
        self, gone: Collection[ViewNode], instead: Callable[[ViewNode, Edge], Iterable[Edge]]
    ) -> None:
        """Remove nodes, sources first, so that their inputs are final when users take them."""
        if not gone:
            return
        users = [node for node in self.nodes for edge in node.inputs if edge.source in gone]
        for node in dict.fromkeys(users):
            edges = (instead(node, e) if e.source in gone else [e] for e in node.inputs)
            node.inputs = tuple(dict.fromkeys(edge for each in edges for edge in each))
        self.nodes = [node for node in self.nodes if node not in gone]


class _Routes:
    """The ways through a node that is bypassed.

    Say a nested graph returns `(a, b)`. The edges into its output fill "[0]" and "[1]". A user
    whose edge takes the part "[1]" then gets an edge from `b` alone.

    Args:
        taken: The part of its operand that the node takes, such as ".scale".
    """

    def __init__(self, node: ViewNode, taken: str) -> None:
        # Its other operands only say how: an index, or the tensor whose dtype to take.
        runs_a_graph = bool(node.step and node.step.nested)
        hands_on_all = node.kind == "output" or runs_a_graph or node.has(Trait.JOINS)
        self._edges = [
            edge._replace(part=edge.part + taken) if taken else edge
            for edge in node.inputs
            if edge.kind != "lost" and (hands_on_all or edge.operand in (None, 0))
        ]
        self._by_item: dict[str, list[Edge]] = defaultdict(list)
        for edge in self._edges:
            self._by_item[_first_item(edge.fills)].append(edge)

    def instead_of(self, leaving: Edge) -> Iterator[Edge]:
        item = _first_item(leaving.part)
        for edge in self._by_item[item] + self._by_item[""] if item else self._edges:
            kind = edge.kind if leaving.kind == "value" else leaving.kind
            is_unsure = edge.is_unsure or leaving.is_unsure
            if leaving.part.startswith(edge.fills):
                part = edge.part + leaving.part.removeprefix(edge.fills)
                yield Edge(edge.source, leaving.operand, kind, part, leaving.fills, is_unsure)
            elif edge.fills.startswith(leaving.part):
                fills = leaving.fills + edge.fills.removeprefix(leaving.part)
                yield Edge(edge.source, leaving.operand, kind, edge.part, fills, is_unsure)


def _first_item(path: str) -> str:
    return path.partition("]")[0] if path.startswith("[") else ""


def shared_place(places: Sequence[Place]) -> Place:
    shared = []
    for level in zip(*set(places)):
        if level.count(level[0]) < len(level):
            break
        shared.append(level[0])
    return tuple(shared)


def count_by_place(nodes: Iterable[ViewNode]) -> Counter[Place]:
    """Count the nodes in each place, at any depth."""
    counts: Counter[Place] = Counter()
    for place, count in Counter(node.place for node in nodes).items():
        for end in range(len(place) + 1):
            counts[place[:end]] += count
    return counts
