"""The view options, checked and with their defaults filled in."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, get_args

from fxdraw.errors import InputError, InputTypeError, choose, nearest
from fxdraw.support.fonts import FONT

Detail = Literal["compact", "full", "figure"]
Weights = Literal["inline", "nodes", "none"]
Direction = Literal["TB", "LR"]
ThemeName = Literal["light", "dark", "gray"]
Selector = str | Callable[..., Any] | Sequence[str | Callable[..., Any]]


class Named(Protocol):
    """A node of FX's, or one of fxdraw's."""

    @property
    def name(self) -> str: ...


class ViewOptions(TypedDict, total=False):
    """The keywords that say how to look at a graph. Every function that makes a drawing takes them.

    An option that does not exist, or a name that matches nothing, is an `InputError`.

    Attributes:
        detail: "compact" (the default) hides minor ops, "full" shows every FX node, and
            "figure" is a diagram for a paper.
        scopes: Whether modules get frames. True by default.
        depth: How many levels of modules are open. None opens all, and "auto" (the default) the
            important ones.
        fold: Whether repeated blocks are drawn once. True by default.
        collapse: A selector of the modules to close. A selector is a glob of paths such as "*.mlp",
            a class's name, a function's name, or a list of those.
        expand: The modules to open, likewise.
        focus: The only modules to show, likewise.
        around: A node or its name. Only what lies near it is shown.
        hops: How many boxes away from that node to look. 2 by default.
        weights: "inline" (the default) lists them in their layer's box, "nodes" gives each a box,
            and "none" leaves them out.
        color: "family" (the default), "op", "dtype", "device", "trainable", or the name of an
            annotation, such as a profile's "grad".
        direction: "TB" (the default) runs down, and "LR" to the right.
        theme: "light" (the default), "dark", or "gray" for print in black and white.
        width: The width to print at, such as "3.3in", "84mm" or a number of points. A figure is
            fitted to 6.9 inches by default.
        height: The greatest height to print at, likewise. 9 inches by default.
        labels: A new title for each of some selectors.
        groups: A selector for each of some titles. What it names gets a frame with that title.
        highlight: A selector of what to mark.
        hide: A selector of what to leave out. Edges pass through it.
        caption: Whether the name and the small print stand below. True by default.
        font: The name of a typeface, such as "Times".

    Example:
        >>> for_slides: fxdraw.ViewOptions = {"direction": "LR", "theme": "dark"}
        >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4), **for_slides).save("slide.png").name
        'slide.png'
    """

    detail: Detail
    scopes: bool
    depth: int | Literal["auto"] | None
    fold: bool
    collapse: Selector | None
    expand: Selector | None
    focus: Selector | None
    around: str | Named | None
    hops: int
    weights: Weights
    color: str
    direction: Direction
    theme: ThemeName
    width: str | float | None
    height: str | float | None
    labels: Mapping[Any, str] | None
    groups: Mapping[str, Selector] | None
    highlight: Selector | None
    hide: Selector | None
    caption: bool
    font: str | None


CHOICES: dict[str, tuple[Any, ...]] = {
    "detail": get_args(Detail),
    "scopes": (True, False),
    "fold": (True, False),
    "caption": (True, False),
    "weights": get_args(Weights),
    "direction": get_args(Direction),
    "theme": get_args(ThemeName),
}
NAMING_MODULES = ("collapse", "expand", "focus", "labels", "groups", "highlight", "hide")
COLORINGS = ("family", "op", "dtype", "device")
_POINTS = {"in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4, "pt": 1, "": 1}
#: The greater is the largest page of a PDF.
_MIN_SIZE, _MAX_SIZE = 36, 14_400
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
    #: In points.
    width: float | None = None
    height: float | None = None
    labels: tuple[tuple[tuple[str, ...], str], ...] = ()
    groups: tuple[tuple[str, tuple[str, ...]], ...] = ()
    highlight: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    caption: bool = True
    font: str = FONT

    @property
    def compact(self) -> bool:
        """Whether minor ops are hidden, as they are in a figure too."""
        return self.detail != "full"

    @property
    def names_modules(self) -> bool:
        return any(getattr(self, name) for name in NAMING_MODULES)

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
        for name in "collapse", "expand", "focus", "highlight", "hide":
            given[name] = _selectors(name, given.get(name))
        labels, groups = (_pairs(name, given.get(name)) for name in ("labels", "groups"))
        given["labels"] = tuple(
            (_selectors("labels", key), _text("labels", text)) for key, text in labels
        )
        given["groups"] = tuple(
            (_text("groups", text), _selectors("groups", key)) for text, key in groups
        )
        given |= {name: _points(name, given.get(name)) for name in ("width", "height")}
        given["font"] = _font(given.get("font") or FONT)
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
    elif given.get("color") == "grad":  # the point is how it changes from layer to layer
        given = {"fold": False, **given}
    if given.get("around") is not None:
        given = {"fold": False, "depth": None, **given}
        given["around"] = getattr(given["around"], "name", given["around"])  # an FX node
    elif given.get("scopes") is False:
        given = {"depth": None, **given}
    return given


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _selectors(option: str, value: Any) -> tuple[str, ...]:
    several = value if isinstance(value, list | tuple | set) else [] if value is None else [value]
    names: list[Any] = [getattr(each, "__name__", each) for each in several]
    if not all(isinstance(name, str) for name in names):
        raise InputTypeError(
            f'{option} takes a glob such as "*.mlp", a class, a function or a list, not {value!r}.'
        )
    return tuple(sorted(names))


def _pairs(option: str, value: Any) -> list[tuple[Any, Any]]:
    """Read a dict, or its items as a saved file has them."""
    pairs = list(value.items()) if isinstance(value, Mapping) else value or []
    if isinstance(pairs, list | tuple) and all(
        isinstance(p, list | tuple) and len(p) == 2 for p in pairs
    ):
        return [(key, item) for key, item in pairs]
    example = '{"*.mlp": "FFN"}' if option == "labels" else '{"Backbone": "layer*"}'
    raise InputTypeError(f"{option} takes a dict such as {example}, not {value!r}.")


def _text(option: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputTypeError(f"{option} takes a text as each title, not {value!r}.")
    return value


def _points(option: str, value: Any) -> float | None:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(in|cm|mm|pt|)", str(value).strip())
    points = float(found[1]) * _POINTS[found[2]] if found else 0
    if value is not None and not _MIN_SIZE <= points <= _MAX_SIZE:
        raise InputError(
            f'{option} takes a size from half an inch to 200 inches, as in "3.3in" or "84mm", not '
            f"{value!r}. A bare number counts points."
        )
    return points or None


def _font(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w ,.+-]{0,99}", name):
        raise InputError(f'font takes the name of a typeface, such as "Times", not {name!r}.')
    return name
