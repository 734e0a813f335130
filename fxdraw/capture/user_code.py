"""Telling the user's code from torch's, Python's and fxdraw's own."""

from __future__ import annotations

import functools
import linecache
import os
import sys
import sysconfig
from typing import Any

import torch

#: The modules in which a capture begins. Frames beyond them are the caller's, not the model's.
_STARTERS = ("capture.automatic", "capture.measure.running")
_OWN_FOLDERS = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)


@functools.lru_cache(1024)
def is_users(file: str) -> bool:
    """Neither torch's, nor ours, nor Python's own."""
    in_stdlib = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    generated = file.startswith("<") and not file.startswith(("<stdin", "<ipython", "<python"))
    return not (file.startswith(_OWN_FOLDERS) or in_stdlib or generated)


def users_frame() -> str | None:
    """The innermost running line of the model, in the form of a node's stack trace."""
    frame: Any = sys._getframe(1)
    while frame and not frame.f_globals.get("__name__", "").endswith(_STARTERS):
        file, line = frame.f_code.co_filename, frame.f_lineno
        if is_users(file):
            return f'File "{file}", line {line}, in _\n{linecache.getline(file, line)}'
        frame = frame.f_back
    return None
