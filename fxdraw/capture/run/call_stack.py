"""Where in the model a run is: in which modules and regions, and on which lines.

A region is a scope that is no module: no_grad, autocast, a checkpoint or an autograd function.
"""

from __future__ import annotations

import collections
import contextlib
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
from fxdraw.capture.torch_private import is_forward_grad_enabled
from fxdraw.capture.user_code import running_line_of_torch, running_site
from fxdraw.graph.model import CallSite, Scope, Source, Stack
from fxdraw.graph.scopes import Scopes
from fxdraw.graph.training import AUTOGRAD_FUNCTION, CHECKPOINT, NO_GRAD, RECOMPUTED, region_of

Place = tuple[Scopes, Stack]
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
    autocast: str = field(default_factory=lambda: _autocast())
    has_gradients: bool = field(default_factory=torch.is_grad_enabled)
    #: The regions that it was last seen in, by their frame or, for a mode, by their title.
    regions: dict[object, Scope] = field(default_factory=dict)
    #: In a backward pass: gives the scopes and the stack, which change with each step of autograd.
    locate: Callable[[], Place] | None = None


class _Instruction(NamedTuple):
    #: Kept so that its id is not reused.
    code: CodeType
    site: CallSite | None
    region: str


class _RegionFrame(NamedTuple):
    title: str
    #: How many sites of the current stack lie within it.
    inner_sites: int


class _Thread(threading.local):
    """The calls that are under way in one thread, outermost first."""

    levels: list[ActiveCall]
    #: Without the model itself.
    modules: list[nn.Module]


