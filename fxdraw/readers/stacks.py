"""Call stacks, from and to the text that FX nodes keep as `stack_trace`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator

from fxdraw.graph.model import CallSite, Source, Stack

#: After the function's name, `stack_text` puts its parameters. torch does not.
_FRAME = re.compile(
    r'^\s*File "(.+)", line (\d+)(?:, in (.*?)(?:\((.*)\))?)?$(?:\n(?!\s*File ")(.*))?', re.M
)
_IN_TORCH = re.compile(r"-packages[\\/]torch[\\/]")
#: Such as `func(self, *args, **kwargs)`.
_PASSES_ALL_ON = re.compile(r"\(\s*(\w+,\s*)*\*\w+,\s*\*\*\w+\s*\)")


def _sites(stack_trace: str | None) -> Iterator[CallSite]:
    for file, line, function, parameters, code in _FRAME.findall(stack_trace or ""):
        if not file.startswith("<eval_with_key"):
            names = tuple(parameters.split(", ")) if parameters else ()
            yield CallSite(Source(file, int(line), code.strip()), function, names)


@functools.lru_cache(4096)
def innermost_frame(stack_trace: str | None) -> Source | None:
    sites = list(_sites(stack_trace))
    return sites[-1].source if sites else None


def _is_not_torchs(file: str) -> bool:
    return not _IN_TORCH.search(file)


@functools.lru_cache(4096)
def read_stack(stack_trace: str | None, is_users: Callable[[str], bool] = _is_not_torchs) -> Stack:
    sites = _within_the_tracer(list(_sites(stack_trace)))
    return tuple(site for site in sites if is_users(site.source.file) and not is_wrapper(site))


def _within_the_tracer(sites: list[CallSite]) -> list[CallSite]:
    """Drop the callers of FX's tracer, which torch 2.6 notes too."""
    for at in reversed(range(len(sites))):
        if sites[at].function == "trace" and sites[at].source.file.endswith("_symbolic_trace.py"):
            return sites[at + 1 :]
    return sites


def is_wrapper(site: CallSite) -> bool:
    """Say whether a line only passes its function's arguments on, as a decorator does."""
    return site.function != "forward" and bool(_PASSES_ALL_ON.search(site.source.code))


def stack_text(stack: Stack) -> str:
    return "".join(
        f'  File "{site.source.file}", line {site.source.line}, '
        f"in {site.function}({', '.join(site.parameters)})\n    {site.source.code}\n"
        for site in stack
    )
