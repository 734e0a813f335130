"""Finds the kernels that Inductor's output code defines and calls, without running it.

The wrapper is Python or, under `cpp_wrapper` and AOTInductor, C++. Each launch is read with the
buffers that it is given, so that `kernel_inference` can follow them.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fxdraw.analysis.compiled.kernel_sources import KernelSource, split_off_kernels

_FUNCTION = re.compile(r"(?:def|(?:static )?(?:inline )?void) ([\w:]+)\(")
#: These functions only measure or wrap the others.
_HARNESS = re.compile(r"benchmark_|get_args$|_wrap_func$|call_(triton|multi)")
#: These are parts of the outermost graph. Any other function is a nested graph's.
_OUTERMOST = re.compile(r"call$|partition_\d+$|inductor_entry_impl$|AOTInductorModel::run_impl$")
_CALL = re.compile(
    r"(?:(?P<result>\w+) = |AOTI_TORCH_ERROR_CODE_CHECK\()?"
    r"(?P<name>[A-Za-z_][\w.]*?)(?:\.run)?\((?P<arguments>.*)"
)
_EXTERN = re.compile(r"extern_kernels\.|torch\.ops\.|aten\.|aoti_torch_(cpu|cuda|xpu|mps)_\w")
#: These calls only view a buffer, or check one.
_NOT_KERNELS = re.compile(r"torch\.ops\.(inductor\._(reinterpret|alloc)|aten\.set_)|.*_guard")
_ASSIGNMENT = re.compile(r"(?:auto |RAIIAtenTensorHandle )?(\w+) = (.*)")
_INPUTS = re.compile(r"((?:\w+, )*\w+),? = args$")
_INPUT_OF_CPP = re.compile(
    r"(?:\[\[\w+\]\] )?auto (\w+) = (?:std::move\(inputs\[|constants_->at\()"
)
_OUTPUT_OF_CPP = re.compile(r"output_handles\[(\d{1,9})\] = (.*)")
_SHAPE = re.compile(
    r"(?:empty_strided\w*\(|reinterpret_tensor\(\w+, )\(((?:\d{1,12}, ?)*\d{0,12})\)"
)
_VARIABLE = re.compile(r"\b(\w*(?:buf|arg|primals_|tangents_)\d\w*?)(?:_handle)?\b")
_HANDLES = "[Provenance debug handles]"
_MAX_LINE, _MAX_ALIASES = 200_000, 64


@dataclass(frozen=True, eq=False)
class Content:
    """What a buffer holds from one write to the next."""

    #: The position of the launch that wrote it. None for an input, and for fresh memory.
    writer: int | None = None
    #: For an input: its position among the function's, or -1, and its name.
    input: tuple[int, str] | None = None


@dataclass(frozen=True)
class Argument:
    content: Content
    #: Its number of elements, if the code states that.
    size: int | None = None


@dataclass(frozen=True)
class Launch:
    name: str
    #: The kernel's source or, for an extern one, the line that calls it.
    code: str
    is_extern: bool
    #: The name of the nested graph's function that it stands in, or "".
    function: str = ""
    reads: tuple[Argument, ...] = ()
    writes: tuple[Argument, ...] = ()
    #: Whether its signature tells what it reads and writes. A user's own kernel's does not.
    is_understood: bool = True
    #: Its keys in Inductor's provenance.
    handles: tuple[str, ...] = ()
    #: The nodes that a comment lists. A kernel that is used again has them for its first call.
    nodes: tuple[str, ...] = ()


@dataclass
class Wrapper:
    launches: list[Launch] = field(default_factory=list)
    #: By the name of a function, what it returns. An item that is no buffer is None.
    results: dict[str, list[Content | None]] = field(default_factory=dict)


def read_wrapper(code: str) -> Wrapper:
    kernels, lines = split_off_kernels(code.splitlines())
    reader = _Reader(kernels)
    for line in lines:
        reader.feed(line[:_MAX_LINE])
    return reader.wrapper


class _Reader:
    def __init__(self, kernels: dict[str, KernelSource]) -> None:
        self.wrapper, self._kernels = Wrapper(), kernels
        #: The name of the function that is being read, and its indentation.
        self._function: str | None = None
        self._indentation = -1
        self._variables: dict[str, Argument] = {}
        #: The variables that are other names for each one's memory, itself among them.
        self._aliases: dict[str, list[str]] = {}
        self._handles: tuple[str, ...] = ()
        self._called: set[str] = set()

    def feed(self, line: str) -> None:
        text = line.strip()
        if found := _FUNCTION.match(text):
            self._begin(found[1], len(line) - len(line.lstrip()))
        elif _HANDLES in text:
            self._handles += tuple(text.partition(_HANDLES)[2].replace(",", " ").split())
        elif text.startswith(("class ", "if __name__")):
            self._function, self._indentation = None, -1
        elif self._function is not None and not text.startswith(("#", "//")):
            self._read_statement(text)

    def _begin(self, name: str, indentation: int) -> None:
        if not 0 <= self._indentation < indentation:  # else it is a helper within the function
            self._indentation = indentation
            self._function = None if _HARNESS.match(name) else name

    @property
    def _graph(self) -> str:
        name = self._function or ""
        return "" if _OUTERMOST.match(name) else name

    def _read_statement(self, text: str) -> None:
        if found := _INPUTS.match(text):
            is_partition = str(self._function).startswith("partition_")
            for at, name in enumerate(found[1].split(", ")):
                if not (is_partition and name in self._variables):
                    content = Content(input=(-1 if is_partition else at, name))
                    self._variables[name] = Argument(content)
        elif found := _INPUT_OF_CPP.match(text):
            self._variables[found[1]] = Argument(Content(input=(-1, found[1])))
        elif text.startswith("return (") and not str(self._function).startswith("partition_"):
            items = map(self._argument, _items(text.removeprefix("return (")))
            self.wrapper.results[self._graph] = [each.content if each else None for each in items]
        elif found := _OUTPUT_OF_CPP.match(text):
            results, given = self.wrapper.results.setdefault("", []), self._argument(found[2])
            if int(found[1]) == len(results):
                results.append(given.content if given else None)
        elif not self._read_launch(text) and (found := _ASSIGNMENT.match(text)):
            self._assign(found[1], found[2])

    def _assign(self, name: str, value: str) -> None:
        """Note a new buffer, or another name for one. A reused one keeps its content for now."""
        value = value.partition(";")[0]
        source = self._variable_in(value)
        if "empty_strided" in value or source is None:
            self._variables[name], self._aliases[name] = Argument(Content(), _size(value)), [name]
        elif "(" not in value or re.match(r"reinterpret_tensor|std::move|copy_\w+\(", value):
            known = self._variables[source]
            size = None if "[" in value else _size(value) or known.size
            self._variables[name] = Argument(known.content, size)
            self._aliases[name] = self._aliases.setdefault(source, [source])
            self._aliases[name].append(name)

    def _read_launch(self, text: str) -> bool:
        found = _CALL.match(text)
        name = found["name"] if found else ""
        kernel = self._kernels.get(name) or self._kernels.get(name.removeprefix("call_"))
        if not found or not (kernel or (_EXTERN.match(name) and not _NOT_KERNELS.match(name))):
            return False
        items = list(_items(found["arguments"]))
        if kernel:
            roles = [*kernel.roles, *["other"] * (len(items) - len(kernel.roles))]
        else:
            roles = [_role_in_extern_call(name, at, item) for at, item in enumerate(items)]
        given = [(role, self._argument(item), item) for role, item in zip(roles, items)]
        reads = tuple(each for role, each, _ in given if each and role != "out")
        written = [self._variable_in(item) for role, _, item in given if role in ("out", "in_out")]
        writes = tuple(self._write(each) for each in (*written, found["result"]) if each)
        own_name = kernel.name if kernel else name
        self.wrapper.launches.append(
            Launch(
                own_name,
                kernel.code if kernel else text,
                kernel is None,
                self._graph,
                reads,
                writes,
                bool(writes) and (kernel is None or kernel.is_understood),
                self._handles,
                kernel.nodes if kernel and own_name not in self._called else (),
            )
        )
        self._handles = ()
        self._called.add(own_name)
        return True

    def _write(self, name: str) -> Argument:
        """Give a variable new content. Another view of its memory then holds neither for sure."""
        position, known = len(self.wrapper.launches), self._variables.get(name)
        for other in self._aliases.get(name, ())[-_MAX_ALIASES:]:
            self._variables[other] = Argument(Content(position), self._variables[other].size)
        self._variables[name] = Argument(Content(position), known.size if known else None)
        return self._variables[name]

    def _variable_in(self, text: str) -> str | None:
        names = (each for each in re.findall(r"\w+", text) if each in self._variables)
        if name := next(names, None):
            return str(name)
        if found := _VARIABLE.search(text):  # C++ declares its inputs and buffers in other ways
            is_input = "buf" not in found[1]
            content = Content(input=(-1, found[1]) if is_input else None)
            self._variables.setdefault(found[1], Argument(content))
            return found[1]
        return None

    def _argument(self, text: str) -> Argument | None:
        name = self._variable_in(text)
        known = self._variables[name] if name else None
        return known and Argument(known.content, _size(text) or known.size)


def _role_in_extern_call(name: str, position: int, item: str) -> str:
    if item.startswith(("out=", "&")) or (position == 0 and name.endswith("_out")):
        return "out"
    return "in_out" if position == 0 and re.search(r"[a-z]_(\.\w+)?$", name) else "in"


def _size(text: str) -> int | None:
    found = _SHAPE.search(text)
    return math.prod(map(int, re.findall(r"\d+", found[1]))) if found else None


def _items(arguments: str) -> Iterator[str]:
    """Split at each comma outside brackets, up to the bracket that closes the list."""
    depth = start = 0
    for found in re.finditer(r"[,(\[\])]", arguments):
        depth += {"(": 1, "[": 1, ",": 0}.get(found[0], -1)
        if (depth == 0 and found[0] == ",") or depth < 0:
            if item := arguments[start : found.start()].strip():
                yield item
            start = found.end()
        if depth < 0:
            return
