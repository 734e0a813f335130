"""Finds the kernels that Inductor's output code defines and calls, without running it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_DEFINITION = re.compile(r"(\w+) = async_compile\.(?!wait)\w+\(")
_CALL = re.compile(r"\s+(?:\w+ = )?([A-Za-z_][\w.]*?)(?:\.run)?\((.*)")
_EXTERN = ("extern_kernels.", "torch.ops.", "aten.")
#: These calls only view a buffer, or check one.
_NOT_KERNELS = (
    "torch.ops.inductor._reinterpret",
    "torch.ops.inductor._alloc",
    "torch.ops.aten.set_",
)
_HANDLES = "# [Provenance debug handles]"
#: Before a Triton kernel, a comment lists its nodes, as in "#   %sin : ... = call_function[...]".
_FRAGMENT = re.compile(r"#\s+%(\w+) : .{0,400} = call_function\[")
_MAX_CODE = 200_000


@dataclass(frozen=True)
class Launch:
    name: str
    #: The kernel's source or, for an extern one, the line that calls it.
    code: str
    is_extern: bool
    #: The variables that it is given.
    arguments: tuple[str, ...] = ()
    #: Its keys in Inductor's provenance.
    handles: tuple[str, ...] = ()
    #: The nodes that a comment lists. A kernel that is used again has them for its first call.
    nodes: tuple[str, ...] = ()


def launches_in(code: str) -> list[Launch]:
    """List the kernel calls in running order."""
    lines = code.splitlines()
    defined = {name: (source, nodes) for name, source, nodes in _definitions(lines)}
    launches: list[Launch] = []
    handles: tuple[str, ...] = ()
    called = set()
    is_in_call = False
    for line in lines:
        text = line.strip()
        if text.startswith("def "):
            is_in_call = text.startswith(("def call(", "def partition_"))
        elif text.startswith(_HANDLES):
            handles += tuple(text.removeprefix(_HANDLES).replace(",", " ").split())
        elif is_in_call and (found := _CALL.match(line)):
            name, arguments = found[1], tuple(re.findall(r"\b[a-z]\w*", found[2]))
            if name in defined:
                source, nodes = defined[name]
                launches.append(
                    Launch(name, source, False, arguments, handles, () if name in called else nodes)
                )
            elif name.startswith(_EXTERN) and not name.startswith(_NOT_KERNELS):
                launches.append(Launch(name, text[:_MAX_CODE], True, arguments, handles))
            else:
                continue
            handles = ()
            called.add(name)
    return launches


def _definitions(lines: list[str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yield each kernel's name, source and nodes. The source lies between lines with `'''`."""
    name = ""
    source: list[str] = []
    nodes: list[str] = []
    for line in lines:
        if name and line.startswith("'''"):
            yield name, "\n".join(source).strip()[:_MAX_CODE], tuple(nodes)
            name, source, nodes = "", [], []
        elif name:
            source.append(line)
        elif (found := _DEFINITION.match(line)) and line.endswith("'''"):
            name = found[1]
        elif found := _FRAGMENT.match(line):
            nodes.append(found[1])
