"""What fxdraw raises and warns of."""

from __future__ import annotations

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fxdraw import Drawing

_MAX_NEAREST = 4


class FxDrawError(Exception):
    """The base of every error that fxdraw raises. Its message names the cause and the cure.

    A missing extra raises one that is also an `ImportError`. A file that cannot be written raises
    the usual `OSError`.

    Example:
        >>> try:
        ...     fxdraw.load("missing.json")
        ... except fxdraw.FxDrawError as error:
        ...     print(error)
        missing.json: There is no such file.
    """


class InputError(FxDrawError, ValueError):
    """A model, file or option that fxdraw cannot use.

    It is a `ValueError` and, where that fits, also a `TypeError`, `KeyError` or
    `FileNotFoundError`.

    Example:
        >>> try:
        ...     fxdraw.draw(nn.Linear(4, 2), colour="op")
        ... except fxdraw.InputError as error:
        ...     print(error)
        There is no option 'colour'. Nearest: 'color', ...
    """


class InputTypeError(InputError, TypeError):
    """An argument of the wrong kind."""


class UnknownNameError(InputError, KeyError):
    """A name that matches nothing."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the whole sentence


class MissingFileError(InputError, FileNotFoundError):
    """A file that does not exist."""


class MissingExtraError(FxDrawError, ImportError):
    """An optional package is not installed."""


class CaptureError(FxDrawError, RuntimeError):
    """The model fails, or the method of capture cannot take it. It is a `RuntimeError`.

    Attributes:
        drawing: If the model itself failed, a Drawing of it up to the call that did. Else None.

    Example:
        >>> try:
        ...     fxdraw.draw(nn.Linear(4, 2), torch.ones(1, 5))
        ... except fxdraw.CaptureError as error:
        ...     print(error.drawing.save("until-here.svg"))
        until-here.svg
    """

    drawing: Drawing | None = None


class RenderError(FxDrawError, RuntimeError):
    """Graphviz failed, or found a fault that would make the picture wrong. It is a `RuntimeError`.

    Example:
        >>> dot = fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).to_pydot()
        >>> dot.set("bgcolor", "blurple")
        >>> try:
        ...     dot.create_svg()
        ... except fxdraw.RenderError as error:
        ...     print(error)
        Graphviz drew nothing: ... blurple is not a known color.
    """


class RenderTimeout(RenderError, TimeoutError):
    """A render was stopped at its time limit. It is a `RenderError` and a `TimeoutError`.

    Example:
        >>> drawing = fxdraw.draw(nn.Linear(4, 2), torch.ones(4))
        >>> try:
        ...     svg = drawing.render(timeout=10)
        ... except fxdraw.RenderTimeout:
        ...     svg = drawing.view(depth=0).render()
    """


class UnknownFormatError(InputError, RenderError):
    """A format, or a file's extension, that nothing can write."""


class FxDrawWarning(UserWarning):
    """A picture was made, but there is something to know about it. It is a `UserWarning`.

    Example:
        >>> import warnings
        >>> warnings.simplefilter("error", fxdraw.FxDrawWarning)  # as in a test suite
    """


def warn(message: str) -> None:
    """Warn at the user's own line, past the frames of fxdraw and pydot."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in ("fxdraw", "pydot"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FxDrawWarning, stacklevel=level)


def nearest(name: str, choices: Iterable[str], likeness: float = 0) -> str:
    """List the few choices most like `name`, for an error message. `likeness` is a floor, to 1."""
    known = list(choices)
    same_letters = [each for each in known if each.casefold() == name.casefold()]
    close = difflib.get_close_matches(name, known, n=_MAX_NEAREST, cutoff=likeness)
    matches = list(dict.fromkeys(same_letters + close))[:_MAX_NEAREST]
    return ", ".join(map(repr, matches))


def choose(option: str, value: object, choices: Sequence[object]) -> None:
    if not any(value == choice and type(value) is type(choice) for choice in choices):
        raise InputError(f"{option} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def require_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the package {error.name}. Install it with `pip install "
            f'{module.partition(".")[0]}`, or with fxdraw\'s extra: `pip install ".[{extra}]"`.'
        ) from None


def one_line(error: BaseException, limit: int = 300) -> str:
    """Put an exception in a line: fxdraw's own whole, any other by its type and first words."""
    if isinstance(error, FxDrawError):
        return " ".join(str(error).split())
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.strerror}: {os.fsdecode(error.filename)}"
    first = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
    first = first if len(first) <= limit else first[:limit] + "…"
    return f"{type(error).__name__}: {first}" if first else type(error).__name__
