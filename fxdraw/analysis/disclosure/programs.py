"""Rebuilding a program from what may leave the process of each of its parts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from fxdraw.analysis.disclosure.sources import SourceMode, kept_code
from fxdraw.analysis.disclosure.statements import without_remarks
from fxdraw.graph.file_paths import with_hidden_folders, with_short_paths
from fxdraw.graph.history import FAILED_GUARD, History
from fxdraw.graph.model import (
    Break,
    CallSite,
    Kernel,
    Mark,
    Module,
    Node,
    Program,
    Result,
    Source,
    Stack,
)
from fxdraw.graph.values import Value, hidden, with_constants
from fxdraw.migrations.settings import tells_an_attribute, vetted

_Part = TypeVar("_Part")
#: A string in a guard, with the bracket before it if it is a key, as in `L['x']`.
_STRING = re.compile(r"""([\w\])]\[)?(b?'(?:\\.|[^'\\])*'|b?"(?:\\.|[^"\\])*")""")
_COMPARISON = re.compile(r" (?:==|!=|in) .*", re.DOTALL)


def disclosed(program: Program, mode: SourceMode) -> Program:
    """Return a program with short paths, and with no more of the user's code than `mode` allows."""
    return _Disclosure(program, mode).program()


def disclosed_history(history: History, mode: SourceMode) -> History:
    """Return a recording's history with all its programs and texts `disclosed`."""
    functions = tuple(function for each in history.programs for function in each.functions)
    cards = Program("", (), (), breaks=history.cards, functions=functions)
    return replace(
        history,
        programs=tuple(disclosed(program, mode) for program in history.programs),
        cards=disclosed(cards, mode).breaks,
        recompilations=tuple((name, _guard(why)) for name, why in history.recompilations),
        steps=tuple(
            replace(step, before=disclosed(step.before, mode), after=disclosed(step.after, mode))
            for step in history.steps
        ),
        notes=tuple(map(_sentence, history.notes)),
    )


def disclosed_report(
    lines: Iterable[str], program: Program, mode: SourceMode = "lines"
) -> list[str]:
    """Return the lines of a report, which may quote a program's code, as they may be saved."""
    return list(map(_Disclosure(program, mode).text, lines))


class _Disclosure:
    def __init__(self, program: Program, mode: SourceMode) -> None:
        self._program, self._mode = program, mode
        self._sources, self._functions = kept_code(program, mode)
        #: By the id of a part, since equal ones are mostly one object. The program keeps it alive.
        self._done: dict[int, Any] = {}

    def program(self) -> Program:
        program = self._program
        return replace(
            program,
            graphs=tuple(replace(g, nodes=tuple(map(self._node, g.nodes))) for g in program.graphs),
            notes=tuple(map(self.text, program.notes)),
            breaks=tuple(map(self._break, program.breaks)),
            marks=program.marks and dict(self._marks()),
            kernels=tuple(map(self._kernel, program.kernels)),
            functions=self._functions,
        )

    def text(self, text: str, quoted: Iterable[Source] | None = None) -> str:
        """Rewrite a sentence, which may name a place as "net.py:12" or "net.py:12: its code".

        Args:
            quoted: The places that it can name, if those are fewer than all.
        """
        for old in self._sources if quoted is None else quoted:
            if f":{old.line}" in text:
                new = self._sources[old]
                quote = f"{new.position}: {new.code}".removesuffix(": ")
                # Release 2 named a notebook's cell by its file.
                for place in f"{PureWindowsPath(old.file).name}:{old.line}", old.position:
                    text = text.replace(f"{place}: {old.code}", quote).replace(place, new.position)
        return _sentence(text)

    def _once(self, part: _Part, rebuild: Callable[[_Part], _Part]) -> _Part:
        if not part:
            return part
        if id(part) not in self._done:
            self._done[id(part)] = rebuild(part)
        return self._done[id(part)]  # type: ignore[no-any-return]

    def _node(self, node: Node) -> Node:
        return replace(
            node,
            args=tuple(map(_constant, node.args)),
            kwargs=node.kwargs and _named_constants(node.kwargs),
            results=self._once(node.results, _results),
            layer=node.layer and self._once(node.layer, _module),
            source=node.source and self._once(node.source, self._sources.__getitem__),
            stack=self._once(node.stack, self._stack),
        )

    def _stack(self, stack: Stack) -> Stack:
        return tuple([self._once(site, self._site) for site in stack])

    def _site(self, site: CallSite) -> CallSite:
        return CallSite(self._sources[site.source], site.function, site.parameters)

    def _break(self, each: Break) -> Break:
        source = each.source and self._sources[each.source]
        stack, details = self._stack(each.stack), tuple(map(_guard, each.details))
        return replace(
            each, reason=_sentence(each.reason), source=source, stack=stack, details=details
        )

    def _kernel(self, kernel: Kernel) -> Kernel:
        code = "" if self._mode == "none" else kernel.code
        code = without_remarks(code) if self._mode == "lines" else code
        return replace(kernel, code=with_short_paths(code))

    def _marks(self) -> Iterator[tuple[str, Mark]]:
        program = self._program
        nodes = program.nodes_by_key()
        for key, mark in (program.marks or {}).items():
            lines = (self._line_of_mark(line, nodes.get(key)) for line in mark.changes)
            yield key, replace(mark, changes=tuple(filter(None, lines)))

    def _line_of_mark(self, line: str, node: Node | None) -> str:
        if node and node.source and line == node.source.code:
            return self._sources[node.source].code
        if node and node.layer and tells_an_attribute(line, node.layer):
            return f"{line.partition(': ')[0]}: changed"
        return self.text(line, [node.source] if node and node.source else [])


def _sentence(text: str) -> str:
    start, words, guard = text.partition(FAILED_GUARD)
    return with_short_paths(start) + words + _guard(guard)


def _guard(text: str) -> str:
    """Hide the strings that a guard compares with. They are the values of the user's variables."""

    def hide(string: re.Match[str]) -> str:
        return string[0] if string[1] else f"{hidden(string[2])}"

    return with_short_paths(_COMPARISON.sub(lambda found: _STRING.sub(hide, found[0]), text))


def _constant(value: Value) -> Value:
    return with_constants(value, with_hidden_folders)


def _named_constants(values: tuple[tuple[str, Value], ...]) -> tuple[tuple[str, Value], ...]:
    return tuple([(name, _constant(value)) for name, value in values])


def _results(results: tuple[Result, ...]) -> tuple[Result, ...]:
    return tuple(
        [
            Result(each.path, with_short_paths(each.value)) if isinstance(each.value, str) else each
            for each in results
        ]
    )


def _module(module: Module) -> Module:
    module = vetted(module)
    constants, options, settings = map(
        _named_constants, (module.constants, module.options, module.settings)
    )
    return replace(module, constants=constants, options=options, settings=settings)
