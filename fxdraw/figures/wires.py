"""Finds a block's ports, and the wires between its parts through whatever is left out."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fxdraw.figures.omissions import Omission, Omissions, reads_only_shape
from fxdraw.figures.port_names import FROM, PortNames
from fxdraw.figures.sketches import Part, Sketch, Wire, Wires
from fxdraw.graph.model import Tensor
from fxdraw.graph.ops import op_name, op_of
from fxdraw.views.blocks import Block, Child, nodes_in, nodes_in_all_copies
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.view_graph import Edge, ViewNode

#: Besides attention, the ops whose operands a reader could not tell apart.
_WITH_ROLES = re.compile(r"r?sub_?|(true|floor)?_?div(ide)?_?|pow|where|.*(lstm|gru|rnn).*", re.I)


class Wiring:
    def __init__(self, tree: BoxTree, omissions: Omissions) -> None:
        self.tree, self.omissions = tree, omissions
        self.port_names = PortNames(tree)
        self._entering: dict[Child, list[tuple[ViewNode, int]]] = {}
        self._leaving: dict[Block, list[ViewNode]] = {}

    def sketch(self, block: Block, parts: list[Part]) -> Sketch:
        return _SketchBuilder(self, block, parts).run()

    def entering(self, child: Child) -> list[tuple[ViewNode, int]]:
        """Return each node in the child, with the index of an input that comes from outside."""
        if child not in self._entering:
            inside = dict.fromkeys(nodes_in([child]))
            self._entering[child] = [
                (node, slot)
                for node in inside
                if self.omissions.reasons.get(node) is not Omission.SIDE_OUTPUT
                for slot, edge in enumerate(node.inputs)
                if self.tree.drawn_for(edge.source) not in inside
                if not reads_only_shape(node, edge)
            ]
        return self._entering[child]

    def leaving(self, block: Block) -> list[ViewNode]:
        """Return the block's nodes whose results are read outside."""
        if block not in self._leaving:
            inside, omissions = set(nodes_in_all_copies(block.children)), self.omissions
            self._leaving[block] = [
                node
                for node in nodes_in(block.children)
                if node in omissions.live
                and any(
                    user not in inside
                    and omissions.reasons.get(self.tree.drawn_for(user)) is not Omission.SIDE_OUTPUT
                    for user in omissions.users[node]
                )
            ]
        return self._leaving[block]

    def results_of(self, block: Block, nodes: Sequence[Child]) -> list[Tensor]:
        """Return the tensors of these nodes that are read outside the block."""
        inside, found = set(nodes_in_all_copies(block.children)), []
        for node in nodes_in(nodes):
            edges = (
                e for user in self.omissions.users[node] if user not in inside for e in user.inputs
            )
            parts = {edge.part for edge in edges if self.tree.drawn_for(edge.source) is node}
            found += [
                t
                for part in ([""] if "" in parts else sorted(parts))
                for t in tensors_of(node, part)
            ]
        return found


