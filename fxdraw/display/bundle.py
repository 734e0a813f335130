"""Putting a page's markup, style, scripts and data into one file that asks for no other."""

from __future__ import annotations

import base64
import functools
import hashlib
import html
import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

_IMPORT = re.compile(r'^import [^;]* from "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)
#: Matches only a comment that has its lines to itself.
_DOC_COMMENT = re.compile(r"^ */\*\*([^*]|\*(?!/))*\*/\n", re.MULTILINE)
_INDENTATION = re.compile(r"^\s+", re.MULTILINE)


def bundled_page(
    template: str, *, script: str, styles: Sequence[str], title: str, blocks: Mapping[str, Any]
) -> str:
    """Return a page whose policy lets it run its own script, and make no request.

    Args:
        template: The path of its HTML within fxdraw. `script` and `styles` are such paths too.
        blocks: Data for the script, by the id of the element that holds it as JSON.
    """
    code = '"use strict";{' + joined_scripts(script) + "}"
    style = _INDENTATION.sub("", "".join(map(_read, styles)))
    parts = {
        "title": html.escape(title),
        "policy": f"default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
        f"script-src {_digest(code)}; style-src {_digest(style)}",
        "style": style,
        "script": code,
        "data": "\n".join(
            f'<script type="application/json" id="{name}">{_inert(value)}</script>'
            for name, value in blocks.items()
        ),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], _read(template))


@functools.cache
def joined_scripts(entry: str) -> str:
    """Join a module and its imports into one script. Their top-level names must differ."""
    sources: dict[str, str] = {}
    visited = set()

    def add(path: str) -> None:
        visited.add(path)
        source = _read(path)
        for relative in _IMPORT.findall(source):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
            if imported not in visited:
                add(imported)
        sources[path] = source

    add(entry)
    script = "".join(sources.values())
    for needless in _DOC_COMMENT, _IMPORT, _EXPORT, _INDENTATION:
        script = needless.sub("", script)
    return script


def _read(path: str) -> str:
    file = resources.files("fxdraw")
    for name in path.split("/"):
        file = file.joinpath(name)
    return file.read_text("utf-8")


def _inert(value: Any) -> str:
    """Return JSON without a <, so that no text in it can end its element."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
