"""Runs one side alone, and keeps a summary and the parents of each tensor that it makes."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Set
from typing import Any, Literal

import torch
from torch.utils.weak import WeakIdKeyDictionary

from fxdraw.analysis.comparison.traces import Activation, Address, Summary, Trace
from fxdraw.capture.containers import tensors_in
from fxdraw.capture.isolation.sandbox import Sandbox
from fxdraw.capture.isolation.storages import unobserved
from fxdraw.errors import InputError, one_line
from fxdraw.graph.model import Program
from fxdraw.graph.values import Ref
from fxdraw.measure.allocations import storages_behind
from fxdraw.measure.comparison.outputs import output_tensors
from fxdraw.measure.comparison.side import Side, VisitResults
from fxdraw.measure.comparison.summaries import summary_of
from fxdraw.measure.visits import StartAgain, VisitFailed

#: A larger result that does not depend on the input is made from weights, and is passed over.
_MAX_CONSTANT = 2**20
NO_ITERATORS = (
    "A comparison runs both models several times, and one can reach an iterator. Take the batch "
    "out of it, and give that as an input."
)


class TracedSide:
    """A side that has run once.

    Attributes:
        outputs: Copies of what it returned, by label.
        failure: Why it stopped early, if it did.
        unsummarized: The keys of the nodes whose results could not be read, each with the reason.
        has_compiled_code: Whether it would have run code of torch.compile's.
        written: The large storages that it writes to. None if no copy can keep it from the user's.
    """

    def __init__(self, side: Side) -> None:
        self.side = side
        while True:
            with contextlib.suppress(StartAgain):
                self._run()
                break
        self.trace = Trace(side.run.read_program(), self._activations, self._positions_of_outputs)
        self._name_nodes(self.trace.program)
        self.positions = {each.address: at for at, each in enumerate(self._activations)}

    def _run(self) -> None:
        self.outputs: dict[str, torch.Tensor] = {}
        self.failure: VisitFailed | None = None
        self.unsummarized: dict[str, str] = {}
        self.has_compiled_code = self.side.request.is_compiled
        self.written: Set[int] | None = frozenset()
        self._activations: list[Activation] = []
        self._positions_of_outputs: dict[str, int | None] = {}
        self._has_inputs = False
        #: The position of each living tensor, and of the last write to each living storage.
        self._by_tensor: Any = WeakIdKeyDictionary()
        self._by_storage: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        try:
            self.side.stream(self._take, self._take_outputs)
        except VisitFailed as failed:
            self.failure = failed

    def _take(self, step: VisitResults) -> None:
        visit = step.visit
        with unobserved():
            operands = tensors_in(*visit.args, *visit.kwargs.values())
            parents = [at for each in operands for at in self._sources(each)]
            self._has_inputs |= visit.kind == "source"
            for address, tensor in step.tensors.items():
                if visit.kind == "unpacking":
                    self._add(address, tensor, self._sources(tensor))
                elif visit.kind == "graph":
                    self._add_result_of_graph(address, tensor, operands)
                elif any(tensor is each for each in step.written):
                    self._add(address, tensor, self._without_target(parents, tensor), "written")
                else:
                    self._add(address, tensor, parents, visit.kind)

    def _add_result_of_graph(
        self, address: Address, tensor: torch.Tensor, operands: list[torch.Tensor]
    ) -> None:
        """Add a nested graph's result if a condition chose it, or if the call itself made it."""
        sources = self._sources(tensor)
        conditions = [t for t in operands[:1] if t.dtype is torch.bool and t.numel() == 1]
        if conditions or not sources:
            parents = [at for each in conditions or operands for at in self._sources(each)]
            latest = [len(self._activations) - 1] if self._activations else []
            self._add(address, tensor, parents + (sources or latest))

    def _without_target(self, parents: list[int], written: torch.Tensor) -> list[int]:
        """Replace a view that is written to by its base, since it is only an address."""
        target = self._by_tensor.get(written)
        if target not in parents or self._activations[target].origin != "part":
            return parents
        return [*(at for at in parents if at != target), *self._activations[target].parents]

    def _sources(self, tensor: torch.Tensor) -> list[int]:
        """Return where a tensor was made, and where its memory was written after that."""
        own = self._by_tensor.get(tensor, -1)
        writes = (self._by_storage.get(storage, -1) for storage in storages_behind([tensor]))
        return [at for at in (own, *(each for each in writes if each > own)) if at >= 0]

    def _add(
        self, address: Address, tensor: torch.Tensor, parents: list[int], kind: str = ""
    ) -> None:
        known, storages = self._activations, list(storages_behind([tensor]))
        depends = not self._has_inputs or any(known[at].depends_on_input for at in parents)
        depends = depends or kind == "source"
        summary = None
        if depends or tensor.numel() <= _MAX_CONSTANT:
            summary = self._summary(address, tensor)
        # Some ops write to an operand and leave its version as it was.
        has_changed = (
            tensor in self._by_tensor and known[self._by_tensor[tensor]].summary != summary
        )
        is_written = kind == "written" or (has_changed and kind == "function")
        is_a_view = not is_written and any(each in self._by_storage for each in storages)
        origin: Literal["input", "computed", "part", "moved"] = "part" if is_a_view else "computed"
        if kind == "source":
            origin = "input"
        elif any(_has_the_same_elements(summary, known[at].summary) for at in parents):
            origin = "moved"
        shape = (tensor.numel(),) if tensor.is_nested else tuple(tensor.shape)
        dtype, size = str(tensor.dtype).removeprefix("torch."), tensor.numel() * tensor.itemsize
        unique = tuple(dict.fromkeys(parents))
        self._by_tensor[tensor] = len(known)
        self._by_storage.update(dict.fromkeys(() if is_a_view else storages, len(known)))
        known.append(Activation(address, shape, dtype, size, unique, origin, depends, summary))

    def _summary(self, address: Address, tensor: torch.Tensor) -> Summary | None:
        try:
            return summary_of(tensor)
        except Exception as error:  # a subclass may lack any op
            self.unsummarized.setdefault(address.key, one_line(error, limit=100))
            return None

    def _take_outputs(self, outputs: dict[str, Any], sandbox: Sandbox) -> None:
        if sandbox.shared.has_an_iterator:
            raise InputError(NO_ITERATORS)
        with unobserved():
            for label, value in outputs.items():
                sources = self._sources(value) if isinstance(value, torch.Tensor) else []
                self._positions_of_outputs[label] = max(sources, default=None)
        self.outputs = output_tensors(outputs)
        self.has_compiled_code |= sandbox.has_compiled_code
        self.written = None if sandbox.guard.writes_to_undo else sandbox.storages.written

    def _name_nodes(self, program: Program) -> None:
        """Give each activation its node. In a recorded run, an item's node has no visit."""
        items = {
            (program.key(graph.name, node.args[0].node), f"[{node.args[1]}]"): program.key(
                graph.name, node.name
            )
            for graph in (program.graphs if program.method == "run" else ())
            for node in graph.nodes
            if node.target == "operator.getitem" and isinstance(node.args[0], Ref)
        }
        for each in self._activations:
            each.maker = self.side.run.node_of(each.address.key)
            each.node = items.get((each.maker, each.address.path), each.maker)
        node_of = self.side.run.node_of
        self.unsummarized = {node_of(k): why for k, why in self.unsummarized.items() if node_of(k)}


def _has_the_same_elements(one: Summary | None, other: Summary | None) -> bool:
    if one is None or other is None or not math.isclose(one.norm, other.norm, rel_tol=1e-12):
        return False
    tolerance = 1e-12 * one.moments[0]
    return all(abs(a - b) <= tolerance + 1e-12 * abs(a) for a, b in zip(one.moments, other.moments))
