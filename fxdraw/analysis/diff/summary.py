"""A diff in a few lines. Equal changes are counted together, and the odd one is shown apart."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fxdraw.analysis.diff.compare import GraphDiff, keys_of
from fxdraw.analysis.diff.expressions import lines_of, module_of
from fxdraw.analysis.diff.fields import ABSENT, Change
from fxdraw.analysis.diff.flatten import FlatGraph
from fxdraw.analysis.diff.modules import ModuleChanges
from fxdraw.analysis.diff.normalization import label_of
from fxdraw.analysis.diff.rewrites import Rewrite, rewrites_of
from fxdraw.graph.formatting import clipped, counted
from fxdraw.graph.model import UNKNOWN_SUBCLASS, Node, Program
from fxdraw.graph.ops import op_name

_MAX_ENTRIES, _MAX_VARIANTS, _MAX_CODE_LINES = 20, 4, 12
_MAX_ENTRIES_AFTER_MODULES = 8
_MAX_OPS, _MAX_PLACES, _MAX_WIDTH = 6, 3, 200
_TWO_LEVELS = "One side has layers and the other ATen ops: capture both alike to see only edits."
_NUMBER = re.compile(r"(?<![\w.\[])-?\d+(?:\.\d+(?:e-?\d+)?)?")
_Item = TypeVar("_Item")
#: The lines of one rewrite.
_Code = tuple[str, ...]


@dataclass(frozen=True)
class _Entry:
    """One kind of change."""

    count: int
    lines: list[str]
    #: Whether it only follows from other changes, as a new shape does.
    is_consequence: bool = False


def headline(diffs: list[GraphDiff]) -> str:
    counts = {kind: len(keys) for kind, keys in keys_of(diffs).items() if keys or kind != "moved"}
    found = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    return f"{found}." if any(counts.values()) else "No differences."


def caveat(diffs: Sequence[GraphDiff]) -> str:
    if diffs and _are_of_two_levels(diffs[0]):
        return f"{_TWO_LEVELS} {_about_weights(diffs)}"
    return _about_weights(diffs)


def _are_of_two_levels(diff: GraphDiff) -> bool:
    sides = [side.nodes.values() for side in (diff.before, diff.after)]
    has_aten = [any(node.target.startswith("torch.ops.aten.") for node in side) for side in sides]
    has_layers = [any(node.layer for node in side) for side in sides]
    return has_aten[0] != has_aten[1] and has_layers == has_aten[::-1]


def _about_weights(diffs: Sequence[GraphDiff]) -> str:
    sides = [side for diff in diffs for side in (diff.before, diff.after)]
    weights = [node.holds for side in sides for node in side.nodes.values() if node.holds]
    if any(each.kind == "buffer" and each.tensor.device == "meta" for each in weights):
        return "The values of weights are not compared, nor those of buffers on the meta device."
    if any(weight.tensor.subclass == UNKNOWN_SUBCLASS for weight in weights):
        return "The values of weights are not compared, nor how a .pt2 file packs them."
    return "The values of weights are not compared."


def summary(diffs: list[GraphDiff], original: Program, come: list[str], gone: list[str]) -> str:
    """Say what changed.

    Args:
        original: The first side before it got the other's paths.
        come, gone: The breaks and recompilations that only one side has.
    """
    modules = ModuleChanges(diffs, original)
    opening = modules.lines()
    rest = [modules.unexplained(diff) for diff in diffs] if opening else diffs
    entries = [*_rewrites(diffs, rest), *_changes(rest), *_moves(diffs)]
    entries.sort(key=lambda entry: (entry.is_consequence, -entry.count))
    limit = _MAX_ENTRIES_AFTER_MODULES if opening else _MAX_ENTRIES
    causes = _both_ends([entry for entry in entries if not entry.is_consequence], limit)
    room = max(limit - len(causes), 0)
    shown = causes + [entry for entry in entries if entry.is_consequence][:room]
    lines = [f"  {clipped(line, _MAX_WIDTH)}" for entry in shown for line in entry.lines]
    if len(entries) > len(shown):
        lines.append(f"  … {len(entries) - len(shown)} more kinds of change")
    counts = headline(diffs)
    if opening:
        counts = f"Ops: {counts}" + " Those that the modules do not explain:" * bool(lines)
    if cards := [f"{sign} {each}" for sign, own in (("+", come), ("-", gone)) for each in own]:
        opening += [clipped(line, _MAX_WIDTH) for line in _shortened(cards)]
        counts = counts if counts.startswith("Ops") else f"Ops: {counts}"
    return "\n".join([*opening, counts, *lines, caveat(diffs)])


def _both_ends(items: list[_Item], limit: int) -> list[_Item]:
    """Keep the most and the least common items, since a bug is often among the rare."""
    return items if len(items) <= limit else items[: limit // 2] + items[-(limit // 2) :]


def _times(count: int) -> str:
    return f" ×{count:,}" if count > 1 else ""


def _where(places: list[str]) -> str:
    # The picture shows many places better than a list does.
    return f", at {', '.join(places)}" if len(places) <= _MAX_PLACES else ""


def _title(node: Node) -> str:
    if node.holds:
        return "weight"
    if node.op == "placeholder":
        return f"input {label_of(node)}"
    return op_name(node) if node.op.startswith("call_") else node.op


def _changes(diffs: Sequence[GraphDiff]) -> Iterator[_Entry]:
    fields: dict[tuple[str, bool], dict[str, dict[str, None]]] = defaultdict(dict)
    for diff in diffs:
        for name, changes in diff.changed.items():
            node = diff.after.nodes[name]
            place = node.holds.path if node.holds else diff.after.key(name)
            for change in changes:
                what, values = _change_texts(change)
                variants = fields[f"~ {_title(node)} {what}", change.kind == "result"]
                variants.setdefault(values, {})[place] = None
    for (head, is_consequence), variants in fields.items():
        ranked = sorted(variants.items(), key=lambda item: -len(item[1]))
        count = sum(map(len, variants.values()))
        if len(ranked) == 1 or (len(ranked) <= _MAX_VARIANTS and not is_consequence):
            lines = [f"{head}{values}{_times(len(at))}{_where([*at])}" for values, at in ranked]
        else:
            shown = ranked[:1] if is_consequence else _both_ends(ranked, _MAX_VARIANTS)
            lines = [f"{head}{_times(count)}"]
            lines += [f"    {values[2:]}{_times(len(at))}{_where([*at])}" for values, at in shown]
            lines.append(f"    … and {counted(len(ranked) - len(shown), 'other')}")
        yield _Entry(count, lines, is_consequence)


def _change_texts(change: Change) -> tuple[str, str]:
    """Return what changed, and how. A new weight's shape follows from its layer."""
    if change.kind == "weight" and ABSENT in (change.old, change.new):
        return f"{'gains' if change.old == ABSENT else 'loses'} {change.field}", ""
    return change.field, f": {change.old} -> {change.new}"


