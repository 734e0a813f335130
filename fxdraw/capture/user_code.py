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

from fxdraw.capture.edited_files import lines_of
from fxdraw.graph.model import CallSite, Source, Stack
from fxdraw.readers.stacks import is_wrapper, read_stack

#: The modules in which a capture begins. Frames beyond them are the caller's, not the model's.
_STARTERS = ("fxdraw.capture.entry_point", "fxdraw.measure.measure_model")
_OWN_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)
#: The files of torch.nn whose modules are made of layers, with code between them.
_MODELS_OF_TORCH = (torch.nn.modules.transformer.__file__, torch.nn.modules.adaptive.__file__)


@functools.lru_cache(1024)
def is_users(file: str) -> bool:
    """Return whether a file is neither torch's, nor fxdraw's, nor Python's own."""
    in_stdlib = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    generated = file.startswith("<") and not file.startswith(("<stdin", "<ipython", "<python"))
    return not (file.startswith(_OWN_FOLDERS) or in_stdlib or generated)


def frames_of_model(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield the frames from `frame` outwards, up to where the capture began."""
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
    """Return the lines of the model that are running now, outermost first."""
    sites = map(running_site, frames_of_model(sys._getframe(1)))
    return tuple(site for site in sites if site)[::-1]


def running_line_of_torch() -> Source | None:
    """Return the line that runs in a model of torch's own, such as `nn.Transformer`."""
    for frame in frames_of_model(sys._getframe(1)):
        file = frame.f_code.co_filename
        if file in _MODELS_OF_TORCH:
            return Source(file, frame.f_lineno, linecache.getline(file, frame.f_lineno).strip())
    return None


def call_site(code: CodeType, line: int | None) -> CallSite | None:
    """Describe a line of running code, unless it is not the user's or is a mere wrapper."""
    if not is_users(code.co_filename):
        return None
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    text = "".join(lines_of(code, code.co_filename)[line - 1 : line]) if line else ""
    return _call_site(code.co_filename, line or 0, text, code.co_name, names)


def running_site(frame: FrameType) -> CallSite | None:
    """Return a frame's site. Of the statements or lambdas on its line, it has the running one."""
    site, code = call_site(frame.f_code, frame.f_lineno), frame.f_code
    if site is None:
        return None
    is_one_of_lambdas = code.co_name == "<lambda>" and site.source.code.count("lambda") > 1
    node: Any = running_expression(frame) if is_one_of_lambdas or ";" in site.source.code else None
    while node and not isinstance(node, ast.Lambda if is_one_of_lambdas else ast.stmt):
        node = node.parent
    if not node or isinstance(getattr(node, "body", None), list):
        return site
    start = node.col_offset if node.lineno == site.source.line else 0
    end = node.end_col_offset if node.end_lineno == site.source.line else None
    line = lines_of(code, code.co_filename)[site.source.line - 1].encode()  # columns count bytes
    text = line[start:end].decode(errors="replace").strip()
    return dataclasses.replace(site, source=dataclasses.replace(site.source, code=text))


@functools.lru_cache(8192)
def _call_site(
    file: str, line: int, text: str, function: str, parameters: tuple[str, ...]
) -> CallSite | None:
    site = CallSite(Source(file, line, text.strip()), function, parameters)
    return None if is_wrapper(site) else site


@functools.lru_cache(4096)
def stack_of_node(stack_trace: str | None) -> Stack:
    """Read one of torch's stack traces, and add the parameters where the source is at hand."""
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
