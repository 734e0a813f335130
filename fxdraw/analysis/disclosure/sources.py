"""What is kept of the user's code: whole functions, the statements that ran, or nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, get_args

from fxdraw.analysis.disclosure.statements import (
    Span,
    code_of,
    statement_in,
    with_short_paths_in_code,
)
from fxdraw.graph.file_paths import short_path
from fxdraw.graph.functions import Function, function_at
from fxdraw.graph.model import Program, Source

SourceMode = Literal["lines", "functions", "none"]
SOURCE_MODES: tuple[SourceMode, ...] = get_args(SourceMode)


def kept_code(
    program: Program, mode: SourceMode
) -> tuple[dict[Source, Source], tuple[Function, ...]]:
    """Return what becomes of each line that a program names, and the functions that it keeps."""
    names = _functions_by_source(program)
    files = {file: short_path(file) for file in {source.file for source in names}}
    sources: dict[Source, Source] = {}
    #: What ran of each function, and of each lambda in one.
    ran: dict[tuple[Function, Span | None], list[Span]] = defaultdict(list)
    for source, callers in names.items():
        is_lambda = bool(callers) and all(map(_is_anonymous, callers))
        function = function_at(program.functions, source.file, source.line, source.code)
        if function is None:
            text = statement_in(source.code, is_lambda=is_lambda)
        elif function.is_excerpt:
            text, ran[function, None] = source.code, []
        else:
            code, line = code_of(function.text), source.line - function.line
            spans = code.spans_at(line, source.code, is_lambda=is_lambda)
            ran[function, spans[0] if spans[0].is_lambda else None] += spans
            text = with_short_paths_in_code(code.line_of(spans, line).strip())
        sources[source] = Source(files[source.file], source.line, "" if mode == "none" else text)
    return sources, tuple(dict.fromkeys(_kept_functions(ran, files, mode)))


def _kept_functions(
    ran: Mapping[tuple[Function, Span | None], Sequence[Span]],
    files: Mapping[str, str],
    mode: SourceMode,
) -> Iterator[Function]:
    for (function, of_lambda), spans in ran.items():
        if not function.is_excerpt and (of_lambda or mode != "functions"):
            is_whole = mode == "functions"
            first, text = code_of(function.text).excerpt(spans, with_comments=is_whole)
            name = "<lambda>" if of_lambda else function.name
            function = Function(function.file, function.line + first, name, text, not is_whole)
        text = function.text
        text = "\n" * text.count("\n") if mode == "none" else with_short_paths_in_code(text)
        yield replace(function, file=files[function.file], text=text)


def _functions_by_source(program: Program) -> dict[Source, set[str]]:
    """Return the names of the functions that were running at each line, as far as known."""
    nodes = [node for graph in program.graphs for node in graph.nodes]
    names: dict[Source, set[str]] = defaultdict(set)
    # Equal stacks and sites are mostly one object, and hashing each would take long.
    stacks = {id(node.stack): node.stack for node in nodes}
    stacks |= {id(each.stack): each.stack for each in program.breaks}
    for site in {id(site): site for stack in stacks.values() for site in stack}.values():
        names[site.source].update(filter(None, [site.function]))
    others = [node.source for node in nodes] + [each.source for each in program.breaks]
    for source in {id(source): source for source in others if source}.values():
        names.setdefault(source, set())
    return names


def _is_anonymous(function: str) -> bool:
    """Return whether a function is a lambda, or a comprehension that may lie in one."""
    return function.startswith("<") and function != "<module>"
