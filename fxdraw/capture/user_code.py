"""Telling the user's code from torch's, Python's and fxdraw's own, and reading its call stacks."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import executing
import torch

from fxdraw.graph.model import CallSite, Source, Stack
from fxdraw.readers.stacks import is_wrapper, read_stack

#: The modules in which a capture begins. Frames beyond them are the caller's, not the model's.
_STARTERS = ("fxdraw.capture.entry_point", "fxdraw.measure.measure_model")
_OWN_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)


@functools.lru_cache(1024)
def is_users(file: str) -> bool:
    """Neither torch's, nor ours, nor Python's own."""
    in_stdlib = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    generated = file.startswith("<") and not file.startswith(("<stdin", "<ipython", "<python"))
    return not (file.startswith(_OWN_FOLDERS) or in_stdlib or generated)


def frames_of_model(frame: FrameType | None) -> Iterator[FrameType]:
    """From `frame` outwards, up to where the capture began."""
    while frame and frame.f_globals.get("__name__") not in _STARTERS:
        yield frame
        frame = frame.f_back


def running_expression(frame: FrameType) -> ast.AST | None:
    """Return what a frame is evaluating. None without its source, and for a test of truth.

    Each node of its tree has a `parent`.
    """
    node: ast.AST | None = executing.Source.executing(frame).node
    return node


def running_stack() -> Stack:
    """The lines of the model that are running now."""
    sites = map(running_site, frames_of_model(sys._getframe(1)))
    return tuple(site for site in sites if site)[::-1]


def call_site(code: CodeType, line: int | None) -> CallSite | None:
    """None if it is not the user's, or is a mere wrapper."""
    if not is_users(code.co_filename):
        return None
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    text = linecache.getline(code.co_filename, line or 0)
    return _call_site(code.co_filename, line or 0, text, code.co_name, names)


def running_site(frame: FrameType) -> CallSite | None:
    """Return a frame's site. Of several statements on its line, it has only the running one."""
    site = call_site(frame.f_code, frame.f_lineno)
    node: Any = running_expression(frame) if site and ";" in site.source.code else None
    while node and not isinstance(node, ast.stmt):
        node = node.parent
    if not site or not node or node.lineno != node.end_lineno or hasattr(node, "body"):
        return site
    line = linecache.getline(site.source.file, node.lineno).encode()  # columns count bytes
    code = line[node.col_offset : node.end_col_offset].decode(errors="replace")
    return dataclasses.replace(site, source=dataclasses.replace(site.source, code=code))


@functools.lru_cache(8192)
def _call_site(
    file: str, line: int, text: str, function: str, parameters: tuple[str, ...]
) -> CallSite | None:
    site = CallSite(Source(file, line, text.strip()), function, parameters)
    return None if is_wrapper(site) else site


@functools.lru_cache(4096)
def stack_of_node(stack_trace: str | None) -> Stack:
    """With the parameters that torch's own traces lack, where the source is at hand."""
    return tuple(
        site if site.parameters else dataclasses.replace(site, parameters=_parameters(site))
        for site in read_stack(stack_trace, is_users)
    )


def _parameters(site: CallSite) -> tuple[str, ...]:
    lines = linecache.getlines(site.source.file)[: site.source.line]
    starts = [at for at, line in enumerate(lines) if f"def {site.function}(" in line]
    if not starts:
        return ()
    header = ""
    for line in lines[starts[-1] :]:
        header += line
        with contextlib.suppress(SyntaxError):  # it is not whole yet
            function: Any = ast.parse(f"{header.strip()}\n ...").body[0]
            given = function.args
            return tuple(each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs))
    return ()
