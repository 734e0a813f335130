"""A Program as JSON. docs/formats.md describes the form; it follows the dataclasses."""

from __future__ import annotations

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Mapping
from typing import Any

from fxdraw.errors import InputError
from fxdraw.graph.model import Program

VERSION = 1
MAX_BYTES = 256 * 2**20
_MAX_VALUE_DEPTH = 100


def dumps(program: Program, view: Mapping[str, Any]) -> bytes:
    document = {"format": "fxdraw", "version": VERSION, "view": view, "program": _encode(program)}
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def loads(data: bytes) -> tuple[Program, dict[str, Any]]:
    document = parse_json(data)
    if not isinstance(document, dict) or document.get("format") != "fxdraw":
        raise InputError('It is JSON, but not a graph that fxdraw saved: "format" is not "fxdraw".')
    version, view = document.get("version"), document.get("view", {})
    if type(version) is not int or version < 1 or not isinstance(view, dict):
        raise InputError("Its version or its view is damaged.")
    if version > VERSION:
        raise InputError(
            f"Its format version is {version}, and {VERSION} is the newest known. Upgrade fxdraw."
        )
    return _decode(Program, document.get("program"), "program", 0), view


def parse_json(data: bytes) -> Any:
    """Takes UTF-8, UTF-16 and UTF-32, with or without a BOM."""
    if not data.strip():
        raise InputError("It is empty.")
    try:
        return json.loads(data)
    except RecursionError:
        raise InputError("Its JSON nests too deeply.") from None
    except ValueError as error:
        raise InputError(f"It is not JSON, or is cut short ({error}).") from None


def _encode(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        given = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: _encode(item) for field, item in given if item != field.default}
    return value


@functools.cache
def _fields(kind: Any) -> tuple[dict[str, Any], frozenset[str]]:
    required = (f.name for f in dataclasses.fields(kind) if f.default is dataclasses.MISSING)
    return typing.get_type_hints(kind), frozenset(required)


def _decode(kind: Any, value: Any, where: str, depth: int) -> Any:
    if depth > _MAX_VALUE_DEPTH:
        raise InputError("Its JSON nests too deeply.")
    for option in kind.__args__ if isinstance(kind, types.UnionType) else (kind,):
        if type(value) is option or (option is float and type(value) is int):
            if type(value) is not int or abs(value) < 2**64:
                return value
        elif type(value) is list and typing.get_origin(option) is tuple:
            parts = option.__args__
            parts = parts[:1] * len(value) if parts[-1] is ... else parts
            if len(parts) == len(value):
                return tuple(_decode(k, item, where, depth + 1) for k, item in zip(parts, value))
        elif type(value) is dict and typing.get_origin(option) is dict:
            return {k: _decode(option.__args__[1], v, where, depth + 1) for k, v in value.items()}
        elif type(value) is dict and dataclasses.is_dataclass(option):
            made: Any = option
            hints, required = _fields(made)
            if required <= value.keys() <= hints.keys():
                return made(**{k: _decode(hints[k], v, k, depth + 1) for k, v in value.items()})
    raise InputError(f'Its field "{where}" is damaged.')
