"""What a profile says of gradients: their norms by node, and why a weight got none."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from fxdraw.analysis.profile.measurements import Gradients
from fxdraw.analysis.profile.wording import Wording, at_line, families, listed
from fxdraw.graph.aliasing import find_writes
from fxdraw.graph.formatting import counted
from fxdraw.graph.model import Node, Program, Tensor
from fxdraw.graph.ops import Trait, has_trait, op_name
from fxdraw.graph.steps import steps_of
from fxdraw.graph.training import (
    AUTOGRAD_FUNCTION,
    CHECKPOINT,
    NO_GRAD,
    RECOMPUTED,
    is_backward,
    is_derivative,
    is_optimizer_step,
    region_of,
)

_MAX_CAUSES = 6


def missing_gradients(gradients: Gradients) -> list[str]:
    return [path for path in gradients.wanted if path not in gradients.of_weights]


def norms_by_node(program: Program, gradients: Gradients) -> dict[str, float]:
    """Put each weight's norm on the first node that holds it. A layer's weights count together."""
    norms = {name: norm for name, norm in gradients.of_inputs.items() if norm is not None}
    for path, holders in _holders(program).items():
        if (norm := gradients.of_weights.get(path)) is not None:
            norms[holders[0]] = math.hypot(norm, norms.get(holders[0], 0))
    return norms


def dead_ends(program: Program, gradients: Gradients) -> dict[str, float | str]:
    """Label each node that holds a trainable weight whose gradient is missing or all zeros."""
    holders = _holders(program)
    zeros = (path for path in gradients.wanted if gradients.of_weights.get(path) == 0)
    labels = dict.fromkeys(zeros, "zero gradient")
    labels |= dict.fromkeys(missing_gradients(gradients), "no gradient")
    return {holders[path][0]: label for path, label in labels.items() if holders.get(path)}


def gradient_faults(program: Program, gradients: Gradients, wording: Wording) -> Iterator[str]:
    """Yield a sentence for each cause of a missing gradient, and one on gradients of zeros."""
    by_cause: dict[str, list[str]] = defaultdict(list)
    if missing := missing_gradients(gradients):
        causes = _Causes(program, gradients, wording)
        for path in missing:
            by_cause[causes.of(path)].append(path)
    for cause, paths in list(by_cause.items())[:_MAX_CAUSES]:
        yield f"No gradient for {listed(families(paths))}: {cause}."
    if rest := [path for paths in list(by_cause.values())[_MAX_CAUSES:] for path in paths]:
        yield f"No gradient for {listed(families(rest))}, from other causes."
    norms = {path: gradients.of_weights.get(path) for path in gradients.wanted}
    if zeros := [path for path, norm in norms.items() if norm == 0]:
        yield f"The gradient is all zeros for {listed(families(zeros))}."
    if bad := [path for path, norm in norms.items() if norm and not math.isfinite(norm)]:
        yield f"The gradient is not finite for {listed(families(bad))}."
        if not gradients.in_optimizers and _has_a_scaler(wording):
            yield "So GradScaler skips the optimizer's step, as is usual until it has its scale."
    yield from _unused_gradients(gradients)


def _has_a_scaler(wording: Wording) -> bool:
    return any("non_finite_check_and_unscale" in node.target for node in wording.nodes.values())


def _unused_gradients(gradients: Gradients) -> Iterator[str]:
    """Yield a sentence for each reason why a step of an optimizer did not use a gradient."""
    unused = [
        p for p in gradients.wanted if p in gradients.of_weights if p not in gradients.stepped
    ]
    if cleared := [path for path in unused if path in gradients.cleared]:
        yield f"Gradients are dropped before the optimizer's step: {listed(families(cleared))}."
    strays = [path for path in unused if path not in gradients.in_optimizers]
    if strays and gradients.in_optimizers:
        yield f"No optimizer that made a step holds {listed(families(strays))}."


def gradient_summary(gradients: Gradients) -> Iterator[str]:
    """Yield how many weights got a gradient, and the range of their norms."""
    got, wanted = len(gradients.of_weights), len(gradients.wanted)
    if wanted:
        share = f"{got:,} of " if got < wanted else "All " * (wanted > 1)
        yield f"{share}{counted(wanted, 'trainable weight')} got a gradient."
    if unasked := len(gradients.unasked - gradients.wanted.keys()):
        yield f"No backward pass was asked for the gradients of {counted(unasked, 'other weight')}."
    every = {path: norm for path, norm in gradients.of_weights.items() if norm is not None}
    norms = {path: norm for path, norm in every.items() if 0 < norm < math.inf}
    if len(every) == len(norms) == 1:
        yield f"Its norm is {sum(norms.values()):.3g}."
    elif len(norms) > 1 and all(map(math.isfinite, every.values())):
        least, greatest = min(norms, key=norms.__getitem__), max(norms, key=norms.__getitem__)
        yield (
            f"Their norm is {math.hypot(*every.values()):.3g} in all, from {norms[least]:.3g} "
            f"({least}) to {norms[greatest]:.3g} ({greatest})."
        )


def _holders(program: Program) -> dict[str, list[str]]:
    """Map each weight's first path to the forward nodes that hold it, the layers first."""
    first_paths = {weight.path: weight.key for weight in program.parameters or ()}
    found: dict[str, list[str]] = defaultdict(list)
    for graph in program.graphs:
        for node in sorted(graph.nodes, key=lambda node: not node.layer):
            for weight in () if is_backward(node) else node.all_weights:
                path = first_paths.get(weight.path, weight.key)
                found[path].append(program.key(graph.name, node.name))
    return found