class CallStack:
    """Tells each thread where it is. Call `enter` and `leave` around each module.

    Attributes:
        region_stacks: The stack at the start of each region.
    """

    def __init__(self, frame: FrameType, inputs: Any, outermost: Scopes) -> None:
        self.region_stacks: dict[Scope, Stack] = {}
        self._thread = _Thread()
        self._thread.levels = [ActiveCall(frame, outermost, (), inputs)]
        self._thread.modules = []
        self._first_thread = self._thread.levels, self._thread.modules
        self._calls: collections.Counter[str] = collections.Counter()
        #: By a code's id and an offset in it.
        self._lines: dict[tuple[int, int], _Instruction] = {}
        #: By the ids of an outer stack and of the sites after it. The outer one is kept for its id.
        self._stacks: dict[tuple[int, ...], tuple[Stack, Stack]] = {}

    @property
    def levels(self) -> list[ActiveCall]:
        return self._thread.levels

    @property
    def modules(self) -> list[nn.Module]:
        return self._thread.modules

    @property
    def is_in_a_module(self) -> bool:
        """Whether a module is running that was called since the last backward pass began."""
        return self.levels[-1].locate is None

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
            self._thread.levels = [ActiveCall(None, scopes, stack, ())]
            self._thread.modules = list(modules)

        return go_on

    def enter(self, module: nn.Module, path: str, frame: FrameType, inputs: Any) -> ActiveCall:
        scopes, stack = self.here(frame.f_back)
        name = getattr(module, "original_name", None) if _is_script(module) else class_name(module)
        if not path:  # as when `generate` calls the model
            name = type(module).__name__
        scope = self._next_scope(path, str(name))
        self.levels.append(ActiveCall(frame, (*scopes, scope), stack, inputs))
        self.modules.append(module)
        return self.levels[-1]

    def leave(self) -> None:
        self.modules.pop()
        level = self.levels.pop()
        level.frame, level.inputs, level.regions = None, None, {}  # they hold activations

    @contextlib.contextmanager
    def following(self, frame: FrameType, locate: Callable[[], Place]) -> Iterator[None]:
        """Let `locate` say where the calls are that `frame` makes, as in a backward pass."""
        self.levels.append(ActiveCall(frame, (), (), (), "", False, locate=locate))
        try:
            yield
        finally:
            self.levels.pop().frame = None

    def end(self) -> None:
        """Release the frame that called the model, since it holds the model's copy."""
        first = self._first_thread[0][0]
        first.frame, first.inputs, first.regions = None, None, {}

    def here(self, frame: FrameType | None = None) -> Place:
        """Return the current scopes and stack. Equal stacks are one object.

        Args:
            frame: Where to start, to skip fxdraw's own frames.
        """
        level, lines = self._thread.levels[-1], self._lines
        if level.locate:
            level.scopes, level.stack = level.locate()
        sites: list[CallSite] = []
        regions: dict[FrameType, _RegionFrame] = {}
        frame, last = frame or sys._getframe(1), level.frame
        while frame is not last and frame is not None:
            _, site, region = lines.get((id(frame.f_code), frame.f_lasti)) or self._learn(frame)
            if site:
                sites.append(site)
            if region:
                regions[frame] = _RegionFrame(region, len(sites))
            frame = frame.f_back
        key = (id(level.stack), *map(id, sites))
        if key not in self._stacks:
            self._stacks[key] = level.stack, (*level.stack, *reversed(sites))
        stack = self._stacks[key][1]
        return self._with_regions(level, regions, stack), stack

    def source_in(self, stack: Stack) -> Source | None:
        """Return the line of a call that has this stack. A derivative has its forward call's."""
        level = self._thread.levels[-1]
        is_derivative = level.locate and level.stack and not region_of(level.scopes, RECOMPUTED)
        own = level.stack if is_derivative else stack
        if own:
            return own[-1].source
        return None if level.locate else running_line_of_torch()

    def frames(self) -> Iterator[tuple[ActiveCall, FrameType]]:
        """Yield the Python frames within the model's call, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        for level in reversed(self.levels):
            while frame is not level.frame and frame is not None:
                yield level, frame
                frame = frame.f_back

    def _learn(self, frame: FrameType) -> _Instruction:
        code = frame.f_code
        line = _Instruction(code, running_site(frame), _region_begun_by(code))
        self._lines[id(code), frame.f_lasti] = line
        return line

    def _with_regions(
        self, level: ActiveCall, frames: dict[FrameType, _RegionFrame], stack: Stack
    ) -> Scopes:
        autocast, is_off = _autocast(), level.has_gradients and not torch.is_grad_enabled()
        if not (frames or level.regions or is_off) and autocast == level.autocast:
            return level.scopes
        found: dict[object, _RegionFrame] = {}
        if is_off and (NO_GRAD in level.regions or not _is_in_an_autograd_function()):
            found[NO_GRAD] = _RegionFrame(NO_GRAD, 0)
        if autocast != level.autocast:
            found[autocast] = _RegionFrame(autocast or "autocast off", 0)
        found.update(reversed(frames.items()))
        before, level.regions = level.regions, {}
        for key, (title, inner_sites) in found.items():
            region = level.regions[key] = before.get(key) or self._next_scope("", title)
            self.region_stacks.setdefault(region, stack[: len(stack) - inner_sites])
        return (*level.scopes, *level.regions.values())

    def _next_scope(self, path: str, title: str) -> Scope:
        self._calls[path or title] += 1
        return Scope(path, title, self._calls[path or title] - 1)


def _is_script(module: nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule)


def _is_in_an_autograd_function() -> bool:
    """Return whether a Function's `forward` is running. Unlike no_grad, it stops forward mode."""
    return not (is_forward_grad_enabled() or torch.is_inference_mode_enabled())


def _region_begun_by(code: CodeType) -> str:
    """Return the title of the region that a function begins, or ""."""
    if (code.co_filename, code.co_name) == _CHECKPOINT:
        return CHECKPOINT
    first = code.co_varnames[:1]
    if first != ("ctx",) and (code.co_name != "forward" or first == ("self",)):
        return ""
    functions: list[Any] = torch.autograd.Function.__subclasses__()
    for function in functions:
        is_its_code = getattr(inspect.unwrap(function.forward), "__code__", None) is code
        if is_its_code and not function.__module__.startswith("torch."):
            return f"{AUTOGRAD_FUNCTION} {function.__name__}"
        functions += function.__subclasses__()
    return ""


def _autocast() -> str:
    if not is_autocast_on():
        return ""
    dtypes = (torch.get_autocast_dtype(d) for d in _DEVICES if torch.is_autocast_enabled(d))
    return " ".join(["autocast", *(str(dtype).removeprefix("torch.") for dtype in dtypes)])
