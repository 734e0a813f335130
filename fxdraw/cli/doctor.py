"""`fxdraw doctor`."""

from __future__ import annotations

import argparse
import platform
import re
import shutil
from importlib import metadata

import fxdraw
from fxdraw.cli.terminal import say
from fxdraw.errors import FxDrawError, one_line
from fxdraw.render.engines import fonts_of, render
from fxdraw.render.fonts import NO_FONTS
from fxdraw.render.request import Request, Settings

SUMMARY = "Report versions, the Graphviz in use and fonts."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no arguments."""


def run(options: argparse.Namespace) -> int:
    settings = Settings.resolve()
    rows = {"fxdraw": fxdraw.__version__, "python": platform.python_version()}
    rows["platform"] = platform.platform()
    rows |= {name: _version(name) for name in ("torch", "pydot", "pygraphviz", "graphviz", "tqdm")}
    working = []
    for engine in ("bundled", "installed"):
        try:
            rows[f"{engine} Graphviz"] = _try_engine(engine)
            working.append(engine)
        except FxDrawError as error:
            absent = engine == "installed" and not shutil.which("dot")
            rows[f"{engine} Graphviz"] = "no dot on PATH" if absent else one_line(error)
    in_use = next((engine for engine in working if settings.engine in ("auto", engine)), None)
    rows["engine in use"] = in_use or "none. Install pygraphviz 2, or Graphviz itself."
    fonts = in_use is not None and fonts_of(in_use).are_found
    if in_use:
        rows["fonts"] = "found" if fonts else NO_FONTS
    for name, value in rows.items():
        say(f"{name:<20}{value}")
    return 0 if fonts else 1


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _try_engine(engine: str) -> str:
    svg = render(Request(b"digraph { a -> b }", "svg"), Settings(engine, timeout=30)).decode()
    version = re.search(r"graphviz version (\S+)", svg)
    where = f" ({shutil.which('dot')})" if engine == "installed" else ""
    return (version[1] if version else "unknown version") + where
