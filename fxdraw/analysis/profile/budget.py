"""What a profile says of memory: its peak, and what each part of that is for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from fxdraw.analysis import memory
from fxdraw.analysis.profile.measurements import Measurements
from fxdraw.analysis.profile.wording import Wording, listed
from fxdraw.graph.formatting import bytes_text
from fxdraw.graph.model import Program
from fxdraw.graph.parameters import byte_count, parameters_of
from fxdraw.graph.training import is_trainable, region_of

#: The keys of `Profile.memory`, and what the report calls them.
PARTS = {
    "weights": "weights",
    "gradients": "gradients",
    "optimizer": "optimizer state",
    "saved": "saved activations",
    "temporary": "temporaries",
}


def budget_of(program: Program, found: Measurements) -> dict[str, int]:
    """Return the bytes of each part at the peak."""
    peak = memory.peak_of(found.memory)
    # A quantized layer keeps its weights outside of its parameters.
    packed = (each.tensor for each in parameters_of(program).weights if each.kind == "packed")
    parts = dict.fromkeys(PARTS, 0)
    parts["weights"] = found.weight_bytes + sum(byte_count(tensor) or 0 for tensor in packed)
    for use, size in peak.by_use.items() if peak else ():
        parts["temporary" if use == "saved" and not found.gradients else use] += size
    return parts


def budget_lines(
    program: Program, found: Measurements, budget: Mapping[str, int], wording: Wording
) -> Iterator[str]:
    peak = memory.peak_of(found.memory)
    if peak is None:
        return
    names = PARTS if found.gradients else {"weights": "weights", "temporary": "activations"}
    parts = ", ".join(
        f"{name} {bytes_text(budget[part])}" for part, name in names.items() if budget[part]
    )
    freed = "" if found.is_memory_of_model else ", each freed after its last use"
    total = bytes_text(sum(budget.values()))
    yield f"Memory peaks at {total}, in {wording.what(peak.key)}: {parts}{freed}."
    if found.gradients:
        yield from _step_lines(program, found, budget, wording)
    else:
        yield f"Alive there: {_sizes(wording.totals_by_owner(dict(peak.alive)))}."


def _step_lines(
    program: Program, found: Measurements, budget: Mapping[str, int], wording: Wording
) -> Iterator[str]:
    if saved := memory.saved_by_node(found.memory):
        total, owners = bytes_text(sum(saved.values())), wording.totals_by_owner(saved)
        yield f"The forward pass saves {total}: {_sizes(owners)}."
    later = budget["weights"] + memory.peak_of_later_steps(found.memory)
    if not any(each.use == "optimizer" for each in found.memory.allocations):
        weights = {each.key: each for each in parameters_of(program).weights if is_trainable(each)}
        size = sum(byte_count(each.tensor) or 0 for each in weights.values())
        if size and not (found.gradients and found.gradients.in_optimizers):
            yield f"No optimizer made a step. Adam's state would add {bytes_text(2 * size)}."
    elif later > sum(budget.values()):
        yield f"With the optimizer's state, later steps need {bytes_text(later)} or more."
    has_autocast = any(region_of(node.scopes, "autocast ") for node in wording.nodes.values())
    if has_autocast and found.is_on_meta:
        yield "Autocast does nothing on the meta device. Convert the model to that dtype instead."


def _sizes(sizes: Mapping[str, float]) -> str:
    return listed(f"{name} {bytes_text(size)}" for name, size in sizes.items())
