"""What a Program must satisfy before it can be viewed."""

from __future__ import annotations

from typing import get_args

from fxdraw.errors import InputError
from fxdraw.graph.history import History
from fxdraw.graph.model import Graph, OpCode, Program

#: Modules and nested graphs together.
MAX_DEPTH = 48
DRAW_A_PART = "Draw a submodule in place of the whole model."
TOO_DEEP = f"Its modules and graphs nest more than {MAX_DEPTH} deep, the limit. {DRAW_A_PART}"
_OP_CODES = get_args(OpCode)


def check_program(program: Program) -> int:
    """Check a program, and count its nodes. A nested graph counts once for each use."""
    names = [graph.name for graph in program.graphs]
    if not program.roots or len(set(names)) < len(names) or not set(program.roots) <= set(names):
        raise InputError("Its graphs are missing, or two have one name.")
    if len(set(program.roots)) < len(program.roots):
        raise InputError("It lists a graph twice.")
    graphs = dict(zip(names, program.graphs))
    measured: dict[str, tuple[int, int]] = {}

    def measure(graph: Graph, above: int) -> tuple[int, int]:
        if above > MAX_DEPTH:  # a graph that leads to itself ends here too
            raise InputError(TOO_DEEP)
        if graph.name not in measured:
            _check_graph(graph, graphs)
            count = len(graph.nodes)
            depth = max((len(node.scopes) for node in graph.nodes), default=0)
            for node in (node for node in graph.nodes if node.graphs):
                inner = [measure(graphs[name], above + 1) for name in node.graphs]
                if node.op != "get_attr":  # which only hands a graph to the node that runs it
                    count += sum(size for size, _ in inner)
                depth = max(depth, len(node.scopes) + max((d + 1 for _, d in inner), default=0))
            measured[graph.name] = count, depth
        return measured[graph.name]

    if max(measure(graph, 0)[1] for graph in program.graphs) > MAX_DEPTH:
        raise InputError(TOO_DEEP)
    return sum(measured[name][0] for name in program.roots)


def check_history(history: History) -> None:
    names = {program.name for program in history.programs}
    for program in history.programs:
        check_program(program)
        if program.roots != (program.name,) or program.graphs[0].name != program.name:
            raise InputError(f"Its graph {program.name!r} is not the first of its own program.")
    for step in history.steps:
        check_program(step.before)
        check_program(step.after)
    if len(names) < len(history.programs) or not names.issuperset(history.compiled):
        raise InputError("Its graphs are missing, or two have one name.")


def _check_graph(graph: Graph, graphs: dict[str, Graph]) -> None:
    seen: set[str] = set()
    for node in graph.nodes:
        operands = node.operands
        if not seen.issuperset(operands):
            late = next(operand for operand in operands if operand not in seen)
            raise InputError(
                f"Node {node.name!r} reads {late!r}, which does not come before it. "
                "FxGraphDrawer can draw such a graph."
            )
        known = graphs.keys() >= set(node.graphs) and node.op in _OP_CODES
        fits = len(node.parameters) in (0, len(node.args) + len(node.kwargs))
        if node.effects:
            positions = {*node.effects.writes, *(alias.operand for alias in node.effects.aliases)}
            fits = fits and positions <= set(range(len(operands)))
        if node.name in seen or not known or not fits or not node.name:
            raise InputError(f"Node {node.name!r} is malformed, or its name is taken.")
        seen.add(node.name)
