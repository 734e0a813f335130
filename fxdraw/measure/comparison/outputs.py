"""Pairs what a model returns with what its reference returns, whatever the containers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy
import torch

from fxdraw.analysis.comparison.traces import ALL_GRADIENTS, GRADIENT, Difference, OutputPair
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.measure.comparison.differences import Tolerance, decibels, difference_between, ratio_to
from fxdraw.measure.tensor_statistics import dense_values, norm_of

_UNNAMED = re.compile(r"output(\[\d+\])*")
_Outputs = Mapping[str, torch.Tensor]


def output_tensors(outputs: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """Copy the tensors, arrays and numbers among some outputs, all as tensors."""
    found = {}
    with unobserved():
        for label, value in outputs.items():
            if isinstance(value, torch.Tensor) and (values := dense_values(value)) is not None:
                found[label] = values.clone()
            elif isinstance(value, numpy.ndarray | numpy.number) and value.dtype.kind in "biufc":
                found[label] = torch.from_numpy(numpy.array(value))
            elif isinstance(value, float):
                found[label] = torch.tensor(value, dtype=torch.float64)
            elif isinstance(value, int) and abs(value) < 2**63:
                found[label] = torch.tensor(value)
    return found


class OutputComparison:
    """Compares the outputs of both sides.

    Args:
        allowances: How far rounding may move each of the reference's.
        weights: The paths of each side's weights, and the labels of its inputs. A gradient that
            only one side gives to what both have is a difference.

    Attributes:
        extras: The labels of the outputs that only one side returns under a name, as a cache.
    """

    def __init__(
        self,
        own: _Outputs,
        other: _Outputs,
        allowances: Mapping[str, float],
        tolerance: Tolerance,
        weights: tuple[set[str], set[str]],
    ) -> None:
        self._own, self._other = own, other
        self._allowances, self._tolerance = allowances, tolerance
        self.pairs: list[OutputPair] = []
        self.extras: list[str] = []
        results = ([k for k in side if not k.endswith(GRADIENT)] for side in (own, other))
        gradients = ([k for k in side if k.endswith(GRADIENT)] for side in (own, other))
        with unobserved():
            self._pair_results(next(results), next(results))
            self._pair_gradients(next(gradients), next(gradients), weights)

    def _pair_results(self, own: list[str], other: list[str]) -> None:
        shared = [label for label in own if label in other and not _UNNAMED.fullmatch(label)]
        if shared:
            self._add_pairs(shared, shared)
            own, other = ([each for each in side if each not in shared] for side in (own, other))
        elif len(own) != len(other) and not all(map(_UNNAMED.fullmatch, (*own, *other))):
            own, other = self._pair_by_shape(own, other)
        else:
            self._add_pairs(own, other)
            own, other = own[len(other) :], other[len(own) :]
        for label in (*own, *other):
            if not _UNNAMED.fullmatch(label):
                self.extras.append(label)
            elif label in own:
                self.pairs.append(OutputPair(label, None, Difference()))
            else:
                self.pairs.append(OutputPair(None, label, Difference()))

    def _pair_by_shape(self, own: list[str], other: list[str]) -> tuple[list[str], list[str]]:
        """Give each of the fewer outputs the first other of its shape. Return those left."""
        own, other = list(own), list(other)
        while own and other:
            fewer = len(own) <= len(other)
            options = [(own[0], b) for b in other] if fewer else [(a, other[0]) for a in own]
            fitting = (p for p in options if self._own[p[0]].shape == self._other[p[1]].shape)
            label, reference_label = next(fitting, options[0])
            self._add_pairs([label], [reference_label])
            own.remove(label)
            other.remove(reference_label)
        return own, other

    def _pair_gradients(
        self, own: list[str], other: list[str], weights: tuple[set[str], set[str]]
    ) -> None:
        shared = [label for label in own if label in self._other]
        self._add_pairs(shared, shared)
        own = [label for label in own if label not in self._other]
        other = [label for label in other if label not in self._own]
        lost = [each for each in other if each.removesuffix(GRADIENT) in weights[0]]
        gained = [each for each in own if each.removesuffix(GRADIENT) in weights[1]]
        self.pairs += [OutputPair(None, label, Difference()) for label in lost]
        self.pairs += [OutputPair(label, None, Difference()) for label in gained]
        own, other = [e for e in own if e not in gained], [e for e in other if e not in lost]
        for size in dict.fromkeys(self._own[label].numel() for label in own):
            ours = [label for label in own if self._own[label].numel() == size]
            theirs = [label for label in other if self._other[label].numel() == size]
            if len(ours) == len(theirs):
                self._compare_norms(ours, theirs)
                own, other = (
                    [e for e in own if e not in ours],
                    [e for e in other if e not in theirs],
                )
        count = sum(self._own[label].numel() for label in own)
        if own and count == sum(self._other[label].numel() for label in other):
            self._compare_norms(own, other)
        else:
            self.extras += [*own, *other]

    def _compare_norms(self, own: list[str], other: list[str]) -> None:
        """Compare gradients under other names by their norm, which no fusion or layout changes."""
        actual = math.hypot(*(norm_of(self._own[label]) or 0 for label in own))
        expected = math.hypot(*(norm_of(self._other[label]) or 0 for label in other))
        allowance = math.hypot(*(self._allowances.get(label, 0) for label in other))
        if self._tolerance.is_given:
            rtol, atol = self._tolerance.for_dtypes(self._other[other[0]].dtype)
            allowance = rtol * expected + atol
        gap = abs(actual - expected)
        tolerance_ratio = ratio_to(allowance, gap)
        difference = Difference(tolerance_ratio, gap, decibels(expected**2, gap**2), gap, allowance)
        self.pairs.append(OutputPair(ALL_GRADIENTS, ALL_GRADIENTS, difference))

    def _add_pairs(self, own: list[str], other: list[str]) -> None:
        for label, reference_label in zip(own, other):
            tensors = self._other[reference_label], self._own[label]
            allowance = self._allowances.get(reference_label, 0.0)
            difference = difference_between(*tensors, allowance, self._tolerance, is_output=True)
            if difference:
                self.pairs.append(OutputPair(label, reference_label, difference))
