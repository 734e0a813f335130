"""Finds a block's ports, and the wires between its parts through whatever is left out."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fxdraw.analysis.variables import Variable, Variables
from fxdraw.figures.omissions import Omission, Omissions, is_a_join, reads_only_shape, takes_a_slice
from fxdraw.figures.port_names import FROM, PortNames
from fxdraw.figures.sketches import Flow, Part, Read, Sketch, Slot, Wire, Wires, tensors_of
from fxdraw.graph.model import Tensor
from fxdraw.views.arrows import UNSURE
from fxdraw.views.blocks import Block, Child, nodes_in, nodes_in_all_copies
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.view_graph import Edge, ViewNode

#: How many bypassed ops may lie between a node and its source, for a variable to be found.
_MAX_BYPASSED = 12


class Wiring:
    def __init__(self, tree: BoxTree, omissions: Omissions) -> None:
        self.tree, self.omissions = tree, omissions
        self.port_names, self.variables = PortNames(tree), Variables(tree.program)
        self.arrows_into = functools.cache(tree.arrows_into)
        self.variable = functools.cache(self._variable)
        self._entering: dict[Child, list[Slot]] = {}
        self._leaving: dict[Block, dict[ViewNode, list[Slot]]] = {}

    def sketch(self, block: Block, parts: list[Part]) -> Sketch:
        return _SketchBuilder(self, block, parts).run()

    def entering(self, child: Child) -> list[Slot]:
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

    def leaving(self, block: Block) -> dict[ViewNode, list[Slot]]:
        """Map the block's nodes whose results are read outside to the inputs that read them."""
        if block not in self._leaving:
            inside, omissions = set(nodes_in_all_copies(block.children)), self.omissions
            drawn = [node for node in nodes_in(block.children) if node in omissions.live]
            self._leaving[block] = {
                node: slots
                for node in drawn
                if (slots := [s for s in omissions.readers[node] if self._is_outside(s[0], inside)])
            }
        return self._leaving[block]

    def _is_outside(self, reader: ViewNode, inside: set[ViewNode]) -> bool:
        reason = self.omissions.reasons.get(self.tree.drawn_for(reader))
        return reader not in inside and reason is not Omission.SIDE_OUTPUT

    def results_of(self, block: Block, nodes: Sequence[Child]) -> list[Tensor]:
        """Return the tensors of these nodes that are read outside the block."""
        found = []
        for node in nodes_in(nodes):
            items = {user.inputs[at].part for user, at in self.leaving(block).get(node, ())}
            for item in [""] if "" in items else sorted(items):
                found += tensors_of(node, item)
        return found

    def _variable(self, reader: ViewNode, slot: int) -> Variable | None:
        """Return the variable through which a node gets an input, in the function of both."""
        edge = reader.inputs[slot]
        if not reader.step or edge.operand is None or edge.operand >= len(reader.step.operands):
            return None
        step, found = reader.step.operands[edge.operand], None
        for _ in range(_MAX_BYPASSED):
            pairs = enumerate(zip(step.node.stack, reader.step.node.stack))
            depth = next((at for at, (own, other) in pairs if own != other), 0)
            variable = self.variables.of(step.use.graph.name, step.node, depth)
            found = _better(variable, found)
            if step is edge.source.step or not step.operands:
                break
            step = step.operands[0]
        return found if step is edge.source.step else None


def _better(earlier: Variable | None, later: Variable | None) -> Variable | None:
    """Choose between two names of a value: the last that was unpacked, or else the first."""
    if not (earlier and later):
        return earlier or later
    is_plainer = not (earlier.is_unpacked or earlier.is_telling) and later.is_telling
    return later if later.is_unpacked or is_plainer else earlier


