"""Running a model and its reference side by side, and comparing their results as they come.

The reference runs only as far as the next comparison needs. So no more is kept than the two have
alive, and the results that the model computes in another order.
"""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fxdraw.analysis.comparison.counterparts import Counterpart, Site, Sites, counterparts_of
from fxdraw.analysis.comparison.divergence import Comparison, divergence_of, worse
from fxdraw.analysis.diff.compare import GraphDiff, compare
from fxdraw.analysis.profile.measurements import Difference, Measurements
from fxdraw.capture.containers import leaves
from fxdraw.capture.isolation.sandbox import Sandbox, isolated, isolated_within
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.errors import InputError, one_line
from fxdraw.graph.model import Program
from fxdraw.measure.comparison.lockstep import Lockstep
from fxdraw.measure.graph_run import GraphRun
from fxdraw.measure.op_mode import OpMode
from fxdraw.measure.tensor_statistics import difference_between
from fxdraw.measure.visits import Visit, VisitFailed, WriteDetector
from fxdraw.readers.labels import output_label

#: The tensors of a node's result, by path.
_Tensors = dict[str, torch.Tensor]


class _ReferenceFailed(BaseException):
    """A BaseException, since the model's run would blame any Exception on its own node."""


@dataclass(frozen=True)
class _HeldResult:
    site: Site
    #: The iteration of the loop around the node, if any.
    turn: int
    tensors: _Tensors


def compare_runs(model: GraphRun, reference: GraphRun, found: Measurements) -> None:
    """Set `found.divergence`. Raise InputError if the reference fails."""
    programs = reference.program(), model.program()
    diffs = compare(*programs)
    comparer = _Comparer(diffs, found)

    def run_reference(hand_over: Callable[[_HeldResult], None]) -> None:
        with isolated_within() as sandbox:
            reference.run_in(sandbox, _Results(programs[0], comparer.old_sites, hand_over))
            hand_over(_HeldResult(Site("", 0), 0, {}))  # it must not leave its sandbox out of turn

    try:
        with isolated() as sandbox, Lockstep(run_reference) as results:
            take = functools.partial(comparer.take, _Reference(results, comparer))
            with contextlib.suppress(VisitFailed):  # the profile says so already
                model.run_in(sandbox, _Results(programs[1], comparer.new_sites, take))
    except _ReferenceFailed as failed:
        raise InputError(str(failed)) from None
    found.divergence = divergence_of(diffs, comparer.comparisons)


class _Results:
    """A visitor that hands on the tensors of each node."""

    def __init__(self, program: Program, sites: Sites, take: Callable[[_HeldResult], None]) -> None:
        self._sites, self._take = sites, take
        self._visits: Counter[str] = Counter()
        self._outputs = {n.name: n.labels for n in program.graphs[0].nodes if n.op == "output"}

    def __call__(self, visit: Visit, sandbox: Sandbox) -> Any:
        writes = WriteDetector(visit)
        is_watched = visit.computes and not visit.is_higher_order
        with OpMode() if is_watched else contextlib.nullcontext():
            value = visit.run()
        if visit.kind != "source" and (uses := self._sites.use_counts[visit.key]):
            turn, use = divmod(self._visits[visit.key], uses)
            self._visits[visit.key] += 1
            results = writes.results(value)
            if visit.key in self._outputs:
                results = _by_label(visit.args, self._outputs[visit.key])
            tensors = {path: t for path, t in results.items() if isinstance(t, torch.Tensor)}
            self._take(_HeldResult(Site(visit.key, use), turn, tensors))
        return value


def _by_label(args: tuple[Any, ...], labels: Sequence[str]) -> dict[str, Any]:
    """Key the outputs by label, since one graph may return a dict and the other a tuple."""
    found = [
        (path, leaf) for path, leaf in leaves(args[0]) if isinstance(leaf, torch.Tensor | float)
    ]
    if len(found) != len(labels):
        labels = [output_label(path) for path, _ in found]
    with unobserved():
        tensors = [torch.as_tensor(leaf) for _, leaf in found]
    # Only a functional graph returns the new values of buffers.
    return {label: each for label, each in zip(labels, tensors) if not label.startswith("updates.")}


