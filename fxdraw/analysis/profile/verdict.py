"""What a profile says of a comparison with a reference, in words and in marks."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from fxdraw.analysis.comparison.divergence import Divergence, Place
from fxdraw.analysis.comparison.traces import GRADIENT, Difference, OutputPair
from fxdraw.analysis.metrics import METRICS
from fxdraw.analysis.profile.faults import fault_marks
from fxdraw.analysis.profile.wording import Wording, at_line, families, listed
from fxdraw.graph.effects import is_inactive
from fxdraw.graph.formatting import counted
from fxdraw.graph.model import Mark, Program
from fxdraw.graph.ops import Trait, has_trait, op_of

_MAX_NOISY = 3


class Verdict:
    def __init__(self, program: Program, found: Divergence, wording: Wording) -> None:
        self._program, self._found, self._own = program, found, wording
        self._other = Wording(found.reference)
        self._is_about_noise = bool(
            found.formats and found.noises and not found.is_in_compiled_code
        )

    @property
    def centre(self) -> str | None:
        """The node that the picture opens on. A model that is meant to differ is shown whole."""
        first = self._found.first
        return first.key if first and not self._is_about_noise else None

    def lines(self) -> Iterator[str]:
        found = self._found
        if self._is_about_noise:
            yield from self._on_noise()
        elif found.first is None:
            yield self._on_agreement()
        else:
            yield from self._on_difference(found.first)
        yield from self._on_outputs()
        yield from self._caveats()

    def marks(self) -> dict[str, Mark]:
        found, first = self._found, self._found.first
        if self._is_about_noise:
            noisiest = next(iter(self._noise_by_module()))
            keys = (key for key in found.noises if self._own.owner(key) == noisiest)
            return {max(keys, key=found.noises.__getitem__): Mark("noted", ("adds most noise",))}
        if first is None:
            return {}
        marks = {key: Mark("noted", ("differs by itself too",)) for key in self._other_faults()}
        lines = ["first to differ from the reference", *filter(None, [self._how(first)])]
        if first.reference_key:
            lines.append(f"there: {self._of_reference(first)}")
        marks |= fault_marks(self._program, first.key, lines, {})
        if last := found.last_agreeing:
            marks[last.key] = Mark("noted", ("last to agree", f"with {self._of_reference(last)}"))
        return marks

    def _on_agreement(self) -> str:
        found = self._found
        if not found.differences:
            return "Nothing could be compared with the reference."
        if not found.outputs:
            return "It has no output to compare. No result on the way was found to differ."
        if any(label.endswith(GRADIENT) for label in found.extra_outputs):
            return "It agrees with the reference, but some gradients have no counterpart."
        return "It agrees with the reference."

    def _on_difference(self, first: Place) -> Iterator[str]:
        found, own = self._found, self._own
        if found.is_in_compiled_code:
            yield "It differs from the reference only when compiled: as written, the two agree."
        elif found.has_too_few_pairs:
            yield "It differs from the reference, but too few results pair to say where."
            yield "Check that both have the same weights, and take the same inputs."
        elif own.nodes[first.key].op == "output":
            yield "It differs from the reference only in what it returns."
        else:
            last = found.last_agreeing
            after = f", and last agrees at {own.what(last.key)}" if last else ""
            yield f"It first differs from the reference at {own.what(first.key)}{after}."
            yield from self.places()
            yield from self._on_the_first(first)

    def places(self) -> Iterator[str]:
        """Yield the lines on both sides' nodes, which a picture has in its boxes."""
        found = self._found
        for title, place in (
            ("Last to agree", found.last_agreeing),
            ("First to differ", found.first),
        ):
            yield from self._both_sides(title, place) if place else ()

    def _both_sides(self, title: str, place: Place) -> Iterator[str]:
        how = self._how(place)
        yield f"{title} ({how}):" if how else f"{title}:"
        yield f"  model: {self._own.where(place.key)}"
        if place.reference_key:
            yield f"  reference: {self._of_reference(place)}"

    def _of_reference(self, place: Place) -> str:
        """Name the reference's node. Its code is left out, since `source` could not remove it."""
        node = self._other.nodes.get(place.reference_key or "")
        if node is None:
            return "unknown"
        position = f", at {node.source.position}" if node.source else ""
        return self._other.what(place.reference_key or "") + position

    def _how(self, place: Place) -> str:
        if place.is_reordered:
            return "the same values in another order"
        if place.difference is None or place.difference.agrees:
            return ""
        return _difference_text(place.difference)

    def _on_the_first(self, first: Place) -> Iterator[str]:
        found, own = self._found, self._own
        node, other = own.nodes[first.key], self._other.nodes.get(first.reference_key or "")
        is_same_op = other and (op_of(node), node.shapes) == (op_of(other), other.shapes)
        if first.difference is None and not first.is_reordered and not is_same_op:
            end = own.where(found.next_paired) if found.next_paired else "the output"
            yield f"That has no counterpart. The fault may lie from there up to {end}."
        is_dropout = has_trait(node, Trait.IDENTITY_IF_INACTIVE) and not is_inactive(node)
        if is_dropout or has_trait(node, Trait.RANDOM):
            yield "It draws random numbers. Are both models in eval mode?"
        if others := self._other_faults():
            modules = listed(families(map(own.owner, others)))
            yield f"These differ too, even if they get the reference's operands: {modules}."

    def _other_faults(self) -> list[str]:
        first, owner = self._found.first, self._own.owner
        known = {owner(key) for key in (first and first.key, self._found.next_paired) if key}
        return [key for key in self._found.faults if owner(key) not in known]

    def _on_noise(self) -> Iterator[str]:
        found, text = self._found, METRICS["noise"].text
        noisiest = list(self._noise_by_module().items())[:_MAX_NOISY]
        modules = ", ".join(f"{name} ({text(noise)})" for name, noise in noisiest)
        yield f"Most noise is added by {modules}."
        formats = listed([each for each in found.formats if each != "quantized"]) or "quantize ops"
        if found.first is None:
            yield f"It has {formats}, and agrees with the reference but for that rounding."
        else:
            line = at_line(self._own.nodes[found.first.key].source)
            place = self._own.what(found.first.key) + line
            yield f"It has {formats}. The first difference beyond rounding is at {place}."

    def _noise_by_module(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for key, noise in self._found.noises.items():
            totals[self._own.owner(key)] = math.hypot(totals[self._own.owner(key)], noise)
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def _on_outputs(self) -> Iterator[str]:
        found = self._found
        compared, count = found.counts
        counts = f"{compared:,} of its {counted(count, 'result')} had a counterpart."
        if not found.outputs:
            yield counts
            return
        worst = max(found.outputs, key=_badness)
        wrong = sum(not each.difference.agrees for each in found.outputs)
        if len(found.outputs) == 1:
            state = "The output differs" if wrong else "The output agrees"
        elif wrong:
            state = f"{wrong:,} of {len(found.outputs):,} outputs differ, as {_name(worst)} does"
        else:
            state = f"All {len(found.outputs):,} outputs agree"
        yield f"{state}: {_output_text(worst)}. {counts}"

    def _caveats(self) -> Iterator[str]:
        found = self._found
        if found.extra_outputs:
            labels = listed(families(found.extra_outputs))
            yield f"Only one side returns {labels}, which was not compared."
        if found.is_vague and found.first is None:
            yield "Rounding alone may change the output a lot, so that says little. Try float32."
        for side in found.compiled:
            yield (
                f"The {side}'s outputs are those of its compiled code, whose inside cannot be "
                "seen. Its other results are from the same code as written."
            )


def _badness(output: OutputPair) -> tuple[bool, bool, float]:
    """Rank an output: one that differs first, then one that is no gradient, then by its error."""
    error = math.inf if output.difference.error is None else output.difference.error
    return not output.difference.agrees, not output.is_gradient, error


def _name(output: OutputPair) -> str:
    return output.label or output.reference_label or ""


def _output_text(output: OutputPair) -> str:
    if output.label is None or output.reference_label is None:
        return f"only the {'model' if output.label else 'reference'} returns {_name(output)}"
    return _difference_text(output.difference)


def _difference_text(difference: Difference) -> str:
    if difference.error is None or difference.sqnr is None:
        return "it has another shape"
    error, sqnr = METRICS["error"].text(difference.error), METRICS["sqnr"].text(difference.sqnr)
    return f"largest error {error}, SQNR {sqnr}"
