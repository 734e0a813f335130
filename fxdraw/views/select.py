"""Globs over module paths, and the views that show only a part."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Mapping, Sequence

from fxdraw.errors import UnknownNameError, nearest
from fxdraw.views.flow import Flow
from fxdraw.views.formatting import counted
from fxdraw.views.items import Item, Level, users_of


def module_levels(item: Item) -> list[Level]:
    levels = [level for level in item.place if level.kind == "module"]
    return [*levels, item.module] if item.module else levels


def matching_paths(option: str, globs: Sequence[str], items: Iterable[Item]) -> set[str]:
    """A ModuleList is never called, so a glob that names one stands for the modules in it."""
    called = {level.path for item in items for level in module_levels(item)} if globs else set()
    found = set()
    for glob in globs:
        hits = {path for path in called if any(_match(p, glob) for p in _names(path, called))}
        if not hits:
            known = sorted({name for path in called for name in _names(path, called)})
            cure = f"Nearest: {nearest(glob, known)}." if known else "The graph has no modules."
            raise UnknownNameError(f"{option}={glob!r} matches no module. {cure}")
        found |= hits
    return found


def _names(path: str, called: set[str]) -> list[str]:
    names = [path]
    while (parent := names[-1].rpartition(".")[0]) and parent not in called:
        names.append(parent)
    return names


def _match(path: str, glob: str) -> bool:
    # "*.mlp" also means an "mlp" at the top.
    return path == glob or fnmatch.fnmatchcase(path, glob) or fnmatch.fnmatchcase(f".{path}", glob)


def keep_focus(flow: Flow, paths: set[str]) -> None:
    """Keep what lies in the modules, and as outlines the items that touch it."""
    inside = set()
    for item in flow.items:
        levels = (at for at, level in enumerate(item.place) if level.path in paths)
        start = next(levels, None)
        if start is not None or (item.module and item.module.path in paths):
            inside.add(item)
            item.place = () if start is None else item.place[start:]
    border = {source for item in inside for _, source in item.sources}
    border |= {item for item in flow.items if any(s in inside for _, s in item.sources)}
    for item in border - inside:
        if item.kind == "op":
            owners = module_levels(item)
            item.kind, item.notes = "outside", [f"in {owners[-1].path}"] if owners else []
        item.place = ()
    _keep(flow, inside | border, "node outside the focus")


def keep_around(flow: Flow, key: str, hops: int, operands: dict[str, list[str]]) -> Item:
    """Keep the node's ancestors and descendants within `hops`. `operands` is by node key."""
    if key not in operands:
        raise UnknownNameError(
            f"around={key!r} matches no node. Nearest: {nearest(key, operands)}."
        )
    owners = {member: item for item in flow.items for member in item.members}
    while key not in owners and operands[key]:  # a tucked node stands with its producer
        key = operands[key][0]
    if key not in owners:
        raise UnknownNameError(f'This view hides {key!r}. Add detail="full" to look around it.')
    users, centre = users_of(flow.items), owners[key]
    sources = {item: {source for _, source in item.sources} for item in flow.items}
    kept = {centre}
    directions: list[Mapping[Item, Iterable[Item]]] = [sources, users]
    for links in directions[: 1 if centre.mark == "fault" else 2]:
        front = {centre}
        for _ in range(min(hops, len(flow.items))):
            front = {other for item in front for other in links[item]} - kept
            kept |= front
    for item in kept:
        for links, noun in (sources, "more input"), (users, "more user"):
            if cut := len(set(links[item]) - kept):
                item.notes.append(f"… {counted(cut, noun)}")
    _keep(flow, kept, "node further away")
    return centre


def _keep(flow: Flow, kept: set[Item], reason: str) -> None:
    for item in flow.items:
        if item in kept:
            item.sources = [
                (position, source) for position, source in item.sources if source in kept
            ]
        else:
            flow.hidden |= dict.fromkeys(item.members, reason)
    flow.items = [item for item in flow.items if item in kept]
