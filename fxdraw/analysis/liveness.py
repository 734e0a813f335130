"""The timeline of a graph's memory, worked out from its shapes without running it."""

from __future__ import annotations

from collections.abc import Container, Iterable

from fxdraw.analysis.memory import Allocation, Event, Timeline
from fxdraw.graph.effects import effects_of
from fxdraw.graph.model import Graph, Node, Tensor
from fxdraw.graph.parameters import byte_count

#: The memory behind each tensor in a result, by its path there.
_Memory = dict[str, list[Allocation]]


def timeline_of(graph: Graph, owned_inputs: Container[str] = ()) -> tuple[Timeline, bool]:
    """Simulate a run that frees each result after its last use.

    Return the timeline, and whether all sizes were known.
    """
    timeline, is_whole, _ = _follow(graph, owned_inputs)
    return timeline, is_whole


def bytes_behind(graph: Graph, names: Iterable[str]) -> int:
    """Count the bytes that these nodes keep alive, without inputs. Views count once."""
    memory = _follow(graph, ())[2]
    sizes = {
        id(each): each.size for name in names for found in memory[name].values() for each in found
    }
    return sum(sizes.values())


def _follow(
    graph: Graph, owned_inputs: Container[str]
) -> tuple[Timeline, bool, dict[str, _Memory]]:
    timeline, nodes = Timeline(), {node.name: node for node in graph.nodes}
    memory: dict[str, _Memory] = {}
    is_whole = True
    for node in graph.nodes:
        now = len(timeline.events)
        memory[node.name] = _shared(node, nodes, memory)
        is_call = node.op.startswith("call_")
        for result in node.results if is_call or node.name in owned_inputs else ():
            if isinstance(result.value, Tensor) and not memory[node.name].keys() & {
                "",
                result.path,
            }:
                size = byte_count(result.value)
                is_whole &= size is not None
                timeline.allocations.append(Allocation(size or 0, now, now + 1 if is_call else now))
                memory[node.name][result.path] = [timeline.allocations[-1]]
        for operand in dict.fromkeys(node.operands) if is_call or node.op == "output" else ():
            for allocation in (each for shared in memory[operand].values() for each in shared):
                allocation.freed = now + 1 if is_call else None
        if is_call:
            timeline.events.append(Event(node.name, None))
    return timeline, is_whole, memory


def _shared(node: Node, nodes: dict[str, Node], memory: dict[str, _Memory]) -> _Memory:
    """Return the operands' memory that a node's results lie in. An input's is an empty list."""
    operands = node.operands
    if node.target == "operator.getitem" and len(operands) == 1 and len(node.args) == 2:
        whole = memory[operands[0]]
        if any(result.path for result in nodes[operands[0]].results):
            return {"": whole.get(f"[{node.args[1]}]", whole.get("", []))}
    shared: _Memory = {}
    for alias in effects_of(node, [nodes[name] for name in operands]).aliases:
        shared[alias.path] = [
            each for found in memory[operands[alias.operand]].values() for each in found
        ]
    return shared
