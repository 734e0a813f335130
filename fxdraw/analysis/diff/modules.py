"""What differs between two models, module by module, with each change said once.

+ model.layers.*.self_attn.q_norm: RMSNorm
~ model.layers: 32 -> 36 × DecoderLayer
~ 14336 -> 12288: out_features of gate_proj, up_proj; in_features of down_proj
"""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.fields import ABSENT, Change
from fxdraw.analysis.diff.wrappers import classes_of, prefixes_of
from fxdraw.analysis.module_tree import lineage
from fxdraw.graph.formatting import amount, counted
from fxdraw.graph.model import Node, Program
from fxdraw.graph.ops import op_name, op_of, short_class
from fxdraw.graph.parameters import count_parameters

_MAX_NAMES, _MAX_PARTS, _MAX_LINES = 3, 3, 16


class ModuleChanges:
    """The changes by module. There are none for graphs that the user made, whose ops are the point.

    Args:
        original: The first side, with its own paths.
    """

    def __init__(self, diffs: list[GraphDiff], original: Program) -> None:
        self._diffs, self._original = diffs, original
        self._before, self._after = diffs[0].before.program, diffs[0].after.program
        sides = self._before, self._after
        self._applies = all(side.classes and side.method != "given" for side in sides)
        self._applies &= any(diff.size for diff in diffs)
        self._olds, self._news = (_used_modules(side) if self._applies else {} for side in sides)
        self._prefixes = _class_prefixes(self._olds, self._news)
        self._stacks = self._find_stacks()
        old_paths, new_paths = _with_parents(self._olds), _with_parents(self._news)
        self._removed = _outermost(path for path in self._olds if path not in new_paths)
        self._added = _outermost(path for path in self._news if path not in old_paths)
        #: The modules that hold the other side's module in its place, and those of another class.
        self._wrappers = [
            path for path in self._news if path not in self._olds and path in old_paths
        ] + [path for path in self._olds if path not in self._news and path in new_paths]
        self._replaced = [
            path
            for path, kind in self._olds.items()
            if path in self._news and self._stem(kind, 0) != self._stem(self._news[path], 1)
        ]

    def lines(self) -> list[str]:
        """Return a heading and the changes, or nothing if modules explain none of them."""
        groups = self._counts(), self._modules(), self._classes(), self._settings()
        found = [line for group in groups for line in _shortened(list(group))]
        if found and (paths := [path for path in self._with_other_ops() if path]):
            found.append(f"~ other ops in {self._names(paths)}")
        return [self._heading(), *(f"  {line}" for line in found)] if found else []

    def unexplained(self, diff: GraphDiff) -> GraphDiff:
        """Return a diff with only the differences that `lines` does not account for."""
        whole, own = {*self._removed, *self._added}, {*self._wrappers, *self._replaced}

        def is_explained(node: Node) -> bool:
            return _path_of(node) in own or not whole.isdisjoint(lineage(_path_of(node)))

        changed = {
            name: kept
            for name, changes in diff.changed.items()
            if (kept := [each for each in changes if _is_left_to_ops(each, diff.after.nodes[name])])
            if not is_explained(diff.after.nodes[name])
            if not any(is_explained(diff.after.nodes[at]) for at in diff.after.nodes[name].operands)
        }
        removed = [name for name in diff.removed if not is_explained(diff.before.nodes[name])]
        added = [name for name in diff.added if not is_explained(diff.after.nodes[name])]
        return replace(diff, removed=removed, added=added, changed=changed)

    def _with_other_ops(self) -> Iterator[str]:
        for diff in map(self.unexplained, self._diffs):
            yield from (_path_of(diff.before.nodes[name]) for name in diff.removed)
            yield from (_path_of(diff.after.nodes[name]) for name in diff.added)

    def _heading(self) -> str:
        sides = self._original, self._after
        names = " -> ".join(dict.fromkeys(side.name for side in sides))
        counts = dict.fromkeys(amount(count_parameters(side.parameters or ())) for side in sides)
        prefixes = " and ".join(f"{each}." for each in prefixes_of(*sides) if each)
        heading = f"{names}, {' -> '.join(counts).replace('G', 'B')} parameters"
        return f"{heading}, apart from the prefix {prefixes}" if prefixes else f"{heading}."

    def _stem(self, kind: str, side: int) -> str:
        return short_class(kind).removeprefix(self._prefixes[side])

    def _find_stacks(self) -> set[str]:
        """Find the containers whose numbered modules are all of one class."""
        kinds: dict[tuple[str, int], list[str]] = defaultdict(list)
        for side, modules in enumerate((self._olds, self._news)):
            for path, kind in modules.items():
                parent, _, name = path.rpartition(".")
                if name.isdecimal():
                    kinds[parent, side].append(kind)
        mixed = {path for (path, _), own in kinds.items() if len(set(own)) > 1}
        return {path for (path, _), own in kinds.items() if len(own) > 1} - mixed

    def _pattern(self, path: str) -> str:
        """Return a path with * for the number of each copy, as in "layer*.*.conv1"."""
        names, paths = path.split("."), lineage(path)
        for at, own in enumerate(paths):
            if own in self._stacks and own != path:
                names[at] = re.sub(r"(?<=\D)\d+$", "*", names[at])
            if names[at].isdecimal() and own.rpartition(".")[0] in self._stacks:
                names[at] = "*"
        return ".".join(names)

    def _is_a_copy(self, path: str) -> bool:
        """Return whether a module is one more in a stack that both sides have."""
        parent = path.rpartition(".")[0]
        has_both = not parent or (parent in self._olds and parent in self._news)
        return self._pattern(path).endswith("*") and has_both

    def _counts(self) -> Iterator[str]:
        copies = [path for path in (*self._added, *self._removed) if self._is_a_copy(path)]
        for parent, path in {each.rpartition(".")[0]: each for each in copies}.items():
            old, new = (len(_numbered(side, parent)) for side in (self._olds, self._news))
            kind = short_class(self._news.get(path) or self._olds[path])
            is_replaced = any(each.rpartition(".")[0] == parent for each in self._replaced)
            kind = "block" if is_replaced else kind
            yield f"~ {self._short(parent) or 'the model'}: {old} -> {new} × {kind}"

    def _modules(self) -> Iterator[str]:
        for sign, paths, side in ("-", self._removed, self._olds), ("+", self._added, self._news):
            found: dict[tuple[str, str], list[str]] = defaultdict(list)
            for path in paths:
                if not self._is_a_copy(path):
                    found[self._pattern(path), self._described(path, side)].append(path)
            for (_, kind), own in found.items():
                yield f"{sign} {self._place(own)}: {kind}"

    def _described(self, path: str, side: dict[str, str]) -> str:
        """Name a module's class, with the stacks within it. A container goes by its content."""
        inner = {p: kind for p, kind in side.items() if p.startswith(f"{path}.")}
        name = short_class(side[path])
        if name in ("ModuleDict", "ModuleList") and len(inner) == 1:
            return short_class(*inner.values())
        copies = (kind for p, kind in inner.items() if p.rpartition(".")[0] in self._stacks)
        stacks = Counter(map(short_class, copies)).most_common(2)
        within = ", ".join(f"{count} × {kind}" for kind, count in stacks)
        return f"{name}, with {within}" if within else name

    def _classes(self) -> Iterator[str]:
        found: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in self._replaced:
            found[short_class(self._olds[path]), short_class(self._news[path])].append(path)
        for (old, new), paths in found.items():
            yield f"~ {old} -> {new}: {self._names(paths)}"
        wrapped: dict[str, list[str]] = defaultdict(list)
        for path in self._wrappers:
            sign, side = ("+", self._news) if path in self._news else ("-", self._olds)
            if path not in lineage(self._prefix):
                wrapped[f"{sign} a wrapper ({short_class(side[path])})"].append(path)
        for kind, paths in wrapped.items():
            yield f"{kind} around {self._names(paths)}"
        if any(self._prefixes):
            yield "~ the names of classes: {}… -> {}…".format(*self._prefixes)

    def _settings(self) -> Iterator[str]:
        """Yield a line for each old and new value, with all that it is the value of."""
        found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        replaced = set(self._replaced)
        every = (each for diff in self._diffs for own in diff.changed.values() for each in own)
        widths = {size for each in every if each.kind == "weight" for size in _new_sizes(each)}
        for diff in self._diffs if self._applies else ():
            for name, changes in diff.changed.items():
                node = diff.after.nodes[name]
                path = _path_of(node)
                # A reshape's sizes follow from the widths. One number alone may count heads.
                if not node.layer and op_of(node).family == "shape" and widths:
                    changes = [c for c in changes if c.old.isdecimal() and c[1:3] not in widths]
                if path not in self._olds:
                    continue
                for what, values in _settings_of(node, changes):
                    if what != "class" or path not in replaced:
                        found[values][what].append(path)
        for values, places in found.items():
            owners: dict[str, list[str]] = defaultdict(list)
            for what, paths in places.items():
                owners[self._names(paths)].append(what)
            parts = [(", ".join(whats), names) for names, whats in owners.items()]
            if len(parts) == 1:
                yield f"~ {parts[0][0]}: {values}, in {parts[0][1]}"
            else:
                rest = f"; and {len(parts) - _MAX_PARTS} more" * (len(parts) > _MAX_PARTS)
                yield f"~ {values}: {'; '.join(map(' of '.join, parts[:_MAX_PARTS]))}{rest}"

    def _names(self, paths: list[str]) -> str:
        """List modules by their last names. Those that are only some of their like go by path."""
        groups: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            groups[self._pattern(path)].append(path)
        names = list(dict.fromkeys(self._place(own, is_short=True) for own in groups.values()))
        rest = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
        return ", ".join(names[:_MAX_NAMES]) + rest

    def _place(self, paths: list[str], *, is_short: bool = False) -> str:
        """Name modules of one pattern, and say if the other copies of their block lack them."""
        pattern = self._pattern(paths[0])
        block, star, name = pattern.rpartition("*")
        if star and len(paths) < self._copies[block + star]:
            if len(paths) <= 2:
                return ", ".join(map(self._short, paths))
            return f"{self._short(pattern)} ({len(paths)} of {self._copies[block + star]})"
        is_of_all = is_short and star and name and not re.search(r"(^|\.)\d+\.", block)
        return name[1:] if is_of_all else self._short(pattern) or "the model"

    @functools.cached_property
    def _copies(self) -> Counter[str]:
        """How many modules of each pattern both sides have."""
        return Counter(self._pattern(path) for path in self._olds if path in self._news)

    @functools.cached_property
    def _prefix(self) -> str:
        return prefixes_of(self._original, self._after)[1]

    def _short(self, path: str) -> str:
        return "" if path == self._prefix else path.removeprefix(f"{self._prefix}.")


