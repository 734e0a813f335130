"""Questions that only Dynamo's private parts answer."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Callable, Container, Iterator
from typing import Any

import torch
from torch import fx, nn

from fxdraw.capture.torch_private import (
    CAN_ISOLATE_RECOMPILES,
    InstructionTranslator,
    cache_entries,
    convert_frame,
    dynamo_config,
    reset_code,
)
from fxdraw.capture.user_code import is_users
from fxdraw.graph.model import Source


def has_cache(code: types.CodeType) -> bool:
    return bool(cache_entries(code))


@contextlib.contextmanager
def private_compile(backend: Callable[..., Any]) -> Iterator[Callable[[Any], Any]]:
    """Yield a torch.compile whose cache entries are gone afterwards, while the user's stay."""
    users = {id(code) for code in _compiled_codes() if has_cache(code)}
    options: dict[str, Any] = {"backend": backend, "dynamic": False}
    if CAN_ISOLATE_RECOMPILES:
        options["isolate_recompiles"] = True
    # Each layer that has a break compiles anew; past the limit it would run unseen.
    settings = {"cache_size_limit": 256, "suppress_errors": False, "allow_rnn": True}
    try:
        with dynamo_config.patch(settings):
            yield lambda function: torch.compile(function, **options)
    finally:
        for code in _compiled_codes():
            if id(code) not in users:
                reset_code(code)


def _compiled_codes() -> list[types.CodeType]:
    return [code for reference in convert_frame.input_codes.seen if (code := reference())]


def compiled_functions() -> list[str]:
    """Name the user's compiled functions, with "a module" for each of torch's own layers."""
    cached = [code for code in _compiled_codes() if has_cache(code)]
    wrapped = ["a module" for code in cached if code.co_name == "inner"]
    return wrapped + [code.co_name for code in cached if is_users(code.co_filename)]


def frame_name() -> str:
    """Return the name of the function being compiled. Call this within a backend."""
    return str(InstructionTranslator.current_tx().f_code.co_name)


def frame_locals() -> dict[str, Any]:
    """Return the variables of the function being compiled. Call this within a backend."""
    return dict(InstructionTranslator.current_tx().f_locals)


def running_modules(known: Container[int]) -> list[nn.Module]:
    """List the modules being called whose ids are in `known`, outermost first."""
    found = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_name == "_call_impl" and id(frame.f_locals.get("self")) in known:
            found.append(frame.f_locals["self"])
        frame = frame.f_back
    return found[::-1]


def break_of(graph: fx.GraphModule) -> tuple[str, Source | None] | None:
    return described_break(getattr(graph, "compile_subgraph_reason", None))


def described_break(why: Any) -> tuple[str, Source | None] | None:
    """Return why and where a graph ends, or None if its function simply returned."""
    if why is None or not why.graph_break:
        return None
    text = str(why.reason).strip().splitlines()[0]
    if text.startswith("generic_jump"):
        text = "a branch on a tensor's value"
    frames = [frame for frame in why.user_stack if is_users(frame.filename)] or why.user_stack
    frame = frames[-1] if frames else None
    return text, frame and Source(frame.filename, frame.lineno, frame.line or "")
