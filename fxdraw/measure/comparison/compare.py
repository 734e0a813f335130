"""The steps of a comparison, in order."""

from __future__ import annotations

import math
from collections.abc import Mapping

from fxdraw.analysis.comparison.blame import Blame, Evidence
from fxdraw.analysis.comparison.choice import CLOSE, chosen_pairs
from fxdraw.analysis.comparison.counterparts import candidates_by_graph
from fxdraw.analysis.comparison.divergence import Divergence, add_noises, divergence_of
from fxdraw.analysis.comparison.rounds import rounds_of
from fxdraw.analysis.comparison.traces import Candidate, Difference, Pair, Trace
from fxdraw.analysis.profile.wording import Wording
from fxdraw.errors import InputError, one_line
from fxdraw.measure.comparison.compiled import compiled_outputs
from fxdraw.measure.comparison.differences import Tolerance
from fxdraw.measure.comparison.outputs import OutputComparison
from fxdraw.measure.comparison.rounding import set_allowances
from fxdraw.measure.comparison.side import Side
from fxdraw.measure.comparison.side_by_side import compare_side_by_side
from fxdraw.measure.comparison.similar import candidates_by_values
from fxdraw.measure.comparison.tracing import TracedSide


class Comparison:
    """A model and its reference, each of which has run. Raises InputError if the latter fails."""

    def __init__(self, model: Side, reference: Side, tolerance: Tolerance) -> None:
        self._reference, self._tolerance = TracedSide(reference), tolerance
        if failed := self._reference.failure:
            wording, key = Wording(self._reference.trace.program), reference.run.node_of(failed.key)
            place = f" in {wording.where(key)}" if key else ""
            raise InputError(f"The reference fails{place}. {one_line(failed.error)}")
        self._model = TracedSide(model)
        self._allowances = set_allowances(self._reference, self._model.trace)

    @property
    def unmeasured(self) -> dict[str, str]:
        return self._model.unsummarized

    def divergence(self) -> Divergence:
        outputs = self._compare_outputs()
        evidence = Evidence(self._model.trace, self._reference.trace, self._pairs(), outputs.pairs)
        blame = as_written = evidence.blame()
        if compiled := self._run_compiled_code():
            outputs = self._compare_outputs()
            evidence.outputs = outputs.pairs
            agrees = all(each.difference.agrees for each in outputs.pairs)
            blame = None if agrees else as_written or Blame()
        found = divergence_of(evidence, blame)
        found.extra_outputs, found.compiled = outputs.extras, compiled
        found.is_in_compiled_code = blame is not None and as_written is None
        if found.formats:
            add_noises(found, evidence.model, self._own_differences(evidence.pairs))
        elif blame and blame.first is not None:
            # Two results that are merely similar may be different steps, and so prove no fault.
            pairs = evidence.pairs.items()
            sure = {at: p for at, p in pairs if p.basis != "values" or p.difference.agrees}
            add_noises(found, evidence.model, self._own_differences(sure))
        return found

    def _run_compiled_code(self) -> list[str]:
        """Give each compiled side the outputs of its compiled code. Return those sides' roles."""
        sides = {} if self._model.failure else {"model": self._model, "reference": self._reference}
        roles = [role for role, side in sides.items() if side.has_compiled_code]
        for role in roles:
            sides[role].outputs = compiled_outputs(sides[role])
        return roles

    def _pairs(self) -> dict[int, Pair]:
        model, reference = self._model.trace, self._reference.trace
        candidates = candidates_by_graph(model, reference)
        known = {
            (each.model, each.reference)
            for each in candidates
            if _look_alike(each, model, reference)
        }
        by_values = candidates_by_values(model, reference)
        candidates += [each for each in by_values if (each.model, each.reference) not in known]
        tried = [
            pair
            for own in rounds_of(candidates, reference)
            for pair in compare_side_by_side(self._model, self._reference, own, self._tolerance)
        ]
        return chosen_pairs(tried, model, reference)

    def _compare_outputs(self) -> OutputComparison:
        model, reference = self._model, self._reference
        expected = {} if model.failure else reference.outputs
        weights = _leaves(model.trace), _leaves(reference.trace)
        return OutputComparison(model.outputs, expected, self._allowances, self._tolerance, weights)

    def _own_differences(self, pairs: Mapping[int, Pair]) -> dict[int, Difference]:
        """Measure the difference that each result has if its operands are the reference's."""
        model, reference = self._model.trace, self._reference.trace
        candidates = [
            Candidate(at, pair.reference, "graph")
            for at, pair in pairs.items()
            if model[at].shape == reference[pair.reference].shape and not pair.is_reordered
            if model[at].is_float and model[at].depends_on_input and not pair.difference.is_permuted
        ]
        in_order = next(rounds_of(candidates, reference), [])
        sides = self._model, self._reference
        found = compare_side_by_side(*sides, in_order, self._tolerance, substitutes_reference=True)
        return {pair.model: pair.difference for pair in found}


def _look_alike(candidate: Candidate, model: Trace, reference: Trace) -> bool:
    """Return whether two results are close as they are, so that no other layout need be tried."""
    own, other = model[candidate.model], reference[candidate.reference]
    if not (own.summary and other.summary) or own.shape != other.shape:
        return False
    return math.dist(own.summary.sketch, other.summary.sketch) < CLOSE * other.summary.norm


def _leaves(trace: Trace) -> set[str]:
    """Return the paths of the weights and the labels of the inputs."""
    nodes = trace.program.nodes_by_key().values()
    inputs = {label for node in nodes if node.op == "placeholder" for label in node.labels}
    return inputs | {each.path for node in nodes for each in node.all_weights}
