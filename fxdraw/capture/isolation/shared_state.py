"""What the model's copy shares with the model: classes, and the variables that their methods use.

These cannot be copied. They are watched, and one that was given a traced value is put back.
Other changes to them stand, since another thread may have made those.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import queue
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._subclasses.fake_tensor import is_fake

from fxdraw.capture.isolation import attributes, functions

#: Each step leads from a function to a variable, or from a container to an item.
_MAX_STEPS = 8
_MAX_WATCHED = 50_000
_MAX_ITEMS = 100_000
_SEQUENCES = (list, set, collections.deque)
_LRU_CACHE = type(functools.cache(len))
_TRACED = (fx.Proxy, fx.Node, torch.SymInt, torch.SymFloat, torch.SymBool)
_NEVER_CHANGES = (type(None), bool, int, float, str, bytes)


@dataclass(frozen=True)
class _Watch:
    """One place that holds values, and what it held at first."""

    read: Callable[[], dict[Any, Any]]
    #: Puts back what `read` gave.
    write: Callable[[dict[Any, Any]], None]
    before: dict[Any, Any]


class SharedState:
    """Watches objects that were not copied.

    Args:
        is_sandboxed: Tells whether a real tensor was made within the sandbox.
    """

    def __init__(self, is_sandboxed: Callable[[torch.Tensor], bool]) -> None:
        self._is_sandboxed = is_sandboxed
        self._watches: list[_Watch] = []
        self._seen: dict[int, object] = {}
        self._globals: set[tuple[int, str]] = set()
        self._tensors_without_history: list[torch.Tensor] = []

    def has_cell(self, cell: types.CellType) -> bool:
        """Whether code that was not copied uses this variable of a closure."""
        return id(cell) in self._seen

    def has_global(self, scope: dict[str, Any], name: str) -> bool:
        """Whether code that was not copied uses this global."""
        return (id(scope), name) in self._globals

    def watch(self, root: object) -> None:
        """Watch a class, a function or any other object, and what it leads to."""
        pending = collections.deque([(root, 0)])
        while pending:
            value, steps = pending.popleft()
            if type(value) in _NEVER_CHANGES or id(value) in self._seen:
                continue
            if steps <= _MAX_STEPS and len(self._seen) < _MAX_WATCHED:
                self._seen[id(value)] = value
                pending.extend((inner, steps + 1) for inner in self._watch_one(value))

    def remove_traced_values(self) -> None:
        for watch in self._watches:
            now = watch.read()
            new = [value for key, value in now.items() if watch.before.get(key) is not value]
            if self._holds_traced_value(new):
                watch.write(watch.before)
        for tensor in self._tensors_without_history:
            if tensor.grad_fn is not None and not tensor._is_view():
                tensor.detach_()  # a write from the copy's weights gave it their history

    def _watch_one(self, value: Any) -> Iterable[Any]:
        """Returns the objects that `value` leads to."""
        kind = type(value)
        if kind is types.FunctionType:
            return self._watch_function(value)
        if kind is types.CellType:
            return self._add(functools.partial(_read_cell, value), _write_cell(value))
        if kind is _LRU_CACHE:
            self._add(functools.partial(_read_cache, value), lambda _: value.cache_clear())
            return [value.__wrapped__]
        if issubclass(kind, type):
            return self._watch_class(value)
        if issubclass(kind, torch.Tensor):
            if kind is torch.Tensor and not value.requires_grad:
                self._tensors_without_history.append(value)
            return []
        return [*self._watch_items(value), *self._watch_attributes(value), *_wrapped_by(value)]

    def _add(self, read: Callable[[], dict[Any, Any]], write: Callable[..., None]) -> list[Any]:
        self._watches.append(_Watch(read, write, read()))
        return list(self._watches[-1].before.values())

    def _watch_class(self, kind: type) -> list[Any]:
        if attributes.is_torch_or_python(kind.__module__):
            return []
        setter, deleter = functools.partial(setattr, kind), functools.partial(delattr, kind)
        members = self._watch_entries(lambda: dict(vars(kind)), setter, deleter)
        # A library's classes have thousands of methods, of which a forward pass calls few.
        members = [value for value in members if not _is_library_function(value)]
        return [*members, *functions.methods_of_forward(kind), *kind.__bases__]

    def _watch_function(self, function: types.FunctionType) -> list[Any]:
        scope, names = function.__globals__, functions.names_in(function.__code__)
        found: list[Any] = [*functions.cells_of(function).values()]
        if attributes.is_torch_or_python(scope.get("__name__")):
            return found  # it may be a decorator's wrapper around the user's function
        found += [*functions.defaults_of(function), vars(function)]
        for value in self._watch_globals(scope, names):
            if type(value) is types.ModuleType:  # as in `utils.CACHE`
                if not attributes.is_torch_or_python(value.__name__):
                    found += self._watch_globals(vars(value), names)
            elif not (isinstance(value, type) and functions.is_library_code(function)):
                found.append(value)
        return found

    def _watch_globals(self, scope: dict[str, Any], names: Iterable[str]) -> list[Any]:
        new = [name for name in names if (id(scope), name) not in self._globals]
        self._globals.update((id(scope), name) for name in new)
        return self._watch_entries(
            lambda: {name: scope[name] for name in new if name in scope},
            scope.__setitem__,
            scope.__delitem__,
        )

    def _watch_attributes(self, instance: object) -> list[Any]:
        kind = type(instance)
        if not (attributes.is_plain_state(kind) or issubclass(kind, queue.Queue)):
            return []
        if attributes.instance_dict(instance) is None and not attributes.slots_of(kind):
            return []
        held = self._watch_entries(
            functools.partial(attributes.attributes_of, instance),
            functools.partial(attributes.set_attribute, instance),
            functools.partial(attributes.delete_attribute, instance),
        )
        return [*held, kind]

    def _watch_items(self, container: Any) -> Iterable[Any]:
        kind = type(container)
        if not issubclass(kind, (dict, tuple, *_SEQUENCES)) or len(container) > _MAX_ITEMS:
            return []
        if issubclass(kind, tuple):
            return list(container)
        if issubclass(kind, dict):
            base: Any = (
                collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
            )
            setter = functools.partial(base.__setitem__, container)
            deleter = functools.partial(base.__delitem__, container)
            return self._watch_entries(lambda: dict(base.items(container)), setter, deleter)

        def refill(items: dict[int, Any]) -> None:
            container.clear()
            (container.update if issubclass(kind, set) else container.extend)(items.values())

        return self._add(lambda: dict(enumerate(list(container))), refill)

    def _watch_entries(
        self,
        read: Callable[[], dict[Any, Any]],
        set_entry: Callable[[Any, Any], None],
        delete_entry: Callable[[Any], None],
    ) -> list[Any]:
        # All entries go back together, since a cache and its recorded size must agree.
        def write(before: dict[Any, Any]) -> None:
            now = read()
            for key in now.keys() - before.keys():
                delete_entry(key)
            for key, value in before.items():
                if key not in now or now[key] is not value:
                    set_entry(key, value)

        return self._add(read, write)

    def _holds_traced_value(self, values: list[Any]) -> bool:
        for value in _contents(values):
            if issubclass(type(value), _TRACED):
                return True
            is_tensor = issubclass(type(value), torch.Tensor)
            if is_tensor and (is_fake(value) or self._is_sandboxed(value)):
                return True
        return False


def _contents(values: list[Any]) -> Iterator[Any]:
    """The values, and all that they hold in containers and attributes."""
    seen: set[int] = set()
    pending = collections.deque(values)
    while pending and len(seen) < _MAX_WATCHED:
        value = pending.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if issubclass(type(value), dict):
            pending.extend(list(dict.values(value)))
        elif issubclass(type(value), (tuple, *_SEQUENCES)):
            pending.extend(list(value))
        if attributes.is_plain_state(type(value)) or issubclass(type(value), torch.Tensor):
            pending.extend(attributes.attributes_of(value).values())


def _is_library_function(value: Any) -> bool:
    function = next(iter(_wrapped_by(value)), value)
    return type(function) is types.FunctionType and functions.is_library_code(function)


def _wrapped_by(value: Any) -> list[Any]:
    kind = type(value)
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if kind is property:
        return [value.fget]
    if kind is functools.partial:
        return [value.func, value.args, value.keywords]
    return []


def _read_cell(cell: types.CellType) -> dict[str, Any]:
    with contextlib.suppress(ValueError):  # a variable that is not yet set
        return {"value": cell.cell_contents}
    return {}


def _write_cell(cell: types.CellType) -> Callable[[dict[str, Any]], None]:
    def write(before: dict[str, Any]) -> None:
        if before:
            cell.cell_contents = before["value"]
        else:
            del cell.cell_contents

    return write


def _read_cache(cache: object) -> dict[int, Any]:
    """What a functools.lru_cache holds, which it tells only to the garbage collector."""
    held = gc.get_referents(cache)
    held += [item for table in held if type(table) is dict for item in list(table.values())]
    return {id(value): value for value in held}
