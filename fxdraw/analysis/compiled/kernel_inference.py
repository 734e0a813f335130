"""Works out which nodes went into which launch, by following the wrapper's buffers.

Some buffers are known to hold a node's value: the inputs, the results, and the operands and results
of extern calls. A node whose buffer a generated kernel writes is in that kernel. If the kernel
reads only known buffers, so is all that lies between those and the node. The rest stays unknown.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fxdraw.analysis.compiled.wrapper_code import Content, Launch
from fxdraw.graph.effects import effects_of, only_tensor
from fxdraw.graph.model import Graph, Node
from fxdraw.graph.ops import op_name, op_of
from fxdraw.graph.values import Group, Ref

#: How many nodes of one op are looked at for an extern call.
_REACH = 256
_FRILLS = re.compile(r"^aoti_torch_[a-z]+_(_c10d_functional_)?|^bias_|_out$|_+$")


def op_of_launch(launch: Launch) -> str:
    """Return the op of an extern call, spelled as `op_of_node` spells it."""
    steps = launch.name.split(".")
    name = steps[3] if steps[0] == "torch" and len(steps) > 3 else steps[min(1, len(steps) - 1)]
    return _FRILLS.sub("", name).strip("_")


def op_of_node(node: Node) -> str:
    return _FRILLS.sub("", op_name(node).rpartition(":")[2]).strip("_")


class Inference:
    """The launches of one graph's nodes.

    Args:
        launches: Those of the graph's own function, by their positions.
        results: What that function returns.

    Attributes:
        externs, generated: The position of each node's launch, where that is certain.
    """

    def __init__(
        self, graph: Graph, launches: Mapping[int, Launch], results: Sequence[Content | None]
    ) -> None:
        self._nodes, self._launches = {node.name: node for node in graph.nodes}, launches
        self._inputs = [node.name for node in graph.nodes if node.op == "placeholder"]
        #: For each view, the node whose memory it has.
        self._bases: dict[str, str] = {}
        for node in graph.nodes:
            is_a_view = node.operands and _is_a_view(node, self._nodes)
            self._bases[node.name] = self._bases[node.operands[0]] if is_a_view else node.name
        #: The node whose value each content is.
        self._held: dict[Content, str] = {}
        self.externs: dict[str, int] = {}
        self.generated: dict[str, int] = {}
        self._note_results(results)
        self._match_extern_calls()
        self._fill_kernels()

    def _node_in(self, content: Content) -> str | None:
        if content.input is None:
            return self._held.get(content)
        position, name = content.input
        if name in self._nodes:
            return name
        return self._inputs[position] if 0 <= position < len(self._inputs) else None

    def _note_results(self, results: Sequence[Content | None]) -> None:
        outputs = [
            node.args[0] for node in self._nodes.values() if node.op == "output" and node.args
        ]
        items = outputs[0].items if outputs and isinstance(outputs[0], Group) else outputs
        for item, content in zip(items, results) if len(items) == len(results) else ():
            if isinstance(item, Ref) and content:
                self._held.setdefault(content, self._bases[item.node])

    def _match_extern_calls(self) -> None:
        externs = {at: launch for at, launch in self._launches.items() if launch.is_extern}
        ops = set(map(op_of_launch, externs.values()))
        waiting: dict[str, list[Node]] = defaultdict(list)
        #: For each node, the nearest nodes above it that an extern call may do.
        self._above: dict[str, frozenset[str]] = {}
        for node in self._nodes.values():
            if node.op.startswith("call_") and op_of_node(node) in ops:
                waiting[op_of_node(node)].append(node)
        names = {node.name for nodes in waiting.values() for node in nodes}
        for name, node in self._nodes.items():
            nearest = ({each} if each in names else self._above[each] for each in node.operands)
            self._above[name] = frozenset().union(*nearest)
        self._done: set[str] = set()
        ties: Counter[frozenset[str]] = Counter()
        for at, launch in externs.items():
            queue = waiting[op_of_launch(launch)]
            fitting = [node for node in queue[:_REACH] if self._fits(node, launch)]
            if len(fitting) > 1:
                fitting = [node for node in fitting if self._done >= self._above[node.name]]
            if len(fitting) == 1:
                self._note_extern_call(fitting[0], at, launch)
            # Once there have been as many calls as there are nodes that they fit, all are done.
            tie = frozenset(node.name for node in fitting)
            ties[tie] += 1
            for node in fitting if ties[tie] == len(tie) else ():
                self._done.add(node.name)
                queue.remove(node)

    def _fits(self, node: Node, launch: Launch) -> bool:
        """Return whether all that is known of a call's buffers holds for a node."""
        operands = [self._bases[name] for name in node.operands]
        if any(self._node_in(each.content) not in (None, *operands) for each in launch.reads):
            return False
        if any(self._node_in(each.content) not in (None, node.name) for each in launch.writes[:1]):
            return False
        sizes = [_size(self._nodes[name]) for name in node.operands]
        if None not in sizes and any(each.size not in (None, *sizes) for each in launch.reads):
            return False
        return all(
            None in (each.size, _size(node)) or each.size == _size(node)
            for each in launch.writes[:1]
        )

    def _note_extern_call(self, node: Node, at: int, launch: Launch) -> None:
        self.externs[node.name] = at
        self._held |= {each.content: node.name for each in launch.writes}
        # A convolution's call leaves out the bias, which comes last.
        is_in_step = len(launch.reads) == len(node.operands) or op_of_node(node) == "convolution"
        for argument, name in zip(launch.reads, node.operands) if is_in_step else ():
            if argument.size in (None, _size(self._nodes[name])):
                self._held.setdefault(argument.content, self._bases[name])

    def _fill_kernels(self) -> None:
        made: dict[int, list[str]] = defaultdict(list)
        for content, name in self._held.items():
            at = -1 if content.writer is None else content.writer
            if at in self._launches and not self._launches[at].is_extern:
                made[at].append(name)
        stored = {*self._held.values(), *self._done}
        for at in sorted(made):
            launch = self._launches[at]
            own = [name for name in made[at] if self._is_free(name) and launch.is_understood]
            self.generated |= dict.fromkeys(own, at)
            if all(self._is_known(each.content) for each in launch.reads):
                self.generated |= dict.fromkeys(self._between(own, stored), at)

    def _is_known(self, content: Content) -> bool:
        return content.writer is None or content in self._held

    def _is_free(self, name: str) -> bool:
        """Return whether a node is computed, and has no launch so far."""
        node = self._nodes[name]
        is_taken = name in self.generated or name in self._done
        return node.op.startswith("call_") and not (is_taken or node.graphs or is_collective(node))

    def _between(self, ends: list[str], stored: set[str]) -> Iterator[str]:
        queue, seen = list(ends), set(ends)
        for name in queue:
            for operand in map(self._bases.__getitem__, self._nodes[name].operands):
                if operand not in seen and operand not in stored and self._is_free(operand):
                    seen.add(operand)
                    queue.append(operand)
                    yield operand


def is_collective(node: Node) -> bool:
    return op_of(node).family == "collective" or op_name(node).endswith("wait_tensor")


def _size(node: Node) -> int | None:
    tensor = only_tensor(node)
    sizes = (
        [each for each in tensor.shape if isinstance(each, int)] if tensor and tensor.shape else []
    )
    return math.prod(sizes) if tensor and tensor.shape and len(sizes) == len(tensor.shape) else None


def _is_a_view(node: Node, nodes: dict[str, Node]) -> bool:
    effects = effects_of(node, [nodes[name] for name in node.operands])
    if node.target == "operator.getitem":
        return True
    return bool(effects.aliases) and not effects.writes and node.op != "output"