class _SketchBuilder:
    def __init__(self, wiring: Wiring, block: Block, parts: list[Part]) -> None:
        self._wiring, self._tree, self._block, self._parts = wiring, wiring.tree, block, parts
        self._inside = set(nodes_in(block.children))
        self._owners = {node: part for part in parts for node in nodes_in(part.children)}
        self._behind: dict[ViewNode, list[Part]] = {}
        #: For a node that is left out, the parts from which only unsure edges lead to it.
        self._unsure: dict[ViewNode, set[Part]] = {}
        self._ports: dict[str, Part] = {}
        self._wires: Wires = {}

    def run(self) -> Sketch:
        for node in self._tree.in_order(self._inside.difference(self._owners)):
            edges = (edge for edge in node.inputs if not reads_only_shape(node, edge))
            found = (part for edge in edges for part in self._parts_behind(edge, node))
            self._behind[node] = list(dict.fromkeys(found))
            self._unsure[node] = self._only_unsure_behind(node)
        for part in self._parts:
            for child in part.children:
                for node, slot in self._wiring.entering(child):
                    self._add_wires(part, node, slot, is_op=child is node)
        outputs = list(self._outputs())
        used = {tail for tail, _ in self._wires}
        inputs = self._with_unnamed_as_one([port for port in self._ports.values() if port in used])
        return Sketch(self._block, [*inputs, *self._parts, *outputs], self._wires)

    def _with_unnamed_as_one(self, ports: list[Part]) -> list[Part]:
        """Merge unnamed ports that lead to the same parts, as a list of tensors does."""
        heads: dict[Part, list[Part]] = defaultdict(list)
        for tail, head in self._wires:
            heads[tail].append(head)
        kept: dict[frozenset[Part] | Part, Part] = {}
        for port in ports:
            is_unnamed = port.name.startswith(FROM)
            first = kept.setdefault(frozenset(heads[port]) if is_unnamed else port, port)
            if first is not port:
                first.name = "inputs"
                for head in heads[port]:
                    del self._wires[port, head]
        for number, port in enumerate(kept.values()):
            if port.name.startswith((FROM, "input")):
                port.token = "in", number
        return list(kept.values())

    def _parts_behind(self, edge: Edge, reader: ViewNode) -> list[Part]:
        drawn = self._tree.drawn_for(edge.source)
        if drawn in self._owners:
            return [self._owners[drawn]]
        if drawn in self._inside:
            return self._behind.get(drawn, [])
        if drawn not in self._wiring.omissions.live:
            return []
        name = self._wiring.port_names.name(self._block, edge, reader)
        return [self._ports.setdefault(name, Part("in", name=name, token=("in", name)))]

    def _unsure_behind(self, edge: Edge, reader: ViewNode) -> set[Part]:
        if edge.is_unsure:
            return set(self._parts_behind(edge, reader))
        return self._unsure.get(self._tree.drawn_for(edge.source), set())

    def _only_unsure_behind(self, node: ViewNode) -> set[Part]:
        edges = [edge for edge in node.inputs if not reads_only_shape(node, edge)]
        unsure = set[Part]().union(*(self._unsure_behind(edge, node) for edge in edges))
        for edge in edges if unsure else ():
            unsure -= set(self._parts_behind(edge, node)) - self._unsure_behind(edge, node)
        return unsure

    def _add_wires(self, head: Part, node: ViewNode, slot: int, *, is_op: bool) -> None:
        edge = node.inputs[slot]
        tails = [tail for tail in self._parts_behind(edge, node) if tail is not head]
        if not tails:
            return
        arrow = self._tree.arrows_into(node)[slot]
        argument = arrow.argument.partition("[")[0] if is_op and _needs_operand_labels(node) else ""
        for tail in tails:
            wire = self._wires.setdefault((tail, head), Wire())
            wire.arguments += [argument] if argument else []
            wire.tensors += tensors_of(edge.source, edge.part) if len(tails) == 1 else []
            wire.is_unsure = wire.is_unsure and tail in self._unsure_behind(edge, node)
            wire.at_first = wire.at_first and arrow.at_first and _enters_a_loop(tail, head)

    def _outputs(self) -> Iterator[Part]:
        """Yield a port for each result that leaves, but only one for the results of one part."""
        seen = set()
        for node in self._wiring.leaving(self._block):
            tails = tuple(self._parts_behind(Edge(node), node))
            if tails and tails not in seen:
                seen.add(tails)
                port = Part("out", [node], token="out")
                self._wires.update(
                    {(tail, port): Wire(at_first=False, is_unsure=False) for tail in tails}
                )
                yield port


def _enters_a_loop(tail: Part, head: Part) -> bool:
    return any(frame.is_loop and frame not in tail.frames for frame in head.frames)


def _needs_operand_labels(node: ViewNode) -> bool:
    if node.kind != "op":
        return False
    op = node.fx_nodes[0]
    return op_of(op).family == "attention" or bool(_WITH_ROLES.fullmatch(op_name(op)))


def tensors_of(node: ViewNode, part: str = "") -> list[Tensor]:
    results = [result for result in node.results if result.path.startswith(part)] or node.results
    return [result.value for result in results if isinstance(result.value, Tensor)]
