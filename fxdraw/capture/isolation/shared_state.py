"""What the model's copy shares with the model: classes, and the variables that their methods use.

These cannot be copied. They are watched, and the sandbox's values are taken out of them again.
Other changes to them stand, since another thread may have made those. After a real run nothing is
half undone: if other changes stand, so do its results, as an ordinary call would leave them.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import queue
import sys
import threading
import types
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, TypeGuard

import torch
from torch import fx

from fxdraw.capture.isolation import attributes, free_variables, saved_state
from fxdraw.capture.isolation.storages import Storages, storage_id
from fxdraw.capture.torch_private import is_fake

#: Each step leads from a function to a variable, or from a container to an item.
_MAX_STEPS = 8
_MAX_WATCHED = 50_000
_MAX_ITEMS = 100_000
_LRU_CACHE = type(functools.cache(len))
_TRACED = (fx.Proxy, fx.Node, torch.SymInt, torch.SymFloat, torch.SymBool)
_CODE = (type, types.FunctionType)
_NEVER_CHANGES = (type(None), bool, int, float, str, bytes)


class SharedState:
    def __init__(self, storages: Storages) -> None:
        self._storages = storages
        self._saved: list[saved_state.SavedState] = []
        #: The part of `_saved` that the model or its inputs hold, such as a queue.
        self._of_model: set[saved_state.SavedState] = set()
        self._shared_objects: list[saved_state.KeyedValues] = []
        self._seen: dict[int, object] = {}
        self._globals: set[tuple[int, str]] = set()
        self._names_in_use: set[str] = set()
        self._tensors_outside: list[torch.Tensor] = []
        self._tensors_without_history: list[torch.Tensor] = []
        self._imported = len(sys.modules)

    def is_watched(self, value: object) -> bool:
        """Say whether code that was not copied can reach an object or a closure's cell."""
        return id(value) in self._seen

    def has_global(self, scope: dict[str, Any], name: str) -> bool:
        """Say whether code that was not copied uses a global."""
        return (id(scope), name) in self._globals

    def watch(self, *roots: object, of_model: bool = False) -> None:
        """Watch classes, functions or any other objects, and what they lead to.

        Args:
            of_model: They are the model's own state, and so is what they hold.
        """
        pending = collections.deque((root, 0, of_model) for root in roots)
        while pending:
            value, steps, is_held = pending.popleft()
            if type(value) in _NEVER_CHANGES or id(value) in self._seen:
                continue
            if steps > _MAX_STEPS or len(self._seen) >= _MAX_WATCHED:
                continue
            self._seen[id(value)], known = value, len(self._saved)
            is_held = is_held and not issubclass(type(value), _CODE)
            pending.extend((inner, steps + 1, is_held) for inner in self._watch_one(value))
            if is_held:
                self._of_model.update(self._saved[known:])
            elif _is_tensor(value):
                self._tensors_outside.append(value)

    @property
    def has_an_iterator(self) -> bool:
        """Whether a run may take items from an iterator of the user's, such as a data loader's."""
        kinds = set(map(type, self._seen.values()))
        return any(issubclass(kind, Iterator) and not issubclass(kind, io.IOBase) for kind in kinds)

    def watched(self) -> list[object]:
        return list(self._seen.values())

    @contextlib.contextmanager
    def replaced(self, replacements: Mapping[int, object]) -> Iterator[None]:
        """Swap the objects with these ids for others in all watched variables, for a block."""
        with contextlib.ExitStack() as stack:
            for saved in self._saved:
                if isinstance(saved, saved_state.KeyedValues):
                    for key, value in saved.holding(replacements):
                        saved.write(key, replacements[id(value)])
                        stack.callback(saved.write, key, value)
            yield

    def watch_imports(self, function: types.FunctionType) -> None:
        """Watch the Python modules that a copied function still shares with its original."""
        self.watch(*self._watch_imported(function))

    def restore_later(self, instance: object) -> None:
        """Have `restore` put back all attributes of an object that stays shared."""
        self._shared_objects.append(saved_state.attributes_of_instance(instance))

    def restore(self, *, was_real_run: bool, copied_modules: Container[int]) -> None:
        """Take the sandbox's values out of all that is watched.

        Args:
            was_real_run: Its results are those of an ordinary call, and so may stay.
            copied_modules: Their ids. No part of the model's copy may stay.
        """
        for shared in self._shared_objects:
            shared.restore()
        weights = self._storages.ids_of_copies_and_loans()

        def is_of_copy(root: object) -> bool:
            return any(
                storage_id(each) in weights if _is_tensor(each) else id(each) in copied_modules
                for each in _contents(root)
            )

        leaves_results = was_real_run and self._has_other_changes()
        for saved in self._saved:
            may_stay = leaves_results and saved not in self._of_model
            saved.remove_traced(is_of_copy if may_stay else self._is_traced, self._names_in_use)
        if leaves_results:
            self._storages.keep_writes(self._tensors_outside)
        for tensor in self._tensors_without_history:
            if tensor.grad_fn is not None and not tensor._is_view():
                tensor.detach_()  # a write from the copy's weights gave it their history

    def _has_other_changes(self) -> bool:
        """Say whether something outside the model, such as a flag, may rely on a result."""
        imported = list(sys.modules)[self._imported :]  # a module's code runs only once
        return not all(map(attributes.is_torch_or_python, imported)) or any(
            saved.has_other_changes(self._is_traced, self._names_in_use)
            for saved in self._saved
            if saved not in self._of_model
        )

    def _watch_one(self, value: Any) -> Iterable[Any]:
        """Watch one value, and return the objects that it leads to."""
        kind = type(value)
        if kind is types.FunctionType:
            return self._watch_function(value)
        if kind is types.CellType:
            return self._add(saved_state.content_of_cell(value))
        if kind is _LRU_CACHE:
            return self._add(saved_state.LruCache(value))
        if issubclass(kind, threading.local):
            return self._add(saved_state.items_of_dict(vars(value)))
        if issubclass(kind, type):
            return self._watch_class(value)
        if issubclass(kind, torch.Tensor):
            if kind is torch.Tensor and not value.requires_grad:
                self._tensors_without_history.append(value)
            return []
        return [*self._watch_items(value), *self._watch_attributes(value), *_wrapped_by(value)]

    def _add(self, saved: saved_state.SavedState) -> list[Any]:
        self._saved.append(saved)
        return saved.before

    def _watch_class(self, kind: type) -> list[Any]:
        if attributes.is_torch_or_python(kind.__module__):
            return []
        members = self._add(saved_state.attributes_of_class(kind))
        # A library's classes have thousands of methods, of which a forward pass calls few.
        members = [value for value in members if not _is_library_function(value)]
        return [*members, *free_variables.methods_of_forward(kind), *kind.__bases__]

    def _watch_function(self, function: types.FunctionType) -> list[Any]:
        found: list[Any] = [*free_variables.cells_of(function).values()]
        if attributes.is_torch_or_python(function.__globals__.get("__name__")):
            return found  # it may be a decorator's wrapper around the user's function
        named = self._watch_globals(
            function.__globals__, free_variables.names_in(function.__code__)
        )
        if free_variables.is_library_code(function):
            named = [value for value in named if not isinstance(value, type)]
        found += [*named, *free_variables.defaults_of(function), vars(function)]
        return found + self._watch_imported(function)

    def _watch_imported(self, function: types.FunctionType) -> list[Any]:
        """Watch the other files' globals that a function names, as in `utils.state.CACHE`."""
        names = free_variables.names_in(function.__code__)
        self._names_in_use.update(names, free_variables.strings_in(function.__code__))
        values = [
            *free_variables.globals_of(function).values(),
            *free_variables.closure_of(function).values(),
        ]
        values += map(sys.modules.get, names)  # imports within the function
        found, visited = [], set()
        for value in values:
            if type(value) is types.ModuleType and value not in visited:
                visited.add(value)
                if not attributes.is_torch_or_python(value.__name__):
                    found += self._watch_globals(vars(value), names)
                    values += map(vars(value).get, names)
        return found

    def _watch_globals(self, scope: dict[str, Any], names: Iterable[str]) -> list[Any]:
        new = [name for name in names if not self.has_global(scope, name)]
        self._globals.update((id(scope), name) for name in new)
        return self._add(saved_state.some_globals(scope, new)) if new else []

    def _watch_attributes(self, instance: object) -> list[Any]:
        kind = type(instance)
        if not (attributes.is_plain_state(kind) or issubclass(kind, queue.Queue)):
            return []
        if attributes.instance_dict(instance) is None and not attributes.slots_of(kind):
            return []
        return [*self._add(saved_state.attributes_of_instance(instance)), kind]

    def _watch_items(self, container: Any) -> Iterable[Any]:
        kind = type(container)
        if (
            not issubclass(kind, (dict, tuple, *saved_state.SEQUENCES))
            or len(container) > _MAX_ITEMS
        ):
            return []
        if issubclass(kind, tuple):
            return list(container)
        if issubclass(kind, dict):
            return [*self._add(saved_state.items_of_dict(container)), *dict.keys(container)]
        return self._add(saved_state.Items(container))

    def _is_traced(self, root: object) -> bool:
        for value in _contents(root):
            if issubclass(type(value), _TRACED):
                return True
            if _is_tensor(value) and (is_fake(value) or self._storages.owns(value)):
                return True
        return False


def _is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    return issubclass(type(value), torch.Tensor)  # isinstance would run a proxy's code


def _contents(root: object) -> Iterator[Any]:
    """Yield a value, and all that it holds in containers and attributes."""
    seen: set[int] = set()
    pending: collections.deque[Any] = collections.deque([root])
    while pending and len(seen) < _MAX_WATCHED:
        value = pending.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if issubclass(type(value), dict):
            pending.extend(list(dict.values(value)))
        elif issubclass(type(value), (tuple, *saved_state.SEQUENCES)):
            pending.extend(list(value))
        if attributes.is_plain_state(type(value)) or _is_tensor(value):
            pending.extend(attributes.attributes_of(value).values())


def _is_library_function(value: Any) -> bool:
    function = next(iter(_wrapped_by(value)), value)
    return type(function) is types.FunctionType and free_variables.is_library_code(function)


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
