"""The outcome of a comparison, in terms of the nodes of both models."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from fxdraw.analysis.comparison.blame import VAGUE, Blame, Evidence
from fxdraw.analysis.comparison.traces import Difference, OutputPair, Trace
from fxdraw.graph.model import Program, Tensor
from fxdraw.graph.ops import op_of


@dataclass(frozen=True)
class Place:
    """The key of a node of the model, and that of the reference's node at the same point."""

    key: str
    reference_key: str | None = None
    #: None where the two could not be compared by their elements.
    difference: Difference | None = None
    is_reordered: bool = False


@dataclass
class Divergence:
    reference: Program
    #: By the key of a node. For a node in a loop, the worst of all turns.
    differences: dict[str, Difference]
    outputs: list[OutputPair]
    #: How many of the model's results were compared, and how many it has.
    counts: tuple[int, int]
    #: None if the two agree. It is the output's node if nothing more is known.
    first: Place | None = None
    last_agreeing: Place | None = None
    #: If `first` has no counterpart: the key of the next node that has one.
    next_paired: str | None = None
    #: Whether too few results pair to say where the outputs' difference comes from.
    has_too_few_pairs: bool = False
    #: The noise that each node adds if it gets the reference's operands, as a share of its signal.
    noises: dict[str, float] = field(default_factory=dict)
    #: The keys of the nodes that are wrong even then.
    faults: list[str] = field(default_factory=list)
    #: The narrow formats, such as "int8", that only the model has. With any, it is meant to differ.
    formats: list[str] = field(default_factory=list)
    #: The labels of the outputs that only one side has, and that say nothing against the model.
    extra_outputs: list[str] = field(default_factory=list)
    #: Whether rounding alone may change an output so much that agreement says little.
    is_vague: bool = False
    #: Of "model" and "reference", those that are compiled, and whether only that is at fault.
    compiled: list[str] = field(default_factory=list)
    is_in_compiled_code: bool = False


def divergence_of(evidence: Evidence, blame: Blame | None) -> Divergence:
    model, reference = evidence.model, evidence.reference
    owners, output = _owners(model), model.program.graphs[0].nodes[-1].name
    differences: dict[str, Difference] = {}
    measured = [
        (owners[at], p.difference) for at, p in evidence.pairs.items() if not p.is_reordered
    ]
    for key, difference in (*measured, *((output, each.difference) for each in evidence.outputs)):
        if key:
            differences[key] = worse(difference, differences.get(key))
    results = [at for at, each in enumerate(model) if each.origin != "input"]
    counts = sum(at in evidence.pairs for at in results), len(results)
    found = Divergence(reference.program, differences, evidence.outputs, counts)
    found.formats = sorted(narrow_formats(model.program) - narrow_formats(reference.program))
    found.is_vague = any(_is_vague(each, reference) for each in evidence.outputs)
    if blame is None:
        return found
    if set(found.formats) <= {"bfloat16", "float16"}:  # their rounding is allowed for
        found.formats = []
    if blame.first is None or not blame.is_founded:
        found.first = Place(output, difference=differences.get(output))
        found.has_too_few_pairs = not blame.is_founded
        return found
    pair, other = evidence.pairs.get(blame.first), blame.first_of_reference
    is_measured = pair is not None and not pair.has_wrong_order
    found.first = Place(
        _culprit(model, blame.first) or output,
        None if other is None else _counterpart(reference, other, model[blame.first].origin),
        pair.difference if pair and is_measured else None,
        is_reordered=pair is not None and pair.has_wrong_order,
    )
    if pair and is_measured:
        differences.setdefault(found.first.key, pair.difference)
    if last := blame.last:
        keys = _source(model, last.model), _source(reference, last.reference)
        found.last_agreeing = Place(*keys, last.difference, last.is_reordered)
    if blame.next_paired is not None:
        found.next_paired = _culprit(model, blame.next_paired)
    return found


def add_noises(found: Divergence, model: Trace, own: Mapping[int, Difference]) -> None:
    """Note what each result adds by itself, from a run in which those in `own` were put right."""
    owners = _owners(model)
    #: The results that had the reference's values, by the time that their readers ran.
    right: set[int] = set()
    for at, each in enumerate(model):
        had_right_operands = right.issuperset(p for p in each.parents if model[p].depends_on_input)
        is_a_view = each.origin != "computed" and had_right_operands
        if at in own or is_a_view:
            right.add(at)
        if at in own and not is_a_view and (had_right_operands or found.formats):
            if found.formats or not own[at].agrees:
                known = found.noises.get(owners[at], 0)
                found.noises[owners[at]] = math.hypot(own[at].relative_error, known)
            if not own[at].agrees and owners[at] not in found.faults:
                found.faults.append(owners[at])
    found.noises.pop("", None)


def worse(one: Difference, other: Difference | None) -> Difference:
    if other is None:
        return one
    if one.error is None or one.sqnr is None or other.error is None or other.sqnr is None:
        return Difference()  # no number says how wrong another shape is
    error, sqnr = max(one.error, other.error), min(one.sqnr, other.sqnr)
    return Difference(
        max(one.tolerance_ratio, other.tolerance_ratio),
        error,
        sqnr,
        max(one.distance, other.distance),
    )


def narrow_formats(program: Program) -> set[str]:
    formats = set()
    for node in program.nodes_by_key().values():
        if node.op == "placeholder" and not node.holds:
            continue
        weights = node.all_weights
        values = (*(weight.tensor for weight in weights), *(each.value for each in node.results))
        for tensor in (value for value in values if isinstance(value, Tensor)):
            dtype = tensor.stored_dtype or tensor.dtype or ""
            if tensor.stored_dtype or dtype.startswith(("q", "bfloat", "float16", "float8")):
                formats.add(dtype)
        if op_of(node).family == "quantize":
            formats.add("quantized")
    return formats


def _is_vague(output: OutputPair, reference: Trace) -> bool:
    at = reference.outputs.get(output.reference_label or "")
    if at is None or not output.difference.distance or output.is_gradient:
        return False
    return 0 < VAGUE * reference[at].signal < reference[at].allowance


def _culprit(trace: Trace, at: int) -> str:
    """Return the key of the op that made a result, unless that only cut its operand into pieces."""
    return trace[at].maker if trace[at].origin == "computed" else trace[at].node


def _counterpart(reference: Trace, at: int, origin: str) -> str:
    """Return the key of the reference's op that answers to one of the model's of some origin."""
    is_passed_on = origin == "computed" and reference[at].origin == "moved"
    return _source(reference, at) if is_passed_on else _culprit(reference, at)


def _source(trace: Trace, at: int) -> str:
    """Return the key of the op that computed a result's values, before any reshape or cast."""
    while trace[at].origin == "moved" and len(trace[at].parents) == 1:
        (at,) = trace[at].parents
    return trace[at].maker


def _owners(trace: Trace) -> list[str]:
    """List the node that each result counts for. A layer's own quantize counts for the layer."""
    nodes = trace.program.nodes_by_key()
    owners: list[str] = []
    for each in trace:
        owners.append(each.node)
        if each.node in nodes and op_of(nodes[each.node]).family == "quantize" and each.parents:
            source = nodes.get(owners[each.parents[0]])
            if source and (source.layer or op_of(source).family == "linear"):
                owners[-1] = owners[each.parents[0]]
    return owners
