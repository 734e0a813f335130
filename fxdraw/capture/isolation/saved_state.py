"""Saving what a variable or container holds, so that a trace's values can be taken out again."""

from __future__ import annotations

import abc
import collections
import contextlib
import functools
import gc
import types
from collections.abc import Callable, Container, Iterable
from typing import Any

from fxdraw.capture.isolation import attributes

SEQUENCES = (list, set, collections.deque)
#: Tells whether a value is, or holds, one that was made within the sandbox.
IsTraced = Callable[[Any], bool]


class SavedState(abc.ABC):
    #: What it held when it was first looked at.
    before: list[Any]

    @abc.abstractmethod
    def remove_traced(self, is_traced: IsTraced, names_in_use: Container[Any]) -> None:
        """Take out the traced values. `names_in_use` has what the model's code names."""

    @abc.abstractmethod
    def has_other_changes(self, is_traced: IsTraced, names_in_use: Container[Any]) -> bool:
        """Say whether a change would remain after `remove_traced`."""


class KeyedValues(SavedState):
    """The saved items of a dict, attributes of an object, or globals."""

    def __init__(
        self,
        read: Callable[[], dict[Any, Any]],
        write: Callable[[Any, Any], None],
        delete: Callable[[Any], None],
    ) -> None:
        self._read, self.write, self._delete = read, write, delete
        self._entries = read()
        self.before = list(self._entries.values())

    def remove_traced(self, is_traced: IsTraced, names_in_use: Container[Any]) -> None:
        # What the model's code changed beside a traced value goes back with it, since a cache
        # and its recorded size must agree. Other entries may be another thread's work.
        now = self._read()
        self._put_back(self._removable(now, is_traced, names_in_use), now)

    def has_other_changes(self, is_traced: IsTraced, names_in_use: Container[Any]) -> bool:
        now = self._read()
        return len(self._changed(now)) > len(self._removable(now, is_traced, names_in_use))

    def _removable(
        self, now: dict[Any, Any], is_traced: IsTraced, names_in_use: Container[Any]
    ) -> set[Any]:
        changed = self._changed(now)
        traced = {key for key in changed if key in now and is_traced(now[key])}
        return traced and traced | {key for key in changed if key in names_in_use}

    def holding(self, ids: Container[int]) -> list[tuple[Any, Any]]:
        return [(key, value) for key, value in self._entries.items() if id(value) in ids]

    def restore(self) -> None:
        now = self._read()
        self._put_back(self._changed(now), now)

    def _changed(self, now: dict[Any, Any]) -> list[Any]:
        changed = [key for key, value in now.items() if self._entries.get(key, now) is not value]
        return changed + [key for key in self._entries if key not in now]

    def _put_back(self, keys: Iterable[Any], now: dict[Any, Any]) -> None:
        for key in keys:
            if key in self._entries:
                self.write(key, self._entries[key])
            elif key in now:
                self._delete(key)


class Items(SavedState):
    """The saved items of a list, set or deque."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self.before = list(container)

    def remove_traced(self, is_traced: IsTraced, names_in_use: Container[Any]) -> None:
        container, known = self._container, set(map(id, self.before))
        new = [(at, item) for at, item in enumerate(list(container)) if id(item) not in known]
        traced = [(at, item) for at, item in new if is_traced(item)]
        if isinstance(container, set):
            container.difference_update(item for _, item in traced)
        elif traced and len(traced) == len(new):  # they may have pushed older items out
            container.clear()
            container.extend(self.before)
        else:
            for at, _ in reversed(traced):
                del container[at]

    def has_other_changes(self, is_traced: IsTraced, names_in_use: Container[Any]) -> bool:
        now, known = list(self._container), set(map(id, self.before))
        if new := [item for item in now if id(item) not in known]:
            return not all(map(is_traced, new))
        return len(now) != len(self.before)


class LruCache(SavedState):
    """The saved content of an lru_cache, which only the garbage collector can list."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self._held, self._misses = self._read(), cache.cache_info().misses
        self.before = [cache.__wrapped__]

    def remove_traced(self, is_traced: IsTraced, names_in_use: Container[Any]) -> None:
        if any(map(is_traced, self._new())):
            self._cache.cache_clear()

    def has_other_changes(self, is_traced: IsTraced, names_in_use: Container[Any]) -> bool:
        has_run = self._cache.cache_info().misses != self._misses
        return has_run and not any(map(is_traced, self._new()))

    def _new(self) -> list[Any]:
        return [value for key, value in self._read().items() if key not in self._held]

    def _read(self) -> dict[int, Any]:
        held = gc.get_referents(self._cache)
        held += [item for table in held if type(table) is dict for item in list(table.values())]
        return {id(value): value for value in held}


def items_of_dict(container: dict[Any, Any]) -> KeyedValues:
    base: Any = collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict
    return KeyedValues(
        lambda: dict(base.items(container)),
        functools.partial(base.__setitem__, container),
        functools.partial(base.__delitem__, container),
    )


def attributes_of_instance(instance: object) -> KeyedValues:
    return KeyedValues(
        functools.partial(attributes.attributes_of, instance),
        functools.partial(attributes.set_attribute, instance),
        functools.partial(attributes.delete_attribute, instance),
    )


def attributes_of_class(kind: type) -> KeyedValues:
    return KeyedValues(
        lambda: dict(vars(kind)), functools.partial(setattr, kind), functools.partial(delattr, kind)
    )


def some_globals(scope: dict[str, Any], names: list[str]) -> KeyedValues:
    def read() -> dict[str, Any]:
        return {name: scope[name] for name in names if name in scope}

    return KeyedValues(read, scope.__setitem__, scope.__delitem__)


def content_of_cell(cell: types.CellType) -> KeyedValues:
    def read() -> dict[str, Any]:
        with contextlib.suppress(ValueError):  # a variable that is not yet set
            return {"cell_contents": cell.cell_contents}
        return {}

    return KeyedValues(read, functools.partial(setattr, cell), functools.partial(delattr, cell))
