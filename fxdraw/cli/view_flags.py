"""The view options as flags."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from fxdraw.views.options import CHOICES, View

_SELECTING = {"collapse": "close", "expand": "open", "focus": "show only"}
_SELECTING |= {"highlight": "mark", "hide": "leave out"}


def add_view_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("view", argument_default=argparse.SUPPRESS)
    add, switch = group.add_argument, argparse.BooleanOptionalAction
    add("--detail", choices=CHOICES["detail"], help="full: a record for every FX node")
    add("--scopes", action=switch, help="boxes around modules")
    add("--depth", type=_depth, metavar="N", help="levels of open modules: a number, auto or all")
    add("--fold", action=switch, help="draw repeated blocks once")
    for name, what in _SELECTING.items():
        add(f"--{name}", action="append", metavar="SELECTOR", help=f"{what} these modules")
    add("--around", metavar="NODE", help="show only what lies near this node")
    add("--hops", type=int, metavar="N", help="how far --around looks (default: 2)")
    add("--weights", choices=CHOICES["weights"], help="as rows, as boxes, or not at all")
    add("--color", help="family, op, dtype, device, trainable, or an annotation such as grad")
    add("--direction", choices=CHOICES["direction"], type=str.upper, help="down, or to the right")
    add("--theme", choices=CHOICES["theme"])
    add("--width", metavar="SIZE", help="the width to print at, such as 3.3in or 84mm")
    add("--height", metavar="SIZE", help="the greatest height to print at")
    add("--labels", action="append", type=_label, metavar="SELECTOR=TEXT", help="rename these")
    add("--groups", action="append", type=_group, metavar="TITLE=SELECTOR,...", help="frame these")
    add("--caption", action=switch, help="the name and the small print below the picture")
    add("--font", metavar="NAME", help="a typeface, such as Times")


def view_of(options: argparse.Namespace) -> dict[str, Any]:
    """Check and return the options that were given."""
    names = (field.name for field in dataclasses.fields(View))
    given = {name: getattr(options, name) for name in names if hasattr(options, name)}
    View.of(given)
    return given


def _depth(text: str) -> str | int | None:
    return None if text.lower() in ("all", "none") else int(text) if text.isdecimal() else text


def _label(text: str) -> tuple[str, str]:
    selector, sign, label = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"write it as SELECTOR=TEXT, not {text!r}")
    return selector, label


def _group(text: str) -> tuple[str, list[str]]:
    title, sign, selectors = text.rpartition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"write it as TITLE=SELECTOR,SELECTOR, not {text!r}")
    return title, selectors.split(",")
