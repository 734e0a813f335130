"""ONNX as a container for the raw graph: for viewing, not for running."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fxdraw.errors import require_extra, warn
from fxdraw.export.attributes import constants, node_metadata, utf8
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.formatting import tensor_text
from fxdraw.graph.model import Graph, Node, Program, Scope, Tensor, Weight
from fxdraw.graph.ops import op_name, short_class
from fxdraw.style.themes import FAMILY_HUES
from fxdraw.version import __version__

onnx = require_extra("onnx", "onnx")

_OPSET = 21
#: The first with node metadata and overloaded functions.
_IR_VERSION = 10
#: The checker refuses a model with more.
_MAX_FUNCTIONS = 10_000
_GRAPH_NAMES = {"cond": ("true_graph", "false_graph"), "while_loop": ("cond_graph", "body_graph")}
#: ONNX's name for each of torch's dtypes that it has.
_ELEMENTS = {
    **{
        f"{sign}int{bits}": f"{sign.upper()}INT{bits}"
        for sign in ("", "u")
        for bits in (2, 4, 8, 16, 32, 64)
    },
    **{name: name.upper() for name in ("bool", "float16", "bfloat16", "complex64", "complex128")},
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "float8_e4m3fn": "FLOAT8E4M3FN",
    "float8_e4m3fnuz": "FLOAT8E4M3FNUZ",
    "float8_e5m2": "FLOAT8E5M2",
    "float8_e5m2fnuz": "FLOAT8E5M2FNUZ",
    "float8_e8m0fnu": "FLOAT8E8M0",
    "quint2x4": "UINT2",
    "quint4x2": "UINT4",
    "quint8": "UINT8",
    "qint8": "INT8",
    "qint32": "INT32",
}
#: The IR versions that brought the newer of those. A file asks for no more than it needs.
_NEWER_ELEMENTS = {"FLOAT8E8M0": 12, "UINT2": 13, "INT2": 13}


def to_onnx(program: Program, *, scopes: bool) -> bytes:
    """Write the model. With `scopes`, modules are functions, as deep as the checker allows."""
    nodes = (node for graph in program.graphs for node in graph.nodes)
    all_levels = max((len(node.scopes) for node in nodes), default=0) if scopes else 0
    for levels in range(all_levels, -1, -1):
        writer = _ModelWriter(program, levels)
        main = writer.main_graph()
        if len(writer.functions) <= _MAX_FUNCTIONS:
            break
    notes = ["An FX graph, for viewing only.", *program.notes]
    if levels < all_levels:
        notes.append(
            f"ONNX takes at most {_MAX_FUNCTIONS:,} functions, so modules below level {levels} "
            "are not grouped. Each node's metadata still names its module."
        )
        warn(notes[-1])
    domains = [onnx.helper.make_opsetid(domain, 1) for domain in sorted(writer.domains)]
    imports = [onnx.helper.make_opsetid("", _OPSET), *domains]
    for function in writer.functions:
        function.opset_import.extend(imports)
    model = onnx.helper.make_model(
        main,
        ir_version=writer.ir_version(),
        opset_imports=imports,
        functions=writer.functions,
        producer_name="fxdraw",
        producer_version=__version__,
        doc_string=utf8(" ".join(notes)),
    )
    return bytes(model.SerializeToString(deterministic=True))


@dataclass
class _ScopedNode:
    """A node, and the scopes that it is yet to be put into."""

    proto: Any
    scopes: tuple[Scope, ...]


class _ModelWriter:
    """Writes one model, in which `levels` levels of modules become functions."""

    def __init__(self, program: Program, levels: int) -> None:
        self.graphs = {graph.name: graph for graph in program.graphs}
        self.functions: list[Any] = []
        self.domains: set[str] = set()
        self._program, self._levels = program, levels
        self._infos: dict[str, Any] = {}
        self._reads: Counter[str] = Counter()
        self._overloads: Counter[str] = Counter()
        self._nameless = itertools.count()

    def main_graph(self) -> Any:
        name, roots = utf8(self._program.name) or "main_graph", self._program.roots
        return (
            self.graph(self.graphs[roots[0]], name, "") if len(roots) == 1 else self.sequence(name)
        )

    def ir_version(self) -> int:
        used = {info.type.tensor_type.elem_type for info in self._infos.values()}
        names = map(onnx.TensorProto.DataType.Name, used)
        return max((_NEWER_ELEMENTS.get(name, _IR_VERSION) for name in names), default=_IR_VERSION)

    def sequence(self, name: str) -> Any:
        """Return a graph with a node for each of Dynamo's graphs, in order."""
        nodes: list[Any] = []
        for root in map(utf8, self._program.roots):
            node = self._node("Graph", "fxdraw", [n.output[0] for n in nodes[-1:]], [root], root)
            inner = self.graph(self.graphs[self._program.roots[len(nodes)]], root, f"{root}/")
            reasons = [each.reason for each in self._program.breaks if utf8(each.after) == root]
            _add_attributes(
                node, {"graph": inner, **({"break": utf8(reasons[0])} if reasons else {})}
            )
            nodes.append(node)
        return onnx.helper.make_graph(nodes, name, [], [_info(nodes[-1].output[0], None)])

    def graph(self, graph: Graph, name: str, prefix: str) -> Any:
        """Convert a graph. `prefix` keeps its values apart from those of the graphs around it."""
        proto = onnx.GraphProto(name=name or f"sub_graph_{next(self._nameless)}")
        values: dict[str, str] = {}
        stored: set[str] = set()
        steps = []

        def store(weight: Weight) -> str:
            value = utf8(prefix + weight.key) or "weight"
            if weight.key in names:
                value += ":weight"
            if value not in stored:
                stored.add(value)
                self._store(proto, value, weight.tensor)
            return value

        titles = _output_titles(graph)
        names = {*(node.name for node in graph.nodes if not node.holds), *titles.values()}
        for node in graph.nodes:
            inputs = [values[operand] for operand in node.operands if operand in values]
            value = utf8(prefix + titles.get(node.name, node.name))
            if node.holds:
                values[node.name] = store(node.holds)
            elif node.op == "output":
                self._reads.update(inputs)
                proto.output.extend(self._infos[each] for each in dict.fromkeys(inputs))
            elif not (node.op == "get_attr" and node.graphs):
                values[node.name], self._infos[value] = value, _info(value, only_tensor(node), node)
                if node.op == "placeholder":
                    proto.input.append(self._infos[value])
                    continue
                inputs += [store(weight) for weight in node.weights if _is_storable(weight.tensor)]
                self._reads.update(inputs)
                steps.append(
                    _ScopedNode(self._operation(node, inputs, value), node.scopes[: self._levels])
                )
        proto.node.extend(self._nest(steps))
        outputs = {output.name for output in proto.output}
        made = (value for node in proto.node for value in node.output if value not in outputs)
        proto.value_info.extend(self._infos[value] for value in made)
        return proto

    def _store(self, graph: Any, name: str, tensor: Tensor) -> None:
        self._infos[name] = _info(name, tensor)
        if not _is_storable(tensor):
            graph.input.append(self._infos[name])
            return
        # An empty sparse tensor has a name and a shape but no data, and passes the checker.
        empty = onnx.TensorProto(name=name, data_type=_element(tensor), dims=[0])
        indices = onnx.TensorProto(data_type=onnx.TensorProto.INT64, dims=[0])
        graph.sparse_initializer.add(values=empty, indices=indices, dims=tensor.shape)

    def _operation(self, node: Node, inputs: list[str], output: str) -> Any:
        name = op_name(node) if node.op != "get_attr" else "get_attr"
        if node.layer:
            domain = node.layer.class_name.rpartition(".")[0]
        elif node.target.startswith("torch.ops."):
            domain, name = node.target.split(".")[2], name.rpartition("::")[2]
        else:
            domain = "torch.Tensor" if node.op == "call_method" else node.target.rpartition(".")[0]
        proto = self._node(name, domain, inputs, [output], node.name)
        attributes: dict[str, Any] = dict(constants(node))
        attributes |= {
            utf8(w.name) or "weight": f"{w.kind} {tensor_text(w.tensor)}"
            for w in node.weights
            if not _is_storable(w.tensor)
        }
        for index, inner in enumerate(node.graphs):
            key = dict(enumerate(_GRAPH_NAMES.get(name, ()))).get(index, "")
            key = key or ("graph" if len(node.graphs) == 1 else f"graph_{index}")
            title = node.target if node.layer else f"{node.name}_{key}"
            attributes[key] = self.graph(self.graphs[inner], utf8(title), f"{output}/{key}/")
        _add_attributes(proto, attributes)
        known = node_metadata(node)
        for key, text in {**known, "color": FAMILY_HUES[known["family"]]}.items():
            proto.metadata_props.add(key=key, value=text)
        return proto

    def _node(
        self, op: str, domain: str, inputs: Sequence[str], outputs: Sequence[str], name: str
    ) -> Any:
        # The checker would hold the standard domains to their schemas, and Netron cuts at dots.
        domain = re.sub(r"^(ai\.onnx.*|)$", r"python\1", re.sub(r"[^\w.]+", "_", domain))
        self.domains.add(domain)
        op = utf8(op).replace(".", "_") or "op"
        return onnx.helper.make_node(op, inputs, outputs, utf8(name), domain=domain)

    def _nest(self, steps: list[_ScopedNode]) -> list[Any]:
        """Make a call of each unbroken run of steps in one scope, since none can be re-entered."""
        nodes = []
        for outermost, run in itertools.groupby(steps, lambda step: step.scopes[:1]):
            inside = [_ScopedNode(step.proto, step.scopes[1:]) for step in run]
            if outermost and len(inside) > 1:
                nodes.append(self._call(outermost[0], inside))
            else:
                nodes += [step.proto for step in inside]
        return nodes

    def _call(self, scope: Scope, steps: list[_ScopedNode]) -> Any:
        reads = Counter(value for step in steps for value in step.proto.input)
        made = dict.fromkeys(step.proto.output[0] for step in steps)
        inputs = [value for value in reads if value not in made]
        outputs = [value for value in made if self._reads[value] > reads[value]] or [*made][-1:]
        body, path = self._nest(steps), utf8(scope.path or scope.class_name)
        package = scope.class_name.rpartition(".")[0]
        node = self._node(short_class(scope.class_name) or "Module", package, inputs, outputs, path)
        # Each call has its own function, so that it has its own names and shapes.
        node.overload = path + (f"@{self._overloads[path]}" if self._overloads[path] else "")
        self._overloads[path] += 1
        known = [*inputs, *(value for inner in body for value in inner.output)]
        function = onnx.FunctionProto(name=node.op_type, domain=node.domain, overload=node.overload)
        function.input.extend(inputs)
        function.output.extend(outputs)
        function.node.extend(body)
        function.value_info.extend(self._infos[value] for value in known)
        self.functions.append(function)
        return node


