"""Pairing the nodes of two graphs by structure and provenance."""

from __future__ import annotations

import difflib
import enum
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping

from fxdraw.analysis.diff.flatten import FlatGraph, frontiers
from fxdraw.analysis.diff.normalization import inputs_of, label_of
from fxdraw.graph.model import Node
from fxdraw.graph.ops import op_of
from fxdraw.graph.values import unwired

#: How many nodes a search for a match may look at, on either side.
_REACH = 48
#: Aligning two lists takes up to the product of their lengths.
_MAX_ALIGNED = 250_000
#: Tracers number the constants that they find, so such a name says nothing.
_TRACED_CONSTANT = re.compile(r"(_tensor_constant|lifted_tensor_)\d+$")
_ARGUMENT = re.compile(r"[^.\[]*")

Links = Mapping[str, list[str]]
#: Gives equal values for the nodes that may pair up, and None for one that may not.
Key = Callable[["_Side", str], Hashable]


class Hint(enum.Enum):
    """What pairs nodes of one kind before their structure does."""

    NONE = enum.auto()
    #: These two suit a pass that edits a few nodes in place.
    NAMES = enum.auto()
    ORDER = enum.auto()
    #: This one suits two models, whose modules may have equal paths.
    MODULES = enum.auto()


def match_nodes(before: FlatGraph, after: FlatGraph, hint: Hint) -> dict[str, str]:
    """Map each node of `before` that lives on to its name in `after`."""
    numbers: dict[Hashable, int] = {}
    old, new = _Side(before, numbers), _Side(after, numbers)
    _pair_inputs(old, new)
    if hint is Hint.ORDER:
        _pair_ends(old, new)
    if hint is Hint.NAMES:
        _pair_by(old, new, lambda side, n: (side.own_name(n), side.kind(n)), unique=True)
    if hint is Hint.MODULES:
        _pair_within_modules(old, new)
    for side in old, new:
        side.take_fingerprints()
    # From the surest evidence to the weakest.
    _pair_by(old, new, lambda side, n: (side.above[n], side.below[n]), unique=False)
    _pair_by(old, new, _Side.identity, unique=True)
    _pair_by(old, new, lambda side, n: (side.outline[n], side.exact(n)), unique=False)
    _pair_by(old, new, lambda side, n: side.outline[n], unique=False)
    _pair_by(old, new, lambda side, n: side.above[n], unique=True)
    _pair_by(old, new, lambda side, n: side.below[n] if side.users[n] else None, unique=True)
    for kind in _Side.exact, _Side.kind:
        for downwards in True, False, True:
            _pair_neighbours(old, new, kind, downwards)
    _pair_by(old, new, _Side.identity, unique=False)
    _unpair_fused(old, new)
    if hint is Hint.MODULES:
        _unpair_across_modules(old, new)
    return old.matches


def path_in_argument(node: Node) -> str:
    """Return `['x']` for the input `batch['x']`."""
    return _ARGUMENT.sub("", label_of(node), count=1)


class _Side:
    """One graph, with numbers for its nodes that mean the same on the other side.

    Attributes:
        above: Equal for nodes whose ancestors are all alike.
        below: Likewise for descendants.
        outline: Equal where both are alike, but for their constants.
        input_numbers: For each input, a number that its match shares.
    """

    def __init__(self, flat: FlatGraph, numbers: dict[Hashable, int]) -> None:
        self.flat, self.nodes, self.users = flat, flat.nodes, flat.users()
        self.inputs = {name: node.operands for name, node in self.nodes.items()}
        self.matches: dict[str, str] = {}
        self.above: dict[str, int] = {}
        self.below: dict[str, int] = {}
        self.outline: dict[str, tuple[int, int]] = {}
        self.input_numbers: dict[str, int] = {}
        self._numbers = numbers
        self._exact: dict[str, int] = {}

    def own_name(self, name: str) -> str:
        return self.flat.steps[name].node.name

    def kind(self, name: str) -> Hashable:
        """Return a key that two nodes must share to match."""
        node = self.nodes[name]
        if node.holds:
            return "weight", "" if _is_traced_constant(node) else self.flat.paths[name]
        if node.op == "placeholder":
            return node.op, self.input_numbers.get(name, id(node))
        if node.op == "call_function":  # FX's code has "math_sqrt" for "math.sqrt"
            return node.op, node.target.replace(".", "_")
        return node.op, "" if node.op == "output" else self.flat.paths.get(name, node.target)

    def exact(self, name: str) -> Hashable:
        """Return a key for the node's kind and its constants."""
        if name not in self._exact:
            node = self.nodes[name]
            values = (*node.args, *(value for _, value in node.kwargs))
            arguments = () if node.op == "placeholder" else tuple(map(unwired, values))
            self._exact[name] = self._number((self.kind(name), arguments))
        return self._exact[name]

    def identity(self, name: str) -> Hashable:
        """Return the kind of an output, a weight or a module call, which match anywhere."""
        node = self.nodes[name]
        is_named = node.op in ("output", "call_module") or node.holds
        return self.kind(name) if is_named and not _is_traced_constant(node) else None

    def take_fingerprints(self) -> None:
        self.above, self.below = self._fingerprints(self.exact)
        above, below = self._fingerprints(self.kind)
        self.outline = {name: (above[name], below[name]) for name in self.nodes}

    def unpaired(self) -> list[str]:
        return [name for name in self.nodes if name not in self.matches]

    def _fingerprints(self, own: Callable[[str], Hashable]) -> tuple[dict[str, int], ...]:
        above: dict[str, int] = {}
        below: dict[str, int] = {}
        for name, operands in self.inputs.items():
            above[name] = self._number((own(name), *map(above.get, operands)))
        uses: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for name in reversed(self.nodes):
            below[name] = self._number((own(name), "users", *sorted(uses[name])))
            for slot, operand in enumerate(self.inputs[name]):
                uses[operand].append((below[name], slot))
        return above, below

    def _number(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))


