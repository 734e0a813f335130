"""Copying a model with all that it holds, whatever its classes think of being copied.

copy.deepcopy would copy every weight, share hooks' closures, and fail on any lock, file or
non-leaf tensor. Here each copy starts empty and is filled later, so that neither cycles nor long
chains of objects are a problem.
"""

from __future__ import annotations

import collections
import copy
import functools
import sys
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from fxdraw.capture.isolation import attributes, copy_rules, wrappers
from fxdraw.capture.isolation.array_copy import copy_array
from fxdraw.capture.isolation.function_copy import FunctionCopier
from fxdraw.capture.isolation.sharded_weights import ShardedWeights
from fxdraw.capture.isolation.shared_state import SharedState
from fxdraw.capture.isolation.storages import Storages
from fxdraw.capture.isolation.tensor_copy import (
    copy_gradient_hooks,
    copy_missing_attributes,
    copy_tensor,
    has_gradient_hooks,
)

#: More than this is a vocabulary or a data set, whose items are left shared.
_MAX_ITEMS = 100_000
_MAX_OBJECTS = 50_000
#: More than this is a replay buffer or the like, whose tensors the guard protects well enough.
_MAX_TENSORS = 1_000
_HASHES_OF_IDENTITY: tuple[Any, ...] = (object.__hash__, torch.Tensor.__hash__)
_TABLES = frozenset({dict, collections.OrderedDict, set})
_NEVER_WRAPPERS = _TABLES | {list, torch.Tensor, nn.Parameter}