def _moves(diffs: Sequence[GraphDiff]) -> Iterator[_Entry]:
    routes: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for diff in diffs:
        for name, route in diff.moved.items():
            routes[route][diff.after.key(name)] = _title(diff.after.nodes[name])
    lines = []
    for (source, target), ops in routes.items():
        way = f"from {source} to {target}" if source else f"into {target}"
        lines.append(f"> {way if target else f'out of {source}'}: {_listed([*ops.values()], ', ')}")
    if len(lines) > _MAX_CODE_LINES:
        lines[_MAX_CODE_LINES:] = [f"> … and {len(lines) - _MAX_CODE_LINES} more moves"]
    if lines:
        yield _Entry(0, lines)


def _rewrites(diffs: Sequence[GraphDiff], unexplained: Sequence[GraphDiff]) -> Iterator[_Entry]:
    """Yield an entry for each list of ops that went and came, with the code of each variant."""
    kinds: dict[str, dict[_Code, dict[str, str]]] = defaultdict(dict)
    for diff, rest in zip(diffs, unexplained):
        removed, added = set(rest.removed), set(rest.added)
        for rewrite in rewrites_of(diff):
            if removed.isdisjoint(rewrite.removed) and added.isdisjoint(rewrite.added):
                continue
            flat, names = (
                (diff.after, rewrite.added) if rewrite.added else (diff.before, rewrite.removed)
            )
            key = flat.key(names[-1])
            code = tuple(lines_of(diff, rewrite)) if rewrite.added else ()
            places = kinds[rewrite_title(diff, rewrite)].setdefault(code, {})
            module = module_of(diff, rewrite)
            places[key] = f"{key} in {module}" if module else key
            if not (rewrite.added and rewrite.removed) and (source := _source_of(flat, names)):
                places[key] += f" after {source}"
    for title, variants in kinds.items():
        ranked = _ranked(variants)
        count = sum(len(places) for _, places in ranked)
        head = title + _times(count) + (_where(ranked[0][1]) if len(ranked) == 1 else "")
        yield _Entry(count, [head, *_variant_lines(ranked)])


