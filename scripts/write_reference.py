"""Write docs/api.md from the docstrings, as plain Markdown that reads in the repository too."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import griffe

import fxdraw
from fxdraw import drawing
from fxdraw.render import request

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API reference

<!-- `python -m scripts.write_reference` makes this page from the docstrings. -->

The names on this page, the [command line](cli.md) and the `fxdraw` backend of `torch.compile` are
public, and stay compatible from release to release. Everything else, including every submodule of
`fxdraw`, is internal.

The examples follow these imports:

```python
import torch
from torch import nn

import fxdraw
```
"""
TOPICS = {
    "Drawing a model": ["draw", "figure", "load", "loads", "Drawing", "ViewOptions"],
    "Comparing and measuring": ["diff", "Diff", "profile", "Profile", "record", "Recording"],
    "The drop-in for torch's drawer": ["FxGraphDrawer", "patch_torch"],
    "Read-only data": ["Graph", "Node", "Break"],
    "Errors and warnings": [
        "FxDrawError",
        "InputError",
        "CaptureError",
        "RenderError",
        "RenderTimeout",
        "FxDrawWarning",
    ],
}
#: The public methods of each class, without those that it only inherits or overrides.
METHODS = {
    "Drawing": "view annotate render save show split to_pydot to_graphviz to_tensorboard".split(),
    "Profile": ["table"],
    "Recording": ["step"],
    "FxGraphDrawer": [
        "get_dot_graph",
        "get_main_dot_graph",
        "get_submod_dot_graph",
        "get_all_dot_graphs",
    ],
}
#: Internal names in annotations, as a user would write them.
_TYPES = {
    "Capture": f"Literal{list(get_args(drawing.Capture))}",
    "Engine": f"Literal{list(request.ENGINES)}",
    "LayoutName": f"Literal{list(request.LAYOUTS)}",
    "DotGraph": "pydot.Dot",
    "_Self": "Self",
}
_LISTS = {"parameters": "Arguments", "attributes": "Attributes", "raises": "Raises"}
_WIDTH = 88


def public_objects() -> Iterator[tuple[str, Any]]:
    """Each with its dotted name, in the order of the page."""
    for names in TOPICS.values():
        for name in names:
            yield name, getattr(fxdraw, name)
            for method in METHODS.get(name, ()):
                yield f"{name}.{method}", getattr(getattr(fxdraw, name), method)


def reference() -> str:
    first_names = {names[0]: topic for topic, names in TOPICS.items()}
    blocks = [INTRODUCTION.rstrip()]
    for name, value in public_objects():
        if name in first_names:
            blocks.append(f"## {first_names[name]}")
        blocks.append(f"### {name}")
        if inspect.isfunction(value) or value is fxdraw.FxGraphDrawer:
            blocks.append(f"```py\n{_signature(name, value)}\n```")
        sections = griffe.Docstring(inspect.getdoc(value) or "").parse("google", warnings=False)
        blocks += map(_markdown, sections)
    return "\n\n".join(blocks) + "\n"


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parts: list[str] = []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        stars = "**" if each.kind is each.VAR_KEYWORD else ""
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.name != "self":
            parts.append(f"{stars}{each.name}: {each.annotation}{default}")
    start = name if "." in name else f"fxdraw.{name}"
    end = "" if inspect.isclass(function) else f" -> {signature.return_annotation}"
    parts, end = list(map(_spelled_out, parts)), _spelled_out(end)
    line = f"{start}({', '.join(parts)}){end}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{start}(", *(f"    {part}," for part in parts), f"){end}"])


def _spelled_out(text: str) -> str:
    return re.sub(r"\w+", lambda word: _TYPES.get(word[0], word[0]), text).replace("'", '"')


def _markdown(section: Any) -> str:
    kind = section.kind.value
    if kind in _LISTS:
        rows = [
            f"- `{getattr(item, 'name', item.annotation)}`: {' '.join(item.description.split())}"
            for item in section.value
        ]
        return "\n".join([f"**{_LISTS[kind]}**", "", *rows])
    if kind == "returns":
        return "**Returns:** " + " ".join(item.description for item in section.value)
    if kind == "admonition":
        return f"```pycon\n{section.value.description}\n```"
    return str(section.value)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
