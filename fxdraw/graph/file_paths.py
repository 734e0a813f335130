"""Shortening paths, so that they name a file and say nothing of the machine or its user."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from fxdraw.graph.values import hidden

#: The names that Jupyter, Colab and IPython's terminal give to the code of a cell.
_CELL = re.compile(
    r"(?:.*[\\/])?(?:(?:ipykernel|xpython)_\d+[\\/]\d+\.py|<?ipython-input-[\w-]+(?:>|\.py))"
)
#: Python's own modules and installed packages lie in these.
_LIBRARY = re.compile(r"(?:site|dist)-packages|python\d\.\d+t?|Lib")
#: The host of a network path on Windows, as it is or as `repr` spells it.
_SHARE = r"\\\\(?=[\w.-]+\\[^\\])|\\{4}(?=[\w.-]+\\\\)"
_ROOT = rf"(?:file://)?(?://?|[A-Za-z]:(?:\\+|/)|{_SHARE}|~[\w.-]*/|(?:\.\.[\\/]+)+)"
_NAME = r"""[^\s\\/'"`<>|*?:;,()\[\]{}]+"""
#: Outside quotes, a folder's name may have up to two blanks, as in "John Q. Public (copy)".
_FOLDER = rf"{_NAME}(?: (?![-.]){_NAME}){{0,2}}(?: ?\([\w ]+\))?[\\/]+"
#: A path starts after a separator or a compiler's flag, and not within a word or a web address.
_START = r"(?:(?<![\w./\\)\]}>~*-])(?<![a-z]{2}:(?=//))|(?<=\B-[IL]))"
_PATH_IN_TEXT = re.compile(
    rf"""(?<=['"`]){_ROOT}[\w.][^'"`\n\\/]*[\\/][^'"`\n]*(?=['"`])"""
    rf"|{_START}{_ROOT}(?=[^\W\d]|\.)(?:{_FOLDER})+(?:{_NAME}(?<!\.))?"
    rf"|{_START}~\w[\w.-]*/{_NAME}(?<!\.)"
)


def short_path(file: str) -> str:
    """Make a path relative to its package or to the working folder, or else keep only its name."""
    if _CELL.fullmatch(file):
        return _cell_name(file)
    path = PurePosixPath(file) if file.startswith("/") else PureWindowsPath(file)
    libraries = [at for at, name in enumerate(path.parts[:-1]) if _LIBRARY.fullmatch(name)]
    if libraries:
        return "/".join(path.parts[libraries[-1] + 1 :])
    if not path.anchor and ".." not in path.parts:
        return path.as_posix() if path.parts else file
    with contextlib.suppress(OSError, ValueError):  # no working folder, or no possible path
        whole = Path(os.path.abspath(file) if PurePath(file).anchor == path.anchor else file)
        if whole.is_absolute() and (base := _base_of(whole)):
            return whole.relative_to(base).as_posix()
    return path.name


def file_name(file: str) -> str:
    """Return the last part of a path, or the name of a notebook's cell."""
    # PureWindowsPath takes both kinds of slash.
    return _cell_name(file) if _CELL.fullmatch(file) else PureWindowsPath(file).name


def with_short_paths(text: str) -> str:
    """Shorten each absolute path in a text. The path of a bare folder becomes "…"."""
    return _PATH_IN_TEXT.sub(_shortened, text) if "/" in text or "\\" in text else text


def with_hidden_folders(constant: str) -> str:
    """Make each path in a constant relative. If it cannot be, a checksum stands for its folder.

    So two constants that name different files still differ.
    """
    has_path = "/" in constant or "\\" in constant
    return _PATH_IN_TEXT.sub(_with_hidden_folder, constant) if has_path else constant


def _with_hidden_folder(found: re.Match[str]) -> str:
    path, short = found[0], _shortened(found)
    if short == "…":
        return f"{hidden(path)}"
    is_relative = "/" in short or (os.path.isabs(path) and _base_of(Path(path)))
    return short if is_relative else f"{hidden(path.removesuffix(short))}/{short}"


def _shortened(found: re.Match[str]) -> str:
    path = re.sub(r"(?<=[^\\])\\+", r"\\", found[0].removeprefix("file://"))  # undoes repr
    path = re.sub(r"^~[\w.-]*", "/home/_", path)
    short = short_path(path)
    is_a_bare_folder = "/" not in short and "." not in short and not _CELL.fullmatch(path)
    is_a_home = re.search(r"(home|Users)[\\/][^\\/]+[\\/]?$", path)
    return "…" if is_a_bare_folder or is_a_home else short


def _base_of(file: Path) -> Path | None:
    """Return the working folder or the folder around the file's package, whichever holds it."""
    here, home = Path.cwd(), Path(os.path.expanduser("~"))
    # From above the home folder, a relative path would still hold the user's name.
    if here not in home.parents and here.parent != here:
        for folder in here, Path(os.environ.get("PWD", here)):  # the latter keeps its links
            if folder in file.parents and folder.samefile(here):
                return folder
    packages = list(itertools.takewhile(lambda f: (f / "__init__.py").is_file(), file.parents))
    return packages[-1].parent if packages and home not in packages else None


def _cell_name(file: str) -> str:
    """Return "cell 3" while the notebook runs, and just "cell" elsewhere."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    label = shell and shell.compile.format_code_name(file)
    return " ".join(["cell", *re.findall(r"\d+", label[1] if label else "")])
