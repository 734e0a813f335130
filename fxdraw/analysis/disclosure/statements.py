"""Cutting the statements that made nodes out of their function. Code is parsed, and never run."""

from __future__ import annotations

import ast
import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fxdraw.graph.file_paths import with_short_paths

#: A string or a comment. Python's tokenizer refuses a line that is only a part of a statement.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\''''
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#[^\n]*""",
    re.DOTALL,
)
#: A statement without any of these only names constants and variables, and makes no node.
_OPERATIONS = (
    *(ast.Call, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.AugAssign),
    *(ast.Subscript, ast.Attribute, ast.IfExp, ast.If, ast.While, ast.For, ast.Assert),
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
#: The longest line in which the end of a lambda is sought.
_MAX_LINE = 1000


@dataclass(frozen=True, order=True)
class Span:
    """A part of a text, by the offsets of its characters."""

    start: int
    end: int
    is_lambda: bool = False
    can_make_nodes: bool = True


class Code:
    """A function's source, or one line of it. Its lines count from 0."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._without_comments = _STRING_OR_COMMENT.sub(_blank_comment, text)
        lengths = (len(line) + 1 for line in text.split("\n"))
        self._starts = [0, *itertools.accumulate(lengths)]
        self._spans = self._by_line(self._find_spans())

    def spans_at(self, line: int, code: str, *, is_lambda: bool) -> list[Span]:
        """List the statements, or the lambdas, that can have been running at a line.

        Args:
            code: The part of that line which was running, as far as that is known.
        """
        start, end = self._starts[line], self._starts[line + 1] - 1
        here = self._spans.get(line, [])
        if is_lambda and (lambdas := [span for span in here if span.is_lambda]):
            return self._within(code, lambdas, line)
        if is_lambda and not self._spans and (found := self._lambda_in(start, end)):
            return [found]
        here = self._within(code, [span for span in here if not span.is_lambda], line)
        here = here or list(self._between_semicolons(start, end)) or [Span(start, end)]
        return [span for span in here if span.can_make_nodes] or here

    def _within(self, code: str, spans: list[Span], line: int) -> list[Span]:
        return [span for span in spans if self.line_of([span], line).strip() in code] or spans

    def _between_semicolons(self, start: int, end: int) -> Iterator[Span]:
        """Split a line that does not parse, since one of its statements goes on."""
        for piece in re.finditer(r"[^;]+", _masked(self.text[start:end])):
            tree = _parsed(piece[0].strip())
            operates = tree is None or _operates(tree)
            yield Span(start + piece.start(), start + piece.end(), can_make_nodes=operates)

    def excerpt(self, spans: Sequence[Span], *, with_comments: bool = False) -> tuple[int, str]:
        """Return the first line of some spans, and their text. Other lines are left empty."""
        on_line = self._by_line(spans)
        first = min(on_line)
        lines = (
            self.line_of(on_line.get(line, ()), line, with_comments=with_comments)
            for line in range(first, max(on_line) + 1)
        )
        return first, "\n".join(lines)

    def line_of(self, spans: Sequence[Span], line: int, *, with_comments: bool = False) -> str:
        """Return what some spans cover of one line, with its indentation."""
        text = self.text if with_comments else self._without_comments
        start, end = self._starts[line], self._starts[line + 1] - 1
        whole, result, done = text[start:end], "", start
        for span in sorted(spans):
            if piece := text[max(span.start, done) : min(span.end, end)].strip():
                result += f" {piece}" if result.endswith(":") else f"; {piece}" if result else piece
            done = max(done, span.end)
        return result and whole[: len(whole) - len(whole.lstrip())] + result

    def _by_line(self, spans: Iterable[Span]) -> dict[int, list[Span]]:
        found: dict[int, list[Span]] = {}
        for span in sorted(set(spans)):
            first, last = (bisect.bisect(self._starts, at) - 1 for at in (span.start, span.end))
            for line in range(first, last + 1):
                found.setdefault(line, []).append(span)
        return found

    def _find_spans(self) -> Iterator[Span]:
        # Python takes indented code only within a block, and a header only before one.
        masked = _masked(self.text)
        opening = "if 1:\n" if self.text.startswith((" ", "\t")) else "\n"
        tree = _parsed(opening + masked) or _parsed(f"{opening}{masked} pass")
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, _DEFINITIONS) or not isinstance(node, ast.stmt | ast.Lambda):
                continue
            if node.lineno > 1 and self._start(node) < len(self.text):  # it is not one of those two
                yield self._span_of(node)

    def _span_of(self, node: ast.stmt | ast.Lambda) -> Span:
        """Return the span of a node. That of a compound statement is only its header."""
        if isinstance(node, ast.Lambda):
            return Span(self._start(node), self._end(node), is_lambda=True)
        if isinstance(node, ast.Match):
            return Span(self._start(node), self.text.index(":", self._end(node.subject)) + 1)
        if body := getattr(node, "body", None):
            first = min(map(self._start, [body[0], *getattr(body[0], "decorator_list", ())]))
            return Span(self._start(node), self._without_comments.rindex(":", 0, first) + 1)
        return Span(self._start(node), self._end(node), can_make_nodes=_operates(node))

    def _start(self, node: ast.stmt | ast.expr) -> int:
        return self._starts[node.lineno - 2] + node.col_offset

    def _end(self, node: ast.stmt | ast.expr) -> int:
        return self._starts[(node.end_lineno or 0) - 2] + (node.end_col_offset or 0)

    def _lambda_in(self, start: int, end: int) -> Span | None:
        """Find a lambda in a line that is only a part of a statement."""
        line = _masked(self.text[start:end])[:_MAX_LINE]
        if not (keyword := re.search(r"\blambda\b", line)):
            return None
        ends = (found.start() for found in re.finditer(r"[,;)\]}]", line))
        whole = (at for at in ends if at > keyword.end() and _parsed(line[keyword.start() : at]))
        return Span(start + keyword.start(), start + next(whole, len(line)), is_lambda=True)


@functools.lru_cache(1024)
def code_of(text: str) -> Code:
    return Code(text)


def statement_in(line: str, *, is_lambda: bool = False) -> str:
    """Return what may be shown of a line whose function is not at hand."""
    code = code_of(line)
    spans = code.spans_at(0, line, is_lambda=is_lambda)
    return with_short_paths_in_code(code.line_of(spans, 0).strip())


def parsed_statement(text: str, line: int) -> tuple[int, ast.stmt | None]:
    """Return the first line and the tree of the one simple statement around a line of an excerpt.

    An excerpt lacks the headers of blocks, so it does not parse as a whole.
    """
    lines, depths = _lines_and_depths(text)
    first = last = line
    while first > 0 and depths[first - 1] > 0:
        first -= 1
    while last + 1 < len(lines) and depths[last] > 0:
        last += 1
    tree = _parsed("\n".join(lines[first : last + 1]).strip())
    return first, tree.body[0] if tree and len(tree.body) == 1 else None


@functools.lru_cache(1024)
def _lines_and_depths(text: str) -> tuple[list[str], list[int]]:
    """Return a text's masked lines, and for each how many brackets or backslashes continue it."""
    lines = _masked(text).split("\n")
    opened = (sum(map(line.count, "([{")) - sum(map(line.count, ")]}")) for line in lines)
    depths = itertools.accumulate(opened)
    return lines, [depth + line.endswith("\\") for depth, line in zip(depths, lines)]


def with_short_paths_in_code(text: str) -> str:
    """Shorten the paths in strings and comments. Elsewhere a slash divides."""
    return _STRING_OR_COMMENT.sub(lambda found: with_short_paths(found[0]), text)


def without_remarks(text: str) -> str:
    """Return Python code without its comments and docstrings. Any other code stays as it is."""
    tree = _parsed(_masked(text))
    if tree is None:
        return text
    lines = _STRING_OR_COMMENT.sub(_blank_comment, text).split("\n")
    remarks = {
        at for at, old in enumerate(text.split("\n")) if old.strip() and not lines[at].strip()
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            is_alone = not lines[node.lineno - 1][: node.col_offset].strip()
            remarks.update(range(node.lineno - 1, node.end_lineno or 0) if is_alone else ())
    return "\n".join(line.rstrip() for at, line in enumerate(lines) if at not in remarks)


def _operates(tree: ast.AST) -> bool:
    return any(isinstance(node, _OPERATIONS) for node in ast.walk(tree))


def _blank_comment(found: re.Match[str]) -> str:
    return " " * len(found[0]) if found[0].startswith("#") else found[0]


def _masked(text: str) -> str:
    """Blank all strings and comments. Then Python warns of nothing, and a column is an offset."""

    def blank(found: re.Match[str]) -> str:
        quote = found[0][:3] if found[0].startswith(('"""', "'''")) else found[0][0]
        if quote == "#":
            return " " * len(found[0])
        return quote + re.sub(r"[^\n]", " ", found[0][len(quote) : -len(quote)]) + quote

    return re.sub(r"[^\x00-\x7f]", "_", _STRING_OR_COMMENT.sub(blank, text))


def _parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
