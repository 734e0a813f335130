"""Pairing the nodes of two graphs by structure and provenance. Names only break ties."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from fxdraw.graph.model import Graph, Node
from fxdraw.graph.values import unwired

#: How many unpaired nodes a search for a partner may pass, on either side.
_REACH = 48

Links = Mapping[str, list[str]]


def match_nodes(before: Graph, after: Graph) -> dict[str, str]:
    """For each node of `before` that lives on, its name in `after`."""
    numbers: dict[Hashable, int] = {}
    old, new = _Side(before, numbers), _Side(after, numbers)
    _pair_inputs(old, new)
    for side in old, new:
        side.fingerprint()
    # From the surest evidence to the weakest.
    _pair_by(old, new, lambda side, n: (side.above[n], side.below[n]), unique=False)
    _pair_by(old, new, lambda side, n: side.identity(n), unique=True)
    _pair_by(old, new, lambda side, n: side.above[n], unique=True)
    _pair_by(old, new, lambda side, n: side.below[n] if side.users[n] else None, unique=True)
    for kind in _Side.exact, _Side.kind:
        for downwards in True, False, True:
            _pair_neighbours(old, new, kind, downwards)
    _pair_by(old, new, lambda side, n: side.identity(n), unique=False)
    return old.partner


class _Side:
    def __init__(self, graph: Graph, numbers: dict[Hashable, int]) -> None:
        self.nodes = {node.name: node for node in graph.nodes}
        self.inputs = {node.name: node.operands for node in graph.nodes}
        self.users: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name, operands in self.inputs.items():
            for operand in operands:
                self.users[operand].append(name)
        self.partner: dict[str, str] = {}
        #: Equal where all ancestors are alike; equal where all descendants are.
        self.above: dict[str, int] = {}
        self.below: dict[str, int] = {}
        #: For each input, a number that its partner shares.
        self.input_numbers: dict[str, int] = {}
        self._numbers = numbers
        self._exact: dict[str, int] = {}

    def kind(self, name: str) -> Hashable:
        node = self.nodes[name]
        if node.holds:
            return "weight", node.holds.kind if node.holds.kind == "constant" else node.holds.path
        if node.op == "placeholder":
            return node.op, self.input_numbers.get(name, id(node))
        return node.op, "" if node.op == "output" or (
            node.op == "get_attr" and node.graphs
        ) else node.target

    def exact(self, name: str) -> Hashable:
        if name not in self._exact:
            node = self.nodes[name]
            arguments = tuple(map(unwired, (*node.args, *(value for _, value in node.kwargs))))
            self._exact[name] = self._number((self.kind(name), arguments))
        return self._exact[name]

    def identity(self, name: str) -> Hashable:
        """What it is whatever its place: the output, a weight, or a call of one module."""
        node = self.nodes[name]
        named = node.op in ("output", "call_module") or (
            node.holds and node.holds.kind != "constant"
        )
        return self.kind(name) if named else None

    def fingerprint(self) -> None:
        for name, operands in self.inputs.items():
            self.above[name] = self._number((self.exact(name), *map(self.above.get, operands)))
        uses: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for name in reversed(self.nodes):
            self.below[name] = self._number((self.exact(name), "users", *sorted(uses[name])))
            for slot, operand in enumerate(self.inputs[name]):
                uses[operand].append((self.below[name], slot))

    def unpaired(self) -> list[str]:
        return [name for name in self.nodes if name not in self.partner]

    def _number(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))


def _pair(old: _Side, new: _Side, a: str, b: str) -> None:
    old.partner[a], new.partner[b] = b, a


def _pair_inputs(old: _Side, new: _Side) -> None:
    """By position or, if one came or went, by label first."""
    olds, news = (
        [n for n in side.nodes.values() if n.op == "placeholder" and not n.holds]
        for side in (old, new)
    )
    labelled = {node.labels: node for node in news} if len(olds) != len(news) else {}
    for node in olds:
        if partner := labelled.pop(node.labels, None):
            _pair(old, new, node.name, partner.name)
    rest = (
        [n.name for n in nodes if n.name not in s.partner]
        for nodes, s in ((olds, old), (news, new))
    )
    for a, b in zip(*rest):
        _pair(old, new, a, b)
    for number, (a, b) in enumerate(old.partner.items()):
        old.input_numbers[a] = new.input_numbers[b] = number


def _pair_by(
    old: _Side, new: _Side, key: Callable[[_Side, str], Hashable], *, unique: bool
) -> None:
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((old, new)):
        for name in side.unpaired():
            groups[key(side, name)][index].append(name)
    groups.pop(None, None)
    for olds, news in groups.values():
        if not unique or len(olds) == len(news) == 1:
            for a, b in zip(olds, news):
                _pair(old, new, a, b)


def _pair_neighbours(
    old: _Side, new: _Side, kind: Callable[[_Side, str], Hashable], downwards: bool
) -> None:
    """Look from each unpaired node to the nearest paired ones, and from their partners back."""
    towards, back = (new.inputs, old.users) if downwards else (new.users, old.inputs)
    left = Counter(kind(old, name) for name in old.unpaired())
    for name in new.unpaired()[:: 1 if downwards else -1]:
        node, wanted = new.nodes[name], kind(new, name)
        if not left[wanted]:
            continue
        scores: dict[str, float] = defaultdict(float)
        for anchor, out in _walk(towards[name], towards, new.partner).items():
            if anchor not in new.partner:
                continue
            for other, far in _walk(back[new.partner[anchor]], back, old.partner).items():
                fits = other not in old.partner and kind(old, other) == wanted
                if fits and (out + far == 0 or not _strangers(old.nodes[other], node)):
                    scores[other] += 1 / (1 + out + far)
        if scores:
            best = max(scores, key=lambda o: (_kinship(old.nodes[o], node), scores[o], o == name))
            _pair(old, new, best, name)
            left[wanted] -= 1


def _walk(start: Iterable[str], links: Links, paired: Mapping[str, str]) -> dict[str, int]:
    """How far each node is, passing only through unpaired ones."""
    far = dict.fromkeys(start, 0)
    queue = [name for name in far if name not in paired]
    for name in queue:
        if len(queue) > _REACH:
            break
        for other in links[name]:
            if other not in far:
                far[other] = far[name] + 1
                queue += [other] * (other not in paired)
    return far


def _place(node: Node) -> list[str]:
    return [scope.path for scope in node.scopes]


def _strangers(a: Node, b: Node) -> bool:
    return bool(a.scopes and b.scopes) and _place(a) != _place(b)


def _kinship(a: Node, b: Node) -> int:
    return (bool(a.scopes) and _place(a) == _place(b)) + (
        a.source is not None and a.source == b.source
    )