def _used_modules(program: Program) -> dict[str, str]:
    """Map the path of each module that ran or has parameters to its class."""
    nodes = (node for graph in program.graphs for node in graph.nodes)
    paths = {_path_of(node) for node in nodes} | {each.path for each in program.parameters or ()}
    used = _with_parents(paths)
    return {path: kind for path, kind in classes_of(program).items() if path in used}


def _path_of(node: Node) -> str:
    return node.holds.path.rpartition(".")[0] if node.holds else node.module


def _is_left_to_ops(change: Change, node: Node) -> bool:
    return change.kind == "wiring" or (change.kind != "result" and not _path_of(node))


def _with_parents(paths: Iterable[str]) -> set[str]:
    return {each for path in paths for each in lineage(path)}


def _outermost(paths: Iterable[str]) -> list[str]:
    every = dict.fromkeys(paths)
    return [path for path in every if every.keys().isdisjoint(lineage(path)[:-1])]


def _numbered(modules: Iterable[str], parent: str) -> list[str]:
    parts = (path.rpartition(".") for path in modules)
    return [name for own, _, name in parts if own == parent and name.isdecimal()]


def _class_prefixes(olds: dict[str, str], news: dict[str, str]) -> tuple[str, str]:
    """Return the beginnings, as "Llama" and "Qwen3", in which several classes alone differ."""
    shared = {(short_class(kind), short_class(news[p])) for p, kind in olds.items() if p in news}
    counts: Counter[tuple[str, str]] = Counter()
    for old, new in shared:
        endings = (old[at:] for at, letter in enumerate(old) if letter.isupper())
        ending = next(filter(new.endswith, endings), "")
        if ending and old != new:
            counts[old.removesuffix(ending), new.removesuffix(ending)] += 1
    best = max(sorted(counts), key=counts.__getitem__, default=("", ""))
    return best if counts[best] > 1 else ("", "")


