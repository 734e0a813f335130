"""Running an FX graph, with a visit for each node."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterator, Sequence, Set
from typing import Any

import torch
from torch import fx

from fxdraw.capture.call import has_lazy_weights, labelled_leaves
from fxdraw.capture.isolation.attributes import is_torch_or_python
from fxdraw.capture.isolation.sandbox import Sandbox, isolated
from fxdraw.capture.read.interpreter import Interpreter, NodeFailed, PendingNode
from fxdraw.capture.read.nested_graphs import fetch, find_graphs
from fxdraw.capture.read.program import CaptureMetadata, read_graphs
from fxdraw.capture.read.tensors import describe
from fxdraw.capture.read.weights import all_parameters
from fxdraw.capture.torch_private import AutoDispatchBelowAutograd
from fxdraw.graph.model import BACKWARD, MethodName, Node, Program, Result
from fxdraw.measure.visits import Visit, VisitFailed, Visitor


class GraphRun:
    """A graph and its inputs, which can run again and again while `sandbox` lasts.

    Only lazy layers change, so a module that has some must be a copy from `sandbox`.

    Attributes:
        needs_guard: The keys of the nodes that cannot run without the sandbox's guard.
        written: The large storages that a run writes to.
    """

    visits_weights, is_training = True, False

    def __init__(
        self,
        name: str,
        module: fx.GraphModule,
        inputs: Sequence[Any],
        metadata: CaptureMetadata,
        sandbox: Sandbox,
    ) -> None:
        if has_lazy_weights(module):
            with contextlib.suppress(NodeFailed), torch.no_grad():
                Interpreter(module, lambda pending: pending.run()).run(*sandbox.copy_inputs(inputs))
        self.has_made_up_values = sandbox.has_made_up_values
        self.needs_guard: set[str] = set()
        self.written: Set[int] = frozenset()
        self._name, self._module, self._inputs, self._metadata = name, module, inputs, metadata
        self._has_backward = any(BACKWARD in scopes for scopes in metadata.scopes.values())
        self._results: dict[fx.Node, tuple[Result, ...]] = {}
        self._keys: dict[fx.Node, str] = {}
        for graph, owner in find_graphs(module, name).modules.items():
            prefix = "" if owner is module else f"{graph}/"
            self._keys |= {node: prefix + node.name for node in owner.graph.nodes}

    def read_program(self) -> Program:
        """Read the graph for pairing with another, without what only pictures need."""
        self.keep_results(has_failed=False)
        graphs = tuple(read_graphs(self._module, self._name, self._metadata))
        # Pairing asks only whether the user made the graph, and not which tracer did.
        method: MethodName = "given" if self._metadata.edited else "export"
        parameters = all_parameters(self._module)
        return Program(self._name, graphs, (self._name,), method, parameters=parameters)

    def node_of(self, key: str) -> str:
        return key

    def is_input(self, key: str) -> bool:
        return any(node.name == key for node in self._ends)

    def outputs_in(self, visit: Visit) -> dict[str, Any] | None:
        """Return what the model gave at an output's visit, by label. None for a nested graph's."""
        output = self._ends[-1]
        if visit.key != output.name:
            return None
        found = labelled_leaves(visit.args[0])
        results = [each for each in found.values() if isinstance(each, torch.Tensor | float)]
        if len(results) != len(output.labels):
            return found
        # A graph has labels only for what its nodes make.
        numbers = {label: each for label, each in found.items() if isinstance(each, int)}
        # Only a functional graph returns the new values of buffers.
        labelled = zip(output.labels, results)
        own = {label: each for label, each in labelled if not label.startswith("updates.")}
        return own | numbers

    @functools.cached_property
    def _ends(self) -> list[Node]:
        """The inputs of the outermost graph, and last its output."""
        nodes = self.read_program().graphs[0].nodes
        return [n for n in nodes if n.op == "output" or (n.op == "placeholder" and not n.holds)]

    def keep_results(self, *, has_failed: bool) -> None:
        """Let the program have what the nodes returned, in place of what the graph says."""
        unreached = dict.fromkeys(self._keys, ()) if has_failed else {}
        self._metadata.results = unreached | self._results

    def run(self, visitor: Visitor) -> None:
        with isolated() as sandbox:
            self._run_in(sandbox, visitor)
            self.written = sandbox.storages.written

    def run_for_timing(self, visitor: Visitor) -> None:
        """Run with the guard only on the nodes that need it, since it slows each op."""

        def guarded(visit: Visit, sandbox: Sandbox) -> Any:
            with sandbox.guard if visit.key in self.needs_guard else contextlib.nullcontext():
                return visitor(visit, sandbox)

        with isolated(will_write=self.written, guarded=False) as sandbox:
            self._run_in(sandbox, guarded, may_take_fast_path=True)

    def _run_in(
        self, sandbox: Sandbox, visitor: Visitor, *, may_take_fast_path: bool = False
    ) -> None:
        """Visit each node. The fast path makes a transformer layer one op that may skip padding."""

        def visit_node(pending: PendingNode) -> Any:
            guard, visit = sandbox.guard, self._visit(pending)
            interventions = guard.simulated_collectives + guard.writes_to_undo
            value = visitor(visit, sandbox)
            intervened = guard.simulated_collectives + guard.writes_to_undo > interventions
            if pending.node not in self._results:
                self._results[pending.node] = describe(value)
                intervened = intervened or _runs_users_code(visit)
            if intervened and visit.computes:
                self.needs_guard.add(visit.key)
            return value

        inputs, module = sandbox.copy_inputs(self._inputs), sandbox.copy(self._module)
        if not may_take_fast_path:
            torch.backends.mha.set_fastpath_enabled(False)
        try:
            with _without_autograd(needs_grad_mode=self._has_backward):
                Interpreter(module, visit_node).run(*inputs)
        except NodeFailed as failed:
            raise VisitFailed(self._keys[failed.node], failed.error) from None

    def _visit(self, pending: PendingNode) -> Visit:
        node, key = pending.node, self._keys[pending.node]
        if node.op in ("placeholder", "get_attr"):
            return Visit(key, "source", pending.run)
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), pending.values.__getitem__)
        if node.op == "output":
            return Visit(key, "output", pending.run, None, args)
        callee = (
            fetch(pending.module, str(node.target)) if node.op == "call_module" else node.target
        )
        kind: Any = "layer" if node.op == "call_module" else "function"
        if pending.enters_a_graph:
            kind = "graph"
        elif callee is operator.getitem and isinstance(args[0], tuple | list | dict):
            kind = "unpacking"
        return Visit(key, kind, pending.run, callee, args, kwargs)


@contextlib.contextmanager
def _without_autograd(*, needs_grad_mode: bool) -> Iterator[None]:
    """Switch autograd off. A fused LSTM needs grad mode, to keep what its backward op reads."""
    below = AutoDispatchBelowAutograd() if needs_grad_mode else contextlib.nullcontext()
    with torch.set_grad_enabled(needs_grad_mode), below:
        yield


def _runs_users_code(visit: Visit) -> bool:
    """Return whether a node runs user code, which may write where it did not in the last run."""
    if visit.kind == "layer":
        return any(
            not is_torch_or_python(type(module).__module__)
            or module._forward_hooks
            or module._forward_pre_hooks
            for module in visit.callee.modules()
        )
    home = getattr(visit.callee, "__module__", None)
    return callable(visit.callee) and not is_torch_or_python(home)
