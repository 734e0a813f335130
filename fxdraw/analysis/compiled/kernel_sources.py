"""Cuts the sources of generated kernels out of Inductor's output code."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_IN_QUOTES = re.compile(r"(?:(\w+) = )?async_compile\.(?!wait|multi_kernel)\w+\((?:'(\w+)')?.*'''$")
_CHOICE = re.compile(r"(\w+) = async_compile\.(?:size_hint_)?multi_kernel\(")
_IN_CPP = re.compile(r'extern "C" +(?:__declspec\(dllexport\) +)?void +(cpp_\w+)\(')
#: Before a Triton kernel, a comment lists its nodes, as in "#   %sin : ... = call_function[...]".
_FRAGMENT = re.compile(r"(?:#|//)\s+%(\w+) : .{0,400} = call_function\[")
_SIGNATURE = re.compile(r"(?:void +\w+|^\s*def \w+)\(([^)]*)\)", re.M)
_ROLES = {"in_out_ptr": "in_out", "out_ptr": "out", "in_ptr": "in", "arg_": "in"}
_MAX_CODE = 200_000


@dataclass(frozen=True)
class KernelSource:
    name: str
    code: str
    #: For each parameter: "in", "out", "in_out", or "other" for a size.
    roles: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()

    @property
    def is_understood(self) -> bool:
        """Whether Inductor named its parameters, which a user's own kernel has not."""
        return "out" in self.roles or "in_out" in self.roles


def split_off_kernels(lines: list[str]) -> tuple[dict[str, KernelSource], list[str]]:
    """Return the kernels by name, and all other lines."""
    kernels: dict[str, KernelSource] = {}
    rest, nodes, remaining = [], [], iter(lines)
    for line in remaining:
        text = line.strip()
        if found := _FRAGMENT.match(text):
            nodes.append(found[1])
        elif (found := _IN_QUOTES.match(text)) and (name := found[1] or found[2]):
            body = list(_until(remaining, "'''"))
            kernels[name], nodes = _kernel(name, body, nodes), []
        elif (found := _IN_CPP.match(text)) and (body := _function(line, remaining)):
            kernels[found[1]] = _kernel(found[1], body, [])
        elif found := _CHOICE.match(text):
            words = re.findall(r"\w+", " ".join(_until(remaining, "]")))
            if choices := [kernels[word] for word in words if word in kernels]:
                code = "\n\n".join(each.code for each in choices)[:_MAX_CODE]
                kernels[found[1]] = replace(choices[0], name=found[1], code=code)
        else:
            rest.append(line)
    return kernels, rest


def _until(lines: Iterator[str], end: str) -> Iterator[str]:
    for line in lines:
        if line.strip().startswith(end):
            return
        yield line


def _function(first: str, lines: Iterator[str]) -> list[str]:
    """Take the lines of a C++ function. A mere declaration gives none."""
    body, depth, has_begun, line = [], 0, False, first
    while True:
        body.append(line)
        depth += line.count("{") - line.count("}")
        has_begun = has_begun or "{" in line
        if not has_begun and line.rstrip().endswith(";"):
            return []
        following = None if has_begun and depth <= 0 else next(lines, None)
        if following is None:
            return body
        line = following


def _kernel(name: str, body: list[str], nodes: list[str]) -> KernelSource:
    code = "\n".join(body).strip()[:_MAX_CODE]
    signatures = (found[1] for found in _SIGNATURE.finditer(code) if "_ptr" in found[1])
    parameters = next(signatures, "").split(",")
    roles = (next((_ROLES[k] for k in _ROLES if k in each), "other") for each in parameters)
    return KernelSource(name, code, tuple(roles), tuple(nodes))
