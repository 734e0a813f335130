"""Putting the data, the script and the style into one file."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

from fxdraw.dot.escape import visible
from fxdraw.export.viewer.document import Document

LAYOUT_SCRIPTS = (
    "layout/lists",
    "layout/problem",
    "layout/digraph",
    "layout/skyline",
    "layout/rows",
    "layout/levels",
    "layout/strands",
    "layout/sifting",
    "layout/ordering",
    "layout/placement",
    "layout/ports",
    "layout/heights",
    "layout/solve",
)
#: Each after those that it imports. They become one script, so top-level names must differ.
_SCRIPTS = (
    *LAYOUT_SCRIPTS,
    "model",
    "dom",
    "labels",
    "scene",
    "text",
    "arrange",
    "clip",
    "curves",
    "paint",
    "overview",
    "camera",
    "search",
    "panel",
    "main",
)
_MODULE_SYNTAX = re.compile(r"^(import [^;]*;\n|export )", re.MULTILINE)
#: Only one that has its lines to itself.
_DOC_COMMENT = re.compile(r"^ */\*\*([^*]|\*(?!/))*\*/\n", re.MULTILINE)


def to_html(documents: Sequence[Document]) -> bytes:
    """With several, the page lists them and shows one at a time."""
    names = [document["data"]["name"] for document in documents]
    blocks = {
        f"{at}-{key}": block for at, each in enumerate(documents) for key, block in each.items()
    }
    return _page(names[0], {"pages": names, **blocks}).encode()


def joined_scripts(names: Sequence[str]) -> str:
    """As one script, without imports and exports, and without the comments that hold types."""
    source = "".join(_read(f"{name}.js") for name in names)
    return _MODULE_SYNTAX.sub("", _DOC_COMMENT.sub("", source))


def _read(path: str) -> str:
    file = resources.files(__package__)
    for name in path.split("/"):
        file = file.joinpath(name)
    return file.read_text("utf-8")


def _page(title: str, blocks: Mapping[str, Any]) -> str:
    script = '"use strict";{' + joined_scripts(_SCRIPTS) + "}"
    style = _read("style.css")
    parts = {
        "title": html.escape(visible(title)),
        "policy": f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
        f"script-src {_digest(script)}; style-src {_digest(style)}",
        "style": style,
        "script": script,
        "data": "\n".join(
            f'<script type="application/json" id="{name}">{_inert(value)}</script>'
            for name, value in blocks.items()
        ),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], _read("page.html"))


def _inert(value: Any) -> str:
    """JSON without a <, so that no text in it can end its element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
