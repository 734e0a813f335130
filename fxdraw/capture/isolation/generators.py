"""Putting back the random generators that the model drew from.

They belong to the whole process. Putting back one that only another thread used would give that
thread the same numbers again.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from fxdraw.capture.isolation.patches import patched
from fxdraw.capture.isolation.process_state import ACCELERATORS, Setting, read_all
from fxdraw.capture.isolation.threads import ModelThreads
from fxdraw.capture.torch_private import custom_backend_name

_SEEDING = ("manual_seed", "manual_seed_all", "seed", "set_rng_state")


@contextlib.contextmanager
def generators_restored(threads: ModelThreads, ops_may_draw: Callable[[], bool]) -> Iterator[None]:
    """Undo the model's use of Python's, NumPy's and torch's generators.

    Args:
        ops_may_draw: Tells, after the block, whether one of its ops can have used torch's.
    """
    of_torch = read_all(_of_torch())
    of_libraries = {module: read_all([setting]) for module, setting in _of_libraries()}
    is_alone = threading.active_count() == 1
    #: For each module, whether the model called one of its functions, or another thread, or both.
    callers: dict[Any, set[bool]] = {module: set() for module in (torch, *of_libraries)}
    try:
        with contextlib.ExitStack() as stack:
            if not is_alone:
                for module in torch, torch.random, torch.cuda:
                    stack.enter_context(_callers_noted(module, _SEEDING, threads, callers[torch]))
                for module in of_libraries:
                    names = module.__all__
                    stack.enter_context(_callers_noted(module, names, threads, callers[module]))
            yield
    finally:
        if is_alone or ops_may_draw() or True in callers[torch]:
            _restore(of_torch)
        for module, saved in of_libraries.items():
            # A function that was imported by name goes unseen, and is taken to be the model's.
            if callers[module] != {False}:
                _restore(saved)


@contextlib.contextmanager
def _callers_noted(
    module: Any, names: Iterable[str], threads: ModelThreads, callers: set[bool]
) -> Iterator[None]:
    def noting(function: Any) -> Callable[..., Any]:
        @functools.wraps(function)
        def noted(*args: Any, **kwargs: Any) -> Any:
            callers.add(threads.is_inside)
            return function(*args, **kwargs)

        return noted

    with contextlib.ExitStack() as stack:
        for name in names:
            function = getattr(module, name, None)
            if callable(function) and not isinstance(function, type):
                stack.enter_context(patched(module, name, noting(function)))
        yield


def _restore(saved: list[tuple[Setting, Any]]) -> None:
    for setting, value in saved:
        setting.restore(value)


class RandomState:
    """A spare state for all the random generators, which starts as their current one."""

    def __init__(self) -> None:
        self._saved = read_all([*_of_torch(), *(setting for _, setting in _of_libraries())])

    def swap(self) -> None:
        current = [(setting, setting.read()) for setting, _ in self._saved]
        _restore(self._saved)
        self._saved = current


def _of_libraries() -> Iterator[tuple[Any, Setting]]:
    yield random, Setting(random.getstate, random.setstate)
    if numpy := sys.modules.get("numpy"):
        yield numpy.random, _generator(numpy.random.get_state, numpy.random.set_state)


def _of_torch() -> Iterator[Setting]:
    yield _generator(torch.get_rng_state, torch.set_rng_state)
    for name in *ACCELERATORS, custom_backend_name():
        module = getattr(torch, name, None)
        if hasattr(module, "get_rng_state"):
            yield from _accelerator_generators(module)


def _generator(read: Callable[[], Any], write: Callable[[Any], object]) -> Setting:
    """Make a setting that is always written, since comparing arrays is no quicker."""
    return Setting(read, write, equal=lambda *_: False)


def _accelerator_generators(module: Any) -> Iterator[Setting]:
    is_started = getattr(module, "is_initialized", None) or module.is_available
    if is_started():
        for index in range(module.device_count()):
            read = functools.partial(module.get_rng_state, index)
            yield _generator(read, functools.partial(_write_generator, module, index))
    elif hasattr(module, "_lazy_seed_tracker"):
        # Reading its state would start the device. Until then, seeds wait in this tracker.
        tracker = vars(module._lazy_seed_tracker)
        yield Setting(lambda: {name: copy.copy(v) for name, v in tracker.items()}, tracker.update)
        yield Setting(is_started, lambda _: _rewind_generators(module))


def _write_generator(module: Any, index: int, state: torch.Tensor) -> None:
    module.set_rng_state(state, index)


def _rewind_generators(module: Any) -> None:
    for generator in module.default_generators:
        generator.manual_seed(generator.initial_seed())
