"""Replacing attributes of torch and Python for the time of a block.

Importing Dynamo takes seconds, so that waits until something needs it. It notes torch's functions
as it finds them, and so must not find a replacement.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace
from typing import Any

from fxdraw.capture.torch_private import (
    EnableTorchFunction,
    disable_current_modes,
    function_modes,
    pop_function_mode,
    push_function_mode,
)

_DYNAMO = "torch._dynamo"
_INHERITED = object()


@dataclass(eq=False)
class _Patch:
    owner: object
    name: str
    replacement: object
    original: object = None

    def apply(self) -> None:
        is_inherited = isinstance(self.owner, type) and self.name not in vars(self.owner)
        self.original = _INHERITED if is_inherited else getattr(self.owner, self.name)
        setattr(self.owner, self.name, self.replacement)

    def undo(self) -> None:
        if self.original is _INHERITED:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self.original)


#: Oldest first.
_shared_patches: list[_Patch] = []


@contextlib.contextmanager
def patched(owner: object, name: str, replacement: object) -> Iterator[None]:
    patch = _Patch(owner, name, replacement)
    patches = [] if isinstance(owner, threading.local) else _shared_patches
    patch.apply()
    patches.append(patch)
    try:
        yield
    finally:
        later = patches[patches.index(patch) + 1 :]
        patches.remove(patch)
        # Two runs that take turns may end their patches of one name out of order.
        if above := next((p for p in later if p.owner is owner and p.name == name), None):
            above.original = patch.original
        else:
            patch.undo()


@contextlib.contextmanager
def dynamo_imported_plainly(then: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Lift all patches and modes for the first import of Dynamo, if that comes within the block.

    Args:
        then: Called once Dynamo is there, which may be at once.
    """

    def find_spec(name: str, path: Any, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == _DYNAMO else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_plainly(module: ModuleType) -> None:
            with _plain_torch():
                execute(module)
            then()

        spec.loader.exec_module = execute_plainly
        return spec  # type: ignore[no-any-return]

    if _DYNAMO in sys.modules:
        then()
        yield
        return
    finder: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextlib.contextmanager
def _plain_torch() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for patch in reversed(list(_shared_patches)):
            patch.undo()
            stack.callback(patch.apply)
        for _ in function_modes():
            stack.callback(push_function_mode, pop_function_mode())
        stack.enter_context(disable_current_modes())
        stack.enter_context(EnableTorchFunction())
        yield
