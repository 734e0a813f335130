"""The view options, checked and with their defaults filled in."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, get_args

from fxdraw.errors import InputError, InputTypeError, choose, nearest

Detail = Literal["compact", "full", "figure"]
Weights = Literal["inline", "nodes", "none"]
Direction = Literal["TB", "LR"]
ThemeName = Literal["light", "dark"]


class Named(Protocol):
    """A node of FX's, or one of fxdraw's."""

    @property
    def name(self) -> str: ...


class ViewOptions(TypedDict, total=False):
    """The keywords that say how to look at a graph. Every function that makes a drawing takes them.

    An option that does not exist, or a name that matches nothing, is an `InputError`.

    Attributes:
        detail: "compact" (the default) tucks plumbing away, "full" shows every FX node, and
            "figure" is a diagram for a paper.
        scopes: Whether modules get frames. True by default.
        depth: How many levels of modules are open. None opens all, and "auto" (the default) the
            important ones.
        fold: Whether repeated blocks are drawn once. True by default.
        collapse: A glob of the modules to close, such as "*.mlp", or a list of globs.
        expand: The modules to open, likewise.
        focus: The only modules to show, likewise.
        around: A node or its name. Only what lies near it is shown.
        hops: How many boxes away from that node to look. 2 by default.
        weights: "inline" (the default) lists them in their layer's box, "nodes" gives each a box,
            and "none" leaves them out.
        color: "family" (the default), "op", "dtype", "device", or the name of an annotation.
        direction: "TB" (the default) runs down, and "LR" to the right.
        theme: "light" (the default) or "dark".

    Example:
        >>> for_slides: fxdraw.ViewOptions = {"direction": "LR", "theme": "dark"}
        >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4), **for_slides).save("slide.png").name
        'slide.png'
    """

    detail: Detail
    scopes: bool
    depth: int | Literal["auto"] | None
    fold: bool
    collapse: str | Sequence[str] | None
    expand: str | Sequence[str] | None
    focus: str | Sequence[str] | None
    around: str | Named | None
    hops: int
    weights: Weights
    color: str
    direction: Direction
    theme: ThemeName


CHOICES: dict[str, tuple[Any, ...]] = {
    "detail": get_args(Detail),
    "scopes": (True, False),
    "fold": (True, False),
    "weights": get_args(Weights),
    "direction": get_args(Direction),
    "theme": get_args(ThemeName),
}
COLORINGS = ("family", "op", "dtype", "device")
_FULL = {"scopes": False, "fold": False, "depth": None, "weights": "nodes", "color": "op"}


@dataclass(frozen=True)
class View:
    detail: Detail = "compact"
    scopes: bool = True
    #: "auto", a number of open levels, or None for all.
    depth: int | Literal["auto"] | None = "auto"
    fold: bool = True
    collapse: tuple[str, ...] = ()
    expand: tuple[str, ...] = ()
    focus: tuple[str, ...] = ()
    around: str | None = None
    hops: int = 2
    weights: Weights = "inline"
    color: str = "family"
    direction: Direction = "TB"
    theme: ThemeName = "light"

    @property
    def compact(self) -> bool:
        """Whether minor ops are hidden, as they are in a figure too."""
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
            raise InputError(
                f'depth must be "auto", 0, 1, 2 … or None (--depth all), not {view.depth!r}.'
            )
        if not _is_count(view.hops):
            raise InputError(f"hops must be 0, 1, 2 …, not {view.hops!r}.")
        return view


def _with_implied(options: Mapping[str, Any]) -> dict[str, Any]:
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