class ObjectCopier:
    """Copies each object once, and has `shared` watch the objects that it cannot copy."""

    def __init__(self, storages: Storages, shared: SharedState, keeps_compiled_code: bool) -> None:
        self._keeps_compiled_code, self.has_met_compiled_code = keeps_compiled_code, False
        self._storages, self._shared = storages, shared
        self._sharded = ShardedWeights(storages)
        self._functions = FunctionCopier(shared, self._start, self._later, self._is_state)
        #: By id. The original is kept too, so that its id stays its own.
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._unfilled: collections.deque[Callable[[], None]] = collections.deque()
        self._scanned: set[int] = set()
        self._maybe_by_id: list[dict[Any, Any]] = []
        self._plain_objects = 0
        self.copied_modules: set[int] = set()
        #: How to start a copy. The first class in a value's MRO that has a row decides.
        self._rules: dict[Any, Callable[[Any], Any]] = {
            torch.Tensor: self._tensor,
            nn.Module: self._module,
            torch.jit.ScriptModule: copy_rules.copy_script_module,
            dict: self._dict,
            list: functools.partial(self._collection, list, list.extend),
            set: functools.partial(self._collection, set, set.update),
            collections.deque: self._deque,
            tuple: self._tuple,
            types.FunctionType: self._functions.start,
            types.MethodType: self._method,
            types.BuiltinMethodType: self._builtin_method,
            functools.partial: self._partial,
            weakref.ref: self._weak_reference,
            weakref.ProxyType: self._weak_proxy,
            weakref.CallableProxyType: self._weak_proxy,
            weakref.WeakKeyDictionary: self._weak_key_dict,
            threading.local: self._thread_local,
            **copy_rules.SELF_CONTAINED,
        }
        if numpy := sys.modules.get("numpy"):
            self._rules[numpy.ndarray] = functools.partial(copy_array, storages=storages)
            self._rules[numpy.random.Generator] = copy.deepcopy
            self._rules[numpy.random.RandomState] = copy.deepcopy

    @property
    def has_made_up_weights(self) -> bool:
        return self._sharded.has_made_up_values

    def copy(self, value: Any) -> Any:
        """Copy a value in full. A function always gets a new copy, free of compilers' caches."""
        if type(value) is types.FunctionType and not self._stays_compiled(value):
            made = self._functions.start(wrappers.unwrap(value), always=True)
        else:
            made = self._start(value)
        while self._unfilled:
            self._unfilled.popleft()()
        while self._maybe_by_id:  # as in `names[id(module)]`
            table = self._maybe_by_id.pop()
            for key in [key for key in table if type(key) is int and key in self._copies]:
                table[id(self._copies[key][1])] = table.pop(key)
        return made

    def forget(self) -> None:
        """Drop the copies, which frees them without waiting for the cycle collector."""
        self._copies.clear()

    def keep(self, value: Any) -> None:
        """Treat `value` as a copy already, so that it is not copied again."""
        self._copies[id(value)] = value, value

    def register_copy(self, original: Any, made: Any) -> None:
        self._copies[id(original)] = original, made

    def has_copied(self, original: Any) -> bool:
        return id(original) in self._copies

    def _start(self, value: Any) -> Any:
        """Return the copy of a value, which may still be empty."""
        kind = type(value)
        if kind in copy_rules.IMMUTABLE:
            return value
        if known := self._copies.get(id(value)):
            return known[1]
        if kind in _TABLES and not value:  # each module has a dozen of these
            made = kind()
        elif kind is tuple and all(type(item) is int for item in value):  # a kernel's size
            return value
        elif kind in _NEVER_WRAPPERS:
            made = self._rule_for(value)(value)
        else:
            self._scan(value)
            plain = value if self._stays_compiled(value) else wrappers.plain_model(value)
            made = self._rule_for(value)(value) if plain is value else self._start(plain)
        self._copies[id(value)] = value, made
        return made

    def _stays_compiled(self, value: Any) -> bool:
        is_compiled = wrappers.is_compiled(value)
        self.has_met_compiled_code |= is_compiled
        return is_compiled and self._keeps_compiled_code

    def _later(self, fill: Callable[[], None]) -> None:
        self._unfilled.append(fill)

    def _rule_for(self, value: Any) -> Callable[[Any], Any]:
        for base in type(value).__mro__:
            if base in self._rules:
                return self._rules[base]
        return self._object

    def _is_state(self, value: Any) -> bool:
        """Say whether a value is of a kind that gets copied."""
        if type(value) is types.BuiltinMethodType:
            return self._is_state(value.__self__)
        if type(value) is tuple:
            return any(map(self._is_state, value))
        return self._rule_for(value) != self._object or copy_rules.can_be_rebuilt(value)

    def _scan(self, value: Any) -> None:
        """Note a model's classes and shards, before any of its hooks is copied."""
        if issubclass(type(value), nn.Module) and id(value) not in self._scanned:
            modules = list(nn.Module.modules(value)) if "_modules" in vars(value) else [value]
            self._scanned.update(map(id, modules))
            self._shared.watch(*map(wrappers.plain_class, dict.fromkeys(map(type, modules))))
            for module in modules:
                self._sharded.look_at(module)

    def _with_attributes(self, original: Any, made: Any) -> Any:
        if attributes.instance_dict(original) is original:  # a dict whose keys are attributes
            object.__setattr__(made, "__dict__", made)
        elif held := attributes.attributes_of(original):
            self._later(functools.partial(self._fill_attributes, made, held))
        return made

    def _fill_attributes(self, made: Any, held: dict[str, Any]) -> None:
        start, immutable = self._start, copy_rules.IMMUTABLE
        copies = {name: v if type(v) in immutable else start(v) for name, v in held.items()}
        attributes.set_attributes(made, copies)

    def _object(self, value: Any) -> Any:
        self._plain_objects += 1
        if self._plain_objects > _MAX_OBJECTS or not copy_rules.can_be_rebuilt(value):
            self._shared.watch(value, of_model=True)
            return value
        self._shared.watch(type(value))
        if self._shared.is_watched(value) and copy_rules.holds_only_constants(value):
            self._shared.restore_later(value)  # `forward` names it too, as in `self.mode is FAST`
            return value
        return self._with_attributes(value, copy_rules.maker_of(type(value))(type(value)))

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        made = copy_tensor(tensor, self._storages, self._start)
        if type(tensor) not in _NEVER_WRAPPERS or vars(tensor):
            self._later(functools.partial(copy_missing_attributes, tensor, made, self._start))
        if has_gradient_hooks(tensor):
            self._later(functools.partial(copy_gradient_hooks, tensor, made, self._start))
        return made

    def _module(self, module: nn.Module) -> nn.Module:
        made: nn.Module = object.__new__(wrappers.plain_class(type(module)))
        self.copied_modules.add(id(made))
        held = wrappers.plain_attributes(module, keeps_compiled_code=self._keeps_compiled_code)
        if whole := self._sharded.stand_ins(module):
            for weight in whole.values():
                self.keep(weight)
            parameters = {**held["_parameters"], **whole}
            held = {name: value for name, value in held.items() if name not in whole}
            held["_parameters"] = parameters
        if wrappers.FLAT_PARAMETER in held.get("_parameters", ()):
            held["_parameters"] = dict(held["_parameters"])
            del held["_parameters"][wrappers.FLAT_PARAMETER]
        self._later(functools.partial(self._fill_attributes, made, held))
        return made

    def _key(self, key: Any) -> Any:
        """Copy a key that hashes by identity. A copy has no content to hash yet."""
        return self._start(key) if type(key).__hash__ in _HASHES_OF_IDENTITY else key

    def _items(self, items: list[Any]) -> list[Any]:
        if len(items) > _MAX_ITEMS:
            return items
        if len(items) > _MAX_TENSORS:
            return [item if copy_rules.is_plain_data(item) else self._start(item) for item in items]
        return [self._start(item) for item in items]

    def _dict(self, value: dict[Any, Any]) -> Any:
        kind = type(value)
        base: Any = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        made, items = base.__new__(kind), list(base.items(value))
        if isinstance(value, collections.defaultdict):
            made.default_factory = value.default_factory

        def fill() -> None:
            copies = self._items([item for _, item in items])
            for (key, _), item in zip(items, copies):
                base.__setitem__(made, self._key(key), item)
            if any(type(key) is int and key > _MAX_ITEMS for key, _ in items[:1]):
                self._maybe_by_id.append(made)

        if items:
            self._later(fill)
        return made if kind is dict else self._with_attributes(value, made)

    def _collection(self, base: Any, add_all: Callable[[Any, Any], None], value: Any) -> Any:
        made, items = base.__new__(type(value)), list(base.__iter__(value))
        if base is set:
            self._later(lambda: add_all(made, map(self._key, items)))
        else:
            self._later(lambda: add_all(made, self._items(items)))
        return self._with_attributes(value, made)

    def _deque(self, value: collections.deque[Any]) -> Any:
        made = self._collection(collections.deque, collections.deque.extend, value)
        collections.deque.__init__(made, list(made), value.maxlen)
        return made

    def _tuple(self, value: tuple[Any, ...]) -> Any:
        originals = list(tuple.__iter__(value))
        items = self._items(originals)
        if all(a is b for a, b in zip(items, originals)) and not attributes.attributes_of(value):
            return value
        try:
            return self._with_attributes(value, tuple.__new__(type(value), items))
        except TypeError:  # one of torch's named results, as of `max`
            return type(value)(items)

    def _method(self, method: types.MethodType) -> Any:
        function, owner = method.__func__, method.__self__
        name = getattr(function, "__name__", "")
        if not any(vars(kind).get(name) is function for kind in type(owner).__mro__):
            function = self._start(function)  # it was bound by hand, and no class shares it
        return types.MethodType(function, self._start(owner))

    def _builtin_method(self, method: types.BuiltinMethodType) -> Any:
        if not self._is_state(method):
            return method
        return getattr(self._start(method.__self__), method.__name__)

    def _partial(self, value: functools.partial[Any]) -> Any:
        keywords = {name: self._start(item) for name, item in value.keywords.items()}
        function, args = self._start(value.func), map(self._start, value.args)
        made = functools.partial.__new__(type(value), function, *args, **keywords)
        return self._with_attributes(value, made)

    def _weak_reference(self, reference: weakref.ref[Any]) -> Any:
        target = reference()
        if target is None or self._start(target) is target:
            return reference
        kind = weakref.WeakMethod if isinstance(reference, weakref.WeakMethod) else weakref.ref
        return kind(self._start(target))

    def _weak_proxy(self, proxy: Any) -> Any:
        try:
            target = proxy.__repr__.__self__  # only its bound methods tell what it stands for
        except (ReferenceError, AttributeError):
            return proxy
        return weakref.proxy(self._start(target))

    def _thread_local(self, value: threading.local) -> Any:
        made = threading.local.__new__(type(value))
        self._later(lambda: vars(made).update({k: self._start(v) for k, v in vars(value).items()}))
        return made

    def _weak_key_dict(self, value: weakref.WeakKeyDictionary[Any, Any]) -> Any:
        made: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        items = list(value.items())
        self._later(lambda: made.update((self._key(k), self._start(item)) for k, item in items))
        return made
