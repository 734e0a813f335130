"""Parsing `--input`, and making its tensors."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fxdraw.errors import InputError, nearest

if TYPE_CHECKING:
    import torch

_SPEC = re.compile(
    r"(?:(?P<name>[^\W\d]\w*(?:\.\w+)?)\s*=)?(?P<shape>[^:=]*)(?::\s*(?P<dtype>[\w.]+))?"
)
_BRACKETED = re.compile(r"(?:torch\.Size)?\(\[(.*)\]\)|\((.*)\)|\[(.*)\]")
_DTYPE = re.compile(
    r"bool|half|float|double|short|int|long|u?int(8|16|32|64)|b?float16|float(32|64|8_\w+)"
    r"|complex(32|64|128)"
)
_USUAL_DTYPES = ("float32", "float16", "bfloat16", "float64", "int64", "int32", "uint8", "bool")
_SHORT_DTYPE = re.compile(r"(f|fp|bf|i|u|c)(\d+)")
_DTYPE_FAMILIES = {
    "f": "float",
    "fp": "float",
    "bf": "bfloat",
    "i": "int",
    "u": "uint",
    "c": "complex",
}


@dataclass(frozen=True)
class InputSpec:
    name: str | None
    shape: tuple[int, ...]
    dtype: str


def parse_input(text: str) -> InputSpec:
    match = _SPEC.fullmatch(text.strip())
    shape = match["shape"].strip() if match else ""
    if bracketed := _BRACKETED.fullmatch(shape):
        shape = "".join(filter(None, bracketed.groups())).strip()
    sizes = re.split(r"\s*[xX×,*]\s*|\s+", shape.removesuffix(",").strip()) if shape else []
    if not match or not (sizes or bracketed) or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(
            f"cannot read {text!r}. Write [NAME=]SHAPE[:DTYPE], as in 1x3x224x224 or ids=1x8:int64"
        )
    dtype = (match["dtype"] or "float32").lower().removeprefix("torch.")
    if short := _SHORT_DTYPE.fullmatch(dtype):
        dtype = _DTYPE_FAMILIES[short[1]] + short[2]
    if not _DTYPE.fullmatch(dtype):
        alike = nearest(dtype, _USUAL_DTYPES, likeness=0.6)
        cure = f"Nearest: {alike}" if alike else "Use one such as float32 or int64"
        raise argparse.ArgumentTypeError(f"{dtype!r} is no dtype. {cure}")
    return InputSpec(match["name"], tuple(map(int, sizes)), dtype)


def make_inputs(
    specs: Sequence[InputSpec], device: torch.device
) -> tuple[tuple[torch.Tensor, ...], dict[str, Any]]:
    """Make args and kwargs of zeros, which are valid as indices too."""
    import torch

    args = []
    kwargs: dict[str, Any] = {}
    for spec in specs:
        dtype = getattr(torch, spec.dtype, None)
        if not isinstance(dtype, torch.dtype):
            raise InputError(f"{spec.dtype!r} is no dtype. Use one such as float32, int64 or bool.")
        tensor = torch.zeros(spec.shape, dtype=dtype, device=device)
        if spec.name is None:
            args.append(tensor)
            continue
        outer, _, name = spec.name.rpartition(".")  # data.ids is the key ids of the dict data
        holder = kwargs.setdefault(outer, {}) if outer else kwargs
        if not isinstance(holder, dict) or name in holder:
            raise InputError(f"--input names {spec.name} twice. Give each input once.")
        holder[name] = tensor
    return tuple(args), kwargs


def input_flags(inputs: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the flags that would give tensors of these shapes."""
    for name, value in inputs.items():
        if isinstance(value, Mapping):
            yield from input_flags(value, f"{name}.")
        elif hasattr(value, "shape"):
            shape = "x".join(map(str, value.shape)) or "[]"
            yield f"--input {prefix}{name}={shape}:{str(value.dtype).removeprefix('torch.')}"