def _is_traced_constant(node: Node) -> bool:
    return node.holds is not None and _TRACED_CONSTANT.search(node.holds.path) is not None


def _pair(old: _Side, new: _Side, a: str, b: str) -> None:
    old.matches[a], new.matches[b] = b, a


def _pair_inputs(old: _Side, new: _Side) -> None:
    """Pair inputs by position and path or, if one came or went, by label first."""
    sides = old, new
    inputs = [inputs_of(side.flat) for side in sides]
    labels = [{label_of(node): node.name for node in nodes} for nodes in inputs]
    # fxdraw's own captures list keyword inputs in the order in which the call gave them.
    is_one_captured = [side.flat.program.method for side in sides].count("given") == 1
    by_label = len(inputs[0]) != len(inputs[1]) or (
        is_one_captured and labels[0].keys() == labels[1].keys()
    )
    olds, news = labels if by_label else map(_by_position, inputs)
    for key, name in olds.items():
        if key in news:
            _pair(old, new, name, news[key])
    rest = ([n.name for n in nodes if n.name not in s.matches] for nodes, s in zip(inputs, sides))
    for a, b in zip(*rest):
        _pair(old, new, a, b)
    for number, (a, b) in enumerate(old.matches.items()):
        old.input_numbers[a] = new.input_numbers[b] = number


def _by_position(inputs: list[Node]) -> dict[str, str]:
    """Key the inputs' names by labels with a position for the argument, such as "0['x']"."""
    positions: dict[str, int] = {}
    found = {}
    for node in inputs:
        path = path_in_argument(node)
        argument = label_of(node).removesuffix(path) if path else node.name
        found[f"{positions.setdefault(argument, len(positions))}{path}"] = node.name
    return found


def _pair_by(old: _Side, new: _Side, key: Key, *, unique: bool) -> None:
    """Pair nodes of equal keys in order or, with `unique`, only if each side has one."""
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((old, new)):
        for name in side.unpaired():
            groups[key(side, name)][index].append(name)
    groups.pop(None, None)
    for olds, news in groups.values():
        if not unique or len(olds) == len(news) == 1:
            for a, b in zip(olds, news):
                _pair(old, new, a, b)


def _pair_ends(old: _Side, new: _Side) -> None:
    """Pair calls from the start and from the end, for as long as their kinds are equal."""
    calls = [
        [n for n, node in side.nodes.items() if node.op.startswith("call_")] for side in (old, new)
    ]
    for step in 1, -1:
        for a, b in zip(calls[0][::step], calls[1][::step]):
            if a in old.matches or b in new.matches or old.kind(a) != new.kind(b):
                break
            _pair(old, new, a, b)


def _pair_within_modules(old: _Side, new: _Side) -> None:
    """Pair the calls of each module by their kinds, as the lines of two texts are paired."""
    modules: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((old, new)):
        for name in side.unpaired():
            if (node := side.nodes[name]).op.startswith("call_") and not node.layer:
                modules[tuple((each.path, each.call) for each in node.scopes)][index].append(name)
    for olds, news in modules.values():
        if len(olds) * len(news) <= _MAX_ALIGNED:
            kinds = list(map(old.kind, olds)), list(map(new.kind, news))
            for a, b, size in difflib.SequenceMatcher(None, *kinds, False).get_matching_blocks():
                for pair in zip(olds[a : a + size], news[b : b + size]):
                    _pair(old, new, *pair)


def _unpair_across_modules(old: _Side, new: _Side) -> None:
    """Unpair the ops of a module that only one side has, which are new however they look."""
    paths = [{"", *(p for n in side.nodes.values() for p in _place(n))} for side in (old, new)]
    for a, b in list(old.matches.items()):
        nodes = old.nodes[a], new.nodes[b]
        is_shared = nodes[0].module in paths[1] and nodes[1].module in paths[0]
        if not (is_shared or nodes[1].layer):
            del old.matches[a], new.matches[b]


