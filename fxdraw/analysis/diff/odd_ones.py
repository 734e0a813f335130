"""Finds the rewrite that differs from many that are equal, which is often a pass's bug."""

from __future__ import annotations

from collections import defaultdict

from fxdraw.analysis.diff.compare import GraphDiff
from fxdraw.analysis.diff.expressions import lines_of
from fxdraw.analysis.diff.rewrites import Rewrite, rewrites_of
from fxdraw.analysis.diff.summary import number_pattern, rewrite_title

#: The usual form is at least this many times as common as an odd one.
_RATIO = 3


def odd_nodes(diff: GraphDiff) -> dict[str, int]:
    """Map each added node of an odd rewrite to the number of those that agree with each other."""
    kinds: dict[str, list[Rewrite]] = defaultdict(list)
    kept = {path for name in diff.matches.values() for path in _modules_around(diff, name)}
    for rewrite in rewrites_of(diff) if len(diff.added) > _RATIO else ():
        # The ops of a module that is new as a whole rewrite nothing.
        if rewrite.added and (rewrite.removed or _modules_around(diff, rewrite.added[0]) <= kept):
            kinds[rewrite_title(diff, rewrite)].append(rewrite)
    found: dict[str, int] = {}
    for rewrites in (each for each in kinds.values() if len(each) > _RATIO):
        codes = [tuple(lines_of(diff, each)) for each in rewrites]
        if len(set(codes)) > 2:  # each may have numbers of its own, as a quantization's scales are
            codes = list(map(number_pattern, codes))
        forms: dict[tuple[str, ...], list[Rewrite]] = defaultdict(list)
        for code, rewrite in zip(codes, rewrites):
            forms[code].append(rewrite)
        usual, *others = sorted(forms.values(), key=len, reverse=True)
        if len(others) == 1 and len(usual) >= _RATIO * len(others[0]):
            found |= {name: len(usual) for rewrite in others[0] for name in rewrite.added}
    return found


def _modules_around(diff: GraphDiff, name: str) -> set[str]:
    return {scope.path for scope in diff.after.nodes[name].scopes if scope.path}
