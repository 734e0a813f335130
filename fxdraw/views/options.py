"""The view options, checked and with their defaults filled in."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fxdraw.errors import InputError, InputTypeError, choose, nearest

CHOICES: dict[str, tuple[Any, ...]] = {
    "detail": ("compact", "full", "figure"),
    "scopes": (True, False),
    "fold": (True, False),
    "weights": ("inline", "nodes", "none"),
    "direction": ("TB", "LR"),
    "theme": ("light", "dark"),
}
COLORINGS = ("family", "op", "dtype", "device")
_FULL = {"scopes": False, "fold": False, "depth": None, "weights": "nodes", "color": "op"}


@dataclass(frozen=True)
class View:
    detail: str = "compact"
    scopes: bool = True
    #: "auto", a number of open levels, or None for all.
    depth: str | int | None = "auto"
    fold: bool = True
    collapse: tuple[str, ...] = ()
    expand: tuple[str, ...] = ()
    focus: tuple[str, ...] = ()
    around: str | None = None
    hops: int = 2
    weights: str = "inline"
    color: str = "family"
    direction: str = "TB"
    theme: str = "light"

    @property
    def compact(self) -> bool:
        """Whether ops are tucked away, as they are in a figure too."""
        return self.detail != "full"

    @property
    def names_modules(self) -> bool:
        return bool(self.collapse or self.expand or self.focus)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> View:
        known = [field.name for field in dataclasses.fields(cls)]
        for name, value in options.items():
            if name not in known:
                raise InputTypeError(
                    f"There is no option {name!r}. Nearest: {nearest(name, known)}."
                )
            if name in CHOICES:
                choose(name, value, CHOICES[name])
        given = _with_implied(options)
        for name in "collapse", "expand", "focus":
            given[name] = _globs(name, given.get(name))
        for name in "around", "color":
            if not isinstance(given.get(name) or "", str):
                raise InputTypeError(f"{name} takes a name, not {given[name]!r}.")
        view = cls(**given)
        if view.depth not in ("auto", None) and not _is_count(view.depth):
            raise InputError(f'depth must be "auto", None or 0, 1, 2 …, not {view.depth!r}.')
        if not _is_count(view.hops):
            raise InputError(f"hops must be 0, 1, 2 …, not {view.hops!r}.")
        return view


def _with_implied(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with those that follow from `detail`, `around` and `scopes`."""
    given = {**(_FULL if options.get("detail") == "full" else {}), **options}
    if given.get("detail") == "figure":  # it has its own way with frames and weights
        given |= {"scopes": True, "weights": "inline"}
    if given.get("around") is not None:
        given = {"fold": False, "depth": None, **given}
        given["around"] = getattr(given["around"], "name", given["around"])  # an FX node
    elif given.get("scopes") is False:
        given = {"depth": None, **given}
    return given


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _globs(option: str, value: Any) -> tuple[str, ...]:
    globs = () if value is None else [value] if isinstance(value, str) else value
    if not isinstance(globs, list | tuple | set) or not all(isinstance(g, str) for g in globs):
        raise InputTypeError(f'{option} takes a glob such as "*.mlp", or a list, not {value!r}.')
    return tuple(sorted(globs))
