"""Names the values that enter a block as the model's source does."""

from __future__ import annotations

import functools
import re
from collections import defaultdict

from fxdraw.graph.ops import Trait, has_trait
from fxdraw.views.blocks import Block, nodes_in
from fxdraw.views.box_tree import BoxTree
from fxdraw.views.helper_calls import stack_of
from fxdraw.views.view_graph import Edge, ViewNode

#: Begins the name of a port whose own name is not known.
FROM = "from "
_LAST_NAME = re.compile(r"[^.]+(\.\d+)*$")
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?!\w*\s*=[^=])")


class PortNames:
    """Takes names from a recorded run, or guesses them from the line that first uses each."""

    def __init__(self, tree: BoxTree) -> None:
        self._tree = tree
        self._calls: dict[tuple[str, str, int | str], dict[str, str]] = {
            (graph.name, call.path, call.call): dict(reversed(call.inputs))
            for graph in tree.program.graphs
            for call in graph.calls
        }
        self._own_depth = functools.cache(_own_depth)
        self._input_count = functools.cache(self._count_inputs)
        self._guesses: dict[Block, dict[ViewNode, str]] = defaultdict(dict)

    def name(self, block: Block, edge: Edge, reader: ViewNode) -> str:
        if name := self._recorded(block, edge, reader):
            return name
        guesses = self._guesses[block]
        if edge.source not in guesses:
            guesses[edge.source] = self._guess(block, edge.source, reader)
        return guesses[edge.source]

    def in_order(self, block: Block) -> list[str]:
        """List the parameters of a block's `forward` that got tensors, if a run recorded them."""
        step, enclosure = next(nodes_in(block.children)).step, block.enclosure
        key = step.use.graph.name if step else "", enclosure.path, enclosure.call
        return list(reversed(self._calls.get(key, {}).values()))

    def _recorded(self, block: Block, edge: Edge, reader: ViewNode) -> str:
        """Return the recorded name, going back from the op's operand through bypassed nodes."""
        if reader.step is None or edge.operand is None or edge.operand >= len(reader.step.operands):
            return ""
        enclosure, step = block.enclosure, reader.step.operands[edge.operand]
        passed = self._calls.get((step.use.graph.name, enclosure.path, enclosure.call), {})
        while step.node.name not in passed and step is not edge.source.step and step.operands:
            step = step.operands[-1 if has_trait(step.node, Trait.JOINS) else 0]
        return passed.get(step.node.name, "")

    def _guess(self, block: Block, source: ViewNode, reader: ViewNode) -> str:
        """Return the one unused parameter on the reading line, or else name the value's maker."""
        taken = set(self._guesses[block].values())
        stack, depth = stack_of(reader), self._own_depth(block)
        site = stack[depth] if depth is not None and depth < len(stack) else None
        parameters = [name for name in site.parameters if name != "self"] if site else []
        words = _WORD.findall(site.source.code.rpartition(" = ")[2]) if site else []
        free = [name for name in parameters if name in words and name not in taken]
        if len(free) == 1:
            return free[0]
        if self._input_count(block) == 1:
            return parameters[0] if parameters else "input"
        return _maker(source, reader)

    def _count_inputs(self, block: Block) -> int:
        inside = set(nodes_in(block.children))
        return len({self._tree.drawn_for(s) for node in inside for s in node.sources} - inside)


def _own_depth(block: Block) -> int | None:
    """Return where the block's own function stands in its nodes' stacks."""
    stacks = [stack for each in nodes_in(block.children) if (stack := stack_of(each))]
    function = block.enclosure.title if block.enclosure.kind != "module" else "forward"
    depth = None
    for at, sites in enumerate(zip(*stacks)):
        if sites[0].function == function:
            depth = at
        if len(set(sites)) > 1:
            break
    return depth


def _maker(source: ViewNode, reader: ViewNode) -> str:
    """Name the outermost module or helper that holds the source and not the reader."""
    apart = [each for each in source.place if each not in reader.place]
    if maker := next(iter(apart), source.module):
        return FROM + (_LAST_NAME.search(maker.path) or [maker.title])[0]
    labels = source.fx_nodes[0].labels if source.kind == "input" else ()
    return labels[0] if labels else FROM + source.name
