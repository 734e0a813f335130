"""Which nodes went into which of Inductor's kernels."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import replace

from fxdraw.analysis.compiled.collector import Generated
from fxdraw.analysis.compiled.kernel_inference import inferred_kernels
from fxdraw.analysis.compiled.wrapper_code import Launch, launches_in
from fxdraw.analysis.diff.compare import compare
from fxdraw.analysis.diff.rewrites import rewrites_of
from fxdraw.graph.formatting import counted
from fxdraw.graph.model import Annotation, Graph, Kernel, Program

_INFERRED = "Which op went into which kernel is inferred from the order of the calls."


def with_kernels(program: Program, generated: Generated) -> Program:
    launches, post_grad = launches_in(generated.code), generated.post_grad or program
    members = _listed_nodes(generated.provenance, launches)
    notes = []
    if not members and launches:
        members, notes = inferred_kernels(post_grad.graphs[0], launches), [_INFERRED]
    origins = _origins(program, post_grad)
    kernels: dict[tuple[str, str], dict[str, None]] = {}
    labels: dict[str, float | str] = {}
    for position, launch in enumerate(launches):
        keys = [key for name in members.get(position, ()) for key in origins.get(name, ())]
        kernels.setdefault((launch.name, launch.code), {}).update(dict.fromkeys(keys))
        for key in keys:
            labels.setdefault(key, launch.name)
    extern = sum(launch.is_extern for launch in launches)
    calls = f"{counted(len(launches) - extern, 'call')} of generated kernels"
    notes.insert(0, f"Inductor made {calls} of it, and {counted(extern, 'extern call')}.")
    return replace(
        program,
        kernels=tuple(Kernel(name, code, tuple(keys)) for (name, code), keys in kernels.items()),
        annotations=(*program.annotations, Annotation("kernel", labels)),
        notes=(*program.notes, *notes),
    )


def _listed_nodes(provenance: str, launches: list[Launch]) -> dict[int, list[str]]:
    """Map each launch's position to its nodes, as Inductor's provenance lists them."""
    try:
        mapping = json.loads(provenance)["cppCodeToPost"]
        entries = {str(key): [str(name) for name in names] for key, names in mapping.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
    found = {}
    for position, launch in enumerate(launches):
        handles = launch.handles or (launch.name,)
        found[position] = [name for handle in handles for name in entries.get(handle, ())]
    return found if any(found.values()) else {}


def _origins(program: Program, post_grad: Program) -> dict[str, list[str]]:
    """Map each node after Inductor's passes to the keys of the nodes that it was or replaced."""
    origins: dict[str, list[str]] = defaultdict(list)
    bare = replace(program, graphs=(_without_weights(program), *program.graphs[1:]))
    diff = compare(
        bare, replace(post_grad, graphs=(_without_weights(post_grad), *post_grad.graphs[1:]))
    )[0]
    for old, new in diff.matches.items():
        origins[new].append(old)
    for rewrite in rewrites_of(diff):
        for new in rewrite.added:
            origins[new] += rewrite.removed
    calls = {name for name, node in diff.before.nodes.items() if node.op.startswith("call_")}
    return {
        new: [diff.before.key(old) for old in olds if old in calls] for new, olds in origins.items()
    }


def _without_weights(program: Program) -> Graph:
    # Only one of the two programs knows which of its inputs are weights.
    root = program.graphs[0]
    nodes = (
        replace(n, holds=None, labels=()) if n.op in ("placeholder", "output") else n
        for n in root.nodes
    )
    return replace(root, nodes=tuple(nodes))
