"""Groups the blocks of a class into panels. Each block may lack a few of its panel's parts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from fxdraw.figures.copies import Copies
from fxdraw.figures.sketches import Part, Sketch, copy_count
from fxdraw.views.blocks import enclosure_of

#: A block may lack this many of the panel's parts, or a third of them if that is more.
_MAY_LACK = 2


@dataclass(eq=False)
class Instance:
    sketch: Sketch
    #: Maps the panel's parts to this block's own.
    parts: dict[Part, Part]

    def has_wire(self, tail: Part, head: Part) -> bool:
        return (self.parts.get(tail), self.parts.get(head)) in self.sketch.wires

    def passes(self, tail: Part, missing: Part, full: Sketch) -> bool:
        """Say whether, in this block, a part leads straight to what follows a missing one."""
        successors = _successors(full, set(full.parts) - self.parts.keys())
        return any(self.has_wire(tail, head) for head in successors[missing])


@dataclass(eq=False)
class Panel:
    #: The sketch of its fullest block, with the inputs of the others too.
    sketch: Sketch
    instances: list[Instance] = field(default_factory=list)


def share_panels(sketches: Iterable[Sketch], copies: Copies) -> list[Panel]:
    panels: list[Panel] = []
    for sketch in sorted(
        sketches, key=lambda s: (-len(s.inner_parts), -len(s.parts), -len(s.wires))
    ):
        for panel in panels:
            if (parts := _match(panel.sketch, sketch, copies)) is not None:
                _add_inputs(panel.sketch, sketch, parts)
                panel.instances.append(Instance(sketch, parts))
                break
        else:
            own = Sketch(sketch.block, sketch.parts[:], dict(sketch.wires), sketch.flows)
            panels.append(Panel(own, [Instance(sketch, {part: part for part in sketch.parts})]))
    return panels


def _add_inputs(full: Sketch, other: Sketch, parts: dict[Part, Part]) -> None:
    """Add inputs that only `other` has, such as a bias that a stack's first block makes."""
    in_full = {own: peer for peer, own in parts.items()}
    for port in other.parts:
        if port not in in_full:
            full.parts.insert(sum(part.kind == "in" for part in full.parts), port)
            parts[port] = port
            for (tail, head), wire in other.wires.items():
                if tail is port:
                    full.wires[port, in_full[head]] = wire


def _signature(part: Part) -> Hashable:
    count = part.count if part.kind in ("block", "layers") else 1
    return part.token, part.edits, count, tuple(map(copy_count, part.frames))


def _match(full: Sketch, other: Sketch, copies: Copies) -> dict[Part, Part] | None:
    """Map the parts of `full` to those of `other`, or return None if they differ too much."""
    size = len(full.inner_parts)
    if size - len(other.inner_parts) > max(_MAY_LACK, size // 3):
        return None
    # Names tell equal parts apart, but those of a Sequential shift where one is missing.
    for by_name in True, False:
        in_full = _match_inner_parts(full, other, by_name=by_name)
        if in_full is not None and _match_ports_and_wires(full, other, in_full):
            if not _have_same_roles(full, other, in_full, copies):
                continue
            return {peer: part for part, peer in in_full.items()}
    return None


def _match_ports_and_wires(full: Sketch, other: Sketch, in_full: dict[Part, Part]) -> bool:
    """Add the ports to `in_full`, and say whether `full` then has all wires of `other`."""
    ports = {part.token: part for part in full.parts if part.kind == "in"}
    inputs = [part for part in other.parts if part.kind == "in"]
    in_full |= {part: ports[part.token] for part in inputs if part.token in ports}
    # One input may be new, if it is beside all those that the panel has.
    if any(part not in in_full for part in inputs) and len(inputs) != len(ports) + 1:
        return False
    absent = set(full.parts) - set(in_full.values())
    # Such as cross-attention: a block with an input of its own is more than a detail.
    if any(t.kind == "in" and h.kind == "block" and {t, h} <= absent for t, h in full.wires):
        return False
    successors = _successors(full, absent)
    _match_outputs(full, other, in_full, successors)
    wires = ((tail, head) for tail, head in other.wires if tail in in_full)
    return all(in_full[head] in successors[in_full[tail]] for tail, head in wires)


def _have_same_roles(
    full: Sketch, other: Sketch, in_full: dict[Part, Part], copies: Copies
) -> bool:
    """Say whether the wires fill the same operands, and leave and enter the same copies."""

    def roles(sketch: Sketch, tail: Part, head: Part) -> set[str]:
        reads = sketch.wires[tail, head].reads
        return {read.role for read in reads}.union(copies.words(tail, head, reads))

    absent = set(full.parts) - set(in_full.values())
    successors = _successors(full, absent) if absent else {}
    for tail, head in other.wires:
        if tail in in_full:
            start, end = in_full[tail], in_full[head]
            detours = (t for t in absent & successors.get(start, set()) if (t, end) in full.wires)
            by_detour = set[str]().union(*(roles(full, each, end) for each in detours))
            direct = roles(full, start, end) if (start, end) in full.wires else set()
            if not roles(other, tail, head) <= direct | by_detour:
                return False
            if not by_detour and roles(other, tail, head) != direct:
                return False
    return True


def _match_outputs(
    full: Sketch, other: Sketch, in_full: dict[Part, Part], successors: dict[Part, set[Part]]
) -> None:
    """Add the outputs to `in_full`. An unmatched one maps to itself, and so fits no wire."""
    for part in other.parts:
        if part.kind == "out":
            tails = [
                in_full[tail] for tail, head in other.wires if head is part and tail in in_full
            ]
            free = (out for out in full.parts if out.kind == "out" and out not in in_full.values())
            in_full[part] = next(
                (out for out in free if all(out in successors[t] for t in tails)), part
            )


def _match_inner_parts(full: Sketch, other: Sketch, *, by_name: bool) -> dict[Part, Part] | None:
    """Map each part of `other` to the next equal one in `full`, or return None."""

    def key(part: Part, sketch: Sketch) -> Hashable:
        enclosure = enclosure_of(part.children[0]) if by_name else None
        return _signature(part), enclosure and enclosure.path.removeprefix(
            sketch.block.enclosure.path
        )

    candidates = iter(full.inner_parts)
    in_full = {}
    for part in other.inner_parts:
        wanted = key(part, other)
        peer = next((each for each in candidates if key(each, full) == wanted), None)
        if peer is None:
            return None
        in_full[part] = peer
    return in_full


def _successors(sketch: Sketch, absent: set[Part]) -> dict[Part, set[Part]]:
    """Map each part to those that it leads to directly, or through absent parts alone."""
    heads = defaultdict(list)
    for tail, head in sketch.wires:
        heads[tail].append(head)
    successors = {}
    for part in sketch.parts:
        reached = list(heads[part])
        for each in reached:
            reached += [head for head in heads[each] if each in absent and head not in reached]
        successors[part] = set(reached)
    return successors


def panels_in(panel: Panel) -> Iterator[Panel]:
    return (part.token for part in panel.sketch.parts if isinstance(part.token, Panel))
