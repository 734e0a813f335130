"""Writing and reading a Program as JSON, in the form that json_schema.py lays down."""

from __future__ import annotations

import functools
import json
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fxdraw.errors import InputError
from fxdraw.graph.findings import DiffFindings, Findings, ProfileFindings
from fxdraw.graph.history import History
from fxdraw.graph.json_schema import REQUIRED, SCHEMA, VERSION
from fxdraw.graph.model import Annotation, CallSite, Program, Stack
from fxdraw.graph.validation import check_history

MAX_BYTES = 256 * 2**20
_MAX_VALUE_DEPTH = 100
#: The key under which a document has each thing that it may hold beside its program.
_KEYS = {History: "recording", DiffFindings: "diff", ProfileFindings: "profile"}


@dataclass(frozen=True)
class Saved:
    program: Program
    view: dict[str, Any]
    #: All of a recording, whose overview `program` is.
    history: History | None = None
    findings: Findings | None = None

    @property
    def own_annotations(self) -> tuple[Annotation, ...]:
        """The annotations that the user gave a recording's overview, and none of its graphs."""
        programs = self.history.programs if self.history else ()
        known = {annotation.name for program in programs for annotation in program.annotations}
        return tuple(each for each in self.program.annotations if each.name not in known)


def dumps(
    program: Program, view: Mapping[str, Any], more: History | Findings | None = None
) -> bytes:
    stacks: dict[Stack, int] = {}
    document = {"format": "fxdraw", "version": VERSION, "view": view}
    document["program"] = _encode(program, stacks)
    if more is not None:
        document[_KEYS[type(more)]] = _encode(more, stacks)
    if stacks:
        sites: dict[CallSite, int] = {}
        document["stacks"] = [[sites.setdefault(s, len(sites)) for s in stack] for stack in stacks]
        document["sites"] = _encode(tuple(sites), {})
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def loads(data: bytes) -> tuple[Program, dict[str, Any]]:
    saved = loads_document(data)
    return saved.program, saved.view


def loads_document(data: bytes) -> Saved:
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
    stacks = _stacks(document)
    program = _decode(Program, document.get("program"), "program", 0, stacks)
    history, of_diff, of_profile = (
        _decode(kind | None, document.get(key), key, 0, stacks) for kind, key in _KEYS.items()
    )
    if history:
        check_history(history)
    return Saved(program, view, history, of_diff or of_profile)


def _stacks(document: dict[str, Any]) -> list[Stack]:
    # Many nodes have one stack, and many stacks one site, so the file has each just once.
    sites = _decode(tuple[CallSite, ...], document.get("sites", []), "sites", 0, ())
    stacks = _decode(tuple[tuple[int, ...], ...], document.get("stacks", []), "stacks", 0, ())
    return [tuple(_item(sites, index, "stacks") for index in stack) for stack in stacks]


def _item(table: Sequence[Any], index: Any, key: str) -> Any:
    if type(index) is not int or not 0 <= index < len(table):
        raise InputError(f'Its field "{key}" is damaged.')
    return table[index]


def parse_json(data: bytes) -> Any:
    """Parse UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    if not data.strip():
        raise InputError("It is empty.")
    try:
        return json.loads(data)
    except RecursionError:
        raise InputError(
            "Its JSON nests too deeply, so it is damaged. Save the drawing again."
        ) from None
    except ValueError as error:
        raise InputError(f"It is not JSON, or is cut short ({error}).") from None


def _encode(value: Any, stacks: dict[Stack, int]) -> Any:
    """Turn a value into plain JSON, and number each call stack in `stacks`."""
    if isinstance(value, tuple):
        return [_encode(item, stacks) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, stacks) for key, item in value.items()}
    if type(value) not in SCHEMA:
        return value
    encoded = {}
    for field in SCHEMA[type(value)]:
        item = getattr(value, field.attribute or field.key)
        if item and field.kind is Stack:
            encoded[field.key] = stacks.setdefault(item, len(stacks))
        elif item != field.default:
            encoded[field.key] = _encode(item, stacks)
    return encoded


def _decode(kind: Any, value: Any, key: str, depth: int, stacks: Sequence[Stack]) -> Any:
    """Turn parsed JSON into the type `kind`. An error names `key`, under which the value stood."""
    if depth > _MAX_VALUE_DEPTH:
        raise InputError("Its JSON nests too deeply, so it is damaged. Save the drawing again.")
    for option in kind.__args__ if isinstance(kind, types.UnionType) else (kind,):
        if _is_scalar(option, value):
            return value
        if type(value) is list and typing.get_origin(option) is tuple:
            kinds = option.__args__
            if kinds[-1] is ...:
                kinds = kinds[:1] * len(value)
            if len(kinds) == len(value):
                return tuple(
                    _decode(k, item, key, depth + 1, stacks) for k, item in zip(kinds, value)
                )
        elif type(value) is dict and typing.get_origin(option) is dict:
            return {
                k: _decode(option.__args__[1], v, key, depth + 1, stacks) for k, v in value.items()
            }
        elif type(value) is dict and option in SCHEMA:
            required, known = _keys(option)
            if required <= value.keys() <= known:
                return _decode_object(option, value, depth + 1, stacks)
    raise InputError(f'Its field "{key}" is damaged.')


def _is_scalar(kind: Any, value: Any) -> bool:
    if type(value) is int:
        return kind in (int, float) and abs(value) < 2**64
    return type(value) is kind


@functools.cache
def _keys(kind: type) -> tuple[frozenset[str], frozenset[str]]:
    required = (field.key for field in SCHEMA[kind] if field.default is REQUIRED)
    return frozenset(required), frozenset(field.key for field in SCHEMA[kind])


def _decode_object(kind: type, value: dict[str, Any], depth: int, stacks: Sequence[Stack]) -> Any:
    attributes = {}
    for field in SCHEMA[kind]:
        item = field.default
        if field.key in value and field.kind is Stack:
            item = _item(stacks, value[field.key], field.key)
        elif field.key in value:
            item = _decode(field.kind, value[field.key], field.key, depth, stacks)
        attributes[field.attribute or field.key] = item
    return kind(**attributes)
