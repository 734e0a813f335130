"""Which nodes went into which of Inductor's kernels."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from fxdraw.analysis.compiled.collector import Generated
from fxdraw.analysis.compiled.kernel_inference import (
    Inference,
    is_collective,
    op_of_launch,
    op_of_node,
)
from fxdraw.analysis.compiled.wrapper_code import Launch, Wrapper, read_wrapper
from fxdraw.analysis.diff.compare import compare
from fxdraw.analysis.diff.rewrites import rewrites_of
from fxdraw.graph.formatting import counted
from fxdraw.graph.model import Annotation, Graph, Kernel, Program

_NOT_TOLD = (
    "Inductor did not say which op went where, so only the ops that are certain have a kernel."
)


def with_kernels(program: Program, generated: Generated) -> Program:
    wrapper, post_grad = read_wrapper(generated.code), generated.post_grad or program
    listed, origins = _listed_nodes(generated.provenance), _origins(program, post_grad)
    members = _members(wrapper, post_grad, listed)
    nodes: dict[tuple[str, str, bool], dict[str, None]] = defaultdict(dict)
    calls: Counter[tuple[str, str, bool]] = Counter()
    labels: dict[str, float | str] = {}
    for position, launch in enumerate(wrapper.launches):
        keys = [key for name in members[position] for key in origins.get(name, ())]
        identity = launch.name, launch.code, launch.is_extern
        nodes[identity].update(dict.fromkeys(keys))
        calls[identity] += 1
        # An op goes by its extern call, though a generated kernel may add its bias.
        labels |= {key: launch.name for key in keys if launch.is_extern or key not in labels}
    kernels = tuple(
        Kernel(name, code, tuple(keys), calls[name, code, is_extern], is_extern)
        for (name, code, is_extern), keys in nodes.items()
    )
    notes = [f"Inductor made {calls_text(kernels)} of it."]
    if wrapper.launches and not listed:
        notes.append(_NOT_TOLD)
    if without_ops := sum(not kernel.nodes for kernel in kernels):
        notes.append(
            f"No op is known for {counted(without_ops, 'kernel')}: see the output's panel."
        )
    return replace(
        program,
        kernels=kernels,
        annotations=(*program.annotations, Annotation("kernel", labels)),
        notes=(*program.notes, *notes),
    )


def calls_text(kernels: tuple[Kernel, ...]) -> str:
    extern = sum(kernel.calls for kernel in kernels if kernel.is_extern)
    generated = sum(kernel.calls for kernel in kernels) - extern
    return f"{counted(generated, 'call')} of generated kernels and {counted(extern, 'extern call')}"


def _members(
    wrapper: Wrapper, post_grad: Program, listed: Mapping[str, list[str]]
) -> dict[int, list[str]]:
    """Map each launch's position to the keys of its nodes, after Inductor's passes."""
    by_function: dict[str, dict[int, Launch]] = defaultdict(dict)
    for position, launch in enumerate(wrapper.launches):
        by_function[launch.function][position] = launch
    members: dict[int, list[str]] = defaultdict(list)
    for function, launches in by_function.items():
        named = (each for each in post_grad.graphs[1:] if each.name.endswith(f"_{function}"))
        graph = (
            min(named, key=lambda g: len(g.name), default=None) if function else post_grad.graphs[0]
        )
        if graph:
            inference = Inference(graph, launches, wrapper.results.get(function, ()))
            for position, name in _nodes_of_launches(graph, launches, inference, listed):
                members[position].append(post_grad.key(graph.name, name))
    return members


def _nodes_of_launches(
    graph: Graph, launches: dict[int, Launch], inference: Inference, listed: Mapping[str, list[str]]
) -> list[tuple[int, str]]:
    """Take what Inductor says where that can be right, and what the buffers show elsewhere."""
    nodes = {node.name: node for node in graph.nodes}
    found, told = [], set()
    for position, launch in launches.items():
        # Without handles, all extern calls of one op share an entry.
        handles = launch.handles or (() if launch.is_extern else (launch.name,))
        names = [name for each in handles for name in listed.get(each, ())] or launch.nodes
        for node in (nodes[name] for name in names if name in nodes):
            # Inductor also lists what fed an extern call, and the collective that a kernel feeds.
            if (
                op_of_node(node) == op_of_launch(launch)
                if launch.is_extern
                else not is_collective(node)
            ):
                found.append((position, node.name))
                told.add(position)
    inferred = (*inference.externs.items(), *inference.generated.items())
    return found + [(position, name) for name, position in inferred if position not in told]


def _listed_nodes(provenance: str) -> dict[str, list[str]]:
    """Map each kernel's name or handle to its nodes, as Inductor's provenance lists them."""
    try:
        mapping = json.loads(provenance)["cppCodeToPost"]
        return {str(key): [str(name) for name in names] for key, names in mapping.items() if names}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _origins(program: Program, post_grad: Program) -> dict[str, list[str]]:
    """Map the key of each node after Inductor's passes to those of the nodes that it was."""
    sides = (replace(p, graphs=(_without_weights(p), *p.graphs[1:])) for p in (program, post_grad))
    origins: dict[str, list[str]] = defaultdict(list)
    for diff in compare(*sides):
        pairs = list(diff.matches.items())
        pairs += [
            (old, new) for each in rewrites_of(diff) for new in each.added for old in each.removed
        ]
        for old, new in pairs:
            if diff.before.nodes[old].op.startswith("call_"):
                origins[diff.after.key(new)].append(diff.before.key(old))
    return origins


def _without_weights(program: Program) -> Graph:
    # Only one of the two programs knows which of its inputs are weights.
    root = program.graphs[0]
    nodes = (
        replace(n, holds=None, labels=()) if n.op in ("placeholder", "output") else n
        for n in root.nodes
    )
    return replace(root, nodes=tuple(nodes))