def _output_titles(graph: Graph) -> dict[str, str]:
    """Name each returned value as the user knows it, since ONNX names outputs by value."""
    taken = {node.name for node in graph.nodes if node.op != "output"}
    computed = {node.name for node in graph.nodes if node.op.startswith("call_")}
    titles: dict[str, str] = {}
    for output in (node for node in graph.nodes if node.op == "output"):
        for operand, label in zip(output.operands, output.labels):
            if operand in computed and label and label not in taken:
                taken.add(titles.setdefault(operand, label))
    return titles


def _add_attributes(node: Any, attributes: dict[str, Any]) -> None:
    node.attribute.extend(
        onnx.helper.make_attribute(key, value) for key, value in attributes.items()
    )


def _element(tensor: Tensor) -> int:
    """Return ONNX's element type, or 0 if this version has none."""
    return int(getattr(onnx.TensorProto, _ELEMENTS.get(tensor.dtype or "", ""), 0))


def _is_storable(tensor: Tensor) -> bool:
    sizes = tensor.shape or (0,)
    return bool(_element(tensor)) and all(isinstance(n, int) and 0 < n < 2**62 for n in sizes)


def _info(name: str, tensor: Tensor | None, node: Node | None = None) -> Any:
    if tensor and tensor.shape is not None and _element(tensor):
        shape = [
            size if isinstance(size, int) and size < 2**63 else utf8(str(size))
            for size in tensor.shape
        ]
        info = onnx.helper.make_tensor_value_info(name, _element(tensor), shape)
    else:  # a tensor type without a shape would read as a scalar, or fail the checker
        info = onnx.ValueInfoProto(name=name)
        known = node_metadata(node).get("result") if node else tensor and tensor_text(tensor)
        info.type.opaque_type.name = known or "unknown"
    if node and node.labels:
        info.doc_string = utf8(node.labels[0])
    return info
