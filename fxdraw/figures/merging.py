"""Joins parts into one: a chain of layers, a run of equal blocks, or a repeat of one part."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from fxdraw.figures.copies import Copies
from fxdraw.figures.layers import Layer
from fxdraw.figures.sketches import Part, Sketch, tensors_of
from fxdraw.views.blocks import Child, enclosure_of, nodes_in

#: In a chain, each layer comes later in this order than the one before.
_CHAIN_ORDER = {"linear": 0, "norm": 1, "activation": 2}
_NUMBERING = re.compile(r"\d+[a-z]?$")


def join_chains(sketch: Sketch, describe: Callable[[Child], Layer]) -> list[Part]:
    """Join a layer with its norm and activation, where nothing enters or leaves between."""
    outs = Counter(tail for tail, _ in sketch.wires)
    ins = Counter(head for _, head in sketch.wires)
    follows = {head: tail for tail, head in sketch.wires if outs[tail] == 1 and ins[head] == 1}
    chains: dict[Part, Part] = {}
    parts = []
    for part in sketch.inner_parts:
        chain = chains.get(follows[part]) if part in follows else None
        if chain and _continues(chain, part, describe):
            chain.children = [*chain.children, *part.children]
            chain.chain_length, chain.token = chain.chain_length + 1, (chain.token, part.token)
        else:
            chain = replace(part)
            parts.append(chain)
        chains[part] = chain
    return parts


def _continues(chain: Part, part: Part, describe: Callable[[Child], Layer]) -> bool:
    if not (
        chain.kind == part.kind == "layers"
        and (chain.frames, chain.edits) == (part.frames, part.edits)
    ):
        return False
    if chain.training[1] != part.training[1]:  # a frozen layer may keep its activation
        return False
    if _came_or_went(chain) != _came_or_went(part):
        return False
    layers = [describe(each.children[-1]) for each in (chain, part)]
    before, after = (None if each.is_dropout else _CHAIN_ORDER.get(each.family) for each in layers)
    is_single = chain.count == part.count == 1
    return is_single and before is not None and after is not None and before < after


def _came_or_went(part: Part) -> set[str]:
    return {node.mark for node in nodes_in(part.children)} & {"added", "removed"}


def join_runs(sketch: Sketch, describe: Callable[[Child], Layer], copies: Copies) -> list[Part]:
    """Join equal parts that follow each other in one container and give the same shapes."""
    runs: list[list[Part]] = []
    for part in sketch.inner_parts:
        last = runs[-1][-1] if runs else None
        if last and (last, part) in sketch.wires and _is_more_of(last, part, describe):
            runs[-1].append(part)
        else:
            runs.append([part])
    tails = defaultdict(list)
    for tail, head in sketch.wires:
        tails[head].append(tail)
    parts = []
    for run in runs:
        pairs = itertools.combinations(run, 2)
        is_dense = len(run) > 2 and all(pair in sketch.wires for pair in pairs)
        for chain in [run] if is_dense else _plain_chains(run, tails, sketch, copies):
            children = [child for part in chain for child in part.children]
            parts.append(
                replace(chain[0], children=children, is_dense=is_dense or chain[0].is_dense)
            )
    return parts


def _plain_chains(
    run: list[Part], tails: Mapping[Part, list[Part]], sketch: Sketch, copies: Copies
) -> list[list[Part]]:
    """Cut a run where a part reads more of it than the one before, which a count would hide."""
    chains, members = [run[:1]], {run[0]}
    for last, part in itertools.pairwise(run):
        is_plain = not copies.words(last, part, sketch.wires[last, part].reads)
        if not is_plain or members.intersection(tails[part]) != {last} or last.is_dense:
            chains.append([])
            members.clear()
        chains[-1].append(part)
        members.add(part)
    return chains


def _is_more_of(last: Part, part: Part, describe: Callable[[Child], Layer]) -> bool:
    if part.kind not in ("block", "layers") or last.repeats or part.repeats:
        return False
    if (last.token, last.frames, last.edits) != (part.token, part.frames, part.edits):
        return False
    if last.training != part.training:
        return False
    if part.kind == "layers":
        labels = [[label_of(describe(child)) for child in each.children] for each in (last, part)]
        if labels[0] != labels[1]:
            return False
    family = family_name(part)
    return family is not None and family_name(last) == family and shapes_of(last) == shapes_of(part)


def label_of(layer: Layer) -> tuple[str, ...]:
    return layer.title, layer.window, layer.note


def family_name(part: Part) -> str | None:
    """Return the part's path without its number, so that an encoder and a decoder differ."""
    enclosure = enclosure_of(part.children[0])
    if enclosure is None or enclosure.kind != "module":
        return None
    container, _, name = enclosure.path.rpartition(".")
    return f"{container}.{_NUMBERING.sub('', name)}"


def shapes_of(part: Part) -> list[object]:
    *_, last = nodes_in(part.children[-1:])
    return [tensor.shape for tensor in tensors_of(last)]


def count_lone_repeats(parts: list[Part]) -> list[Part]:
    """Replace each frame around just one part by a count on that part."""
    population = Counter(frame for part in parts for frame in part.frames)
    counted = []
    for part in parts:
        inner = itertools.takewhile(lambda f: f.copies and population[f] == 1, part.frames[::-1])
        lone = tuple(inner)[::-1]
        frames = part.frames[: len(part.frames) - len(lone)]
        counted.append(replace(part, frames=frames, repeats=(*lone, *part.repeats)))
    return counted