class _Comparer:
    def __init__(self, diffs: list[GraphDiff], found: Measurements) -> None:
        self._found = found
        self.old_sites = Sites([diff.before for diff in diffs])
        self.new_sites = Sites([diff.after for diff in diffs])
        self.comparisons: dict[Any, Comparison] = {}
        #: How many comparisons need each result of the reference.
        self.needs: Counter[Site] = Counter()
        self._due: dict[Site, list[tuple[GraphDiff, Counterpart]]] = defaultdict(list)
        self._moment = 0
        for diff in diffs:
            for each in counterparts_of(diff):
                self._due[self.new_sites.of(diff.after, each.measured)].append((diff, each))
                self.needs.update(self.old_sites.of(diff.before, old) for old in each.candidates)

    def take(self, reference: _Reference, result: _HeldResult) -> None:
        for diff, counterpart in self._due.get(result.site, ()):
            options = []
            for old in counterpart.candidates:
                expected = reference.tensors(self.old_sites.of(diff.before, old), result.turn)
                difference = self._difference(expected, result)
                if (
                    diff.after.nodes[counterpart.name].op == "output"
                    and expected.keys() != result.tensors.keys()
                ):
                    difference = self._of_other_outputs(expected, result, difference)
                if difference and (counterpart.is_sure or difference.error is not None):
                    options.append(Comparison(difference, old, self._moment))
            if options:
                self._note((diff.after, counterpart.name), max(options, key=_closeness))
            self._moment += 1

    def _difference(self, expected: _Tensors, result: _HeldResult) -> Difference | None:
        """Return the worst difference among the tensors that both results have."""
        pairs = [(expected[path], t) for path, t in result.tensors.items() if path in expected]
        if not pairs and len(expected) == len(result.tensors):
            pairs = list(zip(expected.values(), result.tensors.values()))
        found = None
        try:
            with unobserved():
                for each in filter(None, (difference_between(*pair) for pair in pairs)):
                    found = worse(each, found)
        except Exception as error:
            self._found.unmeasured.setdefault(result.site.key, one_line(error, limit=100))
        return found

    def _of_other_outputs(
        self, expected: _Tensors, result: _HeldResult, found: Difference | None
    ) -> Difference | None:
        """Judge outputs whose keys differ. They may agree if only the container differs."""
        actual = result.tensors
        is_repacked = len(expected) == len(actual) and expected.keys().isdisjoint(actual)
        return found if is_repacked else Difference(agrees=False)

    def _note(self, node: Any, latest: Comparison) -> None:
        earlier = self.comparisons.get(node, latest)
        first = latest if earlier.difference.agrees else earlier
        difference = worse(latest.difference, earlier.difference)
        self.comparisons[node] = Comparison(difference, first.reference, first.moment)


def _closeness(comparison: Comparison) -> tuple[bool, float]:
    sqnr = comparison.difference.sqnr
    return comparison.difference.agrees, -1000 if sqnr is None else sqnr


class _Reference:
    """Runs the reference on demand, and keeps the results that are needed later."""

    def __init__(self, results: Iterator[_HeldResult], comparer: _Comparer) -> None:
        self._results, self._needs = results, comparer.needs
        self._positions = comparer.old_sites.positions
        self._position: float = -1
        self._kept: dict[tuple[Site, int], _Tensors] = {}
        self._asked: Counter[tuple[Site, int]] = Counter()
        #: The one result that is not a copy, since nothing has run after it.
        self._latest: tuple[Site, int] | None = None

    def tensors(self, site: Site, turn: int) -> _Tensors:
        """Return a node's results, or none if the reference skips it, as in another branch."""
        while (site, turn) not in self._kept and self._position <= self._positions[site]:
            self._advance()
        self._asked[site, turn] += 1
        if self._asked[site, turn] < self._needs[site]:
            return self._kept.get((site, turn), {})
        return self._kept.pop((site, turn), {})

    def _advance(self) -> None:
        if self._latest in self._kept:  # the next op may overwrite it
            with unobserved():
                self._kept[self._latest] = {
                    k: t.clone() for k, t in self._kept[self._latest].items()
                }
        try:
            result = next(self._results)
        except VisitFailed as failed:
            message = f"The reference fails at {failed.key}: {one_line(failed.error)}"
            raise _ReferenceFailed(message) from None
        self._position = self._positions.get(result.site, float("inf"))
        self._latest = result.site, result.turn
        if self._asked[self._latest] < self._needs[result.site]:
            self._kept[self._latest] = result.tensors