class _Causes:
    """Finds where the paths from a weight to the loss are cut."""

    def __init__(self, program: Program, gradients: Gradients, wording: Wording) -> None:
        self._gradients, self._wording, self._holders = gradients, wording, _holders(program)
        users = self._readers = _users(program)
        #: For each node that leads to a loss: the first stop on its way there, or None.
        self._stops: dict[str, str | None] = {}
        for key in reversed(users):
            ahead = [self._stops[user] for user in users[key] if user in self._stops]
            if ahead or key in gradients.losses:
                is_a_stop = key in gradients.stops or _is_a_constant_gradient(wording.nodes[key])
                own = [key] if is_a_stop else []
                stops = [*own, *filter(None, ahead)]
                self._stops[key] = min(stops, key=self._is_in_a_function, default=None)

    def of(self, path: str) -> str:
        nodes, holders = self._wording.nodes, self._holders.get(path, [])
        uses = [
            use for key in holders for use in (self._readers[key] if nodes[key].holds else [key])
        ]
        # An average of weights reads them too, and so does `zero_grad`.
        if all(key not in self._stops and _only_reads(nodes[key]) for key in uses):
            return "never called"
        stops = [self._stops[key] for key in uses if key in self._stops]
        if not stops:
            return f"no path to the loss from {self._wording.where(uses[0])}"
        if stop := next(filter(None, stops), None):
            return self._reason_at(stop)
        return f"autograd gave none, though it is used in {self._wording.where(uses[0])}"

    def _is_in_a_function(self, key: str) -> bool:
        """Return whether autograd is off only because the region has a backward of its own."""
        node = self._wording.nodes[key]
        if region_of(node.scopes, NO_GRAD) or _detaches(node) or not _makes_floats(node):
            return False
        return bool(region_of(node.scopes, AUTOGRAD_FUNCTION) or region_of(node.scopes, CHECKPOINT))

    def _reason_at(self, key: str) -> str:
        node, lines = self._wording.nodes[key], self._gradients.region_lines
        if is_derivative(node):
            return "it reaches the loss only through a gradient taken without create_graph=True"
        if region := region_of(node.scopes, NO_GRAD):
            return f"under no_grad{at_line(lines.get(region))}"
        if _detaches(node):
            return f"cut off by detach{at_line(node.source)}"
        if not self._is_in_a_function(key):
            return f"none passes through {self._wording.where(key)}"
        if region := region_of(node.scopes, AUTOGRAD_FUNCTION):
            return f"none comes back through {region.class_name}{at_line(lines.get(region))}"
        region = region_of(node.scopes, CHECKPOINT)
        line = at_line(lines.get(region) if region else None)
        return f"no input of a reentrant checkpoint needs a gradient{line}"


def _makes_floats(node: Node) -> bool:
    dtypes = (each.value.dtype or "" for each in node.results if isinstance(each.value, Tensor))
    return any("float" in dtype or "complex" in dtype for dtype in dtypes)


def _is_a_constant_gradient(node: Node) -> bool:
    tensors = (each.value for each in node.results if isinstance(each.value, Tensor))
    return is_derivative(node) and not any(tensor.requires_grad for tensor in tensors)


def _only_reads(node: Node) -> bool:
    return _detaches(node) or node.args[1:] == ("'grad'",)


def _detaches(node: Node) -> bool:
    return op_name(node) in ("detach", "detach_") or node.args[1:] == ("'data'",)


def _users(program: Program) -> dict[str, list[str]]:
    """Map each forward node to those that read its values, in the order of the run."""
    graphs = {graph.name: graph for graph in program.graphs}
    steps = steps_of(program.graphs[0], graphs)
    keys = {step: program.key(step.use.graph.name, step.node.name) for step in steps}
    users: dict[str, list[str]] = {key: [] for key in keys.values()}
    writes = find_writes(steps)
    for step in steps:
        node = step.node
        if region_of(node.scopes, RECOMPUTED) or is_optimizer_step(node):
            continue
        unread = {0: Trait.SHAPE_OF_FIRST, 1: Trait.SHAPE_OF_SECOND}
        sources = [
            operand
            for at, operand in enumerate(step.operands)
            if not (at in unread and has_trait(node, unread[at]))
        ]
        sources += [write.writer for write in writes.get(step, ())]
        sources += [use.output for use in step.nested if use.output]
        for source in sources:
            users[keys[source]].append(keys[step])
    return users
