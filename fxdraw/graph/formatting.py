"""Tensors, numbers and counts in a few characters, as pictures and reports state them."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable

from fxdraw.graph.model import Result, Tensor

_DTYPE = re.compile(r"^(q?)(b?f)loat|^(q?)(u)int|^(q?)(i)nt|^()(c)omplex")


@functools.lru_cache(256)
def dtype_text(dtype: str) -> str:
    """Shorten float32 to f32, and quint8 to u8."""
    return _DTYPE.sub(lambda match: "".join(filter(None, match.groups()[1::2])), dtype)


def shape_text(tensor: Tensor) -> str:
    if tensor.shape is None:
        return "?"
    sizes = (re.sub(r"\((\([^()]*\))\)", r"\1", str(size)) for size in tensor.shape)
    return "×".join(f"({size})" if re.search(r"[ *]", size) else size for size in sizes) or "scalar"


def quantization_text(scale: object, zero_point: object) -> str:
    return f"s={scale:.3g} zp={zero_point:g}"


@functools.lru_cache(4096)
def tensor_text(tensor: Tensor) -> str:
    """Describe a tensor as "f32 8×16", "i4 8×16 group 32" or "f32 8×16 Shard(0)"."""
    properties = dict(tensor.subclass_properties)
    parts = [dtype_text(tensor.stored_dtype or tensor.dtype or ""), shape_text(tensor)]
    parts += [tensor.layout or "", properties.get("placement", "")]
    if "group" in properties:
        parts.append(
            properties["group"]
            if properties["group"].startswith("per ")
            else f"group {properties['group']}"
        )
    if tensor.subclass and not properties:
        parts.append(tensor.subclass)
    if (known := tensor.quantization) and known.axis is not None:
        parts.append("per channel")
    elif known and known.scales and known.zero_points:
        parts.append(quantization_text(known.scales[0], known.zero_points[0]))
    return " ".join(filter(None, parts))


def result_lines(results: Iterable[Result], limit: int = 3) -> list[str]:
    """Give each result a line. Equal neighbours share one, as in "24 × f32 8×16"."""
    texts = [tensor_text(r.value) if isinstance(r.value, Tensor) else r.value for r in results]
    runs = [(text, len(list(same))) for text, same in itertools.groupby(texts)]
    lines = [text if count == 1 else f"{count} × {text}" for text, count in runs[:limit]]
    if rest := sum(count for _, count in runs[limit:]):
        lines.append(f"… {rest} more")
    return lines


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def clipped_within(text: str, width: int) -> str:
    """Shorten a text in its middle, since a kernel's number is at the end of its name."""
    tail = width // 3
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def amount(number: float) -> str:
    """Shorten 1234567 to "1.23M"."""
    for limit, suffix in (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if limit * 0.9995 <= abs(number) < 1e15:
            return f"{number / limit:.3g}{suffix}"
    return f"{number:.3g}"


def bytes_text(size: float) -> str:
    """Write a size in powers of 1,000, as "3.21 MB"."""
    text = amount(size)
    return f"{text[:-1]} {text[-1]}B" if text[-1] in "kMGT" else f"{text} B"


def seconds_text(seconds: float) -> str:
    for factor, unit in (1e9, "ns"), (1e6, "µs"), (1e3, "ms"):
        if 0 < abs(seconds) * factor < 999.5:
            return f"{seconds * factor:.3g} {unit}"
    return f"{seconds:.3g} s" if abs(seconds) < 999.5 else f"{seconds:,.0f} s"


def parameters_text(count: int) -> str:
    # The field counts parameters in billions: "6.74B".
    return f"{amount(count).replace('G', 'B')} parameter{'' if count == 1 else 's'}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
