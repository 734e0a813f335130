"""Rebuilding the FX nodes that the archive's JSON stands for.

It lists no placeholder, get_attr, getitem or output nodes, and in older archives no node names.
"""

from __future__ import annotations

import builtins
import dataclasses
import re
from collections.abc import Container, Iterator
from typing import Any

from fxdraw.errors import InputError
from fxdraw.graph.model import (
    UNKNOWN_SUBCLASS,
    Graph,
    Node,
    Parameter,
    Program,
    Result,
    Tensor,
    Weight,
    WeightKind,
)
from fxdraw.graph.scopes import fill_scopes
from fxdraw.graph.validation import MAX_DEPTH, TOO_DEEP
from fxdraw.graph.values import Group, Ref, Value, refs
from fxdraw.readers.labels import input_label, output_label
from fxdraw.readers.pt2.arguments import (
    leaf_paths,
    read_argument,
    read_bounds,
    read_size,
    read_tensor,
    text,
)
from fxdraw.readers.scopes import read_scopes
from fxdraw.readers.stacks import innermost_frame, read_stack

_WEIGHT_KINDS: dict[str, WeightKind] = {
    "parameter": "parameter",
    "buffer": "buffer",
    "tensor_constant": "constant",
}
_KEYWORD = 2
_CLASS = re.compile(r"[\w<>]+(\.[\w<>]+)+|_empty_nn_module_stack\w*")


def read_program(
    document: dict[str, Any], name: str, notes: tuple[str, ...], pickled: Container[str]
) -> Program:
    """Read the archive's JSON. `pickled` has the paths of the tensor subclasses."""
    graphs: dict[str, Graph] = {}
    module = document["graph_module"]
    _JsonGraphReader(module["graph"], name, graphs, 0).read(module)
    nodes = tuple(_as_subclass(node, pickled) for node in graphs[name].nodes)
    graphs[name] = dataclasses.replace(graphs[name], nodes=nodes)
    bounds = read_bounds(document.get("range_constraints") or {})
    return Program(name, tuple(graphs.values()), (name,), notes=notes, bounds=bounds)


def _as_subclass(node: Node, pickled: Container[str]) -> Node:
    if node.holds is None or node.holds.path not in pickled:
        return node
    tensor = dataclasses.replace(node.holds.tensor, subclass=UNKNOWN_SUBCLASS)
    return dataclasses.replace(node, holds=dataclasses.replace(node.holds, tensor=tensor))