def _source_of(flat: FlatGraph, names: list[str]) -> str:
    """Return the key of the first node that these read from outside, other than a weight."""
    inside = set(names)
    operands = (each for name in names for each in flat.nodes[name].operands if each not in inside)
    return next((flat.key(each) for each in operands if not flat.nodes[each].holds), "")


def _ranked(variants: dict[_Code, dict[str, str]]) -> list[tuple[_Code, list[str]]]:
    """List the variants with their places, the commonest first.

    Where the numbers differ from place to place, as a quantization's scales do, all that counts is
    which of them are equal. So a dequantize that does not match its quantize stands out.
    """
    groups: dict[_Code, tuple[_Code, list[str]]] = {}
    are_all_own = len(variants) > _MAX_VARIANTS and max(map(len, variants.values())) <= _MAX_PLACES
    for code, places in variants.items():
        groups.setdefault(number_pattern(code) if are_all_own else code, (code, []))[1].extend(
            places.values()
        )
    ranked = sorted(groups.values(), key=lambda variant: -len(variant[1]))
    if len(groups) < len(variants):
        ranked[0] = (*ranked[0][0], "(each with numbers of its own)"), ranked[0][1]
    return ranked


def number_pattern(code: _Code) -> _Code:
    """Number the distinct fractions, and blank whole numbers, which may be equal by chance."""
    seen: dict[str, int] = {}

    def letter(number: re.Match[str]) -> str:
        return f"#{seen.setdefault(number[0], len(seen))}" if "." in number[0] else "#"

    return tuple(_NUMBER.sub(letter, line) for line in code)


def _variant_lines(ranked: list[tuple[_Code, list[str]]]) -> Iterator[str]:
    """Yield the commonest variant in full, and only the differing lines of the others."""
    usual = ranked[0][0]
    if len(ranked) == 1:
        yield from (f"    {line}" for line in _shortened(usual))
        return
    shown = _both_ends(ranked, _MAX_VARIANTS)
    for code, places in shown:
        own = code if code is usual else [line for line in code if line not in set(usual)] or code
        count = "once" if len(places) == 1 else f"{len(places):,} times"
        is_the_rule = code is usual and len(places) > len(ranked[1][1])
        yield f"    {count}{'' if is_the_rule else _where(places)}:"
        yield from (f"      {line}" for line in _shortened(own))
    if len(ranked) > len(shown):
        yield f"    … and {counted(len(ranked) - len(shown), 'other form')}"


def _shortened(code: Sequence[str]) -> list[str]:
    if len(code) <= _MAX_CODE_LINES:
        return list(code)
    half = _MAX_CODE_LINES // 2
    return [*code[:half], f"… {len(code) - 2 * half} more lines", *code[-half:]]


def rewrite_title(diff: GraphDiff, rewrite: Rewrite) -> str:
    gone = [diff.before.nodes[name] for name in rewrite.removed]
    come = [diff.after.nodes[name] for name in rewrite.added]
    if not come:
        return f"- {_listed(list(map(_title, gone)), ', ')}"
    if not gone:
        return f"+ {_listed(list(map(_title, come)), ', ')}"
    old, new = ([_title(node) for node in nodes] for nodes in (gone, come))
    if old == new:  # as for two overloads of one op
        old, new = ([n.holds.path if n.holds else n.target for n in side] for side in (gone, come))
    return f"{_listed(old, ' + ')} -> {_listed(new, ' + ')}"


def _listed(ops: list[str], joint: str) -> str:
    if len(ops) > _MAX_OPS:
        ops = [*ops[:_MAX_OPS], f"{len(ops) - _MAX_OPS:,} more"]
    return joint.join(ops)