def _new_sizes(change: Change) -> Iterable[tuple[str, str]]:
    """Pair the old and new sizes in two texts such as "f32 64×32"."""
    return zip(*(text.rpartition(" ")[2].split("×") for text in (change.old, change.new)))


def _settings_of(node: Node, changes: list[Change]) -> Iterator[tuple[str, str]]:
    """Yield what changed in a node and how, less what follows from that or from other nodes."""
    has_settings = any(change.kind == "setting" for change in changes)
    for change in changes:
        values = f"{change.old} -> {change.new}"
        if change.kind == "freezing":
            yield "weights", values
        elif change.kind == "weight" and ABSENT in (change.old, change.new):
            yield change.field, "added" if change.old == ABSENT else "removed"
        elif change.kind == "weight" and not has_settings:
            yield change.field, values
        elif change.field == "shape" and op_of(node).family == "attention" and not node.layer:
            heads = [text.split("×")[1:2] for text in (change.old, change.new)]
            if change.new.count("×") == 3 and heads[0] != heads[1]:
                yield "heads", f"{''.join(heads[0])} -> {''.join(heads[1])}"
        elif change.kind != "setting":
            continue
        elif node.holds:
            is_unspelled = change.old.startswith("checksum")
            yield node.holds.name, "other values" if is_unspelled else values
        elif node.layer:
            yield change.field, values
        else:
            is_named = not change.field.startswith("argument")
            yield f"{op_name(node)}'s {change.field}" if is_named else op_name(node), values


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MAX_LINES:
        return lines
    return [*lines[:_MAX_LINES], f"… and {counted(len(lines) - _MAX_LINES, 'more such change')}"]
