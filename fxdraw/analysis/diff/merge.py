"""Both sides of a diff as one Program: the new graphs with the removed nodes, all marked."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.fields import Change
from fxdraw.analysis.diff.odd_ones import odd_nodes
from fxdraw.analysis.diff.rewrites import rewrites_of, scopes_around
from fxdraw.analysis.diff.summary import caveat, headline
from fxdraw.analysis.module_tree import lineage
from fxdraw.graph.effects import NO_EFFECTS
from fxdraw.graph.functions import all_functions
from fxdraw.graph.model import Annotation, Graph, Mark, MarkKind, Node, Program, Scope
from fxdraw.graph.ops import Trait, has_trait, op_name, op_of
from fxdraw.graph.steps import Use
from fxdraw.graph.values import Ref, Value

COLORING, ODD = "change", "odd one out"
_UNLIKE = "added, but unlike"
_GONE = "Dashed arrows are gone."
_NOT_MARKED = "New shapes of results, and freezing, are not marked beside greater changes."
#: The name of a graph of the merged program, and of a node in it.
_Address = tuple[str, str]


def merged(before: Program, after: Program, diffs: list[GraphDiff], name: str) -> Program:
    draft = _MergedProgram(before, after)
    for diff in diffs:
        if diff.after.nodes:
            _Merging(draft, diff).run()
    lost_roots = [draft.restore_graph(root) for root in before.roots[len(after.roots) :]]
    notes = (f"{headline(diffs)} {caveat(diffs)}",)
    program = Program(name, draft.graphs(), (*after.roots, *lost_roots), notes=notes)
    marks = {program.key(*address): mark for address, mark in draft.marks.items()}
    marks = _with_minor_ones(marks, program)
    # A move has no mark, so that a whole partition does not open and crowd out the real changes.
    colors: dict[str, float | str] = {d.after.key(n): "moved" for d in diffs for n in d.moved}
    colors |= {key: _color_of(mark) for key, mark in marks.items() if mark.kind}
    annotations = (Annotation(COLORING, colors),)
    program = replace(program, marks=marks, annotations=annotations, breaks=after.breaks)
    program = replace(program, classes=after.classes)
    return replace(program, functions=all_functions([after.functions, before.functions]))


def _color_of(mark: Mark) -> str:
    return ODD if any(line.startswith(_UNLIKE) for line in mark.changes) else mark.kind


def _with_minor_ones(marks: dict[str, Mark], program: Program) -> dict[str, Mark]:
    """Make a reshape, a cast or a dropout minor if a greater op of its module has its mark too."""
    nodes = program.nodes_by_key()
    small = {key for key in marks if _is_small(nodes[key])}
    greater = {
        (path, mark.kind)
        for key, mark in marks.items()
        if key not in small and not mark.is_minor
        for path in lineage(nodes[key].module)
    }

    def is_minor(key: str, mark: Mark) -> bool:
        path = next((each.path for each in reversed(nodes[key].scopes) if each.path), "")
        return mark.is_minor or (key in small and bool(path) and (path, mark.kind) in greater)

    return {key: replace(mark, is_minor=is_minor(key, mark)) for key, mark in marks.items()}


def _is_small(node: Node) -> bool:
    is_idle = has_trait(node, Trait.IDENTITY_IF_INACTIVE) or op_name(node) == "Identity"
    return (
        is_idle
        or op_of(node).family == "shape"
        or bool(node.holds and node.holds.kind != "parameter")
    )


def without_minor_marks(program: Program) -> Program:
    """Return a diff as a figure shows it. What came or went keeps its colour, if it is drawn."""
    marks = program.marks or {}
    unmarked = {key for key, mark in marks.items() if mark.is_minor and mark.kind == "changed"}
    annotations = [
        replace(each, values={k: v for k, v in each.values.items() if k not in unmarked})
        for each in program.annotations
        if each.name == COLORING
    ]
    has_lost_edges = any(mark.lost_inputs for mark in marks.values())
    notes = (*program.notes, *[_GONE] * has_lost_edges, *[_NOT_MARKED] * bool(unmarked))
    kept = {
        key: Mark("", (), mark.lost_inputs) if mark.is_minor else mark
        for key, mark in marks.items()
        if mark.lost_inputs or not mark.is_minor
    }
    return replace(program.with_annotations(annotations), marks=kept, notes=notes)


class _MergedProgram:
    def __init__(self, before: Program, after: Program) -> None:
        self._old_graphs = {graph.name: graph for graph in before.graphs}
        self._calls = {graph.name: graph.calls for graph in after.graphs}
        self.nodes = {g.name: {node.name: node for node in g.nodes} for g in after.graphs}
        #: Nodes are sorted by these. A removed one has that of the node before it, and a count.
        self.places: dict[_Address, tuple[int, int]] = {
            (g.name, node.name): (at, 0) for g in after.graphs for at, node in enumerate(g.nodes)
        }
        self.marks: dict[_Address, Mark] = {}
        #: Where each removed node went, by its key in `before`.
        self.restored: dict[str, _Address] = {}
        self._restored_graphs: dict[str, str] = {}

    def graphs(self) -> tuple[Graph, ...]:
        return tuple(
            Graph(
                name,
                tuple(sorted(nodes.values(), key=lambda n: self.places[name, n.name])),
                self._calls.get(name, ()),
            )
            for name, nodes in self.nodes.items()
        )

    def insert(self, graph: str, node: Node, behind: int, lost: tuple[str, ...] = ()) -> _Address:
        name = _free(node.name, self.nodes[graph])
        graphs = tuple(map(self.restore_graph, node.graphs))
        self.nodes[graph][name] = replace(node, name=name, graphs=graphs)
        self.places[graph, name] = behind, len(self.places)
        self.marks[graph, name] = Mark("removed", (), lost)
        return graph, name

    def restore_graph(self, old_name: str) -> str:
        if old_name not in self._restored_graphs:
            name = self._restored_graphs[old_name] = _free(old_name, self.nodes)
            self.nodes[name] = {}
            for node in self._old_graphs[old_name].nodes:
                address = self.insert(name, node, 0)
                if node.op == "get_attr" and node.graphs:
                    del self.marks[address]
        return self._restored_graphs[old_name]


def _reference(source: _Address, graph: str) -> str:
    """Name a node as `Mark.lost_inputs` does, for a user in `graph`."""
    return source[1] if source[0] == graph else "/".join(source)


def _free(wish: str, taken: Container[str]) -> str:
    while wish in taken:
        wish += "'"
    return wish


class _Merging:
    """Puts the differences of one flat graph back into the graphs that it was made of."""

    def __init__(self, draft: _MergedProgram, diff: GraphDiff) -> None:
        self._draft, self._diff = draft, diff
        self._before, self._after = diff.before, diff.after
        #: In each use of a graph, the node that gives each value of the flat graph.
        self._carriers: dict[tuple[Use, str], str] = {}
        for step, value in self._after.values.items():
            if isinstance(value, Ref):
                self._carriers.setdefault((step.use, value.node), step.node.name)
        #: The use that each node of `before` is drawn in.
        self._uses = {old: self._after.steps[new].use for old, new in diff.matches.items()}

    def run(self) -> None:
        self._borrow_scopes()
        self._find_uses_of_removed()
        for name in self._diff.removed:
            if self._before.key(name) not in self._draft.restored:  # its graph may run twice
                self._restore(name)
        odd = odd_nodes(self._diff)
        for name in self._diff.added:
            lines = (f"{_UNLIKE} {odd[name]:,} others",) if name in odd else ()
            self._draft.marks[self._address_of_new(name)] = Mark("added", lines)
        for old, new in self._diff.matches.items():
            self._mark_pair(old, new)

    def _address_of_new(self, name: str) -> _Address:
        step = self._after.steps[name]
        return step.use.graph.name, step.node.name

    def _address_of_old(self, name: str) -> _Address:
        if name in self._diff.matches:
            return self._address_of_new(self._diff.matches[name])
        return self._draft.restored[self._before.key(name)]

    def _borrow_scopes(self) -> None:
        # A pass that traces again, as `fuse` does, loses the modules around its nodes.
        for old, new in self._diff.matches.items():
            self._deepen(new, self._before.nodes[old].scopes)
        for rewrite in rewrites_of(self._diff):
            neighbours = rewrite.removed or [old for old, _ in rewrite.exchanges]
            scopes = scopes_around([self._before.nodes[name] for name in neighbours])
            for name in rewrite.added:
                if rewrite.removed or not self._after.nodes[name].scopes:
                    self._deepen(name, scopes)

    def _deepen(self, name: str, scopes: tuple[Scope, ...]) -> None:
        graph, own_name = self._address_of_new(name)
        node = self._draft.nodes[graph][own_name]
        own, offered = ({scope.path for scope in each} for each in (node.scopes, scopes))
        is_its_own_module = bool(node.layer) and node.target in offered
        if own < offered and not is_its_own_module and not self._after.callers(name):
            self._draft.nodes[graph][own_name] = replace(node, scopes=scopes)

    def _find_uses_of_removed(self) -> None:
        # A removed node goes into a partition only if all around it went there too.
        users = self._before.users()
        for name in reversed(self._diff.removed):
            self._uses[name] = self._common_use([self._uses[user] for user in users[name]])
        for name in self._diff.removed:
            operands = self._before.nodes[name].operands
            calls = [each for each in operands if self._before.nodes[each].op.startswith("call_")]
            self._uses[name] = self._common_use([self._uses[each] for each in (name, *calls)])

    def _common_use(self, uses: list[Use]) -> Use:
        common = self._after.use
        for level in zip(*map(self._uses_down_to, set(uses))):
            if len(set(level)) == 1:
                common = level[0]
        return common

    def _uses_down_to(self, use: Use) -> list[Use]:
        if use is self._after.use or use.caller is None:
            return [use]
        return [*self._uses_down_to(use.caller.use), use]

    def _restore(self, name: str) -> None:
        """Insert a removed node right after its last operand, so before its old users."""
        draft, use, node = self._draft, self._uses[name], self._before.nodes[name]
        graph = use.graph.name
        lost: dict[str, None] = {}
        places = [(-1, 0)]

        def operand_here(ref: Ref) -> Value:
            source = self._address_of_old(ref.node)
            own = self._carriers.get((use, self._diff.matches.get(ref.node, "")))
            if own or source[0] == graph:
                places.append(draft.places[graph, own or source[1]])
                return Ref(own or source[1])
            lost[_reference(source, graph)] = None
            inner = self._uses_down_to(self._uses[ref.node])
            if use in inner[:-1] and (caller := inner[inner.index(use) + 1].caller):
                places.append(draft.places[graph, caller.node.name])
            return "x"

        # What a removed node wrote reaches no reader any more.
        restored = replace(node.with_operands(operand_here), effects=NO_EFFECTS)
        own_name = self._before.steps[name].node.name
        op = "get_attr" if node.holds and use.caller else node.op  # or it would count as an input
        restored = replace(restored, name=own_name, op=op)
        draft.restored[self._before.key(name)] = draft.insert(
            graph, restored, max(places)[0], (*lost,)
        )

    def _mark_pair(self, old: str, new: str) -> None:
        diff, address = self._diff, self._address_of_new(new)
        changes = diff.changed.get(new, [])
        is_rewired = any(change.kind == "wiring" for change in changes)
        operands = set(self._after.nodes[new].operands)
        lost = [
            _reference(self._address_of_old(name), address[0])
            for name in dict.fromkeys(self._before.nodes[old].operands)
            if name not in diff.matches or (is_rewired and diff.matches[name] not in operands)
        ]
        if changes or (lost and address not in self._draft.marks):
            kind: MarkKind = "changed" if changes else ""
            is_minor = bool(changes) and all(map(self._is_minor, changes))
            self._draft.marks[address] = Mark(kind, tuple(map(str, changes)), tuple(lost), is_minor)

    def _is_minor(self, change: Change) -> bool:
        return change.kind == "result" or (change.kind == "freezing" and bool(self._diff.added))
