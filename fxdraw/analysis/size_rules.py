"""Finds how a size follows from the named sizes, from its values in runs at other sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from fxdraw.graph.model import Size

#: It stands for a size that fits no simple rule.
VARYING = "varying"
#: Two points fit any line, so it takes a third to show a rule.
MIN_SAMPLES = 3

#: The named sizes of one run, and what the size in question was there.
Sample = tuple[Mapping[str, int], int]


@dataclass(frozen=True)
class _Term:
    """A function of one named size, such as `seq` or `(height + 1)//2`."""

    name: str
    text: str
    of: Callable[[int], int]


def size_rule(samples: Sequence[Sample]) -> Size:
    """Return the number or expression that gives every sample, or else VARYING.

    Args:
        samples: The example's comes first. Most of the others differ from it in one name.
    """
    example, size = samples[0]
    terms, slopes = [], []
    for name in example:
        others = [other for other in example if other != name]
        points = {s[name]: value for s, value in samples if all(s[o] == example[o] for o in others)}
        if len(points) < MIN_SAMPLES:
            return VARYING
        if len(set(points.values())) > 1:
            term = next((t for t in _terms(name, points) if _slope(t, points) is not None), None)
            if term is None:
                return VARYING
            terms.append(term)
            slopes.append(_slope(term, points) or Fraction())
    if not terms:
        return size if all(value == size for _, value in samples) else VARYING
    varied = (sum(s[term.name] != example[term.name] for term in terms) for s, _ in samples)
    if max(varied) < len(terms):  # a sum and a product would both fit
        return VARYING
    rest = math.prod(term.of(example[term.name]) for term in terms[1:])
    as_sum = [(slope, [term]) for slope, term in zip(slopes, terms)]
    for products in as_sum, *([[(slopes[0] / rest, terms)]] if rest else []):
        offsets = {value - _evaluated(products, sizes) for sizes, value in samples}
        if len(offsets) == 1:
            return _spelled(products, offsets.pop())
    return VARYING


def _terms(name: str, points: Mapping[int, int]) -> list[_Term]:
    """List the forms to try: the size, its square, and a quotient if only one rounding fits."""
    terms = [_Term(name, name, lambda n: n), _Term(name, f"{name}**2", lambda n: n * n)]
    low, high = min(points), max(points)
    unit = math.gcd(*(value - points[low] for value in points.values()))
    steps = abs(points[high] - points[low]) // unit
    divisor = round((high - low) / steps) if steps else 0
    quotients = (_quotient(name, added, divisor) for added in range(divisor))
    fitting = [term for term in quotients if _slope(term, points) is not None]
    return terms + (fitting if len(fitting) == 1 else [])


def _quotient(name: str, added: int, divisor: int) -> _Term:
    text = f"({name} + {added})//{divisor}" if added else f"{name}//{divisor}"
    return _Term(name, text, lambda n: (n + added) // divisor)


def _slope(term: _Term, points: Mapping[int, int]) -> Fraction | None:
    """Return the factor with which a term gives all the points, less a constant, if any does."""
    low, high = min(points), max(points)
    if term.of(high) == term.of(low):
        return None
    slope = Fraction(points[high] - points[low], term.of(high) - term.of(low))
    offsets = {value - slope * term.of(size) for size, value in points.items()}
    return slope if len(offsets) == 1 else None


_Products = Sequence[tuple[Fraction, Sequence[_Term]]]


def _evaluated(products: _Products, sizes: Mapping[str, int]) -> Fraction:
    values = (f * math.prod(t.of(sizes[t.name]) for t in terms) for f, terms in products)
    return sum(values, Fraction())


def _spelled(products: _Products, offset: Fraction) -> str:
    texts = []
    for factor, terms in products:
        is_alone = len(terms) == 1 and factor == 1
        words = [t.text if is_alone or "//" not in t.text else f"({t.text})" for t in terms]
        text = "*".join([str(factor.numerator)] * (factor.numerator != 1) + words)
        texts.append(text if factor.denominator == 1 else f"{text}/{factor.denominator}")
    return " + ".join([*texts, *([str(offset)] if offset else [])]).replace("+ -", "- ")
