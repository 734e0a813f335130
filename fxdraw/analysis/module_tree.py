"""The tree of a model's modules, from the calls in its graphs and the paths of its parameters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fxdraw.analysis.module_calls import CallSummary
from fxdraw.graph.model import Program, Weight
from fxdraw.graph.steps import Step, steps_of

#: Among a layer's settings, this tells the class of an inner module from a number or a function.
_CLASS_NAME = re.compile(r"(\w+\.)+[A-Z]\w*")


@dataclass(eq=False)
class Branch:
    """A module. Only its path is known if it is never called, as a ModuleList is not."""

    #: As `named_modules()` gives it; empty for the model.
    path: str
    class_name: str = ""
    calls: list[CallSummary] = field(default_factory=list)
    own_parameters: list[Weight] = field(default_factory=list)
    children: dict[str, Branch] = field(default_factory=dict)
    #: Whether it lies in a layer that is one node, so that the graph does not show its calls.
    is_in_a_layer: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_container(self) -> bool:
        """Whether it only holds other modules, and is not called itself."""
        if self.is_in_a_layer:
            return self.class_name.endswith((".ModuleList", ".ModuleDict"))
        return bool(self.children) and not self.calls

    def walk(self) -> Iterator[Branch]:
        """Itself and all within it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.walk()

    def parameters(self) -> list[Weight]:
        """Its own and those within it. A tied one is here under each of its paths."""
        return [weight for branch in self.walk() for weight in branch.own_parameters]

    def descendant(self, path: str) -> Branch:
        """The branch at a path from this one. It is made if it is missing."""
        branch = self
        for name in path.split(".") if path else ():
            if name not in branch.children:
                own_path = f"{branch.path}.{name}" if branch.path else name
                branch.children[name] = Branch(own_path)
            branch = branch.children[name]
        return branch


def module_tree(
    calls: Sequence[CallSummary], parameters: Iterable[Weight], classes: Mapping[str, str]
) -> Branch:
    """Children are in the order of their first calls, and those never called come last."""
    root = Branch("")
    layers = []
    for call in calls:
        branch = root.descendant(call.path)
        branch.calls.append(call)
        branch.class_name = branch.class_name or call.class_name
        for step in call.own_steps:
            if step.node.module and not step.nested:
                _add_inner_modules(branch, step)
                layers.append(branch)
    for weight in parameters:
        root.descendant(weight.path.rpartition(".")[0]).own_parameters.append(weight)
    for layer in layers:
        for inner in layer.walk():
            inner.is_in_a_layer = not inner.calls
    for branch in root.walk():
        branch.class_name = branch.class_name or classes.get(branch.path, "")
        if all(name.isdecimal() for name in branch.children):
            branch.children = dict(sorted(branch.children.items(), key=lambda item: int(item[0])))
    return root


def _add_inner_modules(layer: Branch, step: Step) -> None:
    for path, value in step.node.module.settings if step.node.module else ():
        is_private = "._" in f".{path}"  # as the holder of a quantized layer's weights is
        if isinstance(value, str) and _CLASS_NAME.fullmatch(value) and not is_private:
            layer.descendant(path).class_name = value


def keys_in_use(program: Program, parameters: Iterable[Weight]) -> set[str]:
    """The keys of the parameters that some op reads, under any of their paths."""
    graphs = {graph.name: graph for graph in program.graphs}
    paths = set()
    for root in program.roots:
        for step in steps_of(graphs[root], graphs):
            held = [operand.node.holds for operand in step.operands if operand.node.holds]
            paths |= {step.use.prefix + weight.path for weight in (*step.node.weights, *held)}
    return {weight.key for weight in parameters if weight.path in paths}