class _SketchBuilder:
    def __init__(self, wiring: Wiring, block: Block, parts: list[Part]) -> None:
        self._wiring, self._tree, self._block, self._parts = wiring, wiring.tree, block, parts
        self._inside = dict.fromkeys(nodes_in_all_copies(block.children))
        #: For each drawn node, its part and which of that part's children holds it.
        self._owners = {
            node: (part, at)
            for part in parts
            for at, child in enumerate(part.children)
            for node in nodes_in([child])
        }
        #: What passes through each node that is left out.
        self._passing: dict[ViewNode, list[Flow]] = {}
        self._flows: dict[Slot, list[Flow]] = {}
        self._ports: dict[str, Part] = {}
        self._wires: Wires = {}

    def run(self) -> Sketch:
        drawn_for, live = self._tree.drawn_for, self._wiring.omissions.live
        omitted = (n for n in self._inside if drawn_for(n) not in self._owners)
        for node in self._tree.in_order(n for n in omitted if drawn_for(n) in live):
            self._pass_through(node)
        for part in self._parts:
            for at, child in enumerate(part.children):
                for slot in self._wiring.entering(child):
                    self._add_reads(part, at, slot)
        outputs = list(self._outputs())
        used = {tail for tail, _ in self._wires}
        inputs = self._with_unnamed_as_one([port for port in self._ports.values() if port in used])
        return Sketch(self._block, [*inputs, *self._parts, *outputs], self._wires, self._flows)

    def _pass_through(self, node: ViewNode) -> None:
        slots = (at for at, edge in enumerate(node.inputs) if not reads_only_shape(node, edge))
        flows = (flow for at in slots for flow in self._flows_into(node, at, node.inputs[at]))
        if self._wiring.omissions.reasons.get(self._tree.drawn_for(node)) is Omission.MASK:
            flows = (flow._replace(variable=None) for flow in flows)  # it is another value now
        elif takes_a_slice(node):
            flows = (flow._replace(cut=node, is_slice=True) for flow in flows)
        self._passing[node] = list(dict.fromkeys(flow._replace(via=node) for flow in flows))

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

    def _flows_into(self, reader: ViewNode, slot: int, edge: Edge) -> list[Flow]:
        drawn = self._tree.drawn_for(edge.source)
        if drawn in self._owners:
            flows = [Flow(self._owners[drawn][0], edge.source, edge.part)]
        elif edge.source in self._inside:
            flows = self._passing.get(edge.source, [])
            flows = [
                f._replace(cut=(f.cut, edge.part)) if f.cut and edge.part else f for f in flows
            ]
        elif drawn in self._wiring.omissions.live:
            name = self._wiring.port_names.name(self._block, edge, reader)
            if name.startswith(FROM) and (given := self._wiring.variable(reader, slot)):
                name = given.name
            port = self._ports.setdefault(name, Part("in", name=name, token=("in", name)))
            return [self._arrived(Flow(port, edge.source, edge.part), reader, slot, None)]
        else:
            return []
        variable = self._wiring.variable(reader, slot) if len(flows) == 1 else None
        if self._wiring.omissions.reasons.get(drawn) is Omission.MASK and drawn not in self._owners:
            variable = None
        return [self._arrived(flow, reader, slot, variable) for flow in flows]

    def _arrived(self, flow: Flow, reader: ViewNode, slot: int, variable: Variable | None) -> Flow:
        if variable and (flow.is_slice or _better(flow.variable, variable) is variable):
            flow = flow._replace(variable=variable, is_slice=False)
        return flow._replace(
            is_unsure=flow.is_unsure or reader.inputs[slot].is_unsure,
            is_gone=flow.is_gone or reader.inputs[slot].kind == "lost" or reader.mark == "removed",
            replaced_in=flow.replaced_in.union(
                self._tree.folding.replaced_in.get((reader, slot), ())
            ),
        )

    def _add_reads(self, head: Part, at: int, slot: Slot) -> None:
        node, index = slot
        edge = node.inputs[index]
        flows = self._flows[slot] = self._flows_into(node, index, edge)
        for flow in flows:
            if flow.tail is not head:
                wire = self._add_read(head, flow, slot, self._role(head, at, slot), at)
                wire.tensors += tensors_of(edge.source, edge.part) if len(flows) == 1 else []

    def _add_read(self, head: Part, flow: Flow, slot: Slot, role: str, at: int) -> Wire:
        _, tail_child = self._owners.get(self._tree.drawn_for(flow.source), (None, 0))
        wire = self._wires.setdefault((flow.tail, head), Wire())
        wire.reads.append(Read(flow, slot, role, tail_child, at))
        return wire

    def _role(self, head: Part, at: int, slot: Slot) -> str:
        child, (node, index) = head.children[at], slot
        if head.formula:
            return str(head.formula.symbols.get(slot, ("",))[0])
        if head.kind == "block" and isinstance(child, Block):
            name = self._wiring.port_names.name(child, node.inputs[index], node)
            return "" if name.startswith(FROM) else name
        if child is not node or is_a_join(node):
            return ""
        return self._wiring.arrows_into(node)[index].argument.partition("[")[0].removeprefix(UNSURE)

    def _outputs(self) -> Iterator[Part]:
        """Yield a port for each result that leaves, but only one for the results of one part."""
        ports: dict[frozenset[Part], Part] = {}
        for node, slots in self._wiring.leaving(self._block).items():
            for reader, index in slots:
                edge = reader.inputs[index]
                way = (peer for _, _, peer in self._tree.folding.way_to_drawn(edge.source))
                source = next(each for each in (edge.source, *way) if each in self._inside)
                flows = self._flows_into(reader, index, edge._replace(source=source))
                if tails := frozenset(flow.tail for flow in flows):
                    port = ports.setdefault(tails, Part("out", token="out"))
                    port.children += [node] if port.children[-1:] != [node] else []
                    for flow in flows:
                        self._add_read(port, flow, (reader, index), "", 0)
        yield from ports.values()
