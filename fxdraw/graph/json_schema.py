"""The JSON form of a Program, key by key. docs/formats.md describes it for users.

This table is the format, and the dataclasses are not. To rename an attribute, keep its key here
and give the new name as `attribute`. To add one, add a row with a default.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fxdraw.graph import model
from fxdraw.graph.findings import DiffFindings, ProfileFindings
from fxdraw.graph.functions import Function
from fxdraw.graph.history import History, PassStep
from fxdraw.graph.values import Group, Ref

#: Each version only adds to the one before, so one table reads all.
VERSION = 3
REQUIRED: Any = object()


@dataclass(frozen=True)
class Field:
    """One key of a JSON object."""

    key: str
    #: A tuple type stands for a JSON array, and a dataclass for the object that SCHEMA describes.
    kind: Any
    #: What a missing key means. A value that equals it is not written.
    default: Any = REQUIRED
    #: The dataclass's attribute, where its name is not the key.
    attribute: str = ""


_VALUE = str | Ref | Group
_NAMED_VALUES = tuple[tuple[str, _VALUE], ...]
_SIZES = tuple[int | str, ...] | None
_TEXTS = tuple[str, ...]

SCHEMA: dict[type, tuple[Field, ...]] = {
    model.Program: (
        Field("name", str),
        Field("graphs", tuple[model.Graph, ...]),
        Field("roots", _TEXTS),
        Field("method", str, "given"),
        Field("notes", _TEXTS, ()),
        Field("breaks", tuple[model.Break, ...], ()),
        Field("annotations", tuple[model.Annotation, ...], ()),
        Field("marks", dict[str, model.Mark] | None, None),
        Field("parameters", tuple[model.Weight, ...] | None, None),
        Field("classes", tuple[tuple[str, str], ...], ()),
        Field("bounds", tuple[model.Bound, ...], ()),
        Field("kernels", tuple[model.Kernel, ...], ()),
        Field("functions", tuple[Function, ...], ()),
    ),
    Function: (
        Field("file", str),
        Field("line", int),
        Field("name", str),
        Field("text", str),
        Field("is_excerpt", bool, False),
    ),
    model.Kernel: (
        Field("name", str),
        Field("code", str),
        Field("nodes", _TEXTS, ()),
        Field("calls", int, 1),
        Field("is_extern", bool, False),
    ),
    History: (
        Field("programs", tuple[model.Program, ...], ()),
        Field("compiled", _TEXTS, ()),
        Field("cards", tuple[model.Break, ...], ()),
        Field("recompilations", tuple[tuple[str, str], ...], ()),
        Field("steps", tuple[PassStep, ...], ()),
        Field("notes", _TEXTS, ()),
    ),
    PassStep: (
        Field("name", str),
        Field("before", model.Program),
        Field("after", model.Program),
        Field("follows", str, ""),
    ),
    model.Bound: (
        Field("symbol", str),
        Field("low", int),
        Field("high", int | None, None),
    ),
    model.Graph: (
        Field("name", str),
        Field("nodes", tuple[model.Node, ...]),
        Field("calls", tuple[model.ModuleCall, ...], ()),
    ),
    model.ModuleCall: (
        Field("path", str),
        Field("call", int),
        Field("inputs", tuple[tuple[str, str], ...]),
        Field("outputs", _TEXTS, ()),
        Field("depth", int, 0),
    ),
    model.Node: (
        Field("name", str),
        Field("op", str),
        Field("target", str),
        Field("args", tuple[_VALUE, ...], ()),
        Field("kwargs", _NAMED_VALUES, ()),
        Field("results", tuple[model.Result, ...], ()),
        Field("module", model.Module | None, None, attribute="layer"),
        Field("weights", tuple[model.Weight, ...], ()),
        Field("holds", model.Weight | None, None),
        Field("graphs", _TEXTS, ()),
        Field("source", model.Source | None, None),
        Field("buffer", model.Buffer | None, None),
        Field("scopes", tuple[model.Scope, ...], ()),
        Field("parameters", tuple[model.Parameter, ...], ()),
        Field("labels", _TEXTS, ()),
        Field("effects", model.Effects | None, None),
        Field("stack", model.Stack, ()),  # as a number into the document's "stacks"
        Field("flags", _TEXTS, ()),
        Field("origin", str, ""),
    ),
    model.Effects: (
        Field("writes", tuple[int, ...], ()),
        Field("aliases", tuple[model.Alias, ...], ()),
    ),
    model.Alias: (
        Field("path", str),
        Field("operand", int),
    ),
    Ref: (Field("node", str),),
    Group: (
        Field("kind", str),
        Field("items", tuple[_VALUE, ...]),
        Field("keys", tuple[_VALUE, ...], ()),
    ),
    model.Result: (
        Field("path", str),
        Field("value", model.Tensor | str),
    ),
    model.Tensor: (
        Field("dtype", str | None, None),
        Field("shape", _SIZES, None),
        Field("stride", _SIZES, None),
        Field("device", str | None, None),
        Field("layout", str | None, None),
        Field("requires_grad", bool | None, None),
        Field("quantization", model.Quantization | None, None),
        Field("subclass", str | None, None),
        Field("stored_dtype", str | None, None),
        Field("subclass_properties", tuple[tuple[str, str], ...], ()),
    ),
    model.Quantization: (
        Field("scheme", str),
        Field("scales", tuple[float, ...]),
        Field("zero_points", tuple[float, ...]),
        Field("axis", int | None, None),
    ),
    model.Weight: (
        Field("name", str),
        Field("path", str),
        Field("key", str),
        Field("kind", str),
        Field("tensor", model.Tensor),
        Field("number", float | None, None),
        Field("checksum", int | None, None),
        Field("storage", str | None, None),
    ),
    model.Module: (
        Field("class_name", str),
        Field("constants", _NAMED_VALUES, ()),
        Field("options", _NAMED_VALUES, ()),
        Field("training", bool | None, None),
        Field("settings", _NAMED_VALUES, ()),
        Field("observed", tuple[float, float] | None, None),
        Field("is_vetted", bool, False),
    ),
    model.Scope: (
        Field("path", str),
        Field("class_name", str),
        Field("call", int, 0),
    ),
    model.Parameter: (
        Field("name", str),
        Field("is_default", bool, False),
    ),
    model.Source: (
        Field("file", str),
        Field("line", int),
        Field("code", str),
    ),
    model.CallSite: (
        Field("source", model.Source),
        Field("function", str),
        Field("parameters", _TEXTS, ()),
    ),
    model.Buffer: (
        Field("name", str),
        Field("origins", int),
    ),
    model.Break: (
        Field("after", str),
        Field("reason", str),
        Field("source", model.Source | None, None),
        Field("kind", str, "graph break"),
        Field("skipped", str, ""),
        Field("stack", model.Stack, ()),
        Field("details", _TEXTS, ()),
    ),
    model.Annotation: (
        Field("name", str),
        Field("values", dict[str, float | str]),
        Field("combine", str, "sum"),
        Field("unit", str, ""),
        Field("partial", _TEXTS, ()),
        Field("modules", tuple[model.ModuleNumber, ...], ()),
    ),
    model.ModuleNumber: (
        Field("path", str),
        Field("value", float),
        Field("nodes", _TEXTS, ()),
    ),
    model.Mark: (
        Field("kind", str),
        Field("changes", _TEXTS, ()),
        Field("lost_inputs", _TEXTS, ()),
        Field("is_minor", bool, False),
    ),
    DiffFindings: (
        Field("added", _TEXTS),
        Field("removed", _TEXTS),
        Field("changed", _TEXTS),
        Field("moved", _TEXTS),
        Field("lines", _TEXTS),
    ),
    ProfileFindings: (
        Field("values", dict[str, dict[str, float]]),
        Field("lines", _TEXTS),
        Field("first_nonfinite", str | None, None),
        Field("first_divergent", str | None, None),
        Field("failed", str | None, None),
        Field("no_gradient", _TEXTS, ()),
        Field("memory", dict[str, int]),
    ),
}
