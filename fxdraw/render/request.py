"""What to render, and how."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from fxdraw.errors import InputError, choose

Engine = Literal["auto", "bundled", "installed"]
LayoutName = Literal["auto", "plain", "bands"]
ENGINES: tuple[Engine, ...] = get_args(Engine)
LAYOUTS: tuple[LayoutName, ...] = get_args(LayoutName)
DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Request:
    source: bytes
    format: str
    #: A Graphviz program's name or path, and its command-line flags.
    program: str = "dot"
    flags: tuple[str, ...] = ()
    #: Where to look for the images that nodes name.
    image_folders: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, source: bytes, format: str, prog: Sequence[str] | str, folders: tuple[str, ...] = ()
    ) -> Request:
        """Make a request from pydot's `prog`: a program, or a list of it and its flags."""
        command = list(prog) if isinstance(prog, list | tuple) else [prog]
        are_texts = all(isinstance(word, str | os.PathLike) for word in command)
        if not are_texts or " -" in str(command[0]):
            raise InputError(
                f'prog must be a program or a list, as in ["dot", "-Grankdir=LR"], not {prog!r}.'
            )
        program, *flags = map(os.fspath, command)  # type: ignore[arg-type]
        return cls(source, format.lower(), program, tuple(flags), folders)


@dataclass(frozen=True)
class Settings:
    engine: str = "auto"
    #: In seconds; infinite for no limit.
    timeout: float = DEFAULT_TIMEOUT
    layout: str = "auto"
    #: For other people's DOT files: a warning of Graphviz's is passed on, and is no error.
    tolerates_warnings: bool = False
    #: The resolution of a bitmap, if the user chose one.
    dpi: float | None = None

    @classmethod
    def resolve(
        cls,
        *,
        engine: str | None = None,
        timeout: float | None = None,
        layout: str | None = None,
        dpi: float | None = None,
    ) -> Settings:
        """Take the given values, else the FXDRAW_* environment variables, else the defaults."""
        if dpi is not None and not (isinstance(dpi, int | float) and 10 <= dpi <= 10_000):
            raise InputError(f"dpi must be a number from 10 to 10,000, such as 300, not {dpi!r}.")
        return cls(
            _choice("engine", engine, ENGINES),
            _seconds(timeout),
            _choice("layout", layout, LAYOUTS),
            dpi=dpi,
        )


def _choice(setting: str, given: str | None, choices: tuple[str, ...]) -> str:
    variable = f"FXDRAW_{setting.upper()}"
    value = given or os.environ.get(variable) or choices[0]
    choose(setting if given else variable, value, choices)
    return value


def _seconds(given: float | None) -> float:
    value = (os.environ.get("FXDRAW_TIMEOUT") or DEFAULT_TIMEOUT) if given is None else given
    try:
        seconds = float(value)
    except (TypeError, ValueError):
        seconds = math.nan
    if not seconds > 0:
        name = "FXDRAW_TIMEOUT" if given is None else "timeout"
        raise InputError(f"{name} must be a number of seconds above 0, or inf, not {value!r}.")
    return seconds
