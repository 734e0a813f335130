"""Where in the model a run is: in which modules and regions, and on which lines.

A region is a scope that is no module: autocast, a checkpoint or an autograd function.
"""

from __future__ import annotations

import collections
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch
import torch.utils.checkpoint
from torch import nn

from fxdraw.capture.isolation.process_state import is_autocast_on
from fxdraw.capture.read.constants import class_name
from fxdraw.capture.user_code import running_site
from fxdraw.graph.model import CallSite, Scope, Stack
from fxdraw.graph.scopes import Scopes

_DEVICES = ("cpu", "cuda", "mps", "xpu")
_CHECKPOINT = torch.utils.checkpoint.__file__, "checkpoint"


@dataclass(eq=False)
class ActiveCall:
    """The model's call, or that of a module within it."""

    #: The frame that makes the call.
    frame: FrameType | None
    scopes: Scopes
    stack: Stack
    inputs: Any
    autocast: str
    #: The regions that it was last seen in, by their frame or, for autocast, by their title.
    regions: dict[object, Scope] = field(default_factory=dict)


class _Instruction(NamedTuple):
    #: Kept so that its id is not reused.
    code: CodeType
    site: CallSite | None
    region: str


class _Thread(threading.local):
    """The calls that are under way in one thread, outermost first."""

    levels: list[ActiveCall]
    #: Without the model itself.
    modules: list[nn.Module]


class CallStack:
    """Tells each thread where it is. Call `enter` and `leave` around each module."""

    def __init__(self, frame: FrameType, inputs: Any) -> None:
        self._thread = _Thread()
        self._thread.levels = [ActiveCall(frame, (), (), inputs, _autocast())]
        self._thread.modules = []
        self._first_thread = self._thread.levels, self._thread.modules
        self._calls: collections.Counter[str] = collections.Counter()
        #: By a code's id and an offset in it.
        self._lines: dict[tuple[int, int], _Instruction] = {}
        self._stacks: dict[tuple[int, ...], Stack] = {}

    @property
    def levels(self) -> list[ActiveCall]:
        return self._thread.levels

    @property
    def modules(self) -> list[nn.Module]:
        return self._thread.modules

    def branch(self) -> Callable[[], None]:
        """Return a function with which another thread goes on from here.

        In a thread that is not yet followed, "here" is the module that the first thread is in.
        """
        if hasattr(self._thread, "levels"):
            (scopes, stack), modules = self.here(), list(self.modules)
        else:
            level, modules = self._first_thread[0][-1], list(self._first_thread[1])
            scopes, stack = level.scopes, level.stack

        def go_on() -> None:
            self._thread.levels = [ActiveCall(None, scopes, stack, (), _autocast())]
            self._thread.modules = list(modules)

        return go_on

    def enter(self, module: nn.Module, path: str, frame: FrameType, inputs: Any) -> ActiveCall:
        scopes, stack = self.here(frame.f_back)
        name = getattr(module, "original_name", None) if _is_script(module) else class_name(module)
        if not path:  # as when `generate` calls the model
            name = type(module).__name__
        scope = self._next_scope(path, str(name))
        self.levels.append(ActiveCall(frame, (*scopes, scope), stack, inputs, _autocast()))
        self.modules.append(module)
        return self.levels[-1]

    def leave(self) -> None:
        self.modules.pop()
        level = self.levels.pop()
        level.frame, level.inputs, level.regions = None, None, {}  # they hold activations

    def end(self) -> None:
        """Release the frame that called the model, since it holds the model's copy."""
        first = self._first_thread[0][0]
        first.frame, first.inputs, first.regions = None, None, {}

    def here(self, frame: FrameType | None = None) -> tuple[Scopes, Stack]:
        """Return the current scopes and stack. Equal stacks are one object.

        Args:
            frame: Where to start, to skip fxdraw's own frames.
        """
        level, lines = self._thread.levels[-1], self._lines
        sites: list[CallSite] = []
        regions: dict[FrameType, str] = {}
        frame, last = frame or sys._getframe(1), level.frame
        while frame is not last and frame is not None:
            _, site, region = lines.get((id(frame.f_code), frame.f_lasti)) or self._learn(frame)
            if site:
                sites.append(site)
            if region:
                regions[frame] = region
            frame = frame.f_back
        key = (id(level.stack), *map(id, sites))
        if key not in self._stacks:
            self._stacks[key] = (*level.stack, *reversed(sites))
        return self._with_regions(level, regions), self._stacks[key]

    def frames(self) -> Iterator[tuple[ActiveCall, FrameType]]:
        """Yield the Python frames within the model's call, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        for level in reversed(self.levels):
            while frame is not level.frame and frame is not None:
                yield level, frame
                frame = frame.f_back

    def _learn(self, frame: FrameType) -> _Instruction:
        code = frame.f_code
        line = _Instruction(code, running_site(frame), _region_of(code))
        self._lines[id(code), frame.f_lasti] = line
        return line

    def _with_regions(self, level: ActiveCall, frames: dict[FrameType, str]) -> Scopes:
        autocast = _autocast()
        if not frames and not level.regions and autocast == level.autocast:
            return level.scopes
        titles: dict[object, str] = {}
        if autocast != level.autocast:
            titles[autocast] = autocast or "autocast off"
        titles.update(reversed(frames.items()))
        level.regions = {
            key: level.regions.get(key) or self._next_scope("", title)
            for key, title in titles.items()
        }
        return (*level.scopes, *level.regions.values())

    def _next_scope(self, path: str, title: str) -> Scope:
        self._calls[path or title] += 1
        return Scope(path, title, self._calls[path or title] - 1)


def _is_script(module: nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule)


def _region_of(code: CodeType) -> str:
    """Return the title of the region that a function begins, or ""."""
    if (code.co_filename, code.co_name) == _CHECKPOINT:
        return "checkpoint"
    if code.co_name != "forward" or code.co_varnames[:1] == ("self",):
        return ""
    functions: list[Any] = torch.autograd.Function.__subclasses__()
    for function in functions:
        is_its_code = getattr(inspect.unwrap(function.forward), "__code__", None) is code
        if is_its_code and not function.__module__.startswith("torch."):
            return f"autograd function {function.__name__}"
        functions += function.__subclasses__()
    return ""


def _autocast() -> str:
    if not is_autocast_on():
        return ""
    dtypes = (torch.get_autocast_dtype(d) for d in _DEVICES if torch.is_autocast_enabled(d))
    return " ".join(["autocast", *(str(dtype).removeprefix("torch.") for dtype in dtypes)])
