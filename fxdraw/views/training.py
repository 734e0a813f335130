"""What boxes say of training: which are frozen or under no_grad, and which are a backward pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fxdraw.analysis.nesting import Place
from fxdraw.graph.model import BACKWARD, Annotation, Program
from fxdraw.graph.parameters import parameters_of
from fxdraw.graph.training import (
    NO_GRAD,
    RECOMPUTED,
    is_backward,
    is_frozen,
    is_optimizer_step,
    is_trainable,
    region_of,
)
from fxdraw.views.view_graph import ViewNode

#: The colourings of what is trained, and of the norms of gradients.
TRAINABLE, GRAD = "trainable", "grad"
#: The title of the ones from which a backward pass starts.
SEED = "gradient of the loss"


def pass_of(place: Place) -> str:
    """Return "backward" or "recomputed" for a place in a backward pass, and else ""."""
    titles = {each.title for each in place if each.kind == "region"}
    return next((title for title in (RECOMPUTED, BACKWARD.class_name) if title in titles), "")


def with_pass(title: str, place: Place) -> str:
    """Add "backward" to a module's class, so that its box is not taken for the forward one."""
    return f"{title} backward" if pass_of(place) == BACKWARD.class_name else title


def has_frozen_parts(program: Program) -> bool:
    """Return whether some parameters are frozen and some not. If all are, the caption says it."""
    weights = parameters_of(program).weights
    return any(map(is_frozen, weights)) and any(map(is_trainable, weights))


def frozen_note(nodes: Iterable[ViewNode]) -> str:
    """Return "frozen" or "partly frozen" for some forward nodes, or ""."""
    weights = [row.weight for node in nodes if not pass_of(node.place) for row in node.weights]
    if not any(map(is_frozen, weights)):
        return ""
    return "partly frozen" if any(map(is_trainable, weights)) else "frozen"


def no_grad_note(nodes: Iterable[ViewNode], shown: Place = ()) -> str:
    """Return "no_grad" or "partly no_grad" for some nodes, unless a frame in `shown` says it."""
    ops = [node for node in nodes if node.kind == "op"]
    if any(each.kind == "region" and each.title == NO_GRAD for each in shown):
        return ""
    within = [any(e.kind == "region" and e.title == NO_GRAD for e in op.place) for op in ops]
    return "" if not any(within) else NO_GRAD if all(within) else f"partly {NO_GRAD}"


def notes_of_copies(copies: Sequence[Sequence[ViewNode]], *, marks_frozen: bool) -> list[str]:
    """Return the notes of a figure's box, which stands for a part of several blocks."""
    notes = []
    for note_of in [frozen_note] * marks_frozen + [no_grad_note]:
        found = set(map(note_of, copies))
        said = sorted(found - {""}, key=len)
        notes += [said[0] + " in some" * (len(found) > 1)] if said else []
    return notes


def with_trainable(program: Program) -> Program:
    """Add the annotation behind `color="trainable"`: a label for each node that has parameters."""
    labels: dict[str, float | str] = {}
    for graph in program.graphs:
        nodes = {node.name: node for node in graph.nodes}
        for node in graph.nodes:
            if is_backward(node) or is_optimizer_step(node) or node.holds:
                continue
            held = filter(None, (nodes[name].holds for name in node.operands if name in nodes))
            weights = [*node.weights, *held]
            kinds = {"frozen"} if any(map(is_frozen, weights)) else set()
            if any(map(is_trainable, weights)):
                kinds.add(NO_GRAD if region_of(node.scopes, NO_GRAD) else TRAINABLE)
            if kinds:
                labels[program.key(graph.name, node.name)] = (
                    "mixed" if len(kinds) > 1 else kinds.pop()
                )
    return program.with_annotations([Annotation(TRAINABLE, labels)])
