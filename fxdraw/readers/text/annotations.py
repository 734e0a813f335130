"""What printed code says beside its nodes: tensors, source lines and a program's signature."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from fxdraw.graph.model import Bound, CallSite, Result, Size, Source, Tensor, WeightKind
from fxdraw.readers.labels import LIFTED_KINDS

_DTYPES = {"b8": "bool", "bf16": "bfloat16", "f4e2m1fnx2": "float4_e2m1fn_x2"}
_FAMILIES = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
#: Such as "f32[2, s0][s0, 1]cuda:0".
_TENSOR = re.compile(r"(\w+)\[([^\[\]]*)\](?:\[([^\[\]]*)\])?([a-z]+(?::\d+)?)?")
_SUBCLASS = re.compile(r"(\w+)\((\w+\[.*)\)")
_SOURCE = re.compile(r"File: (.{1,1000}?):(\d{1,9})(?: in (.{1,300}?))?, code: ?(.*)")
#: A line of today's signature, and an entry of the one-line form before torch 2.7.
_SPECS = (
    re.compile(r"^\s*(?P<name>\w+): (?P<kind>[A-Z_]+) target='(?P<path>[^']*)'"),
    re.compile(
        r"InputKind\.(?P<kind>\w+): \d+>, arg=\w+\(name='(?P<name>\w+)'\), target='(?P<path>[^']*)'"
    ),
)
_BOUND = re.compile(r"[{ ]([^\W\d]\w*): VR\[(\d{1,18}), (\w{1,40})\]")


@functools.lru_cache(4096)
def results_of(annotation: str) -> tuple[Result, ...]:
    """Read a tensor's or a size's annotation. Any other gives no result."""
    if annotation.startswith("Sym(") and annotation.endswith(")"):
        return (Result("", annotation[4:-1]),)
    subclass = _SUBCLASS.fullmatch(annotation)
    found = _TENSOR.match(subclass[2]) if subclass else _TENSOR.fullmatch(annotation)
    if found is None or (dtype := _dtype(found[1])) is None:
        return ()
    stride = None if found[3] is None else _sizes(found[3])
    tensor = Tensor(dtype, _sizes(found[2]), stride, found[4], subclass=subclass and subclass[1])
    return (Result("", tensor),)


def _dtype(short: str) -> str | None:
    if short in _DTYPES:
        return _DTYPES[short]
    if found := re.fullmatch(r"([fiuc])(\d+)(e\d\w+)?", short):
        return _FAMILIES[found[1]] + found[2] + (f"_{found[3]}" if found[3] else "")
    return None


def _sizes(text: str) -> tuple[Size, ...]:
    parts = (part.strip() for part in split_items(text))
    return tuple(int(p) if p.isascii() and p.isdecimal() and len(p) < 19 else p for p in parts if p)


def split_items(text: str) -> Iterator[str]:
    """Split at each ", " outside all brackets."""
    depth = start = 0
    for found in re.finditer(r", |[(\[{}\])]", text):
        if found[0] != ", ":
            depth += 1 if found[0] in "([{" else -1
        elif depth == 0:
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


@functools.lru_cache(4096)
def site_of(comment: str) -> CallSite | None:
    """Read "# File: net.py:12 in forward, code: return x"."""
    start = comment.find("File: ")
    found = _SOURCE.match(comment, start) if start >= 0 else None
    if found is None:
        return None
    return CallSite(Source(found[1], int(found[2]), found[4].strip()), found[3] or "")


def weights_in(line: str) -> Iterator[tuple[str, WeightKind, str]]:
    """Yield the placeholder, kind and path of each weight in a line of a signature."""
    for pattern in _SPECS:
        for found in pattern.finditer(line):
            if found["kind"] in LIFTED_KINDS:
                yield found["name"], LIFTED_KINDS[found["kind"]], found["path"]


def bounds_in(line: str) -> tuple[Bound, ...]:
    """Read "Range constraints: {s0: VR[2, 8]}"."""
    return tuple(
        Bound(symbol, int(low), int(high) if re.fullmatch(r"[0-9]{1,18}", high) else None)
        for symbol, low, high in _BOUND.findall(line)
    )
