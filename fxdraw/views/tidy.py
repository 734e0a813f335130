"""Making a compact picture's items fewer and better named."""

from __future__ import annotations

from collections import Counter, defaultdict

from fxdraw.graph.model import Tensor
from fxdraw.views.families import family_of, op_name
from fxdraw.views.items import Item, Level, users_of

_MIN_PRELUDE = 6
_PRELUDE = Level("prelude", title="masks and indices")


def tidy(items: list[Item]) -> list[Item]:
    _name_after_modules(items)
    items = _join_reshapes(items)
    _group_preludes(items)
    return items


def _name_after_modules(items: list[Item]) -> None:
    """A module that is one op, as a Linear is after export, is a box and not a frame."""
    working = [item for item in items if item.kind != "weight"]
    population = Counter(i.place[:end] for i in working for end in range(1, len(i.place) + 1))
    for item in items:
        while item.place and item.place[-1].kind == "module" and population[item.place] == 1:
            if item.kind == "op":
                item.module = item.module or item.place[-1]
            item.place = item.place[:-1]


def _join_reshapes(items: list[Item]) -> list[Item]:
    """A run such as view, transpose becomes one item."""
    users = users_of(items)
    joined: dict[Item, Item] = {}
    for item in items:
        if len(item.sources) != 1 or item.weights or not _only_reshapes(item):
            continue
        source = item.sources[0][1]
        first = joined.get(source, source)
        alone = len(users[source]) == 1 and not first.quantized
        if alone and source.place == item.place and _only_reshapes(source):
            joined[item] = first
            first.nodes += item.nodes
            first.members += item.members
            first.notes += item.notes
            first.results, first.quantized, first.arguments = item.results, item.quantized, []
    for item in items:
        item.sources = [(position, joined.get(source, source)) for position, source in item.sources]
    return [item for item in items if item not in joined]


def _only_reshapes(item: Item) -> bool:
    """Without a known result, the arguments are all that would tell what the run does."""
    plain = (
        item.kind == "op"
        and not item.module
        and not (item.title or item.mark)
        and bool(item.results)
    )
    return plain and family_of(op_name(item.nodes[0])) == "shape"


def _group_preludes(items: list[Item]) -> None:
    """The ops beside a module's layers that depend on no weight and no float input."""
    has_layers = {item.place[:end] for item in items for end in range(len(item.place))}
    has_layers |= {item.place for item in items if item.module}
    found: dict[tuple[Level, ...], list[Item]] = defaultdict(list)
    members: set[Item] = set()
    for item in items:
        loose = item.kind == "op" and not item.module and not item.weights and bool(item.results)
        fed = all(s in members or (s.kind == "input" and _is_whole(s)) for _, s in item.sources)
        if loose and fed and item.place in has_layers and (_is_whole(item) or item.sources):
            members.add(item)
            found[item.place].append(item)
    for group in found.values():
        if len(group) >= _MIN_PRELUDE and sum(map(_is_whole, group)) * 2 > len(group):
            for item in group:
                item.place += (_PRELUDE,)


def _is_whole(item: Item) -> bool:
    dtypes = [r.value.dtype or "float" for r in item.results if isinstance(r.value, Tensor)]
    return bool(dtypes) and not any("float" in dtype for dtype in dtypes)