def _pair_neighbours(old: _Side, new: _Side, kind: Key, downwards: bool) -> None:
    """Look from each unpaired node to the nearest paired ones, and from their matches back."""
    towards, back = (new.inputs, old.users) if downwards else (new.users, old.inputs)
    left = Counter(kind(old, name) for name in old.unpaired())
    candidates = _Candidates(old, back, kind, downwards)
    for name in new.unpaired() if downwards else reversed(new.unpaired()):
        node, wanted = new.nodes[name], kind(new, name)
        if not left[wanted]:
            continue
        scores: dict[str, float] = defaultdict(float)
        for anchor, out in _distances(name, towards, new.matches).items():
            if anchor in new.matches:
                for other, far in candidates.near(new.matches[anchor], wanted).items():
                    if out + far == 0 or not _strangers(old, new, other, name):
                        scores[other] += 1 / (1 + out + far)
        if scores:
            best = max(scores, key=lambda o: (_kinship(old.nodes[o], node), scores[o], o == name))
            _pair(old, new, best, name)
            left[wanted] -= 1


def _unpair_fused(old: _Side, new: _Side) -> None:
    # One linear that does the work of three is a new node, and not the first of them.
    exchanges = [
        (a, b)
        for name, other in old.matches.items()
        for a, b in zip(old.inputs[name], new.inputs[other])
        if a not in old.matches and b not in new.matches
    ]
    if not exchanges:
        return
    old_sources, new_sources = frontiers(old.flat, old.matches), frontiers(new.flat, new.matches)
    for a, b in exchanges:
        for source in new_sources[b] & new.matches.keys():
            is_new_source = new.matches[source] not in old_sources[a]
            is_function = new.nodes[source].op in ("call_function", "call_method")
            if is_new_source and is_function and new.kind(source) == old.kind(a):
                del old.matches[new.matches.pop(source)]


class _Candidates:
    """Finds unpaired nodes near a paired one, in a time that does not grow with its links."""

    def __init__(self, side: _Side, links: Links, kind: Key, downwards: bool) -> None:
        self._side, self._links, self._kind, self._downwards = side, links, kind, downwards
        #: For a node with many links: those of each kind, with the next to be paired last.
        self._waiting: dict[str, dict[Hashable, list[str]]] = {}

    def near(self, anchor: str, wanted: Hashable) -> dict[str, int]:
        side = self._side
        if len(self._links[anchor]) > _REACH:
            found = dict.fromkeys(self._next_in_line(anchor, wanted), 0)
        else:
            found = _distances(anchor, self._links, side.matches)
        unpaired = (name for name in found if name not in side.matches)
        return {name: found[name] for name in unpaired if self._kind(side, name) == wanted}

    def _next_in_line(self, anchor: str, wanted: Hashable) -> list[str]:
        if anchor not in self._waiting:
            self._waiting[anchor] = defaultdict(list)
            links = self._links[anchor]
            for name in reversed(links) if self._downwards else links:
                self._waiting[anchor][self._kind(self._side, name)].append(name)
        waiting = self._waiting[anchor][wanted]
        while waiting and waiting[-1] in self._side.matches:
            waiting.pop()
        return waiting[:-_REACH:-1]


def _distances(start: str, links: Links, paired: Mapping[str, str]) -> dict[str, int]:
    """Count the unpaired nodes between `start` and each node near it."""
    far = {start: -1}
    queue = [start]
    for name in queue:
        if len(queue) > _REACH:
            break
        for other in itertools.islice(links[name], _REACH):
            if other not in far:
                far[other] = far[name] + 1
                if other not in paired:
                    queue.append(other)
    del far[start]
    return far


def _place(node: Node) -> list[str]:
    return [scope.path for scope in node.scopes]


def _strangers(old: _Side, new: _Side, a: str, b: str) -> bool:
    """Return whether two nodes are of other modules, or reshape tensors of other ranks."""
    first, second = old.nodes[a], new.nodes[b]
    if first.scopes and second.scopes and _place(first) != _place(second):
        return True
    if op_of(second).family != "shape" or not (old.inputs[a] and new.inputs[b]):
        return False
    shapes = old.nodes[old.inputs[a][0]].shapes, new.nodes[new.inputs[b][0]].shapes
    return all(shapes) and list(map(_rank, shapes[0])) != list(map(_rank, shapes[1]))


def _rank(shape: tuple[object, ...] | None) -> int:
    return len(shape or ())


def _kinship(a: Node, b: Node) -> int:
    same_module = bool(a.scopes) and _place(a) == _place(b)
    same_line = bool(a.source and b.source and a.source.is_same_line(b.source))
    return [same_module, same_line].count(True)
