"""The one tree of a model's modules, for the text summary, the viewer's outline and annotations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fxdraw.analysis.module_calls import CallSummary, calls_of, places_of, without_call_numbers
from fxdraw.analysis.nesting import Place
from fxdraw.graph.model import Program, Weight
from fxdraw.graph.parameters import Parameters, parameters_of
from fxdraw.graph.steps import Step, steps_of

#: Among a layer's settings, this tells the class of an inner module from a number or a function.
_CLASS_NAME = re.compile(r"(\w+\.)+[A-Z]\w*")


@dataclass(eq=False)
class ModuleNode:
    """A module. Only its path is known if it is never called, as a ModuleList is not."""

    #: As `named_modules()` gives it; empty for the model.
    path: str
    class_name: str = ""
    calls: list[CallSummary] = field(default_factory=list)
    own_parameters: list[Weight] = field(default_factory=list)
    children: dict[str, ModuleNode] = field(default_factory=dict)
    #: Whether it lies in a layer that is one node, so that the graph does not show its calls.
    is_in_a_layer: bool = False
    #: The keys of the nodes whose numbers count for it: its weights, and all that ran within it.
    node_keys: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_container(self) -> bool:
        """Whether it only holds other modules, and is not called itself."""
        if self.is_in_a_layer:
            return self.class_name.endswith((".ModuleList", ".ModuleDict"))
        return bool(self.children) and not self.calls

    def walk(self) -> Iterator[ModuleNode]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def parameters(self) -> list[Weight]:
        """List the parameters here and below. A tied one appears under each of its paths."""
        return [weight for module in self.walk() for weight in module.own_parameters]

    def descendant(self, path: str) -> ModuleNode:
        """Return the module at a relative path, and make it if it is missing."""
        module = self
        for name in path.split(".") if path else ():
            if name not in module.children:
                own_path = f"{module.path}.{name}" if module.path else name
                module.children[name] = ModuleNode(own_path)
            module = module.children[name]
        return module


class ModuleTree:
    """A program's modules, from the calls in its graphs and the paths of its parameters.

    Children are in the order of their first calls, and those that were never called come last.

    Attributes:
        root: The model itself.
        parameters: The countable ones. A diff, which holds two models, has none.
        homes: The innermost module around each node, by its key.
        keys_in_use: The keys of the parameters that some op reads, under any of their paths.
    """

    def __init__(self, program: Program) -> None:
        graphs = {graph.name: graph for graph in program.graphs}
        runs = [places_of(steps_of(graphs[root], graphs)) for root in program.roots]
        self.root, self.parameters = ModuleNode(""), _countable_parameters(program)
        self.homes: dict[str, ModuleNode] = {}
        layers = self._add_calls(calls_of(program, runs))
        for weight in self.parameters.weights:
            self.root.descendant(weight.path.rpartition(".")[0]).own_parameters.append(weight)
        for places in runs:
            self._add_nodes(program, places)
        for layer in layers:
            for inner in layer.walk():
                inner.is_in_a_layer = not inner.calls
        classes = dict(program.classes)
        for module in self.root.walk():
            module.class_name = module.class_name or classes.get(module.path, "")
            module.node_keys = list(dict.fromkeys(module.node_keys))
            if all(name.isdecimal() for name in module.children):
                module.children = dict(sorted(module.children.items(), key=lambda c: int(c[0])))
        read = {path for places in runs for step in places for path in _weights_read(step)}
        self.keys_in_use = {weight.key for weight in self.parameters.weights if weight.path in read}

    def _add_calls(self, calls: Sequence[CallSummary]) -> list[ModuleNode]:
        """Give each module its calls, and return the layers that are one node each."""
        layers = []
        for call in calls:
            module = self.root.descendant(call.path)
            module.calls.append(call)
            module.class_name = module.class_name or call.class_name
            for step in call.own_steps:
                if step.node.layer and not step.nested:
                    _add_inner_modules(module, step)
                    layers.append(module)
        return layers

    def _add_nodes(self, program: Program, places: Mapping[Step, Place]) -> None:
        """Count each node for the modules that were running, and for their parents."""
        lineages: dict[tuple[str, ...], list[ModuleNode]] = {}
        for step, place in places.items():
            modules = [each for each in place if each.kind == "module"]
            paths = tuple(without_call_numbers(each.path) for each in modules)
            if step.node.holds and not step.use.caller:
                paths += tuple(filter(None, [step.node.holds.path.rpartition(".")[0]]))
            if paths not in lineages:
                around = (self.root.descendant(each) for path in paths for each in lineage(path))
                lineages[paths] = list(dict.fromkeys([self.root, *around]))
                for path, each in zip(paths, modules):
                    module = self.root.descendant(path)
                    module.class_name = module.class_name or each.title
            key = program.key(step.use.graph.name, step.node.name)
            for module in lineages[paths]:
                module.node_keys.append(key)
            self.homes[key] = self.root.descendant("".join(paths[-1:]))


def lineage(path: str) -> list[str]:
    """List a path's beginnings, as "a", "a.b" and "a.b.c"."""
    names = path.split(".")
    return [".".join(names[: end + 1]) for end in range(len(names))]


def _countable_parameters(program: Program) -> Parameters:
    found = parameters_of(program)
    sized = (weight for weight in found.weights if weight.tensor.shape is not None)
    return Parameters(() if program.is_diff else tuple(sized), found.is_complete)


def _add_inner_modules(layer: ModuleNode, step: Step) -> None:
    for path, value in step.node.layer.settings if step.node.layer else ():
        is_private = "._" in f".{path}"  # as the holder of a quantized layer's weights is
        if isinstance(value, str) and _CLASS_NAME.fullmatch(value) and not is_private:
            layer.descendant(path).class_name = value


def _weights_read(step: Step) -> list[str]:
    held = [operand.node.holds for operand in step.operands if operand.node.holds]
    return [step.use.prefix + weight.path for weight in (*step.node.weights, *held)]
