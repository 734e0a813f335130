"""Annotates forward and backward graphs with real names, and with what is saved."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace

from fxdraw.analysis.compiled.collector import CompiledPart
from fxdraw.analysis.compiled.kernels import with_kernels
from fxdraw.analysis.liveness import bytes_behind, timeline_of
from fxdraw.analysis.memory import bytes_by_node
from fxdraw.analysis.metrics import measured
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.formatting import bytes_text, counted
from fxdraw.graph.model import Annotation, Graph, Node, Program
from fxdraw.graph.parameters import byte_count
from fxdraw.graph.scopes import fill_scopes
from fxdraw.graph.values import Group, Ref


def explained_stages(part: CompiledPart, source: Program | None) -> dict[str, Program]:
    """Return the part's graphs by stage. `source` is the graph that they were made from."""
    forward, stages = part.graphs.get("forward"), dict(part.graphs)
    if forward:
        named = _with_nodes(forward, _named_inputs(forward, source))
        stages["forward"] = named.with_annotations([measured("saved", {}), _recomputed(())])
    if forward and (backward := part.graphs.get("backward") or part.planned_backward):
        stages["forward"], explained = _both_passes(stages["forward"], backward)
        if "backward" in stages:
            stages["backward"] = explained
    for stage, generated in part.generated.items():
        if stage in stages:
            stages[stage] = with_kernels(stages[stage], generated)
        elif generated.post_grad:  # the log has only Inductor's own graphs
            stages[stage] = with_kernels(generated.post_grad, generated)
    activations = {node.name for node in _calls(forward)} if forward else set()
    return {
        stage: with_memory(_with_scopes(stages[stage]), activations if stage == "backward" else ())
        for stage in ("forward", "backward")
        if stage in stages
    }


def with_memory(program: Program, owned_inputs: Container[str] = ()) -> Program:
    """Annotate "memory". The graph frees `owned_inputs`, as a backward one does saved tensors."""
    timeline, is_whole = timeline_of(program.graphs[0], owned_inputs)
    sizes = bytes_by_node(timeline) if timeline.allocations else {}
    partial = () if is_whole else [event.key for event in timeline.events]
    return program.with_annotations([measured("memory", sizes, partial)])


def _inputs(program: Program) -> list[Node]:
    return [node for node in program.graphs[0].nodes if node.op == "placeholder"]


def _calls(program: Program) -> list[Node]:
    return [node for node in program.graphs[0].nodes if node.op.startswith("call_")]


def _output(program: Program) -> Node | None:
    return next((node for node in program.graphs[0].nodes if node.op == "output"), None)


def _with_nodes(program: Program, new: Iterable[Node]) -> Program:
    by_name = {node.name: node for node in new}
    root = program.graphs[0]
    nodes = tuple(by_name.get(node.name, node) for node in root.nodes)
    return replace(program, graphs=(replace(root, nodes=nodes), *program.graphs[1:]))


def _named_inputs(forward: Program, source: Program | None) -> list[Node]:
    # The backend numbers the inputs of Dynamo's graph. Tensor subclasses change their count.
    ours, theirs = _inputs(forward), _inputs(source) if source else []
    tensors = [(only_tensor(a), only_tensor(b)) for a, b in zip(ours, theirs)]
    are_alike = all(
        a.dtype == b.dtype and len(a.shape or ()) == len(b.shape or ())
        for a, b in tensors
        if a and b
    )
    if len(ours) != len(theirs) or not are_alike:
        return []
    return [replace(a, holds=b.holds, labels=b.labels) for a, b in zip(ours, theirs)]


def _real_name(node: Node) -> str:
    return node.holds.path if node.holds else node.labels[0] if node.labels else node.name


def _both_passes(forward: Program, backward: Program) -> tuple[Program, Program]:
    # The backward graph takes what was saved under its names in the forward graph.
    nodes, output = {node.name: node for node in forward.graphs[0].nodes}, _output(forward)
    returned = set(output.operands if output else nodes)
    saved = [nodes[node.name] for node in _inputs(backward) if node.name in returned]
    own = {node.name: node for node in _inputs(backward)}
    inputs = [replace(own[n.name], holds=n.holds, labels=(_real_name(n),)) for n in saved]
    backward = _with_nodes(backward, [*inputs, *_gradients(forward, backward)])
    forward = _with_nodes(forward, _labelled_results(forward, saved))

    tensors = {node.name: tensor for node in saved if (tensor := only_tensor(node))}
    sizes = {
        name: size for name, tensor in tensors.items() if (size := byte_count(tensor)) is not None
    }
    kept = measured("saved", sizes, [name for name in tensors if name not in sizes])
    again = (
        n.name for n in _calls(backward) if n.name in nodes and nodes[n.name].target == n.target
    )
    recomputed = _recomputed(again)
    notes = (*forward.notes, _saved_sentence(forward.graphs[0], [*tensors], sizes))
    forward = replace(forward, notes=notes)
    return forward.with_annotations([kept, recomputed]), backward.with_annotations(
        [kept, recomputed]
    )


def _recomputed(names: Iterable[str]) -> Annotation:
    return Annotation("recomputed", dict.fromkeys(names, "yes"))


def _gradients(forward: Program, backward: Program) -> list[Node]:
    """Label the backward graph's output, which has an item for each forward input."""
    output, inputs = _output(backward), _inputs(forward)
    items = (
        output.args[0].items if output and output.args and isinstance(output.args[0], Group) else ()
    )
    labels = [
        f"{_real_name(node)}.grad" for node, item in zip(inputs, items) if isinstance(item, Ref)
    ]
    fits = output is not None and len(items) == len(inputs) and len(labels) == len(output.operands)
    return [replace(output, labels=tuple(labels))] if output and fits else []


def _labelled_results(forward: Program, saved: list[Node]) -> list[Node]:
    """Label the forward graph's output, which ends with what it saves."""
    if (output := _output(forward)) is None:
        return []
    waiting, operands = {node.name for node in saved}, output.operands
    count = len(operands)
    while count and operands[count - 1] in waiting:
        count -= 1
        waiting.remove(operands[count])
    own = ["output"] if count == 1 else [f"output[{at}]" for at in range(count)]
    return [
        replace(output, labels=(*own, *(f"saved[{at}]" for at in range(len(operands) - count))))
    ]


def _saved_sentence(forward: Graph, saved: list[str], sizes: dict[str, int]) -> str:
    total, own = bytes_text(sum(sizes.values())), bytes_text(bytes_behind(forward, saved))
    if len(sizes) < len(saved):
        total, own = f"at least {total} (some sizes are symbolic)", f"at least {own}"
    return (
        f"Saved for the backward pass: {counted(len(saved), 'tensor')}, {total} in all. "
        f"Without its weights, its inputs and their views, they hold {own}."
    )


def _with_scopes(program: Program) -> Program:
    # A log names no modules, but an op that reads a weight lies in the weight's module.
    root: Graph = program.graphs[0]
    if any(node.scopes for node in root.nodes):
        return program
    return _with_nodes(program, fill_scopes(root, {node.name for node in root.nodes}).nodes)