class _JsonGraphReader:
    def __init__(
        self, graph: dict[str, Any], name: str, graphs: dict[str, Graph], depth: int
    ) -> None:
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        self._graph, self._name, self._graphs, self._depth = graph, name, graphs, depth
        self._nodes: dict[str, Node] = {}
        self._unscoped: set[str] = set()
        self._results: dict[str, Tensor | str] = {
            name: read_tensor(properties) for name, properties in graph["tensor_values"].items()
        }
        for table in "sym_int_values", "sym_bool_values", "sym_float_values":
            self._results |= {k: str(read_size(v)) for k, v in graph.get(table, {}).items()}
        self._taken = {
            *self._results,
            *(node.get("name") for node in graph["nodes"]),
            *dir(builtins),
        }
        self._counts: dict[str, int] = {}
        graphs[name] = Graph(name, ())  # its place, before those nested in it

    def read(self, module: dict[str, Any] | None = None) -> None:
        """Read the graph. Only the outermost has a `module`, with the signature."""
        self._add_inputs(module)
        for node in self._graph["nodes"]:
            self._add_call(node)
        outputs = tuple(map(read_argument, self._graph["outputs"]))
        single = self._graph.get("is_single_tensor_return") and len(outputs) == 1
        returned = outputs[0] if single else Group("tuple", outputs)
        labels = tuple(_output_labels(module, outputs)) if module else ()
        self._add(Node(self._fresh("output"), "output", "output", (returned,), labels=labels))
        self._graphs[self._name] = fill_scopes(
            Graph(self._name, (*self._nodes.values(),)), self._unscoped
        )

    def _add(self, node: Node) -> None:
        if node.name in self._nodes or any(name not in self._nodes for name in node.operands):
            raise ValueError(f"node {node.name} is defined twice, or reads an unknown value")
        self._nodes[node.name] = node

    def _add_inputs(self, module: dict[str, Any] | None) -> None:
        specs = module["signature"]["input_specs"] if module else []
        call = _call_signature(module) if module else {}
        paths = iter(leaf_paths(call["in_spec"], _named_tuples(module)) if module and call else ())
        for index, argument in enumerate(self._graph["inputs"]):
            value = read_argument(argument)
            ((kind, spec),) = specs[index].items() if specs else [("", {})]
            name = (
                value.node
                if isinstance(value, Ref)
                else text(spec.get("name") or self._fresh("arg"))
            )
            results = (Result("", value),) if isinstance(value, str) else self._described(value, "")
            node = Node(name, "placeholder", name, results=results)
            if kind in _WEIGHT_KINDS and isinstance(tensor := self._results[name], Tensor):
                path = text(spec[f"{kind}_name"])
                weight = Weight(path.rpartition(".")[2], path, path, _WEIGHT_KINDS[kind], tensor)
                self._add(dataclasses.replace(node, holds=weight))
                continue
            path = next(paths, "") if kind in ("user_input", "constant_input") else ""
            label = input_label(path, call.get("forward_arg_names") or ())
            self._add(dataclasses.replace(node, labels=(label or name,)))

    def _add_call(self, entry: dict[str, Any]) -> None:
        target = re.sub(r"^_operator\.", "operator.", text(entry["target"]))
        nested = [
            self._add_graph(i["arg"]["as_graph"]) for i in entry["inputs"] if "as_graph" in i["arg"]
        ]
        given = [(text(i["name"]), read_argument(i["arg"]), i.get("kind")) for i in entry["inputs"]]
        args = [(name, value) for name, value, kind in given if kind != _KEYWORD]
        kwargs = [(name, value) for name, value, kind in given if kind == _KEYWORD]

        returned = _returned(entry, is_higher_order=bool(nested))
        if isinstance(returned, Ref):
            name = returned.node
        else:
            name = text(entry.get("name") or self._fresh(_op_name(target)))
        metadata = entry.get("metadata", {})
        trace = text(metadata.get("stack_trace") or "")
        stack = read_stack(trace)
        node = Node(
            name,
            "call_function",
            target,
            tuple(value for _, value in args),
            tuple(kwargs),
            self._described(returned, ""),
            graphs=tuple(dict.fromkeys(nested)),
            source=stack[-1].source if stack else innermost_frame(trace),
            stack=stack,
            scopes=read_scopes(_module_stack(metadata.get("nn_module_stack", "")), {}),
            parameters=tuple(Parameter(name) for name, _ in args + kwargs),
        )
        self._add(node)
        if not metadata.get("nn_module_stack"):
            self._unscoped.add(name)
        self._unpack(node, returned)

    def _unpack(self, source: Node, returned: Value) -> None:
        for index, item in enumerate(returned.items if isinstance(returned, Group) else ()):
            if isinstance(item, str) or (isinstance(item, Ref) and "_unused_" in item.node):
                continue
            node = dataclasses.replace(
                source,
                name=item.node if isinstance(item, Ref) else self._fresh("getitem"),
                target="operator.getitem",
                args=(Ref(source.name), str(index)),
                kwargs=(),
                results=self._described(item, ""),
                graphs=(),
                parameters=(),
            )
            self._add(node)
            if source.name in self._unscoped:
                self._unscoped.add(node.name)
            self._unpack(node, item)

    def _add_graph(self, argument: dict[str, Any]) -> str:
        attribute = text(argument["name"])
        if attribute in self._nodes:
            return self._nodes[attribute].graphs[0]
        name = f"{self._name}_{attribute}"
        while name in self._graphs:
            name += "~"
        _JsonGraphReader(argument["graph"], name, self._graphs, self._depth + 1).read()
        self._add(Node(attribute, "get_attr", attribute, graphs=(name,)))
        return name

    def _described(self, value: Value, path: str) -> tuple[Result, ...]:
        if isinstance(value, Group):
            inner = (self._described(item, f"{path}[{at}]") for at, item in enumerate(value.items))
            return tuple(result for results in inner for result in results)
        known = isinstance(value, Ref) and self._results.get(value.node)
        return (Result(path, known),) if known else ()

    def _fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken or name in self._nodes:
            self._counts[wish] = self._counts.get(wish, 0) + 1
            name = f"{wish}_{self._counts[wish]}"
        self._taken.add(name)
        return name


def _call_signature(module: dict[str, Any]) -> dict[str, Any]:
    calls = module.get("module_call_graph") or [{}]
    return calls[0].get("signature") or {}


def _named_tuples(module: dict[str, Any]) -> dict[str, Any]:
    return module.get("treespec_namedtuple_fields") or {}


def _output_labels(module: dict[str, Any], outputs: tuple[Value, ...]) -> Iterator[str]:
    call = _call_signature(module)
    paths = iter(leaf_paths(call["out_spec"], _named_tuples(module)) if call else ())
    for value, spec in zip(outputs, module["signature"]["output_specs"]):
        ((kind, content),) = spec.items()
        if kind == "user_output":
            label = output_label(next(paths, ""))
        else:
            names = (name for key, name in content.items() if key.endswith("_name"))
            label = f"updates.{next(names, kind)}"
        yield from (label for _ in refs(value))


def _module_stack(joined: str) -> dict[str, tuple[str, str]]:
    stack = {}
    # An entry is key,path,class. A semicolon ends one only after a class, which follows a comma.
    entry = ""
    for piece in joined.split(";") if joined else ():
        entry += piece
        if entry.count(",") < 2 or not _CLASS.fullmatch(entry.rpartition(",")[2]):
            entry += ";"
            continue
        (key_and_path, _, kind), entry = entry.rpartition(","), ""
        # The key repeats the path, so any commas in them are shared evenly.
        pieces = key_and_path.split(",")
        stack[",".join(pieces[: len(pieces) // 2])] = ",".join(pieces[len(pieces) // 2 :]), kind
    return stack


def _returned(entry: dict[str, Any], *, is_higher_order: bool) -> Value:
    """Return a call's results as one value. A higher-order op gives a tuple even of one."""
    outputs = tuple(map(read_argument, entry["outputs"]))
    if len(outputs) != 1:
        return Group("tuple", outputs)
    # Older archives give all of a higher-order op's results as one list.
    is_whole = isinstance(outputs[0], Group) or entry.get("is_hop_single_tensor_return")
    return outputs[0] if is_whole or not is_higher_order else Group("tuple", outputs)


def _op_name(target: str) -> str:
    steps = target.split(".")
    return steps[3] if target.startswith("torch.ops.") and len(steps) > 3 else steps[-1]
